"""Where the features lie and how widely, so that the default prior is free of their units."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.checks import as_whole
from fewtrials.online.inputs import State, read_floats

# A spread this small beside the values themselves is rounding error.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Spread:
    count: int
    center: Floats
    variance: Floats

    @classmethod
    def empty(cls, n_features: int) -> "Spread":
        return cls(0, np.zeros(n_features), np.zeros(n_features))

    @classmethod
    def of(cls, features: Floats) -> "Spread":
        deviations = features - features[0]  # exact zeros in a constant column
        return cls(len(features), features[0] + deviations.mean(axis=0), deviations.var(axis=0))

    def __add__(self, other: "Spread") -> "Spread":
        share = other.count / max(self.count + other.count, 1)
        gap = other.center - self.center
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return Spread(self.count + other.count, self.center + share * gap, variance)

    def scales(self, pulled_variance: Floats) -> Floats:
        """Divided by these, the features lie at a mean squared distance of 1 from their center.

        A feature that has not varied among those on offer takes its variance among the rows pulled. If it has
        not varied there either it takes a typical scale, and so is explored as soon as it does.
        """
        least = ROUNDING * np.abs(self.center)
        scales = np.sqrt(np.where(np.sqrt(self.variance) > least, self.variance, pulled_variance))
        varies = scales > least
        if not varies.all():
            typical = np.median(scales[varies]) if varies.any() else 1.0
            scales = np.where(varies, scales, np.maximum(typical, np.abs(self.center)))
        return np.asarray(scales * np.sqrt(max(varies.sum(), 1)))

    def to_dict(self) -> State:
        return {"count": self.count, "center": self.center.tolist(), "variance": self.variance.tolist()}

    @classmethod
    def from_dict(cls, state: State, n_features: int) -> "Spread":
        count = as_whole(state["count"], "count", at_least=0)
        return cls(
            count, read_floats(state, "center", n_features), read_floats(state, "variance", n_features)
        )
