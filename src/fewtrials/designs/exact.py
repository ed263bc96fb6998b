"""Designs in whole runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints, Seed
from fewtrials.checks import as_generator, as_number, as_whole
from fewtrials.designs.certificate import Solution
from fewtrials.designs.criteria import Determinant, LargestVariance, Trace
from fewtrials.designs.problem import Problem
from fewtrials.designs.scoring import SHARP, benchmark, loss_of
from fewtrials.designs.whole_runs.polish import CANDIDATES, Polishable, polish
from fewtrials.designs.whole_runs.restarts import search
from fewtrials.designs.whole_runs.starts import first_counts, unmeasured
from fewtrials.errors import InputError
from fewtrials.linalg import triangle_of
from fewtrials.threads import one_blas_thread

# Legs of search in one unit of effort, and the most units, which take hours.
LEGS, MAX_EFFORT = 10, 100_000
# Steps of polishing in a leg: the most, and the fewest, which a scan of very many arms at each step forces.
MOST_POLISH, LEAST_POLISH, POLISH_VALUES = 24, 3, 4_000_000


class NoDesignError(InputError):
    """Too few runs to estimate what is asked."""


@dataclass(frozen=True, eq=False)
class ExactDesign:
    criterion: str
    counts: Ints  # new runs on each arm
    value: float  # of all runs, earlier ones included, as weights that sum to 1
    efficiency: float  # a certified lower bound, against the best weights for the new runs

    def __repr__(self) -> str:
        shown = math.floor(self.efficiency * 1e4) / 1e4  # down, so that it stays a lower bound
        return (
            f"ExactDesign(criterion={self.criterion!r}, value={self.value:.7g}, efficiency>={shown:g}, "
            f"{self.counts.sum()} runs on {np.count_nonzero(self.counts)} of {len(self.counts)} arms)"
        )


@one_blas_thread
def exact_design(
    arms: ArrayLike,
    runs: int,
    criterion: str = "D",
    *,
    targets: ArrayLike | None = None,
    have: ArrayLike | None = None,
    replicates: bool = True,
    effort: float = 1,
    rng: Seed = None,
) -> ExactDesign:
    """Chooses `runs` new runs among the arms, to join the rows in `have`.

    With `replicates=False`, no arm gets more than one new run. The search's steps are in proportion to
    `effort`; from the same seed, more effort carries the same search further, so it is never worse.
    """
    runs, generator = as_whole(runs, "runs"), as_generator(rng)
    legs = as_legs(effort)
    if replicates not in (True, False):
        raise InputError(f"replicates must be True or False, not {replicates!r}.")
    problem = Problem.of(arms, criterion, targets, have, runs)
    if not replicates and runs > problem.size:
        raise InputError(
            f"{runs:,} runs without replicates need as many arms, but there are {problem.size:,}. "
            "Allow replicates, or ask for fewer runs."
        )
    needed = unmeasured(problem).shape[1]
    if runs < needed and _needs_full_rank(problem):
        raise _too_few(problem, runs, needed)

    if (
        problem.size == problem.rank
        and criterion in ("D", "G", "I")
        and targets is None
        and problem.share == 1
    ):
        legs = 0  # each arm has a mean of its own, so runs that are shared out evenly are best

    solution = benchmark(problem)
    best, lowest = np.zeros(0, dtype=np.int64), math.inf
    proposals = _proposals(problem, solution, runs, bool(replicates), generator)
    for _, counts in zip(range(1 + legs), proposals, strict=False):
        if (loss := loss_of(problem, counts)) < lowest:
            best, lowest = counts, loss
        if solution.bound >= SHARP * lowest:
            break
    if lowest == math.inf:
        raise _too_few(problem, runs, min(needed, len(solution.support)) if replicates else needed)
    return ExactDesign(problem.criterion, best, problem.value(lowest), min(1.0, solution.bound / lowest))


def as_legs(effort: float) -> int:
    if (number := as_number(effort, "effort", at_least=0)) > MAX_EFFORT:
        raise InputError(f"effort is {number:g}, past the limit of {MAX_EFFORT:,}; 10 is already thorough.")
    return math.ceil(LEGS * number)


def _proposals(
    problem: Problem, solution: Solution, runs: int, replicates: bool, rng: np.random.Generator
) -> Iterator[Ints]:
    """A first design, and then one for each leg. Nothing here knows how many will be taken."""
    form = problem.form
    factor = None if isinstance(form, Determinant) else _mean_factor(form)
    first = first_counts(problem, solution, runs, factor, replicates)
    yield first
    if isinstance(form, Determinant) or (isinstance(form, Trace) and _needs_full_rank(problem)):
        yield from map(next, search(problem, first, factor, replicates, rng, deep=True))
    else:
        yield from _polished(problem, form, solution.support, first, replicates, rng)


def _polished(
    problem: Problem, form: Polishable, support: Ints, first: Ints, replicates: bool, rng: np.random.Generator
) -> Iterator[Ints]:
    """Polishes in turn the best so far, and what searches for the determinant and the mean variance find."""
    steps = min(max(POLISH_VALUES // (problem.size * problem.rank), LEAST_POLISH), MOST_POLISH)
    searches = []
    if first.sum() >= unmeasured(problem).shape[1]:
        searches = [search(problem, first, factor, replicates, rng) for factor in (None, _mean_factor(form))]
    best = first
    for source in cycle([None, *searches]):
        start = best if source is None else min(next(source), key=lambda counts: loss_of(problem, counts))
        if problem.size > CANDIDATES:
            # Among very many arms each step goes to a near neighbour. The best weights' arms lie far apart.
            start = polish(problem, form, start, support, MOST_POLISH, replicates, rng)
        counts = polish(problem, form, start, np.arange(problem.size), steps, replicates, rng)
        best = min(best, counts, key=lambda counts: loss_of(problem, counts))
        yield best


def _mean_factor(form: Polishable) -> Floats:
    """The factor of the trace that sums the variances with which the criterion is concerned."""
    return triangle_of(form.directions.generators).T if isinstance(form, LargestVariance) else form.factor


def _needs_full_rank(problem: Problem) -> bool:
    form = problem.form
    return isinstance(form, Determinant) or np.linalg.matrix_rank(_mean_factor(form)) == problem.rank


def _too_few(problem: Problem, runs: int, needed: int) -> InputError:
    if not _needs_full_rank(problem):
        return NoDesignError(
            f"No design was found that estimates the targets in {runs} runs. Ask for {needed}."
        )
    return too_few_runs(problem.rank, needed, runs)


def too_few_runs(rank: int, needed: int, runs: int) -> InputError:
    covered = f", of which the earlier runs cover {rank - needed}" if needed < rank else ""
    return NoDesignError(
        f"There are {rank} parameters to estimate{covered}, so at least {needed} runs are needed, "
        f"not {runs}. Ask for more runs, or use a smaller model."
    )
