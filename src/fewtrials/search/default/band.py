"""Whether an outcome's true mean lies between two ends: its limits, or near enough to its ideal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from fewtrials.arrays import Floats, Ints
from fewtrials.search.default.field import Field
from fewtrials.search.default.looks import as_normal, posterior_risks

SIDES = np.array([[1.0], [-1.0]])


@dataclass(frozen=True, eq=False)
class Band:
    """The ends are in the outcome's units, and may be infinite."""

    field: Field
    low: float
    high: float

    @classmethod
    def of_limits(cls, field: Field) -> "Band":
        lows, highs = ([x.constant for x in field.goal.limits if x.side == side] for side in (1, -1))
        return cls(field, max(lows, default=-np.inf), min(highs, default=np.inf))

    def narrowed(self, spare: float) -> "Band":
        spare = min(spare, (self.high - self.low) / 4)
        return Band(self.field, self.low + spare, self.high - spare) if spare else self

    def scores_at(self, mean: Floats, variance: Floats) -> Floats:
        """In two rows, how far inside the low end and the high one, in standard deviations."""
        field, ends = self.field, np.array([self.low, self.high])
        ends = np.where(
            np.isinf(ends), ends, field.posterior.link.forward(np.nan_to_num(ends, posinf=0, neginf=0))
        )
        spreads = np.maximum(np.sqrt(variance), field.rounding / 10)
        return np.asarray((SIDES * (mean - ends[:, None]) + field.rounding) / spreads)

    @cached_property
    def scores(self) -> Floats:
        field = self.field
        scores = self.scores_at(field.mean, field.variance)
        scores[:, field.measured] = np.where(
            np.isinf(scores), scores, as_normal(scores, field.posterior.freedom)
        )[:, field.measured]
        # A result beyond a limit of its own says nothing of how far it went.
        scores[0, field.capped] = np.maximum(scores[0, field.capped], 0)
        scores[1, field.capped & np.isfinite(self.high)] = 0
        return scores

    @cached_property
    def log_chances(self) -> Floats:
        return log_inside(self.scores)

    def slack(self, places: Ints) -> Floats:
        """How far inside each one lies, in the outcome's units."""
        means = self.field.means[places]
        return np.minimum(means - self.low, self.high - means)

    def look_risks(self, places: Ints, *, inside: bool, alone: bool) -> Floats:
        """Risks that hold at every look: that points which seem `inside` are not, or the other way round.

        `alone` says that their own results must show it too, with no help from their neighbours.
        """
        field, sign = self.field, 1 if inside else -1
        scores = sign * self.scores[:, places]
        spreads = np.maximum(np.sqrt(field.variance[places]), field.rounding / 10)
        information = (field.typical_gap(int(places[0])) / spreads) ** 2
        if alone and field.own is not None and field.posterior.direct:
            own, arms = field.own, field.arms[places]
            ends = np.array([[self.low], [self.high]])
            room = np.maximum(sign * (SIDES * (own.means[arms] - ends) + field.rounding), 0)
            slopes = own.slopes[::-sign][:, arms].clip(0)
            variances = own.variances[arms] + np.nan_to_num(room, posinf=0) * slopes / own.runs[arms]
            shown = as_normal(
                room / np.maximum(np.sqrt(variances), field.rounding / 10), field.posterior.freedom
            )
            scores = np.minimum(scores, np.where(np.isinf(room), np.inf, shown))
            information = field.information(own.runs[arms], int(places[0]), field.goal.within)
        risks = np.where((scores > 0) & field.measured[places], posterior_risks(scores, information), 1)
        return np.asarray(np.minimum(risks.max(axis=0) if inside else risks.min(axis=0), 1))


def log_inside(scores: Floats) -> Floats:
    """The log of the chance of lying inside both ends."""
    nearer, further = log_ndtr(scores.min(axis=0)), log_ndtr(-scores.max(axis=0))
    with np.errstate(divide="ignore"):
        return np.asarray(nearer + np.log1p(-np.exp(np.minimum(further - nearer, 0))))
