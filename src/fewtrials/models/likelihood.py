"""What a model needs to know of a kind of outcome. Measured outcomes and rates differ in this alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import squared_norms
from fewtrials.models.links import Link
from fewtrials.models.noise import Noise
from fewtrials.models.observations import Cells

# Standard deviations by which a linearisation may be off.
LINEAR_ERROR = 0.25


@dataclass(frozen=True, eq=False)
class Summary:
    """On the link's scale: values = (the arms' means, then zeros) + loadings @ block terms + errors."""

    arms: Ints
    values: Floats  # a mean for each arm, then any contrasts between blocks
    variances: Floats  # of each value's error, as a multiple of the noise variance
    loadings: Floats
    unit: float  # a typical difference between arms; the priors are stated in it
    noise: float | None  # the noise variance, or None if it is to be fitted
    block: float | None  # likewise the variance of the block terms
    scatter: float = 0.0  # what repeats add to the noise's fit, and their degrees of freedom
    freedom: float = 0.0
    block_spread: float = 0.0  # a first guess at the block terms' size
    least_block: float = 0.0  # of their variance, where few blocks can show it

    @property
    def means(self) -> Floats:
        return self.values[: len(self.arms)]

    def take(self, rows: Ints) -> "Summary":
        """The means at these positions, with all the contrasts and all the scatter."""
        kept = np.r_[rows, len(self.arms) : len(self.values)]
        values, variances, loadings = self.values[kept], self.variances[kept], self.loadings[kept]
        return replace(self, arms=self.arms[rows], values=values, variances=variances, loadings=loadings)


@dataclass(frozen=True, eq=False)
class OwnMeans:
    """Each arm's mean from its own results, in the outcome's units and an average block, with no prior."""

    means: Floats
    variances: Floats  # were there no blocks
    runs: Floats  # as many independent ones as would be as precise
    slopes: Floats  # as in `Noise`
    errors: Floats  # the variances again, on the scale of the loadings
    loadings: Floats  # of the errors that blocks leave
    freedoms: Floats  # behind each variance

    def inflation(self, arm: int) -> Floats:
        """The factor by which blocks raise the variance of each arm's difference from this one."""
        plain = np.maximum(self.errors + self.errors[arm], 1e-300)
        return np.asarray(1 + squared_norms(self.loadings - self.loadings[arm]) / plain)


class Likelihood(ABC):
    """Of some observations, linearised around a guess at the arms' means."""

    cells: Cells
    link: Link
    noise: Noise | None = None  # where it has to be learned from repeats

    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def relinearise(self, predict: Callable[[], tuple[Floats, Floats]]) -> bool:
        """Moves to the arms' predicted means, unless the present linearisation serves. Says if it moved."""

    @abstractmethod
    def own_means(self, noise: float, block: float) -> OwnMeans:
        """Given the fitted variances."""

    @abstractmethod
    def run_variances(self, latent: Floats, arms: Ints, noise: float) -> Floats:
        """Of one more run, on the link's scale. An arm of -1 has not been run."""

    @abstractmethod
    def typical_gap(self, run_variance: float) -> float:
        """The difference, on the link's scale, that a test between two arms is tuned to."""

    def limits(self, delta: float) -> Floats | None:
        """Low and high ends that each arm's interval must reach whatever its neighbours show, or NaN."""
        return None
