"""A quick, rough design for the largest variance over some directions, for policies to plan rounds with."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.designs.problem import Problem
from fewtrials.designs.solvers.multiplicative import MAX_STEPS, multiplicative
from fewtrials.designs.solvers.search import PoolSearch
from fewtrials.threads import one_blas_thread


@dataclass(frozen=True, eq=False)
class Minimax:
    weights: Floats
    value: float  # the largest variance under them
    efficiency: float  # a certified lower bound


@one_blas_thread
def minimax_weights(
    arms: Floats,
    directions: Floats,
    *,
    efficiency: float,
    max_steps: int | None = None,
    start: Floats | None = None,
) -> Minimax:
    """Unlike `optimal_design`, this leaves the support as it is, and stops at `max_steps` without raising."""
    if not directions.any():
        return Minimax(np.full(len(arms), 1 / len(arms)), 0.0, 1.0)
    problem = Problem.of(arms, "G", directions)
    method = multiplicative(max_steps or MAX_STEPS)
    search = PoolSearch(problem, method, start)
    search.run(method, 0.99 * (1 / efficiency - 1))
    solution = search.solution(None)
    return Minimax(solution.weights, problem.value(solution.loss), solution.efficiency)
