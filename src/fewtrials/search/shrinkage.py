"""The default strategy of a study, as a batch policy on arrays."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints, Seed
from fewtrials.checks import as_bounds, as_counts, as_generator, as_number
from fewtrials.errors import InputError
from fewtrials.models.observations import UNPLANNED, Cells, Observations
from fewtrials.models.outcomes import Measured
from fewtrials.models.tally import Tally
from fewtrials.search.batch import BatchPolicy
from fewtrials.search.default.strategy import DefaultStrategy
from fewtrials.search.rounds import Piece, Plan, Round
from fewtrials.search.strategy import Assessment, Goal, History
from fewtrials.space.factor import Factor
from fewtrials.space.space import Space
from fewtrials.threads import one_blas_thread


class Shrinkage(BatchPolicy[Plan]):
    """Finds the best arm without trusting a linear model. Its verdict rests on a fit, not on a proof.

    `arms` has a row for each arm and a column for each factor. Columns are numeric, but for those listed in
    `categories`, whose values are only labels. Each `ask` is a round, but all outcomes count alike and at
    once.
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
        super().__init__(arms, None, delta, budget)
        self._rng, self._active = as_generator(rng), np.arange(len(self.arms))
        self._space = _space(self.arms, as_counts(categories, "categories"))
        outcome = Measured(
            None if sigma is None else as_number(sigma, "sigma", at_least=0),
            None if bounds is None else as_bounds(bounds),
        )
        ideal = np.inf if ideal is None else as_number(ideal, "ideal")
        goal = Goal(outcome, "auto", as_number(within, "within", at_least=0), self.delta, ideal)
        self._strategy = DefaultStrategy(self._space, goal)
        # Tallies are kept apart, each with its block: those of single pulls show the shape of the noise.
        self._told = [(0, Cells.of({None: Tally.empty(len(self.arms))}))]

    @property
    def settled(self) -> bool:
        return len(self.arms) == 1 or self._assessment.settled

    @property
    def best(self) -> int:
        """The pulled arm with the best estimate; 0 before any outcome."""
        return self._leader()

    @property
    def active(self) -> Ints:
        """The leader, and the arms that may yet beat it by more than `within`. Arms may return."""
        return np.union1d(np.flatnonzero(self._assessment.rivals), [self.best])

    @property
    def probability(self) -> float | None:
        """The chance that `best` is within `within` of the best; None before any outcome."""
        return self._assessment.probability

    @property
    def estimates(self) -> Floats:
        """Of each arm's mean, in an average block."""
        return self._assessment.means.copy()

    def inform(self, tally: Tally, *, block: Hashable = None) -> None:
        """Outcomes that were not asked for. They count as much as any others."""
        super().inform(tally, block=block)
        self._told.append(
            (list(self._seen).index(block) if block in self._seen else 0, Cells.of({None: tally}))
        )
        for stale in ("_observations", "_assessment"):
            vars(self).pop(stale, None)

    def give_up(self, counts: ArrayLike, *, round: int | None = None) -> None:
        super().give_up(counts, round=round)
        vars(self).pop("_assessment", None)

    def propose(self, size: int | None) -> list[Piece[Plan]]:
        if self._affordable(1) == 0:
            return []
        counts = self._pulls(size and self._affordable(size))
        if (affordable := self._affordable(counts.sum())) < counts.sum():
            counts = self._pulls(affordable)
        return [Piece(len(self._rounds), Plan(self.active, counts / counts.sum()), counts, counts)]

    def _pulls(self, size: int | None) -> Ints:
        proposal = self._strategy.propose(self._history(), size, self._rng)
        counts = np.zeros(len(self.arms), np.int64)
        counts[self._space.find(proposal.points)] = proposal.counts
        return counts

    def _addressed(self, number: int | None) -> list[Round[Plan]]:
        return super()._addressed(None)

    def _close(self, round: Round[Plan]) -> Ints:
        return self._active

    def _leader(self) -> int:
        return self._assessment.leader or 0

    def _history(self) -> History:
        nothing = np.zeros(len(self.arms), np.int64)
        due = sum((round.due for round in self._rounds[self._closed :]), nothing)
        failed = sum((round.given_up for round in self._rounds), nothing)
        out = (Cells.of({None: Tally(counts, nothing, nothing)}) for counts in (due, failed, nothing))
        pending, given_up, none = (self._rows([(0, cells)]) for cells in out)
        return History(self._observations, pending, given_up, none, none, none)

    def _rows(self, told: list[tuple[int, Cells]]) -> Observations:
        parts = (
            (c.arm, c.tally.counts, c.tally.means, c.tally.scatter, c.block + block) for block, c in told
        )
        arm, *columns = map(np.concatenate, zip(*parts, strict=True))
        return Observations(self._space.points, arm, *columns, *np.full((2, len(arm)), UNPLANNED))

    @cached_property
    def _observations(self) -> Observations:
        return self._rows(self._told)

    @cached_property
    def _assessment(self) -> Assessment:
        with one_blas_thread:
            return self._strategy.assess(self._history())


def _space(arms: Floats, categories: Ints) -> Space:
    """With each arm's number as a further factor, so that equal rows remain separate arms."""
    if (categories >= arms.shape[1]).any():
        raise InputError(
            f"categories holds {categories.max()}, but the columns are numbered 0 to {arms.shape[1] - 1}."
        )
    factors, columns = [], []
    for position, column in enumerate([*arms.T, np.arange(len(arms))]):
        levels, codes = np.unique(column, return_inverse=True)
        labels = position in categories or position == arms.shape[1]
        factors.append(Factor(str(position), tuple(map(str, levels) if labels else levels.tolist())))
        columns.append(codes)
    return Space(tuple(factors), Space(tuple(factors)).at(np.column_stack(columns)))
