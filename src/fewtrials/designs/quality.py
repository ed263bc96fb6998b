"""How well some runs estimate a model over a region, whoever chose them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.designs.groups import Groups
from fewtrials.designs.problem import UNMEASURED
from fewtrials.designs.region import Region
from fewtrials.linalg import quadratic_forms, triangle_of
from fewtrials.space.points import distinct


@dataclass(frozen=True, eq=False)
class DesignQuality:
    """Variances are in units of one run's noise, and infinite if the runs cannot estimate the model."""

    region: Region
    points: Floats
    groups: Groups

    @cached_property
    def root(self) -> Floats | None:
        """Of the estimates' covariance."""
        if self.groups.labels:
            triangle = triangle_of(self.groups.whitened(self.region.terms.rows(self.points)))
        else:
            points, places = distinct(self.points)
            triangle = triangle_of(self.region.terms.rows(points) * np.sqrt(np.bincount(places))[:, None])
        lengths = np.linalg.norm(triangle, axis=0)
        if len(triangle) < self.region.rank or (np.abs(np.diag(triangle)) <= UNMEASURED * lengths).any():
            return None
        return np.asarray(np.linalg.inv(triangle))

    @cached_property
    def variances(self) -> Floats:
        """Of a prediction at each of the region's points."""
        rows = self.region.rows
        return np.full(len(rows), np.inf) if self.root is None else quadratic_forms(rows, self.root)

    @cached_property
    def mean_variance(self) -> float:
        if self.root is None or (self.region.listed and not self.region.space.has_ranges):
            return float(self.variances.mean())
        return float(np.vdot(self.region.moments @ self.root, self.root))

    @cached_property
    def max_variance(self) -> float:
        return math.inf if self.root is None else self.region.largest_variance(self.root)

    @property
    def unvaried(self) -> list[int]:
        """The factors that have the same setting in every run."""
        return [place for place, column in enumerate(self.points.T) if len(np.unique(column)) == 1]
