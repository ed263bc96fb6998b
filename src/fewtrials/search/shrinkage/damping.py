"""Disasters, such as the loss of a run that diverged, are drawn in so that they do not set the model's scale.

Only candidates whose every result lies far below the others are touched. Outcomes near the top stay as they
are, and so `within` keeps its meaning.
"""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.shrinkage.noise import Results, is_binary

# With fewer measured candidates there is no telling what is typical.
LEAST_CANDIDATES = 10
# The yardstick is the best candidate's lead on the median one, and at least so many times `within`.
LEAST_YARDSTICK = 3.0
# Nothing is damped unless a candidate lies this many yardsticks below the median. Bounded yields seldom do.
DISASTER = 10.0
# Damping starts one yardstick below the median, and is logarithmic from this many further down.
SOFTNESS = 0.25


@dataclass(frozen=True, eq=False)
class Damping:
    """A mean d below the fence is moved to softness x log(1 + d / softness) below it."""

    fences: Floats  # of each row of results, as each block has its own
    fence: float  # of an average block
    softness: float
    depths: Floats  # of each candidate's mean; 0 for one with a result above the fence, and NaN if not run

    @classmethod
    def of(cls, results: Results, available: Mask, within: float) -> "Damping | None":
        """None where there is no disaster."""
        runs = np.bincount(results.candidate, results.count, len(available))
        judged = available & (runs > 0)
        if judged.sum() < LEAST_CANDIDATES or is_binary(results):
            return None
        block = np.unique(results.block, return_inverse=True)[1]
        levels = _medians(block, results.mean)
        heights = results.mean - levels[block]
        totals = np.bincount(results.candidate, results.count * heights, len(runs))
        means = totals / np.where(runs > 0, runs, np.nan)
        median = float(np.median(means[judged]))
        yardstick = max(float(means[judged].max()) - median, LEAST_YARDSTICK * within)
        highest = np.full(len(runs), -np.inf)
        np.maximum.at(highest, results.candidate, heights)
        if not 0 < DISASTER * yardstick < median - highest[runs > 0].min():
            return None
        fence = median - yardstick
        depths = np.where(highest < fence, fence - means, 0)
        return cls(levels[block] + fence, float(levels.mean()) + fence, SOFTNESS * yardstick, depths)

    def applied(self, results: Results) -> Results:
        """A damped candidate is left with one run, as its scatter says nothing of the others' noise."""
        depths = self.depths[results.candidate]
        spared = depths <= 0
        kept = np.union1d(np.unique(results.candidate, return_index=True)[1], np.flatnonzero(spared))
        damped = self.fences - self.softness * np.log1p(np.maximum(depths, 0) / self.softness)
        return Results(
            results.candidate[kept],
            results.block[kept],
            np.where(spared, results.count, 1)[kept],
            np.where(spared, results.mean, damped)[kept],
            (results.scatter * spared)[kept],
        )

    def undone(self, intervals: Floats) -> Floats:
        """From rows of estimates, lows and highs. A damped candidate's estimate is its own mean."""
        depths = np.maximum(self.fence - intervals, 0) / self.softness
        with np.errstate(over="ignore"):
            deeper = self.fence - self.softness * np.expm1(depths)
        means, lows, highs = np.where((depths > 0) & (self.depths != 0), deeper, intervals)
        means = np.where(self.depths > 0, self.fence - self.depths, means)
        return np.array([means, np.minimum(lows, means), np.maximum(highs, means)])


def _medians(groups: Ints, values: Floats) -> Floats:
    """The upper one of each group, so that a disaster never sets the level of a pair."""
    sizes = np.bincount(groups)
    medians: Floats = values[np.lexsort((values, groups))][np.cumsum(sizes) - (sizes + 1) // 2]
    return medians
