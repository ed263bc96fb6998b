"""The process at given scales, conditioned on a summary. Points come as the kernel codes them.

Means are on the link's scale; variances and surprises are in `Summary.unit`.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas, lapack

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import BLOCK_VALUES, squared_norms
from fewtrials.models.gp.kernel import Anchors, Kernel
from fewtrials.models.gp.scales import LEVEL_VARIANCE, Scales, factor_covariance, standardised
from fewtrials.models.likelihood import Summary

# Points predicted at once: few enough to stay in cache, enough for matrix products to run at full speed.
CHUNK_ROWS = 256


class Conditional:
    def __init__(self, kernel: Kernel, measured: Floats, summary: Summary, scales: Scales) -> None:
        self._summary, self._scales, self._size = summary, scales, len(summary.arms)
        self._anchors = Anchors(kernel, measured[summary.arms])
        root = factor_covariance(self._anchors.covariance(scales.decays, scales.shared), summary, scales)
        self._whitener: Floats = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        self._weights = self._solve(standardised(summary))

    @property
    def arms(self) -> Ints:
        return self._summary.arms

    def given(self, cross: Floats) -> tuple[Floats, Floats]:
        """The means of quantities that have this prior covariance with the arms, and a root of what the
        summary explains of them."""
        cross = np.pad(cross, ((0, 0), (0, len(self._whitener) - self._size)))
        return self._in_units(cross @ self._weights), self._whiten(cross)

    def whitened(self, points: Floats, arms: Ints) -> Floats:
        return np.vstack([self._whiten(cross) for cross in self._chunks(points, arms)])

    def expect(self, points: Floats) -> Floats:
        """What the points share with the measured ones."""
        return self._in_units(np.concatenate([cross @ self._weights for cross in self._chunks(points)]))

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Means and variances, at points that are not in the summary."""
        parts = [
            (cross @ self._weights, squared_norms(self._whiten(cross))) for cross in self._chunks(points)
        ]
        means, explained = map(np.concatenate, zip(*parts, strict=True))
        return self._in_units(means), self._scales.prior_variance - explained

    def fitted(self) -> tuple[Floats, Floats]:
        """Likewise for those that are, as each value less its error, which stays exact as errors vanish."""
        summary, size, block = self._summary, self._size, self._scales.block
        errors, loadings = self._scales.noise * summary.variances[:size], summary.loadings
        whitened = (self._whitener @ loadings) @ (block * loadings[:size].T)
        whitened += self._whitener[:, :size] * errors
        smoothing = errors * self._weights[:size] + block * loadings[:size] @ (self._weights @ loadings)
        variances = errors + block * squared_norms(loadings[:size]) - squared_norms(whitened.T)
        return summary.means - summary.unit * smoothing, variances

    def left_out(self) -> tuple[Floats, Floats]:
        """Each mean's gap from what all other values predict for it, and that gap's variance."""
        spread = 1 / squared_norms(self._whitener[:, : self._size].T)
        return self._weights[: self._size] * spread, spread

    def block_shifts(self, loadings: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of what the blocks add to values with these loadings."""
        cross = self._scales.block * self._summary.loadings
        whitened = self._whitener @ cross
        explained = np.einsum("ij,ij->i", loadings @ (whitened.T @ whitened), loadings)
        variances = np.maximum(self._scales.block * squared_norms(loadings) - explained, 0)
        return self._summary.unit * (loadings @ (self._weights @ cross)), variances

    def explained(self, points: Floats, arms: Ints, others: tuple[Floats, Ints] | None) -> Floats:
        """The covariance that the summary explains, with a few others or else among the points."""
        if others is None:
            whitened = self.whitened(points, arms)
            return whitened @ whitened.T
        weights = self._solve(np.vstack(list(self._chunks(*others))).T)
        return np.vstack([cross @ weights for cross in self._chunks(points, arms)])

    def _chunks(self, points: Floats, arms: Ints | None = None) -> Iterator[Floats]:
        """The prior covariance of points with the values. `arms` says which measured point each one is."""
        scales, measured, step = self._scales, self._summary.arms, max(CHUNK_ROWS, BLOCK_VALUES // self._size)
        contrasts = len(self._whitener) - self._size
        for start in range(0, max(len(points), 1), step):
            cross = self._anchors.covariance(scales.decays, scales.shared, points[start : start + step])
            cross += LEVEL_VARIANCE
            if arms is not None:
                places = np.minimum(np.searchsorted(measured, arms[start : start + step]), self._size - 1)
                same = measured[places] == arms[start : start + step]
                cross[same, places[same]] += scales.own
            yield np.pad(cross, ((0, 0), (0, contrasts))) if contrasts else cross

    def _whiten(self, cross: Floats) -> Floats:
        whitened: Floats = blas.dtrmm(1.0, self._whitener, cross.T, lower=True, overwrite_b=True)
        return whitened.T

    def _solve(self, values: Floats) -> Floats:
        return self._whitener.T @ (self._whitener @ values)

    def _in_units(self, means: Floats) -> Floats:
        return float(self._summary.means.mean()) + self._summary.unit * means
