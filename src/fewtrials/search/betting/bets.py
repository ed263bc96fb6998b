"""A round's bets that one item is better than another.

Each gives the log of a factor whose mean is at most 1 whenever challenger - item + credit <= 0.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, log_ndtr

from fewtrials.arrays import Floats, Ints
from fewtrials.models.comparisons import Comparison
from fewtrials.search.betting.noise import BetNoise

# With no forecast, the gap in standard errors is guessed from the positive half of N(0, this squared).
BLIND_WIDTH = 3.0
# No bet aims further than this many standard errors: a bigger win is wasted, and a loss is dearer.
BOLDEST = 6.0


@dataclass(frozen=True, eq=False)
class Forecast:
    """Gaps are guessed from N(centre, width^2), given that they are positive. Fixed before the round."""

    centre: Floats
    width: Floats
    sigma: float

    def take(self, rows: Ints) -> "Forecast":
        return Forecast(self.centre[rows], self.width[rows], self.sigma)


class Bets(ABC):
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison  # from this round's outcomes alone

    def log_factors(
        self, challengers: Ints, items: Ints, credits: Floats, forecast: Forecast | None
    ) -> Floats:
        """A row for each credit and a column for each item. A gap that the round did not measure gives 0."""
        gaps, variances = self.comparison.gaps(challengers, items)
        rows = np.flatnonzero(np.isfinite(variances) & (variances > 0))
        factors = np.zeros((len(credits), len(items)))
        if len(rows):
            pairs = MeasuredPairs(challengers[rows], items[rows], gaps[rows], np.sqrt(variances[rows]))
            factors[:, rows] = self._measured(pairs, credits[:, None], forecast and forecast.take(rows))
        return factors

    @abstractmethod
    def _measured(self, pairs: "MeasuredPairs", credits: Floats, forecast: Forecast | None) -> Floats: ...


@dataclass(frozen=True, eq=False)
class MeasuredPairs:
    challengers: Ints
    items: Ints
    gaps: Floats
    errors: Floats  # standard errors, at the comparison's precision


class NormalBets(Bets):
    """Bets on a score that is 1-sub-Gaussian when the gap is 0; under irregular noise, roughly so."""

    def __init__(self, comparison: Comparison, noise: BetNoise) -> None:
        super().__init__(comparison)
        self._noise = noise

    def _measured(self, pairs: MeasuredPairs, credits: Floats, forecast: Forecast | None) -> Floats:
        noise, comparison = self._noise, self.comparison
        if noise.kind == "gaussian":
            return self._studentised((pairs.gaps + credits) / pairs.errors, pairs.errors, forecast)
        if noise.variances is None:
            errors = noise.sigma * pairs.errors
        else:
            errors = np.sqrt(comparison.gap_variances(pairs.challengers, pairs.items, noise.variances))
        return log_mixture((pairs.gaps + credits) / errors, *aim(forecast, errors))

    def _studentised(self, lengths: Floats, errors: Floats, forecast: Forecast | None) -> Floats:
        """At a gap of 0 the score is one coordinate of a uniform point on a sphere, whatever sigma is."""
        size = self.comparison.freedom + 1
        radius = np.hypot(lengths, np.sqrt(self.comparison.residual))
        scores = np.sqrt(size) * lengths / np.where(radius > 0, radius, 1)
        centre, width = aim(forecast, errors * (forecast.sigma if forecast else 1))
        squeeze = np.sqrt(size / (size + centre**2 + width**2))  # the score cannot pass sqrt(size)
        return log_mixture(scores, centre * squeeze, width * squeeze)


def aim(forecast: Forecast | None, errors: Floats) -> tuple[Floats, Floats]:
    """The forecast in standard errors of this round."""
    if forecast is None:
        return np.zeros(len(errors)), np.full(len(errors), BLIND_WIDTH)
    width = np.maximum(forecast.width, np.abs(forecast.centre) / 20)
    unit = np.maximum(errors, np.hypot(np.maximum(forecast.centre, 0), width) / BOLDEST)
    return forecast.centre / unit, width / unit


def log_mixture(scores: Floats, centre: Floats, width: Floats) -> Floats:
    """The log of the mean of exp(u score - u^2 / 2) over u ~ N(centre, width^2), given u >= 0."""
    spread = np.sqrt(1 + width**2)
    before, after = centre / width, (centre / width + width * scores) / spread
    return _log_mills(after) - _log_mills(before) - np.log(spread)


def _log_mills(x: Floats) -> Floats:
    """log(exp(x^2 / 2) Phi(x)), without the cancellation that would make a hopeless bet look good."""
    below, above = np.minimum(x, 0), np.maximum(x, 0)
    logs: Floats = np.where(x < 0, np.log(erfcx(-below / np.sqrt(2)) / 2), above**2 / 2 + log_ndtr(above))
    return logs
