"""What repeats show of the noise: its size, whether it differs by arm, and if it may hide rare values."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from scipy.special import betainc, chdtri, gammaln, softmax

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import InputError
from fewtrials.models.tally import Tally
from fewtrials.rules import NOISE

# The arms' variances scatter about a typical one as if each rested on so many degrees of freedom. The last
# stands for equal variances.
PRIOR_FREEDOM = np.array([2.0, 1e5])
BINARY = ((0.0, 1.0), (-1.0, 0.0))

Kind = Literal["stated", "two values", "exact", "equal", "unequal"]


@dataclass(frozen=True, eq=False)
class Noise:
    """Arrays have an entry for each arm. Residuals are from the arm's mean, or from a model of it."""

    runs: Floats
    means: Floats
    squares: Floats  # of its residuals
    freedoms: Floats  # their degrees of freedom
    stuck: Mask  # repeated, and always with the same outcome
    resolution: float  # differences below this are rounding error
    sigma: float | None = None  # as the user stated it
    values: tuple[float, float] | None = None  # the only two that outcomes have taken
    extremes: Floats | None = None  # how far the residuals reach below 0 and above it, where that is known

    @cached_property
    def kind(self) -> Kind:
        freedom, squares = max(self.freedoms.sum(), 1), self.squares.sum()
        if self.sigma is not None and (self.still or squares <= self.sigma**2 * chdtri(freedom, NOISE.level)):
            return "stated"
        if self.values:
            return "two values"
        if self.exact:
            return "exact"
        return "unequal" if self._shrunk[2] > 0.5 else "equal"

    @cached_property
    def still(self) -> bool:
        """No repeat has differed."""
        return bool(self.squares.sum() <= self.resolution**2 * max(self.freedoms.sum(), 1))

    @property
    def alike(self) -> bool:
        """All outcomes are the same, and so say nothing of their scale."""
        return self.still and bool(np.ptp(self.means[self.runs > 0]) <= self.resolution)

    @cached_property
    def exact(self) -> bool:
        """Repeats agree, and on too many different values to be ratings or passes that tie by luck."""
        means = np.sort(self.means[self.runs > 0])
        values = 1 + int((np.diff(means) > self.resolution).sum())
        return bool(self.still and self.freedoms.any() and values >= np.clip(len(means), *NOISE.exact_values))

    @property
    def known(self) -> float | None:
        """The variance of a run whose ratio is 1, unless it is to be fitted."""
        if self.kind == "stated":
            return float(self.sigma or 0) ** 2
        if self.kind == "two values":
            return float(self._binomial.mean())
        return 0.0 if self.still and self.freedoms.any() else None

    @property
    def typical(self) -> float:
        """That variance as the repeats show it; 0 if there are none."""
        return self._shrunk[0]

    @property
    def freedom(self) -> float:
        """Behind `typical`. An arm stuck on one value, as a dead reaction is, says nothing of the rest."""
        return float(self.freedoms[~self.stuck].sum())

    @cached_property
    def ratios(self) -> Floats:
        """Each arm's variance over the typical one."""
        if self.kind == "two values":
            return self._binomial / float(self._binomial.mean())
        return np.ones(len(self.runs)) if self.kind == "stated" else self._shrunk[1]

    @cached_property
    def equal_variances(self) -> float:
        """A p-value: under Gaussian noise each arm's share of the squares has a beta distribution."""
        rest = self.freedoms.sum() - self.freedoms
        tested = (self.freedoms > 0.5) & (rest > 0.5)
        if self.still or not tested.any():
            return 1.0
        share = (self.squares / self.squares.sum())[tested]
        own = self.freedoms[tested] / 2
        rest = rest[tested] / 2
        # Rounded outcomes often tie in twos and threes, so a small variance counts only with more.
        too_small = np.where(own > 1.75, betainc(own, rest, share), 1.0)
        return float(2 * len(own) * np.minimum(betainc(rest, own, 1 - share), too_small).min())

    @cached_property
    def skewed(self) -> Mask:
        """In two rows, the arms with a long upper tail and a long lower one.

        Their outcomes crowd against the other edge, more than normal ones would (Uthoff 1970).
        """
        skewed = np.zeros((2, len(self.runs)), bool)
        tested = np.flatnonzero((self.freedoms >= 3.5) & (self.squares > 0) & ~self.stuck)
        if self.extremes is None or self.kind not in ("equal", "unequal") or not len(tested):
            return skewed
        reach = self.extremes[:, tested] / np.sqrt(self.squares / np.maximum(self.freedoms, 1))[tested]
        level = NOISE.skew_level * min(2 / len(tested), 1)
        limits = np.array([np.quantile(_normal_reaches(int(min(n, 100))), level) for n in self.runs[tested]])
        skewed[:, tested] = (reach < limits) & (NOISE.lopsided * reach < reach[::-1])
        return skewed

    @cached_property
    def slopes(self) -> Floats:
        """In two rows, how fast each arm's variance would grow were its mean higher, and were it lower.

        A mean that rests on rare values moves only with more of them, as a rate's does.
        """
        if self.values:
            return np.outer([1.0, -1.0], sum(self.values) - 2 * self.means)
        slopes = np.zeros((2, len(self.runs)))
        if self.extremes is not None and self.kind in ("equal", "unequal"):
            variances = self.squares / np.maximum(self.freedoms, 1)
            np.divide(2 * variances, self.extremes, out=slopes, where=self.skewed & (self.extremes > 0))
            slopes[:, self.stuck] = self.extremes[::-1].max(axis=1, keepdims=True)
        return slopes

    @cached_property
    def event_share(self) -> float:
        """The share of runs that make a skewed outcome, as buyers make revenue; 1 if none is skewed.

        With m the mean's distance from the crowded edge and v the variance, it is m^2 / (m^2 + v).
        """
        if self.values:
            edges = np.abs(self.means[:, None] - self.values).min(axis=1) * ~self.stuck
        else:
            edges = self.skewed.any(axis=0) * (0 if self.extremes is None else self.extremes.min(axis=0))
        held = float(self.runs @ edges**2)
        return held / (held + float(self.squares[edges > 0].sum())) if held else 1.0

    @property
    def slip(self) -> int | None:
        """An arm one of whose runs holds nearly all of the scatter of many."""
        if self.extremes is None or self.freedom < NOISE.slip_freedom or self.kind == "two values":
            return None
        # Alone among n runs, a wild one holds (n - 1) / n of their scatter.
        held = self.extremes.max(axis=0) ** 2 * self.runs / np.maximum(self.runs - 1, 1)
        return int(held.argmax()) if held.max() > 0.9 * self.squares.sum() > 0 else None

    @cached_property
    def _binomial(self) -> Floats:
        """With two outcomes of each value added (Agresti and Coull 1998)."""
        low, high = self.values or (0, 1)
        share = ((self.means - low) / (high - low) * self.runs + 2) / (self.runs + 4)
        return (high - low) ** 2 * share * (1 - share)

    @cached_property
    def _shrunk(self) -> tuple[float, Floats, float]:
        """The typical variance, the ratios to it (after Smyth 2004), and the chance that they differ."""
        ratios = np.ones(len(self.runs))
        varied = np.flatnonzero((self.freedoms > 0) & (self.squares > 0) & ~self.stuck)
        if len(varied) < 2 or self.still:
            return (float(self.squares.sum()) / self.freedom if self.freedom else 0.0), ratios, 0.0
        freedoms, squares, prior = self.freedoms[varied], self.squares[varied], PRIOR_FREEDOM[:, None]
        # Weighted so that one arm whose runs diverge does not set the typical variance.
        typical = np.full_like(prior, np.median(squares / freedoms))
        for _ in range(12):
            weights = (prior + freedoms) / (prior + squares / typical)
            typical = (weights * squares).sum(axis=1, keepdims=True) / freedoms.sum()
        shapes, scatter = prior + freedoms, prior + squares / typical
        logs = gammaln(shapes / 2) - gammaln(prior / 2)
        logs += (prior * np.log(prior) - shapes * np.log(scatter) - freedoms * np.log(typical)) / 2
        chances = softmax(np.log([NOISE.unequal, 1 - NOISE.unequal]) + logs.sum(axis=1))
        common = float(chances @ typical[:, 0])
        ratios[varied] = chances @ (typical * scatter / shapes) / common
        return common, ratios, 1 - float(chances[-1])


@cache
def _normal_reaches(runs: int) -> Floats:
    """How far normal samples of this size reach on one side of their mean, in their standard deviations."""
    draws = np.random.default_rng(runs).standard_normal((2000, runs))
    draws = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, ddof=1, keepdims=True)
    return np.concatenate([draws.max(axis=1), -draws.min(axis=1)])


def binary_bounds(tally: Tally) -> tuple[float, float] | None:
    """The two values, if all outcomes are 0 and 1, or those negated in order to minimise."""
    return next((pair for pair in BINARY if on_bounds(tally, pair)), None)


def on_bounds(tally: Tally, bounds: tuple[float, float]) -> bool:
    """Whether every outcome is one bound or the other."""
    width = bounds[1] - bounds[0]
    highs = tally.counts * (tally.means - bounds[0]) / width
    scatter = highs * (1 - highs / tally.counts)
    mixed = (highs > 0.5) & (highs < tally.counts - 0.5)
    slack = mixed * (1e-9 + 1e-13 * tally.counts)  # none for equal outcomes, lest tiny ones pass for zeros
    whole = np.abs(highs - np.rint(highs)) <= slack
    return bool((whole & (np.abs(tally.scatter / width**2 - scatter) <= slack * (1 + scatter))).all())


def require_within(tally: Tally, bounds: tuple[float, float]) -> None:
    low, high = bounds
    slack = 1e-9 * (high - low) + 1e-14 * max(abs(low), abs(high))
    room = (tally.means - low + slack) * (high + slack - tally.means)
    outside = tally.scatter > tally.counts * room
    if outside.any():
        raise InputError(
            f"Arm {outside.argmax()} has outcomes outside bounds=({low:g}, {high:g}). "
            "Correct them, or start again with wider bounds."
        )
