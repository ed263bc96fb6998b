"""The bet for outcomes between two bounds. It needs no noise model, and gains from a small variance.

With outcomes Y rescaled to [0, 1], each multiplies the stake by exp(k p) (1 + k (Y - p)), whose mean is at
most exp(k E[Y]). The k are u times the outcomes' weights in the gap, so the product has a mean of at most
exp(u gap), whatever the guesses p are.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import blocks
from fewtrials.models.observations import Cells
from fewtrials.search.betting.bets import Bets, Forecast, MeasuredPairs, aim
from fewtrials.search.betting.geometry import Geometry

# No outcome may take more than this share of the stake.
MOST_AT_RISK = 0.9
# Quantiles of the forecast that are averaged. More are smoother and slower.
QUANTILES = (np.arange(7) + 0.5) / 7
# Before any outcome is known, the stake is split between these guesses at the overall rate.
BLIND_RATES = (0.004, 0.05, 0.5, 0.95)


class BoundedBets(Bets):
    def __init__(
        self,
        geometry: Geometry,
        cells: Cells,
        bounds: tuple[float, float],
        expected: Floats,
        variances: Floats,
    ) -> None:
        """`expected` (rescaled) and `variances` hold an earlier guess for each arm, or are empty."""
        super().__init__(geometry.compare(cells, 1 / variances if len(variances) else None))
        self._low, self._width = bounds[0], bounds[1] - bounds[0]
        if len(expected):
            self._guesses = [(expected[cells.arm], 1.0)]
        else:
            self._guesses = [
                (np.full(len(cells.arm), rate), self._width * np.sqrt(rate * (1 - rate)))
                for rate in BLIND_RATES
            ]
        self._counts = counts = cells.tally.counts
        self._means = ((cells.tally.means - bounds[0]) / self._width).clip(0, 1)
        variance = np.minimum(cells.tally.scatter / self._width**2 / counts, self._means * (1 - self._means))
        # A negative slope is a positive one on 1 - Y, so each cell has a mirror image after all the cells.
        self._top_share, self._top = _worst_case(np.r_[self._means, 1 - self._means], np.tile(variance, 2))

    def _measured(self, pairs: MeasuredPairs, credits: Floats, forecast: Forecast | None) -> Floats:
        factors = []
        for expected, sigma in self._guesses:
            errors = pairs.errors * sigma
            centre, width = aim(forecast, errors)
            sizes = centre - width * ndtri_exp(np.log(QUANTILES)[:, None] + log_ndtr(centre / width))
            sizes = sizes.clip(0) / errors
            growth = np.empty_like(sizes)
            for rows in blocks(len(errors), len(expected)):
                cells, weights = self.comparison.coefficients(pairs.challengers[rows], pairs.items[rows])
                sizes[:, rows], growth[:, rows] = self._growth(cells, weights, expected, sizes[:, rows])
            factors.append(growth[:, None] + sizes[:, None] * credits)
        stacked = np.concatenate(factors)
        mixed: Floats = np.logaddexp.reduce(stacked, axis=0) - np.log(len(stacked))
        return mixed

    def _growth(self, cells: Ints, weights: Floats, expected: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """The sizes u after capping, and a lower bound on the log of the product for each."""
        counts, sides = self._counts[cells], cells + len(expected) * (weights < 0)
        slopes = np.abs(weights) * (self._width / counts)
        low = -slopes * np.r_[expected, 1 - expected][sides]
        high, at_high = low + slopes * self._top[sides], counts * self._top_share[sides]

        def total(of_low: Floats, of_high: Floats) -> Floats:
            sums: Floats = (counts * of_low + at_high * (of_high - of_low)).sum(axis=1)
            return sums

        sizes = np.minimum(sizes, -MOST_AT_RISK / low.min(axis=1))
        largest = np.maximum(sizes.max(axis=0), 1e-150)
        low, high = low * largest[:, None], high * largest[:, None]
        # The cost of risk, x - log(1 + x), over u^2 is convex in u, so its chord bounds it for every size.
        at_zero, at_largest = total(low**2, high**2) / 2, total(low - np.log1p(low), high - np.log1p(high))
        shares = sizes / largest
        cost = shares**2 * (at_zero + shares * (at_largest - at_zero))
        return sizes, sizes * (weights * (self._low + self._width * self._means)[cells]).sum(axis=1) - cost


def _worst_case(means: Floats, variance: Floats) -> Floats:
    """The share and the place of the upper point, when the lower is 0 and the moments are these.

    log(1 + k (Y - p)) has a positive third derivative for k > 0, so no outcomes in [0, 1] with this mean and
    variance give it a lower average than these two points do. For outcomes of 0 and 1 it is exact.
    """
    top = means + variance / np.where(means > 0, means, 1)
    return np.array([means / np.where(top > 0, top, 1), top])
