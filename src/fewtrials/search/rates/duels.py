"""The leader against each rival on their own counts, by a test that holds however often it is looked at."""

import numpy as np
from scipy.special import expit

from fewtrials.arrays import Floats
from fewtrials.linalg import squared_norms
from fewtrials.search.rates.model import RateModel
from fewtrials.search.shrinkage.chance import sequential_score

# Sizes of difference, in log odds, that the test is tuned to, and the share of delta that each gets.
TYPICAL_EFFECT = 0.2
EFFECT_SIZES = np.array([0.03, TYPICAL_EFFECT, 1.5])
EFFECT_SHARES = np.array([0.15, 0.7, 0.15])


class Duels:
    """Arrays run over all candidates. One without trials may beat the leader by anything."""

    def __init__(self, model: RateModel, leader: int, within: float, delta: float) -> None:
        comparison = model.comparison
        self._delta = delta
        self._place = place = int(np.searchsorted(model.counts.candidates, leader))
        slope = expit(comparison.around) * expit(-comparison.around)
        # In a single block this is successes / trials, whatever the point of linearisation.
        self._rates = np.clip(
            expit(comparison.around) + slope * (comparison.log_odds - comparison.around), 0, 1
        )
        own = comparison.own_variances(model.cautious_variation)
        self._trials = 1 / (own * slope)  # that would be as precise with no blocks
        self._inflation = 1 + squared_norms(comparison.loadings[place, None]) / own[place]

        variances = own + own[place] + squared_norms(comparison.loadings - comparison.loadings[place])
        # Counts with no success say little of log odds, but much of whether a rate can reach `within`.
        telling = 1 / (self._trials * np.maximum(slope, within * (1 - within)))
        inflation = variances / (own + own[place])
        targets = anytime_score(inflation * (telling + telling[place]), delta)
        reach = targets * np.sqrt(inflation)
        rise = _rise(self._rates, self._trials, reach)
        fall = _rise(1 - self._rates[place], self._trials[place], reach)
        self.leads = model.of_all(self._rates[place] - self._rates, 0)
        self.doubts = model.of_all(np.hypot(rise, fall), np.inf)  # Newcombe 1998, method 10
        self.targets = model.of_all(targets, targets.min())
        self.variances = model.of_all(own, np.inf)
        self.unlinked = model.of_all(comparison.unlinked(place), 0) > 0

    @property
    def margins(self) -> Floats:
        """The most by which each candidate's rate may yet exceed the leader's."""
        return self.doubts - self.leads

    def leader_floor(self) -> float:
        """The least that the leader's rate may be, allowing for its having been picked from among all."""
        rate, trials = self._rates[self._place], self._trials[self._place] / self._inflation
        variance = 1 / np.maximum(trials * rate * (1 - rate), 1)
        score = anytime_score(variance, min(2 * self._delta / len(self._rates), self._delta))
        return float((rate - _rise(1 - rate, trials, score))[0])


def anytime_score(variances: Floats, delta: float) -> Floats:
    """The z-score that a tie reaches, on either side, with chance at most `delta` as its variance falls."""
    information = EFFECT_SIZES[:, None] ** 2 / variances
    scores = [
        sequential_score(row, share * delta) * np.sqrt(1 + 1 / row)
        for row, share in zip(information, EFFECT_SHARES, strict=True)
    ]
    lowest: Floats = np.min(scores, axis=0)
    return lowest


def _rise(rate: Floats, trials: Floats, score: Floats) -> Floats:
    """From a rate to its upper limit. Wilson's is too low near a rate of 1, and the arcsine's near 0."""
    ratio = score**2 / trials
    wilson = (ratio * (0.5 - rate) + np.sqrt(ratio * (rate * (1 - rate) + ratio / 4))) / (1 + ratio)
    angle = np.minimum(np.arcsin(np.sqrt(rate)) + np.sqrt(ratio) / 2, np.pi / 2)
    rise: Floats = np.maximum(wilson, np.sin(angle) ** 2 - rate)
    return rise
