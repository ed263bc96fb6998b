"""The Gaussian model at given scales, conditioned on evidence.

Means are in the outcome's units; variances and surprises are in `Evidence.unit`.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas, lapack

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import BLOCK_VALUES, squared_norms
from fewtrials.search.shrinkage.evidence import Evidence
from fewtrials.search.shrinkage.fit import LEVEL_VARIANCE, Scales, factor_covariance, standardised
from fewtrials.search.shrinkage.kernel import Anchors, Kernel

# Candidates predicted at once: few enough to stay in cache, enough for matrix products to run at full speed.
CHUNK_ROWS = 256


class Gaussian:
    def __init__(self, kernel: Kernel, evidence: Evidence, scales: Scales) -> None:
        self._kernel, self._evidence, self._scales = kernel, evidence, scales
        self._anchors = Anchors(kernel, evidence.candidates)
        self._size = len(evidence.candidates)
        root = factor_covariance(self._anchors.covariance(scales.decays, scales.shared), evidence, scales)
        self._whitener: Floats = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        self._weights = self._solve(standardised(evidence))

    def expect(self, candidates: Ints) -> Floats:
        return self._in_units(np.concatenate([cross @ self._weights for cross in self._chunks(candidates)]))

    def predict(self, candidates: Ints) -> tuple[Floats, Floats]:
        """Means and variances."""
        parts = [
            (cross @ self._weights, squared_norms(self._whiten(cross))) for cross in self._chunks(candidates)
        ]
        means, explained = map(np.concatenate, zip(*parts, strict=True))
        return self._in_units(means), self._scales.prior_variance - explained

    def fitted(self) -> tuple[Floats, Floats]:
        """`predict` for the measured, as each value less its error, which stays exact as errors vanish."""
        evidence, size, block = self._evidence, self._size, self._scales.block
        errors = self._scales.noise * evidence.variances[:size]
        loadings = evidence.loadings
        whitened = (self._whitener @ loadings) @ (block * loadings[:size].T)
        whitened += self._whitener[:, :size] * errors
        smoothing = errors * self._weights[:size] + block * loadings[:size] @ (self._weights @ loadings)
        variances = errors + block * squared_norms(loadings[:size]) - squared_norms(whitened.T)
        return evidence.means - evidence.unit * smoothing, variances

    def left_out(self) -> tuple[Floats, Floats]:
        """Each mean's gap from what all other values predict for it, and that gap's variance."""
        spread = 1 / squared_norms(self._whitener[:, : self._size].T)
        return self._weights[: self._size] * spread, spread

    def block_effects(self) -> tuple[Floats, Floats]:
        """Means and variances, of their differences from an average block."""
        cross = self._scales.block * self._evidence.loadings
        variances = self._scales.block * (1 - 1 / max(cross.shape[1], 1)) - squared_norms(
            (self._whitener @ cross).T
        )
        return self._evidence.unit * self._weights @ cross, np.maximum(variances, 0)

    def whitened(self, candidates: Ints) -> Floats:
        """Rows whose products are the covariances that the evidence explains."""
        return np.vstack([self._whiten(cross) for cross in self._chunks(candidates)])

    def explained_with(self, candidate: int) -> Floats:
        weights = self._solve(self._cross(np.array([candidate]))[0])
        return np.concatenate([cross @ weights for cross in self._chunks(np.arange(len(self._kernel)))])

    def _chunks(self, candidates: Ints) -> Iterator[Floats]:
        step = max(CHUNK_ROWS, BLOCK_VALUES // self._size)
        return map(self._cross, np.split(candidates, range(step, len(candidates), step)))

    def _cross(self, candidates: Ints) -> Floats:
        """The prior covariance of candidates with the values."""
        scales, measured = self._scales, self._evidence.candidates
        cross = self._anchors.covariance(scales.decays, scales.shared, candidates)
        cross += LEVEL_VARIANCE
        places = np.minimum(np.searchsorted(measured, candidates), self._size - 1)
        same = measured[places] == candidates
        cross[same, places[same]] += scales.own
        contrasts = len(self._whitener) - self._size
        return np.pad(cross, ((0, 0), (0, contrasts))) if contrasts else cross

    def _whiten(self, cross: Floats) -> Floats:
        whitened: Floats = blas.dtrmm(1.0, self._whitener, cross.T, lower=True, overwrite_b=True)
        return whitened.T

    def _solve(self, values: Floats) -> Floats:
        return (self._whitener @ values) @ self._whitener

    def _in_units(self, means: Floats) -> Floats:
        return float(self._evidence.means.mean()) + self._evidence.unit * means
