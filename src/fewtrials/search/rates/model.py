"""The shrinkage model on log odds, fitted to counts by Laplace's method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, ndtri, stdtrit

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.rates.comparison import Comparison
from fewtrials.search.rates.counts import LONGEST_STEP, MAX_STEPS, Counts
from fewtrials.search.rates.spreads import spread_of_variants, variation_between_blocks
from fewtrials.search.shrinkage.evidence import Evidence
from fewtrials.search.shrinkage.kernel import Kernel
from fewtrials.search.shrinkage.posterior import Posterior

# A linearisation is good enough when no log odds moves more than this: its error is half the move squared.
SETTLED_MOVE = 0.02
# And when no variant's precision changes by more than this share with the variation between blocks.
SETTLED_PRECISION = 0.2
# The full model is fitted up to so many times, while that error is this many standard deviations.
MODEL_FITS = 3
LINEAR_ERROR = 0.25
# The prior's unit is at least this, so that no amount of agreement rules out a variant that differs.
LEAST_UNIT = 0.1
# The unit is also this many standard errors of the overall level, which the prior must leave to the data.
LEVEL_ERRORS = 2.0


class RateModel:
    """`varies` is whether variants may change from block to block, even where one block cannot show it."""

    def __init__(self, kernel: Kernel, counts: Counts, *, varies: bool) -> None:
        self.counts = counts
        self._varies = len(counts.candidates) > 1 and (varies or len(counts.block_trials) > 1)
        self.variation = self.cautious_variation = 0.0
        self.comparison, unit = self._first_fit()
        for fits in range(1, MODEL_FITS + 1):
            self.posterior = _posterior(kernel, counts.candidates, self.comparison, unit)
            move = self.posterior.mean[counts.candidates] - self.comparison.around
            errors = (move**2 / 2) ** 2 - LINEAR_ERROR**2 * self.posterior.variance[counts.candidates]
            if fits == MODEL_FITS or errors @ self.comparison.precision <= 0:
                break
            self.comparison = self._moved(self.comparison, move)
        self.trials = self.of_all(counts.pooled.trials, 0)

    def of_all(self, values: Floats | Mask, fill: float) -> Floats:
        """Values of the measured candidates, spread out over all candidates."""
        spread = np.full(len(self.posterior.mean), float(fill))
        spread[self.counts.candidates] = values
        return spread

    @cached_property
    def dispersion(self) -> Floats:
        """The factor by which variation between blocks, seen or feared, raises each candidate's variance."""
        comparison = self.comparison
        binomial = 1 / self.counts.by_variant(comparison.cell_precision)
        return self.of_all(np.maximum(comparison.own_variances(self.cautious_variation) / binomial, 1), 1)

    def intervals(self, delta: float) -> tuple[Floats, Floats, Floats]:
        """Rates in an average block, and the low and high end of each."""
        posterior, pooled = self.posterior, self.counts.pooled
        # One variant alone says nothing of how variants differ, and two say little.
        others = len(pooled.candidates) - 1
        untried = stdtrit(others, 1 - delta / 2) if others else np.inf
        half = np.where(self.trials > 0, -ndtri(delta / 2), untried) * np.sqrt(posterior.variance)
        lows, highs = expit(posterior.mean - half), expit(posterior.mean + half)
        lows[pooled.candidates[pooled.successes == 0]] = 0
        highs[pooled.candidates[pooled.failures == 0]] = 1
        return expit(posterior.mean), lows, highs

    def _first_fit(self) -> tuple[Comparison, float]:
        """Under a prior that draws all variants to one mean, cheap enough to repeat until it rests."""
        counts = self.counts
        comparison = Comparison.of(counts, counts.in_average_block(counts.pooled.log_odds()), 0.0)
        for _ in range(MAX_STEPS):
            if self._varies:
                self.variation, self.cautious_variation = variation_between_blocks(counts, comparison)
            unit = _unit(counts, comparison)
            previous = comparison
            comparison = self._moved(previous, previous.shrunk(unit) - previous.around)
            still = np.abs(comparison.around - previous.around).max() < SETTLED_MOVE
            if still and np.allclose(
                comparison.precision, previous.precision, rtol=SETTLED_PRECISION, atol=0
            ):
                break
        return comparison, unit

    def _moved(self, comparison: Comparison, move: Floats) -> Comparison:
        around = comparison.around + move / max(np.abs(move).max() / LONGEST_STEP, 1)
        return Comparison.of(self.counts, self.counts.in_average_block(around), self.variation)


@dataclass(frozen=True, eq=False)
class _Compared(Evidence):
    """Block effects are out of the values already; `shares` holds the loadings of the errors they left."""

    @property
    def loadings(self) -> Floats:
        return self.shares.toarray()


def _unit(counts: Counts, comparison: Comparison) -> float:
    """A typical difference of log odds, in which the model's priors are stated."""
    spread = max(spread_of_variants(counts, comparison), LEAST_UNIT)
    return float(np.hypot(spread, LEVEL_ERRORS / np.sqrt(comparison.precision.sum())))


def _posterior(kernel: Kernel, candidates: Ints, comparison: Comparison, unit: float) -> Posterior:
    evidence = _Compared(
        candidates=candidates,
        values=comparison.log_odds,
        variances=1 / comparison.precision,
        shares=csr_array(comparison.loadings / unit),
        contrasts=np.zeros((0, comparison.loadings.shape[1])),
        residuals=np.zeros(0),
        scatter=0.0,
        freedom=0,
        unit=unit,
        block_spread=unit,
    )
    return Posterior(kernel, evidence, noise=1.0, block=1.0)
