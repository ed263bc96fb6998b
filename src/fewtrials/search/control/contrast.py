"""The difference and the ratio of two arms' means, with limits that hold at every look.

The arms' own limits combine as in Newcombe (1998) and in Donner and Zou (2012).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.outcomes import Outcome
from fewtrials.search.control.boundary import HIGHEST_SCORE, as_student, boundary, crossing, risks
from fewtrials.search.control.moments import Moments
from fewtrials.search.control.pairs import BlockPairs
from fewtrials.search.control.sides import Side, sides_of

# The arcsinh of the largest ratio that is told from an infinite one.
WIDEST = 28.0
# Stands in for an infinite reach where it may be multiplied by 0.
FAR = 1e250
# Of the variance, where a covariate explains all of it.
LEAST_LEFT = 0.01


@dataclass(frozen=True, eq=False)
class Contrast:
    """Of own - scale x base. Arrays run over the pairs."""

    own: Side
    base: Side
    shared: Floats  # a variance that is in both means alike
    runs: Floats  # the difference is as precise as a mean of so many
    sign: int  # of all outcomes, or 0
    scale: float = 1.0

    @classmethod
    def of(cls, moments: Moments, outcome: Outcome, base: int, size: int, scale: float = 1.0) -> "Contrast":
        """Of each of the first `size` arms with one of them."""
        cells = moments.paired(base)
        cells = cells[:, moments.arm[cells[0]] < size]
        return cls.between(moments, outcome, cells, moments.arm[cells[0]], size, scale)

    @classmethod
    def between(
        cls, moments: Moments, outcome: Outcome, cells: Ints, pair: Ints, size: int, scale: float = 1.0
    ) -> "Contrast":
        """The arguments are those of `BlockPairs`."""
        pairs = BlockPairs(moments, cells, pair, size)
        own, base, shared = sides_of(moments, outcome, pairs)
        runs = pairs.runs if scale else own.runs * (pairs.runs > 0)
        # The boundary is tuned to gaps in the outcome's own spread, whatever a covariate takes out of it.
        return cls(own, base, shared, runs / max(1 - moments.explained, LEAST_LEFT), moments.sign, scale)

    @property
    def estimate(self) -> Floats:
        return self.own.mean - self.scale * self.base.mean

    def reach(self, scores: Floats, up: bool) -> Floats:
        """From the estimate to its limit at these normal scores."""
        scores = as_student(scores, self._freedom)
        base = abs(self.scale) * self.base.reach(scores, up == (self.scale < 0)) if self.scale else 0
        shared = abs(1 - self.scale) * scores * np.sqrt(self.shared)
        reach: Floats = np.hypot(np.hypot(self.own.reach(scores, up), base), shared)
        return reach

    def interval(self, risk: float) -> Floats:
        """Rows of estimates, lows and highs. Each end ever misses with this chance."""
        scores, estimate = boundary(self.runs, risk), self.estimate
        known = np.nan_to_num(estimate)
        return np.array([estimate, known - self.reach(scores, False), known + self.reach(scores, True)])

    def risks(self, gaps: Floats, up: bool) -> Floats:
        """The least risk at which the limit on this side lies within these gaps of the estimate."""
        scores = crossing(lambda z: self.reach(z, up) < gaps, np.zeros(len(gaps)), HIGHEST_SCORE, rounds=5)
        return risks(scores, self.runs)

    def lifts(self, risk: float) -> Floats:
        """Likewise of the difference over the size of the base, by Fieller's (1954) inversion.

        A ratio r is ruled out where own - r x base is clear of 0, so at r = 1 this is the difference's test.
        """
        scores, known = as_student(boundary(self.runs, risk), self._freedom), np.isfinite(self.estimate)
        turn = np.full(len(known), self.sign) if self.sign else np.where(self.base.mean < 0, -1, 1)
        own, base = (turn * np.nan_to_num(side.mean) for side in (self.own, self.base))

        def reaches(side: Side) -> Floats:
            ways = np.minimum([side.reach(scores, False), side.reach(scores, True)], FAR)
            return np.where(turn < 0, ways[::-1], ways)

        (own_down, own_up), (base_down, base_up) = reaches(self.own), reaches(self.base)
        shared = scores * np.sqrt(self.shared)

        def too_low(r: Floats) -> Mask:
            theirs = r * np.where(r > 0, base_up, base_down)
            return np.asarray(own - r * base > np.hypot(np.hypot(own_down, theirs), (1 - r) * shared))

        def too_high(r: Floats) -> Mask:
            theirs = r * np.where(r > 0, base_down, base_up)
            return np.asarray(r * base - own > np.hypot(np.hypot(own_up, theirs), (1 - r) * shared))

        low = _last(too_low, len(own), (1, 0, -np.inf))
        high = -_last(lambda r: too_high(-r), len(own), (-1, -np.inf))
        low = np.where(known & (self.sign != 0) & (own >= 0), low.clip(0), low)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.array([own / np.abs(base.clip(0)), low, high])
        return np.asarray(np.where(turn < 0, 1 - ratios[[0, 2, 1]], ratios - 1))

    @property
    def _freedom(self) -> Floats:
        """Welch's, in which an arm counts for at least the noise that it would have at the other's mean."""
        gaps = np.nan_to_num(np.abs(self.own.mean - self.base.mean))
        sides = ((self.own, 1.0), (self.base, self.scale**2))
        parts = np.array([by * (one.variance + gaps * one.slopes.max(axis=0).clip(0)) for one, by in sides])
        shares = parts / np.maximum(parts.sum(axis=0), 1e-300)
        freedoms = np.maximum([self.own.freedom, self.base.freedom], 0.5)
        freedom: Floats = 1 / np.maximum((shares**2 / freedoms).sum(axis=0), 1e-30)
        return freedom


def _last(holds: Callable[[Floats], Mask], size: int, starts: tuple[float, ...]) -> Floats:
    """The end of the stretch on which `holds`, from the first of `starts` that lies in one; or else -inf."""
    low = np.full(size, np.nan)
    for start in np.clip(np.arcsinh(starts), -WIDEST, WIDEST)[::-1]:
        low[holds(np.full(size, np.sinh(start)))] = start
    found = crossing(lambda x: holds(np.sinh(x)), np.nan_to_num(low), WIDEST, rounds=12)
    return np.where(np.isnan(low), -np.inf, np.sinh(found))
