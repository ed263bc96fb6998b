"""The likelihood of counts: logit p = the arm + a free shift for the block + a little of both."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import betaincinv, expit, softmax

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import squared_norms
from fewtrials.models.blocks import BlockedMeans
from fewtrials.models.likelihood import LINEAR_ERROR, Likelihood, OwnMeans, Summary
from fewtrials.models.links import Logit
from fewtrials.models.log_odds import LONGEST_STEP, MAX_STEPS, LogOdds
from fewtrials.models.observations import Observations
from fewtrials.rules import RATES

SPREADS = np.geomspace(1e-4, 20, 80)
# Blocks are fixed: no shift in log odds comes near this variance.
BLOCK_VARIANCE = 100.0
# A linearisation has come to rest when no log odds moves by more than this: its error is half the move
# squared.
SETTLED_MOVE = 0.02
# Spreads are judged on at most this many values; more would hardly move them.
MOST_VALUES = 4000


class RateLikelihood(Likelihood):
    """`blocked` says that arms may change from block to block, even where one block cannot show it."""

    def __init__(self, observations: Observations, *, blocked: bool) -> None:
        self.cells, self.link = observations.cells(), Logit()
        self._counts = LogOdds(self.cells)
        varies = len(observations.points) > 1 and (blocked or len(self.cells.labelled) > 1)
        self._variation = self._cautious_variation = 0.0
        self._linearise(self._counts.pooled.observed())
        # First under a prior that draws all arms to one mean, which is cheap enough to repeat until it rests.
        for _ in range(MAX_STEPS):
            if varies:
                self._variation, self._cautious_variation = self._variation_between_blocks()
            self._unit, around, precision = self._spread_of_arms(), self._around, self._blocked.precision
            self._move_towards(self._shrunk())
            still = np.abs(self._around - around).max() < SETTLED_MOVE
            if still and np.allclose(self._blocked.precision, precision, rtol=0.2, atol=0):
                break

    def summary(self) -> Summary:
        arms = np.arange(len(self._around))
        return Summary(
            arms, self._log_odds, 1 / self._blocked.precision, self._loadings, self._unit, 1.0, 1.0
        )

    def relinearise(self, predict: Callable[[], tuple[Floats, Floats]]) -> bool:
        latent, variances = predict()
        errors = ((latent - self._around) ** 2 / 2) ** 2 - LINEAR_ERROR**2 * variances
        if moves := bool(errors @ self._blocked.precision > 0):
            self._move_towards(latent)
        return moves

    def own_means(self, noise: float, block: float) -> OwnMeans:
        slope = expit(self._around) * expit(-self._around)
        # In a single block this is successes / trials, whatever the point of linearisation.
        rates = np.clip(expit(self._around) + slope * (self._log_odds - self._around), 0, 1)
        concentration = self.cells.by_arm((self._weights / self._blocked.precision[self.cells.arm]) ** 2)
        errors = (
            1 / self._blocked.precision + (self._cautious_variation**2 - self._variation**2) * concentration
        )
        trials, slopes = 1 / (errors * slope), np.array([1 - 2 * rates, 2 * rates - 1])
        variances, freedoms = rates * (1 - rates) / trials, np.full(len(rates), np.inf)
        return OwnMeans(rates, variances, trials, slopes, errors, self._loadings, freedoms)

    def run_variances(self, latent: Floats, arms: Ints, noise: float) -> Floats:
        return self.link.slope(expit(-np.abs(latent)))

    def typical_gap(self, run_variance: float) -> float:
        return RATES.typical_gap

    def limits(self, delta: float) -> Floats:
        """Clopper and Pearson's, where there are too few successes or failures for a normal interval."""
        wins, losses = self._counts.pooled.successes, self._counts.pooled.failures
        low = np.where(wins > 0.5, betaincinv(np.maximum(wins, 0.5), losses + 1, delta / 2), 0)
        high = np.where(losses > 0.5, betaincinv(wins + 1, np.maximum(losses, 0.5), 1 - delta / 2), 1)
        return np.where(np.minimum(wins, losses) < 5, [low, high], np.nan)

    def _move_towards(self, log_odds: Floats) -> None:
        move = log_odds - self._around
        self._linearise(self._around + move / max(np.abs(move).max() / LONGEST_STEP, 1))

    def _linearise(self, around: Floats) -> None:
        self._around = self._counts.in_average_block(around)
        values, self._binomial = self._counts.linearised(self._around, self._variation)
        self._weights = 1 / (1 / self._binomial + self._variation**2)
        self._blocked = BlockedMeans.of(self.cells, values, self._weights)
        log_odds, self._loadings = self._blocked.adjusted(BLOCK_VARIANCE)
        self._log_odds = log_odds + np.average(self._around - log_odds, weights=self._blocked.precision)

    def _shrunk(self) -> Floats:
        """The posterior means, were arms drawn independently around an unknown centre."""
        scale = 1 / np.sqrt(self._unit**2 + 1 / self._blocked.precision)
        # The centre and the errors that blocks leave are a ridge regression, with no penalty on the centre.
        columns = scale[:, None] * np.c_[np.ones(len(scale)), self._loadings]
        penalties = np.diag(np.r_[0, np.ones(self._loadings.shape[1])])
        fitted = np.linalg.solve(columns.T @ columns + penalties, (scale * self._log_odds) @ columns)
        shrunk: Floats = fitted[0] + self._unit**2 * scale * (scale * self._log_odds - columns @ fitted)
        return shrunk

    def _spread_of_arms(self) -> float:
        """The posterior root mean square, which stays wide while few arms or few successes speak."""
        kept, precision = _largest(self._counts.pooled.trials), self._blocked.precision
        values = self._log_odds[kept]
        variances = (1 / precision + squared_norms(self._loadings))[kept] + SPREADS[:, None] ** 2
        totals = (1 / variances).sum(axis=1)
        deviations = values - ((values / variances).sum(axis=1) / totals)[:, None]
        deviance = (np.log(variances) + deviations**2 / variances).sum(axis=1) + np.log(totals)
        spread = max(math.sqrt(_chances(deviance, *RATES.spread) @ SPREADS**2), RATES.least_spread)
        # The prior must also leave the overall level to the data.
        return float(np.hypot(spread, 2 / np.sqrt(precision.sum())))

    def _variation_between_blocks(self) -> tuple[float, float]:
        """Of one arm against the others: a likely value for estimates, and a cautious one for verdicts."""
        cells, weights = self.cells, self._weights
        freedom = 1 - weights / self._blocked.precision[cells.arm]
        freedom *= 1 - weights / cells.by_block(weights)[cells.block]
        if not freedom.any():
            return 0.0, float(np.clip(3 * np.sqrt(np.mean(1 / self._binomial)), *RATES.unseen_variation))
        kept = _largest(self._counts.trials * freedom)
        precision = self._binomial[kept]
        variances = 1 / precision + SPREADS[:, None] ** 2
        terms = freedom[kept] * np.log(variances) + self._blocked.residuals[kept] ** 2 / variances
        # A small count's squared residual has variance 2 + 1 / precision, where a normal one's has 2.
        chances = _chances(terms @ (2 / (2 + 1 / precision)), *RATES.variation)
        likely, cautious = np.interp([0.5, RATES.caution], np.cumsum(chances) - chances / 2, SPREADS)
        return float(likely), float(cautious)


def _chances(deviance: Floats, median: float, width: float) -> Floats:
    """Of each of the spreads, under a log-normal prior."""
    return softmax(-(deviance + (np.log(SPREADS / median) / width) ** 2) / 2)


def _largest(trials: Floats) -> Ints:
    """By trials, not by precision, which grows with the successes and so would pick the lucky."""
    return np.argsort(-trials, kind="stable")[:MOST_VALUES]
