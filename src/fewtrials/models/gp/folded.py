"""Minus an outcome's distance from its target, so that larger is better here too."""

from dataclasses import replace

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.gp.belief import Belief, Derived
from fewtrials.models.links import Link


class Folded(Derived):
    """Linear for each point, through its estimate and the target. Past the target it runs on above 0, where
    the truth turns back; so it flatters a rival, and a leader must be tried on both sides.
    """

    def __init__(self, base: Belief, target: float) -> None:
        super().__init__(base)
        self._base, self._target, self.link = base, target, Link()
        self.direct, self.exact = base.direct, base.exact
        self.unit = base.unit / float(base.link.slope(np.array([target]))[0])
        if (own := base.own) is not None:
            slopes = np.where(own.means > target, own.slopes[::-1], own.slopes)
            self.own = replace(own, means=-np.abs(own.means - target), slopes=slopes)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        latent, variance = self._base.predict(points)
        return -np.abs(self._base.link.inverse(latent) - self._target), variance * self._slopes(latent) ** 2

    def covariance(self, a: Floats, b: Floats | None = None) -> Floats:
        left = self._slopes(self._base.mean(a))
        right = left if b is None else self._slopes(self._base.mean(b))
        return self._base.covariance(a, b) * np.outer(left, right)

    def arms(self, points: Floats) -> Ints:
        return self._base.arms(points)

    def run_variances(self, points: Floats, means: Floats) -> Floats:
        latent = self._base.mean(points)
        return self._base.run_variances(points, latent) * self._slopes(latent) ** 2

    def _slopes(self, latent: Floats) -> Floats:
        link, target = self._base.link, np.array([self._target])
        away = latent - link.forward(target)
        near = np.abs(away) <= 1e-6 * self._base.unit
        secants = np.where(
            near, 1 / link.slope(target), (link.inverse(latent) - target) / np.where(near, 1, away)
        )
        return np.where(away > 0, -secants, secants)
