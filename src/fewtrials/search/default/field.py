"""One outcome's posterior at the points shown."""

from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.gp.belief import Belief
from fewtrials.models.observations import Observations
from fewtrials.search.strategy import Goal, Shown

# Differences below this share of the posterior's unit are rounding error.
ROUNDING = 1e-9


class Field:
    """On the link's scale."""

    def __init__(
        self, shown: Shown, posterior: Belief, goal: Goal, capped: Ints, results: Observations | None = None
    ) -> None:
        self.results = results
        self.shown, self.posterior, self.goal, self.own = shown, posterior, goal, posterior.own
        # Half of its results were written with < or >, on the good side.
        self.capped: Mask = 2 * capped >= shown.runs.clip(1)
        self.measured: Mask = (shown.runs > 0) | posterior.exact
        self.mean, self.variance = posterior.predict(shown.points)
        self.rounding = ROUNDING * posterior.unit

    @property
    def informed(self) -> bool:
        return self.posterior.exact or self.own is not None

    @cached_property
    def run_variance(self) -> Floats:
        exact = not self.informed and self.goal.outcome.sigma == 0 and self.posterior.direct
        return self.posterior.run_variances(self.shown.points, self.mean) * (not exact)

    @cached_property
    def arms(self) -> Ints:
        return self.posterior.arms(self.shown.points)

    @cached_property
    def means(self) -> Floats:
        """In the outcome's units."""
        return self.posterior.link.inverse(self.mean)

    def covariance(self, places: Ints, others: Ints | None = None) -> Floats:
        points = self.shown.points
        return self.posterior.covariance(points[places], None if others is None else points[others])

    def typical_gap(self, place: int) -> float:
        likelihood = self.posterior.likelihood
        return likelihood.typical_gap(self.run_variance[place]) if likelihood else 0.0

    def information(self, runs: Floats, place: int, within: float) -> Floats:
        """The typical gap's square over the variance of a mean of so many runs near this point."""
        posterior, likelihood = self.posterior, self.posterior.likelihood
        wider = posterior.link.forward(self.means[[place]] + within)
        run = min(self.run_variance[place], posterior.run_variances(self.shown.points[[place]], wider)[0])
        return runs * (likelihood.typical_gap(run) ** 2 / run if run and likelihood else 1.0)

    @cached_property
    def runs(self) -> Floats:
        """As many independent ones as would be as precise as each point's own results."""
        if self.own is None or not self.posterior.direct:
            return self.shown.runs
        return np.where(self.arms < 0, 0, self.own.runs[self.arms])
