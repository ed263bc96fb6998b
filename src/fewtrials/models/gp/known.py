"""An outcome that needs no run, such as a price that a table gives."""

from collections.abc import Callable

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.gp.belief import Belief
from fewtrials.models.gp.kernel import Kernel
from fewtrials.models.links import Link


class Known(Belief):
    exact = True

    def __init__(self, values: Callable[[Floats], Floats], kernel: Kernel, sample: Floats) -> None:
        self._values, self.kernel, self.link = values, kernel, Link()
        self.measured, self.surprises, self.likelihood, self.own = sample[:0], np.zeros(0), None, None
        self.unit, self.noise = float(np.nanstd(values(sample))) or 1.0, 0.0

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        return self._values(points), np.zeros(len(points))

    def covariance(self, a: Floats, b: Floats | None = None) -> Floats:
        return np.zeros((len(a), len(a if b is None else b)))

    def arms(self, points: Floats) -> Ints:
        return np.full(len(points), -1)

    def run_variances(self, points: Floats, means: Floats) -> Floats:
        return np.zeros(len(points))
