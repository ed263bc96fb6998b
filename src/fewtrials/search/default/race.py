"""A posterior at the points shown, and the leader against every other available one."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from fewtrials.arrays import Floats, Ints
from fewtrials.models.gp.process import ProcessPosterior
from fewtrials.models.posterior import DRAWS, chances_of_best, normal_draws
from fewtrials.search.strategy import Shown

# Rivals drawn jointly, and draws of them. More of either costs time and makes the estimate steadier.
RIVALS = 256
RISK_DRAWS = 1000
CONTENDERS = 512
# Rivals that together hold less than this share of the risk are added to it, not drawn.
NEGLIGIBLE = 1e-3
# Differences below this share of the posterior's unit are rounding error.
ROUNDING = 1e-9


class Field:
    """On the link's scale."""

    def __init__(self, shown: Shown, posterior: ProcessPosterior, capped: Ints, failed: Ints) -> None:
        self.shown, self.posterior, self.failed = shown, posterior, failed
        self.capped = 2 * capped >= shown.runs.clip(1)  # half its results passed a limit on the good side
        self.mean, self.variance = posterior.predict(shown.points)
        self.run_variance = posterior.run_variances(shown.points, self.mean)

    @cached_property
    def arms(self) -> Ints:
        return self.posterior.arms(self.shown.points)

    @cached_property
    def means(self) -> Floats:
        """In the outcome's units."""
        return self.posterior.link.inverse(self.mean)

    def covariance(self, places: Ints) -> Floats:
        return self.posterior.covariance(self.shown.points[places])


class Race:
    """The measured point with the best estimate leads. Arrays run over its rivals."""

    def __init__(self, field: Field) -> None:
        shown, self.field = field.shown, field
        self.leader = leader = int(np.where(shown.available & (shown.runs > 0), field.mean, -np.inf).argmax())
        self.rivals = np.flatnonzero(shown.available & (np.arange(len(shown.points)) != leader))
        self.measured = shown.runs[self.rivals] > 0
        self.with_leader = field.posterior.covariance(shown.points, shown.points[[leader]])[:, 0]
        variances = field.variance[leader] + (field.variance - 2 * self.with_leader)[self.rivals]
        self.rounding = ROUNDING * field.posterior.unit
        self.spreads: Floats = np.sqrt(np.maximum(variances, (self.rounding / 10) ** 2))
        self.leads: Floats = field.mean[leader] - field.mean[self.rivals] + self.rounding
        pull = (field.variance[leader] - self.with_leader[self.rivals]) / self.spreads**2
        self.meeting = field.mean[leader] - np.clip(pull, 0, 1) * self.leads  # where each would likeliest tie

    def credits(self, within: float) -> Floats:
        return self.field.posterior.link.span(self.meeting, within)

    def risk(self, scores: Floats) -> float:
        """The chance that any rival passes its score, in standard deviations of its gap.

        That is the sum of each rival's chance, times the mean of 1 / (the number that pass) over draws in
        which one rival, picked by its chance, is made to (Owen, Maximov and Chertkov 2019). Its relative
        error stays small however rare the event. A sample of the rivals errs towards more risk.
        """
        risks = ndtr(-scores)
        total, largest = float(risks.sum()), float(risks.max(initial=0))
        if total - largest <= NEGLIGIBLE * total:
            return min(total, 1.0)
        rng = np.random.default_rng(0)  # so that a verdict depends on the results alone
        drawn, weights = _priority_sample(risks, rng, RIVALS)
        correlation = self._correlation(drawn)
        draws = normal_draws(correlation, RISK_DRAWS, rng)
        picked = rng.choice(len(drawn), RISK_DRAWS, p=(risks[drawn] * weights) / (risks[drawn] @ weights))
        rows, forced = np.arange(RISK_DRAWS), -ndtri((1 - rng.random(RISK_DRAWS)) * risks[drawn][picked])
        beats = draws + correlation[picked] * (forced - draws[rows, picked])[:, None] > scores[drawn]
        beats[rows, picked] = False
        risk = total * float(np.mean(1 / (1 + beats @ weights)))
        if total > 1:  # no longer rare, so plain counting is the more precise
            plain = float((draws > scores[drawn]).any(axis=1).mean() + total - risks[drawn].sum())
            risk = plain if (weights == 1).all() else min(risk, plain)
        return float(np.clip(risk, largest, 1))

    def chances_of_best(self, rng: np.random.Generator) -> Floats:
        """For every point shown."""
        drawn = self.rivals[_priority_sample(ndtr(-self.leads / self.spreads), rng, CONTENDERS)[0]]
        contenders, field = np.r_[self.leader, drawn], self.field
        shares = np.zeros(len(field.mean))
        shares[contenders] = chances_of_best(
            field.posterior.sample(field.shown.points[contenders], DRAWS, rng)
        )
        return shares

    def _correlation(self, positions: Ints) -> Floats:
        rivals, spreads = self.rivals[positions], self.spreads[positions]
        shared = self.with_leader[rivals] - self.field.variance[self.leader] / 2
        covariance = self.field.covariance(rivals) - shared - shared[:, None]
        correlation: Floats = np.clip(covariance / np.outer(spreads, spreads), -1, 1)
        np.fill_diagonal(correlation, 1)
        return correlation


def _priority_sample(chances: Floats, rng: np.random.Generator, size: int) -> tuple[Ints, Floats]:
    """Positions, sure to include the likeliest, and how many each stands for (Duffield et al. 2007)."""
    notable = np.flatnonzero(chances > NEGLIGIBLE * chances.sum() / max(len(chances), 1))
    if len(notable) <= size:
        return notable, np.ones(len(notable))
    priorities = chances[notable] / (1 - rng.random(len(notable)))
    order = np.argpartition(-priorities, size)
    drawn = notable[order[:size]]
    return drawn, np.maximum(1, priorities[order[size]] / chances[drawn])
