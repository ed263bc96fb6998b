"""Whether an outcome's true mean lies between two ends: its limits, or near enough to its ideal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.rules import PLANS
from fewtrials.search.default.field import Field
from fewtrials.search.default.looks import as_normal, posterior_risks
from fewtrials.search.default.signs import SIDES, Signs

# A mean of values and bounds whose score is below this lies outside, wherever the bounds' true values do.
OUTWEIGHED = -2.0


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

    def scores_at(self, mean: Floats, variance: Floats, valued: Mask | bool = False) -> Floats:
        """In two rows, how far inside the low end and the high one, in standard deviations.

        Points that are `valued` have results of their own that are no bounds.
        """
        spreads = np.maximum(np.sqrt(variance), self.field.rounding / 10)
        room = SIDES * (mean - self._ends) + self.field.rounding
        return np.asarray((room + (self._plateaus * ~np.asarray(valued) if self.signs else 0)) / spreads)

    @cached_property
    def _ends(self) -> Floats:
        """On the link's scale."""
        ends, link = np.array([self.low, self.high]), self.field.posterior.link
        return np.where(np.isinf(ends), ends, link.forward(np.nan_to_num(ends, posinf=0, neginf=0)))[:, None]

    @cached_property
    def _plateaus(self) -> Floats:
        """Bounds at an end give the model a plateau there. This room puts it on the side that they show."""
        results, posterior = self.field.results, self.field.posterior
        if results is None or results.side is None:
            return np.zeros((2, 1))
        leans, gap = SIDES * results.side, PLANS.plateau * posterior.unit
        beyond = leans * SIDES * (posterior.link.forward(results.mean) - self._ends.clip(-1e300, 1e300))
        lacking = np.where(beyond >= 0, gap - beyond, 0).clip(0) * leans
        return np.asarray(lacking.max(axis=1).clip(0) + lacking.min(axis=1).clip(max=0))[:, None]

    @cached_property
    def signs(self) -> Signs | None:
        return Signs.of(self.field, self.low, self.high)

    @cached_property
    def counted(self) -> Mask:
        """The points that stand or fall by the sign test alone, as their results show no noise."""
        if self.signs is None:
            return np.zeros(len(self.field.mean), bool)
        signs = self.signs
        return np.asarray((self._shown_inside | signs.overstated | signs.passing | signs.failing).any(axis=0))

    @cached_property
    def scores(self) -> Floats:
        if (signs := self.signs) is None:
            return self._modelled
        # The model took each bound for a value, which says nothing of how far the truth went beyond it.
        floors = np.where(signs.understated, signs.scores, -np.inf)
        floors = np.where(self._shown_inside, floors, floors.clip(max=0))
        ceilings = np.where(signs.outward > 0, signs.scores, np.inf)
        scores = np.minimum(np.maximum(self._modelled, floors), ceilings)
        return np.where(signs.passing, signs.scores.clip(0), scores)

    @cached_property
    def _shown_inside(self) -> Mask:
        """Unless the results that do have values may outweigh those that are bounds."""
        assert self.signs is not None
        slight = (self._modelled > OUTWEIGHED) & self.field.posterior.direct
        return np.asarray(self.signs.understated & (slight | (self.signs.outside == 0)))

    @cached_property
    def _modelled(self) -> Floats:
        field = self.field
        scores = self.scores_at(field.mean, field.variance, self.signs.valued if self.signs else True)
        scores[:, field.measured] = np.where(
            np.isinf(scores), scores, as_normal(scores, field.posterior.freedom)
        )[:, field.measured]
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
        if (signs := self.signs) is not None:
            counted = signs.risks(places, inside=inside)
            if not inside:
                risks = np.where(signs.overstated[:, places], np.minimum(risks, counted), risks)
                risks = np.where(signs.failing[:, places] & alone, counted, risks)
            elif field.goal.outcome.sigma != 0:
                risks = np.where((self._shown_inside | signs.passing)[:, places], counted, risks)
        return np.asarray(np.minimum(risks.max(axis=0) if inside else risks.min(axis=0), 1))


def log_inside(scores: Floats) -> Floats:
    """The log of the chance of lying inside both ends."""
    nearer, further = log_ndtr(scores.min(axis=0)), log_ndtr(-scores.max(axis=0))
    with np.errstate(divide="ignore"):
        return np.asarray(nearer + np.log1p(-np.exp(np.minimum(further - nearer, 0))))
