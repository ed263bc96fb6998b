"""Optimal continuous designs: which solvers to run for each criterion, and what to do if they fall short."""

import math
from dataclasses import replace

from numpy.typing import ArrayLike

from fewtrials.checks import as_probability
from fewtrials.designs.certificate import Solution
from fewtrials.designs.criteria import Determinant, LargestEigenvalue, LargestVariance, Trace
from fewtrials.designs.design import Design
from fewtrials.designs.problem import Problem
from fewtrials.designs.solvers.eigenvalue import EIGENVALUE
from fewtrials.designs.solvers.elfving import ELFVING
from fewtrials.designs.solvers.interior import INTERIOR
from fewtrials.designs.solvers.multiplicative import multiplicative
from fewtrials.designs.solvers.newton import NEWTON, ROUGH
from fewtrials.designs.solvers.pool import Method
from fewtrials.designs.solvers.search import PoolSearch
from fewtrials.errors import FewtrialsError
from fewtrials.threads import one_blas_thread

DEFAULT_EFFICIENCY, DEFAULT_MINIMAX_EFFICIENCY = 0.999999, 0.99
# Solvers aim at this share of the gap that is allowed. The rest is for rounding and for a small support.
AIM = 0.9
# The gaps at which a rough start, and multiplicative steps, hand over to an interior-point method.
ROUGH_GAP, MULTIPLICATIVE_GAP = 0.05, 0.005
# A linear program ends at its exact optimum, which is worth a round more for the clean support.
VERTEX_GAP = 1e-9


@one_blas_thread
def optimal_design(
    arms: ArrayLike,
    criterion: str = "D",
    *,
    targets: ArrayLike | None = None,
    efficiency: float | None = None,
) -> Design:
    """The best shares in which to run the rows of `arms`, with a proof of how good they are.

    With A the sum of weight * x x', the criteria are: "D", log det A; "A", the trace of A^-1; "E", its
    largest eigenvalue; "G" and "I", the largest and the mean variance y'A^-1 y over the rows of `targets`
    (the arms by default); "c", that of one vector; "pairs", the largest over differences of two rows.

    `efficiency` defaults to 0.999999, or 0.99 for "pairs" and for "G" with targets. If it cannot be
    certified, this raises.
    """
    if efficiency is not None:
        efficiency = as_probability(efficiency, "efficiency")
    problem = Problem.of(arms, criterion, targets)
    minimax = criterion == "pairs" or (criterion == "G" and targets is not None)
    efficiency = efficiency or (DEFAULT_MINIMAX_EFFICIENCY if minimax else DEFAULT_EFFICIENCY)
    return as_design(problem, certified(problem, efficiency))


def certified(problem: Problem, efficiency: float) -> Solution:
    """As `solve`, but a miss raises."""
    solution = solve(problem, efficiency)
    if solution.efficiency >= efficiency:
        return solution
    cause = "rounding error" if solution.allowance > (1 - AIM) * (1 - efficiency) else "the solver's progress"
    raise FewtrialsError(
        f"Could certify an efficiency of only {math.floor(solution.efficiency * 1e12) / 1e12}, not "
        f"{efficiency}; {cause} set the limit. Ask for a lower efficiency, or bring the rows and columns "
        "of arms to like sizes."
    )


def solve(problem: Problem, efficiency: float) -> Solution:
    """The best design found and a bound on all designs, which may fall short of the efficiency."""
    if problem.criterion == "G" and problem.targets is None and not len(problem.have):
        # Kiefer and Wolfowitz: D's certificate is rank / the largest variance, which no design brings lower.
        found = solve(replace(problem, criterion="D"), efficiency)
        bound = problem.rank * (1 - found.allowance)
        return replace(found, loss=bound * found.loss / found.bound if found.bound else math.inf, bound=bound)
    tolerance = AIM * (1 / efficiency - 1)
    *earlier, last = stages = _stages(problem, tolerance)
    search, best = PoolSearch(problem, stages[0][0]), None
    for method, gap in earlier:
        search.run(method, gap)
        if method is not ROUGH and gap <= tolerance:
            best = _finish(search, method, gap, efficiency, best)
            if best.efficiency >= efficiency:
                return best
    search.run(*last)
    return _finish(search, *last, efficiency, best)


def _stages(problem: Problem, tolerance: float) -> list[tuple[Method, float]]:
    """Methods and the gaps they aim at. Each runs only if those before it have not been enough."""
    rough, interior = (ROUGH, ROUGH_GAP), (INTERIOR, tolerance)
    match problem.form:
        case Determinant():
            return [(NEWTON, tolerance)]
        case LargestEigenvalue():
            return [rough, (EIGENVALUE, tolerance)]
        case LargestVariance():
            return [(multiplicative(), max(tolerance, MULTIPLICATIVE_GAP)), interior]
        case Trace(factor) if factor.shape[1] == problem.rank:
            return [(NEWTON, tolerance), interior]
        case Trace(factor) if factor.shape[1] == 1 and not len(problem.have):
            return [rough, (ELFVING, min(tolerance, VERTEX_GAP)), interior]
    return [rough, interior]


def _finish(
    search: PoolSearch, method: Method, gap: float, efficiency: float, best: Solution | None
) -> Solution:
    """Certify. Every bound holds for every design, so the best of each may come from different stages."""
    found = search.solution(efficiency)
    if best is not None:
        found = replace(best if best.loss <= found.loss else found, bound=max(best.bound, found.bound))
    if found.efficiency >= efficiency or not search.look_harder():
        return found
    search.run(method, gap)
    return _finish(search, method, gap, efficiency, found)


def as_design(problem: Problem, solution: Solution) -> Design:
    value, rows = problem.value(solution.loss), problem.rows(solution.support)
    return Design(problem.criterion, solution.weights, value, solution.efficiency, solution.support, rows)
