"""Where the features lie and how widely, so that the default prior is free of their units."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.checks import as_indices, as_whole
from fewtrials.online.inputs import State, read_floats

# A spread this small beside the values themselves is rounding error.
ROUNDING = 1e-12
# A category's scale is the sd of an even one. By its own sd, a rare category would get a flat prior.
INDICATOR_SD = 0.5


@dataclass(frozen=True, eq=False)
class FeatureMoments:
    count: int
    center: Floats
    variance: Floats
    indicators: Mask  # the features that a coding made from categories

    @classmethod
    def empty(cls, indicators: Mask) -> "FeatureMoments":
        return cls(0, np.zeros(len(indicators)), np.zeros(len(indicators)), indicators)

    @classmethod
    def of(cls, features: Floats) -> "FeatureMoments":
        deviations = features - features[0]  # exact zeros in a constant column
        center = features[0] + deviations.mean(axis=0)
        return cls(len(features), center, deviations.var(axis=0), np.zeros(len(center), dtype=bool))

    def __add__(self, other: "FeatureMoments") -> "FeatureMoments":
        share = other.count / max(self.count + other.count, 1)
        gap = other.center - self.center
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return replace(
            self, count=self.count + other.count, center=self.center + share * gap, variance=variance
        )

    def recoded(self, matrix: Floats, indicators: Mask) -> "FeatureMoments":
        center, variance = np.append(1.0, self.center) @ matrix[:, 1:], self.variance @ matrix[1:, 1:] ** 2
        return FeatureMoments(self.count, center, variance, indicators)

    def scales(self, pulled_variance: Floats) -> tuple[Floats, float]:
        """Divided by these, the features lie at a mean squared distance of 1 from their center.

        A feature that has not varied among those on offer takes its variance among the rows pulled. If it has
        not varied there either it takes a typical scale, and so is explored as soon as it does. The scale of
        a category that is yet to come is given too.
        """
        least = ROUNDING * np.abs(self.center)
        sds = np.sqrt(np.where(np.sqrt(self.variance) > least, self.variance, pulled_variance))
        numeric = (sds > least) & ~self.indicators
        typical = np.median(sds[numeric]) if numeric.any() else 1.0
        scales = np.where(numeric, sds, np.maximum(typical, np.abs(self.center)))
        scales[self.indicators] = INDICATOR_SD
        radius = math.sqrt(max(numeric.sum() + np.sum((sds[self.indicators] / INDICATOR_SD) ** 2), 1))
        return scales * radius, INDICATOR_SD * radius

    def to_dict(self) -> State:
        return {
            "count": self.count,
            "center": self.center.tolist(),
            "variance": self.variance.tolist(),
            "indicators": np.flatnonzero(self.indicators).tolist(),
        }

    @classmethod
    def from_dict(cls, state: State, n_features: int) -> "FeatureMoments":
        center, variance = (read_floats(state, key, n_features) for key in ("center", "variance"))
        indicators = np.isin(np.arange(n_features), as_indices(state["indicators"], "indicators", n_features))
        return cls(as_whole(state["count"], "count", at_least=0), center, variance, indicators)
