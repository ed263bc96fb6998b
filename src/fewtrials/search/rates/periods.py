"""Periods, which stand in for blocks where the user names none.

The shares move from plan to plan. Were the counts pooled, a base rate that drifts meanwhile would pass for a
difference between variants.
"""

import numpy as np

from fewtrials.arrays import Ints

# A period takes in further tables until it has this many trials, so that results which arrive a visitor at a
# time are still compared. A drift within so few is lost in their noise.
LEAST_TRIALS = 200


def periods(table: Ints, candidate: Ints, trials: Ints) -> Ints:
    """For each row. A table opens a period if it repeats a variant, so a day's counts may come in several."""
    order = np.argsort(table, kind="stable")
    placed = np.empty(len(table), np.int64)
    period, seen, size = 0, set[int](), 0.0
    for rows in np.split(order, np.flatnonzero(np.diff(table[order])) + 1):
        variants = set(candidate[rows].tolist())
        if size >= LEAST_TRIALS and variants & seen:
            period, seen, size = period + 1, set(), 0.0
        placed[rows] = period
        seen |= variants
        size += trials[rows].sum(dtype=np.float64)
    return placed
