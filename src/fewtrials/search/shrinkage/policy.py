"""The default model of a study, as a batch policy on arrays."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints, Seed
from fewtrials.checks import (
    MAX_COUNT,
    as_bounds,
    as_counts,
    as_generator,
    as_matrix,
    as_number,
    as_probability,
    as_whole,
)
from fewtrials.errors import InputError
from fewtrials.models.tally import Tally, as_tally
from fewtrials.search.refusals import inseparable, require_label, search_done
from fewtrials.search.shrinkage.analysis import Analysis, Question
from fewtrials.search.shrinkage.judgement import Judgement
from fewtrials.search.shrinkage.kernel import Kernel
from fewtrials.search.shrinkage.noise import Results
from fewtrials.search.shrinkage.planning import batch_size, plan_runs
from fewtrials.threads import one_blas_thread


class Shrinkage:
    """Finds the best arm without trusting a linear model. Its verdict rests on a fit, not on a proof.

    `arms` has a row for each arm and a column for each factor. Columns are numeric, but for those listed in
    `categories`, whose values are only labels.
    """

    def __init__(
        self,
        arms: ArrayLike,
        *,
        categories: Sequence[int] = (),
        delta: float = 0.05,
        within: float = 0,
        sigma: float | None = None,
        bounds: tuple[float, float] | None = None,
        ideal: float | None = None,
        budget: int | None = None,
        rng: Seed = None,
    ) -> None:
        self.arms = as_matrix(arms, "arms").copy()
        self.budget = None if budget is None else as_whole(budget, "budget")
        self.samples = 0  # outcomes told for pulls that were asked for
        self._rng = as_generator(rng)
        n_arms, columns = self.arms.shape
        listed = as_counts(categories, "categories")
        if (listed >= columns).any():
            raise InputError(
                f"categories holds {listed.max()}, but the columns are numbered 0 to {columns - 1}."
            )
        self._question = Question(
            kernel=Kernel.of(self.arms, [column in listed for column in range(columns)]),
            available=np.ones(n_arms, bool),
            within=as_number(within, "within", at_least=0),
            delta=as_probability(delta, "delta"),
            sigma=None if sigma is None else as_number(sigma, "sigma", at_least=0),
            bounds=(-np.inf, np.inf) if bounds is None else as_bounds(bounds),
            ideal=np.inf if ideal is None else as_number(ideal, "ideal"),
            seed=int(self._rng.integers(2**53)),
        )
        self._due, self._failed = np.zeros((2, n_arms), np.int64)
        self._blocks: dict[Hashable, int] = {}
        self._results = Results(*np.zeros((3, 0), np.int64), *np.zeros((2, 0)))

    @property
    @one_blas_thread
    def settled(self) -> bool:
        judgement = self._current[1]
        return len(self.arms) == 1 or (judgement is not None and judgement.settled)

    @property
    def done(self) -> bool:
        return self.settled or (self._unspent == 0 and not self._due.any())

    @property
    @one_blas_thread
    def best(self) -> int:
        """The pulled arm with the best estimate; 0 before any outcome."""
        judgement = self._current[1]
        return 0 if judgement is None else judgement.leader

    @property
    @one_blas_thread
    def active(self) -> Ints:
        """The leader, and the arms that may yet beat it by more than `within`. Arms may return."""
        judgement = self._current[1]
        if judgement is None:
            return np.arange(len(self.arms))
        return np.union1d(np.flatnonzero(judgement.rivals), [judgement.leader])

    @property
    @one_blas_thread
    def probability(self) -> float | None:
        """The model's chance that `best` is within `within` of the best; None before any outcome."""
        judgement = self._current[1]
        return None if judgement is None else judgement.probability

    @property
    @one_blas_thread
    def estimates(self) -> Floats:
        """Of each arm's mean, in an average block."""
        return self._current[0].intervals()[0]

    @one_blas_thread
    def ask(self, n: int | None = None) -> Ints:
        """Pulls for each arm, allowing for those out: a batch, or exactly `n` while the budget lasts."""
        size = None if n is None else as_whole(n, "n")
        if self.done:
            raise search_done(settled=self.settled)
        size = int(min(size or batch_size(*self._current, self._due), self._unspent))
        if self.samples + size > MAX_COUNT:
            raise inseparable(self.active, "arm")
        counts = plan_runs(*self._current, size, self._due, self._failed, self._rng)
        self._due += counts
        return counts

    def tell(self, tally: Tally, *, round: int | None = None, block: Hashable = None) -> None:
        """Outcomes of pulls asked for. The model takes all outcomes alike, so `round` changes nothing."""
        self.inform(tally, block=block)
        answered = np.minimum(tally.counts, self._due)
        self._due -= answered
        self.samples += int(answered.sum())

    def give_up(self, counts: ArrayLike, *, round: int | None = None) -> None:
        """Write off pulls that failed for reasons unrelated to their outcome. They still spend the budget."""
        lost = as_counts(counts, "counts", length=len(self.arms))
        if (lost > self._due).any():
            arm = int((lost > self._due).argmax())
            raise InputError(f"Arm {arm} has {self._due[arm]} pulls out, so {lost[arm]} cannot be given up.")
        self._due -= lost
        self._failed += lost

    def inform(self, tally: Tally, *, block: Hashable = None) -> None:
        """Outcomes that were not asked for. They count as much as any others."""
        tally = as_tally(tally, len(self.arms))
        require_label(block)
        pulled = np.flatnonzero(tally.counts)
        blocks = np.full(len(pulled), self._blocks.setdefault(block, len(self._blocks)))
        new = pulled, blocks, tally.counts[pulled], tally.means[pulled], tally.scatter[pulled]
        self._results = Results(*map(np.concatenate, zip(vars(self._results).values(), new, strict=True)))
        vars(self).pop("_current", None)

    def __repr__(self) -> str:
        state = f"settled on {self.best}" if self.settled else f"{len(self.active)} arms active"
        return f"Shrinkage({state}, {self.samples:,} samples)"

    @property
    def _unspent(self) -> float:
        spent = self.samples + int(self._due.sum() + self._failed.sum())
        return np.inf if self.budget is None else self.budget - spent

    @cached_property
    def _current(self) -> tuple[Analysis, Judgement | None]:
        analysis = Analysis(self._question, self._results)
        return analysis, Judgement.of(analysis)
