"""How outcomes scatter about their means. A tally of any number of pulls is drawn in one step."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.tally import Tally


@dataclass(frozen=True)
class Gaussian:
    sigma: float = 1.0

    def tally(self, counts: Ints, means: Floats, rng: np.random.Generator) -> Tally:
        pulled = np.flatnonzero(counts)
        observed, scatter = np.zeros((2, len(counts)))
        observed[pulled] = rng.normal(means[pulled], self.sigma / np.sqrt(counts[pulled]))
        # Chi-square on count - 1 degrees of freedom, written as a gamma so that 0 of them are allowed.
        scatter[pulled] = 2 * self.sigma**2 * rng.standard_gamma((counts[pulled] - 1) / 2)
        return Tally(counts, observed, scatter)

    def draw(self, mean: float, rng: np.random.Generator) -> float:
        return mean + self.sigma * rng.standard_normal()


@dataclass(frozen=True)
class Bernoulli:
    sigma = 0.5  # anything between 0 and 1 is sub-Gaussian with this scale

    def tally(self, counts: Ints, means: Floats, rng: np.random.Generator) -> Tally:
        rates = rng.binomial(counts, means) / np.maximum(counts, 1)
        return Tally(counts, rates, counts * rates * (1 - rates))

    def draw(self, mean: float, rng: np.random.Generator) -> float:
        return float(rng.random() < mean)
