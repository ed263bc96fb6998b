"""What the default strategy needs to know of an outcome, beyond a posterior at any point."""

from abc import abstractmethod

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.gp.kernel import Kernel
from fewtrials.models.likelihood import Likelihood, OwnMeans
from fewtrials.models.posterior import Posterior


class Belief(Posterior):
    """An arm is a point with results of its own."""

    kernel: Kernel
    measured: Floats  # the arms
    likelihood: Likelihood | None  # None while there are none
    own: OwnMeans | None
    surprises: Floats  # how far each arm lies from what the others predict, in standard deviations
    unit: float  # a typical difference between points
    noise: float
    dimensions: float = 0.0  # about how many factors matter
    freedom: float = np.inf  # degrees of freedom behind the noise variance
    direct: bool = True  # a point's arm measures the very thing that is predicted
    exact: bool = False

    @abstractmethod
    def arms(self, points: Floats) -> Ints:
        """Each point's position among the measured ones, or -1."""

    @abstractmethod
    def run_variances(self, points: Floats, means: Floats) -> Floats:
        """Of one more run at each point, given its posterior mean."""


class Derived(Belief):
    """A belief about something that follows from another's outcome, and rests on the same results."""

    def __init__(self, base: Belief) -> None:
        self.kernel, self.measured, self.likelihood = base.kernel, base.measured, base.likelihood
        self.own, self.surprises = base.own, base.surprises
        self.unit, self.noise, self.freedom = base.unit, base.noise, base.freedom
        self.dimensions = base.dimensions
