"""The kinds of outcome, with what the user knows of each. Larger is better."""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from fewtrials.models.likelihood import Likelihood
from fewtrials.models.measured import MeasuredLikelihood
from fewtrials.models.observations import Observations
from fewtrials.models.rates import RateLikelihood


@dataclass(frozen=True)
class Measured:
    sigma: float | None = None
    bounds: tuple[float, float] | None = None
    traffic: ClassVar[bool] = False

    def likelihood(
        self, observations: Observations, *, within: float, blocked: bool, straight: bool = False
    ) -> Likelihood:
        return MeasuredLikelihood(observations, self.sigma, within, straight=straight)

    @property
    def ends(self) -> tuple[float, float]:
        return self.bounds or (-np.inf, np.inf)


@dataclass(frozen=True)
class Rate:
    sigma: ClassVar[None] = None
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    ends: ClassVar[tuple[float, float]] = bounds
    traffic: ClassVar[bool] = True  # trials come as shares of a stream, and never as planned

    def likelihood(
        self, observations: Observations, *, within: float, blocked: bool, straight: bool = False
    ) -> Likelihood:
        return RateLikelihood(observations, blocked=blocked)


Outcome: TypeAlias = Measured | Rate
