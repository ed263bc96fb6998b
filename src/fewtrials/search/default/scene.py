"""All of a study's outcomes at the same points, and which of those lead."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.gp.folded import Folded
from fewtrials.models.outcomes import Measured
from fewtrials.search.default.band import Band
from fewtrials.search.default.field import Field
from fewtrials.search.default.front import SAFE, best_trade_offs
from fewtrials.search.default.signs import Signs
from fewtrials.search.strategy import Shown


@dataclass(frozen=True, eq=False)
class Scene:
    fields: list[Field]  # one for each outcome
    failed: Ints  # runs, at each point
    weights: Floats  # how many variants each point stands for

    @cached_property
    def lead(self) -> Field:
        """The first outcome that is measured, and has results if any has."""
        measured = [field for field in self.fields if not field.posterior.exact]
        return next((field for field in measured if field.informed), measured[0])

    @property
    def shown(self) -> Shown:
        return self.lead.shown

    @cached_property
    def objectives(self) -> list[Field]:
        """Those with results. Larger is better in each."""
        return [_to_maximize(field) for field in self.fields if field.goal.objective and field.informed]

    @cached_property
    def bands(self) -> list[Band]:
        """The limits on outcomes that have results."""
        return [Band.of_limits(field) for field in self.fields if field.goal.limits and field.informed]

    @cached_property
    def rivals_bands(self) -> list[Band]:
        """`within` on an outcome that only has limits is the room by which a rival must meet them."""
        return [
            band.narrowed(band.field.goal.within * (not band.field.goal.objective)) for band in self.bands
        ]

    @cached_property
    def _log_feasible(self) -> Floats:
        return sum((band.log_chances for band in self.bands), np.zeros(len(self.weights)))

    @cached_property
    def feasible(self) -> Floats:
        """Each point's chance of meeting the limits."""
        return np.exp(self._log_feasible)

    @cached_property
    def undecided(self) -> list[tuple[int, int]]:
        """The outcomes and members of the front whose results are bounds that leave the claim open."""
        found = []
        for outcome, field in enumerate(self.fields):
            open_, target = np.zeros(len(self.weights), bool), field.goal.target
            if limits := next((band.signs for band in self.bands if band.field is field), None):
                open_ |= limits.mute
            if target is not None and (around := Signs.of(field, target, target)):
                open_ |= around.overstated.any(axis=0)
            found += [(outcome, member) for member in self.front[open_[self.front]].tolist()]
        return found

    @cached_property
    def relevance(self) -> Floats:
        """The log of each point's chance of counting as a rival."""
        return sum((band.log_chances for band in self.rivals_bands), np.zeros(len(self.weights)))

    @cached_property
    def front(self) -> Ints:
        """The best measured trade-offs, from the best in the first objective on. With one, it is the leader.

        If none is likely to meet the limits, it is the one that is likeliest to.
        """
        eligible: Mask = self.shown.available & self.lead.measured
        for field in self.fields:
            if field.informed and (eligible & field.measured).any():
                eligible = eligible & field.measured
        places = np.flatnonzero(eligible)
        if not len(places) or not self.objectives:
            return places[:0]
        if not (likely := places[self.feasible[places] >= 0.5]).size:
            return places[[self._log_feasible[places].argmax()]]
        values = np.column_stack([field.means[likely] for field in self.objectives])
        withins = np.array([field.goal.within for field in self.objectives])
        doubts = (1 - self.feasible[likely]) / self.lead.goal.delta
        return likely[best_trade_offs(values, doubts, withins)]

    def stand_in(self, member: int) -> int | None:
        """The safest point never run that would take this one's place in the front, if one is safe."""
        near = [field.means >= field.means[member] - field.goal.within / 2 for field in self.objectives]
        places = np.flatnonzero(np.all(near, axis=0) & self.shown.available & ~self.lead.measured)
        places = places[1 - self.feasible[places] <= SAFE * self.lead.goal.delta]
        return int(places[self.feasible[places].argmax()]) if len(places) else None


def _to_maximize(field: Field) -> Field:
    if (target := field.goal.target) is None:
        return field
    goal = replace(field.goal, outcome=Measured(field.goal.outcome.sigma), ideal=0.0)
    # A result beyond a limit may lie anywhere on that side, the target included.
    capped = np.where(field.capped & (field.means < target), field.shown.runs, 0).astype(np.int64)
    return Field(field.shown, Folded(field.posterior, target), goal, capped)
