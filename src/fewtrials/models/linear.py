"""A named model or a formula, fitted by least squares with fixed blocks."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.models.comparisons import Comparison, LinearComparison, separate_comparison
from fewtrials.models.links import Link
from fewtrials.models.observations import Observations
from fewtrials.models.posterior import Posterior
from fewtrials.space.coding import MAX_VALUES
from fewtrials.space.points import PointIndex
from fewtrials.space.terms import Terms


@dataclass(frozen=True, eq=False)
class LinearModel:
    terms: Terms
    blocked: bool

    def fit(self, observations: Observations) -> "LinearPosterior":
        """There must be an observation, and each must have a row under the model."""
        observations = observations.at(observations.points)
        cells, points = observations.cells(labelled=self.blocked), observations.points
        if not self.terms.products:
            return LinearPosterior(
                self.terms, points, separate_comparison(len(points), cells, np.ones(len(points)))
            )
        rows = self.terms.rows(points)
        return LinearPosterior(self.terms, points, LinearComparison(rows, rows, cells, np.ones(len(rows))))


class LinearPosterior(Posterior):
    """Under a flat prior. Variances are for noise of variance `noise`, which the caller may set."""

    def __init__(self, terms: Terms, measured: Floats, comparison: Comparison) -> None:
        self.link, self.comparison = Link(), comparison
        self.noise = comparison.residual / comparison.freedom if comparison.freedom else np.inf
        self._terms, self._index = terms, PointIndex(measured)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        means, leverages = self.leverages(points)
        return means, np.multiply(leverages, self.noise, out=leverages, where=np.isfinite(leverages))

    def leverages(self, points: Floats) -> tuple[Floats, Floats]:
        """Means, and their variances for noise of variance 1."""
        step = max(MAX_VALUES // 50 // self._terms.matrix.shape[1], 1)
        parts = (self._parts(points[start : start + step]) for start in range(0, max(len(points), 1), step))
        sums = [(means, own + (loadings**2).sum(axis=1)) for means, own, loadings in parts]
        means, leverages = map(np.concatenate, zip(*sums, strict=True))
        return means, np.where(np.isnan(means), np.inf, leverages)

    def covariance(self, a: Floats, b: Floats | None = None) -> Floats:
        _, own, loadings = self._parts(a)
        among = loadings @ (loadings if b is None else self._parts(b)[2]).T
        twins = PointIndex(a if b is None else b).find(a)
        among[twins >= 0, twins[twins >= 0]] += own[twins >= 0]
        return self.noise * among

    def _parts(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        if self._terms.products:
            return self.comparison.mean_parts(self._terms.rows(points))
        arms = self._index.find(points)
        means, own, loadings = (part[arms] for part in self.comparison.mean_parts())
        return np.where(arms < 0, np.nan, means), own, loadings
