"""What a fit tells its user: theta, how well it is known, and intervals for any direction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats
from fewtrials.checks import as_floats, as_matrix, as_probability, as_vector
from fewtrials.models.fit import Fit


@dataclass(frozen=True, eq=False)
class Estimate(ABC):
    """`covariance` is infinite on its diagonal for each coefficient that the data do not determine."""

    theta: Floats
    covariance: Floats = field(repr=False)
    _fit: Fit = field(repr=False)

    def interval(self, x: ArrayLike, delta: float = 0.05) -> tuple[Any, Any]:
        """(low, high) for x'theta, which misses with probability `delta`; infinite if x was not measured.

        One direction gives two floats. Rows of directions give two arrays, each pair valid on its own.
        """
        delta = as_probability(delta, "delta")
        given, features = as_floats(x, "x"), len(self.theta)
        if given.ndim == 2:
            return self._intervals(as_matrix(given, "x", columns=features), delta)
        low, high = self._intervals(as_vector(given, "x", length=features)[None], delta)
        return float(low[0]), float(high[0])

    @abstractmethod
    def _intervals(self, rows: Floats, delta: float) -> tuple[Floats, Floats]: ...

    def _around_theta(self, rows: Floats, reach: float) -> tuple[Floats, Floats]:
        """x'theta -+ reach sqrt(x'V^-1 x)."""
        spread = np.sqrt(self._fit.variances(rows))
        width = np.multiply(reach, spread, out=spread, where=(spread > 0) & (spread < np.inf))
        centre = rows @ self.theta
        return centre - width, centre + width


def covariance_of(fit: Fit, sigma: float) -> Floats:
    if sigma == np.inf:
        return np.diag(np.full(len(fit.theta), np.inf))
    root = sigma * fit.root
    covariance = root @ root.T
    unknown = ~fit.estimable(np.eye(len(root)))
    covariance[unknown, unknown] = np.inf
    return covariance
