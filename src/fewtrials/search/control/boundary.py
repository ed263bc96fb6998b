"""How many standard errors a difference must clear, however often one looks."""

from collections.abc import Callable

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.rules import CONTROL
from fewtrials.search.default.looks import duel_risks

SECTIONS = np.arange(1, 16)[:, None] / 16
# No risk that a float can hold lies beyond this score.
HIGHEST_SCORE = 40.0


def risks(scores: Floats, runs: Floats) -> Floats:
    """Of one side. A difference has `runs` if it is as precise as the mean of that many."""
    scores, runs = np.broadcast_arrays(scores, runs)
    return duel_risks(scores.ravel(), runs.ravel(), CONTROL.gaps, CONTROL.gap_shares).reshape(scores.shape)


def boundary(runs: Floats, risk: float) -> Floats:
    """The score at which one side's risk comes down to this."""
    return crossing(lambda scores: risks(scores, runs) > risk, np.zeros(len(runs)), HIGHEST_SCORE)


def crossing(holds: Callable[[Floats], Mask], low: Floats, high: Floats | float, rounds: int = 7) -> Floats:
    """For each column, the last value from `low` to `high` at which `holds`. A round gains four bits."""
    width = high - low
    for _ in range(rounds):
        low = low + width * np.logical_and.accumulate(holds(low + width * SECTIONS)).sum(axis=0) / 16
        width = width / 16
    return low


def as_student(scores: Floats, freedom: Floats) -> Floats:
    """The inverse of `looks.as_normal`."""
    freedom = np.clip(freedom, 1, 1e30)
    student: Floats = np.sqrt(freedom * np.expm1(np.minimum(scores**2 / (freedom - 0.5), 40)))
    return student
