"""What any model gives back: beliefs about the true mean at any point."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import lapack

from fewtrials.arrays import Floats
from fewtrials.models.links import Link

# Chances of being the best are right to about 1 / sqrt(draws).
DRAWS = 4000


class Posterior(ABC):
    """Gaussian on the scale of its link, for an average block."""

    link: Link

    @abstractmethod
    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Means and variances: NaN and infinite where the results do not determine them."""

    @abstractmethod
    def covariance(self, a: Floats, b: Floats | None = None) -> Floats:
        """Between two sets of distinct points, or within one."""

    def mean(self, points: Floats) -> Floats:
        return self.predict(points)[0]

    def sample(self, points: Floats, draws: int, rng: np.random.Generator) -> Floats:
        """A row for each joint draw."""
        return self.mean(points) + normal_draws(self.covariance(points), draws, rng)


def normal_draws(covariance: Floats, count: int, rng: np.random.Generator) -> Floats:
    root, pivots, rank, _ = lapack.dpstrf(covariance, lower=True)
    draws: Floats = rng.standard_normal((count, rank)) @ np.tril(root)[np.argsort(pivots), :rank].T
    return draws


def chances_of_best(draws: Floats) -> Floats:
    """Thompson's (1933) shares, from rows of joint draws."""
    return np.bincount(draws.argmax(axis=1), minlength=draws.shape[1]) / len(draws)
