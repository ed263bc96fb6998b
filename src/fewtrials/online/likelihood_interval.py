"""An empirical likelihood interval for a policy's value.

Among all distributions over the logged rows that are nearly as likely as the likeliest, and under which the
importance weights average 1, it finds the least and the greatest mean score. They may also put mass on two
rows that were not logged: one of weight 0, and one of the largest weight with the worst or best reward. That
is what a normal interval leaves out, and why it is too short where an arm was rarely chosen.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import chdtri

from fewtrials.arrays import Floats

# Rows whose weights and scores agree to this share of their sds are pooled, which bounds the time.
RESOLUTION = 0.02
# On an adaptive log the scores' variance is itself random, which the chi-squared limit ignores. With all of
# the stated error spent, 95% intervals covered about 94%.
ERROR_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class WeightedScores:
    weights: Floats
    scores: Floats
    shares: Floats  # of the rows, in each
    count: int

    @classmethod
    def of(cls, weights: Floats, scores: Floats) -> "WeightedScores":
        slope = float(np.cov(weights, scores)[0, 1] / weights.var()) if weights.std() > 0 else 0.0
        cells = _cells(weights) * 2**31 + _cells(scores - slope * weights)
        _, kinds, counts = np.unique(cells, return_inverse=True, return_counts=True)
        mean_weights, mean_scores = (np.bincount(kinds, values) / counts for values in (weights, scores))
        return cls(mean_weights, mean_scores, counts / len(weights), len(weights))

    def misfit(self, largest: float) -> float:
        """The log likelihood that is lost in making the weights average 1, with none over `largest`."""
        excess = self.weights - 1
        best = minimize_scalar(
            lambda bet: -self.shares @ np.log1p(bet * excess),
            bounds=(-1 / (largest - 1), 1),
            method="bounded",
            options={"xatol": 1e-12},
        )
        return max(-float(best.fun), 0.0) * self.count

    def interval(self, level: float, largest: float, confidence: float) -> tuple[float, float]:
        """For rewards from 0 to 1. `level` is the reward that the scores predict for a row that is unseen."""
        allowance = self.misfit(largest) + float(chdtri(1, ERROR_SHARE * (1 - confidence))) / 2
        worst, best = ([(0.0, level), (largest, level + largest * (reward - level))] for reward in (0, 1))
        least, most = self._least_mean(1, worst, allowance), -self._least_mean(-1, best, allowance)
        return float(np.clip(least, 0, 1)), float(np.clip(most, 0, 1))

    def _least_mean(self, sign: int, unseen: list[tuple[float, float]], allowance: float) -> float:
        """Of sign x score, where `allowance` of log likelihood may be lost. `unseen` are (weight, score).

        By duality it is the greatest, over slope and shift, of factor x geometric mean(terms) - shift, for
        terms = score + slope (weight - 1) + shift that are nowhere negative. That is concave in both.
        """
        excess, scores = self.weights - 1, sign * self.scores
        log_factor, unit = -allowance / self.count, float(np.abs(scores).max()) or 1.0

        def bound(slope: float) -> float:
            terms = scores + slope * excess
            least = min(terms.min(), *(sign * score + slope * (weight - 1) for weight, score in unseen))
            terms -= least

            def gain(log_shift: float) -> float:  # the logarithm of 1 + the derivative in the shift
                shifted = terms + math.exp(log_shift)
                return float(log_factor + self.shares @ np.log(shifted) + np.log(self.shares @ (1 / shifted)))

            top = math.log(unit + terms.max()) + math.log(self.count) + 10
            log_shift = top - 60 if gain(top - 60) <= 0 else brentq(gain, top - 60, top, xtol=1e-6)
            shift = math.exp(log_shift)
            return float(least + shift * math.expm1(log_factor + self.shares @ np.log1p(terms / shift)))

        # Any slope gives a valid bound. The best is like a reward, and rewards have been scaled to 0 to 1.
        best = minimize_scalar(
            lambda slope: -bound(slope), bounds=(-4, 4), method="bounded", options={"xatol": 1e-9}
        )
        return -float(best.fun)


def _cells(values: Floats) -> Floats:
    step = RESOLUTION * (float(values.std()) or 1.0)
    cells: Floats = np.floor((values - values.min()) / step)
    return cells
