"""The true values of a table's variants, and what a choice among them loses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.default.front import undominated

# A hypervolume starts this share of each objective's range below its worst, so that a front's ends count.
REFERENCE = 0.1
# A gap of exactly `within`, or a value exactly on its limit, is right however it rounds.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Aims:
    """Arrays run over the outcomes, whose values come as variants x outcomes in the user's units."""

    objective: Mask
    signs: Floats
    targets: Floats  # NaN where there is none
    lows: Floats  # of the limits
    highs: Floats
    withins: Floats

    def merits(self, values: Floats) -> Floats:
        """In each objective; larger is better."""
        merits = np.where(np.isnan(self.targets), self.signs * values, -np.abs(values - self.targets))
        return merits[:, self.objective]

    def excess(self, values: Floats, room: Floats | float = 0) -> Floats:
        """How far each value lies beyond its limits, were they narrower by `room`."""
        beyond = np.maximum(self.lows - values, values - self.highs) + room
        return np.asarray((beyond - ROUNDING * np.abs(values)).clip(0))

    def best(self, values: Floats) -> Ints:
        """The best trade-offs that meet the limits, or else the variant that comes nearest to them."""
        misses = (self.excess(values) / np.where((spans := np.ptp(values, axis=0)) > 0, spans, 1)).sum(axis=1)
        if not len(meeting := np.flatnonzero(misses == 0)):
            return np.array([misses.argmin()])
        return meeting[undominated(self.merits(values[meeting]))]


@dataclass(frozen=True, eq=False)
class Truth:
    aims: Aims
    values: Floats

    @cached_property
    def merits(self) -> Floats:
        return self.aims.merits(self.values)

    @cached_property
    def feasible(self) -> Mask:
        return np.asarray(~self.aims.excess(self.values).any(axis=1))

    @cached_property
    def front(self) -> Ints:
        return self.aims.best(self.values)

    def loss(self, chosen: Ints) -> float:
        """The best one's gap to the table's best; with several objectives, the percent of its hypervolume
        that they miss. One that breaks a limit is worth no more than the table's worst."""
        chosen, merits = chosen[self.feasible[chosen]], self.merits
        if merits.shape[1] == 1:
            return float(merits[self.front[0], 0] - merits[chosen].max(initial=merits.min()))
        return max(100 * (1 - self._volume(chosen) / self._whole), 0.0)

    def breaks(self, chosen: Ints) -> bool:
        return not self.feasible[chosen].all()

    def refutes(self, chosen: Ints) -> bool:
        """A verdict claims that these meet the limits, and that any rival which does is matched to `within`,
        in every objective, by one of them. On a mere limit, `within` is the room that a rival must leave."""
        aims = self.aims
        room = np.minimum(aims.withins * ~aims.objective, (aims.highs - aims.lows) / 4)
        rivals = self.merits[~aims.excess(self.values, room).any(axis=1)]
        needed = rivals - aims.withins[aims.objective] - ROUNDING * np.abs(rivals)
        matched = np.any([(member >= needed).all(axis=1) for member in self.merits[chosen]], axis=0)
        return self.breaks(chosen) or not matched.all()

    @cached_property
    def _whole(self) -> float:
        return self._volume(self.front)

    def _volume(self, chosen: Ints) -> float:
        spans = np.ptp(self.merits, axis=0)
        scaled = (self.merits[chosen] - self.merits.min(axis=0)) / np.where(spans > 0, spans, 1)
        return hypervolume(scaled, np.full(len(spans), -REFERENCE))


def hypervolume(points: Floats, reference: Floats) -> float:
    """The volume between the reference and the points above it."""
    return _volume(points[(points > reference).all(axis=1)] - reference)


def _volume(points: Floats) -> float:
    """Each point adds what those higher in the first column leave of its box (While and others, 2012)."""
    if len(points) < 2 or points.shape[1] == 1:
        return float(points.prod(axis=1).max(initial=0))
    if points.shape[1] == 2:
        first, second = points[np.lexsort(-points.T[::-1])].T
        return float(first @ np.diff(np.maximum.accumulate(second), prepend=0))
    points = points[undominated(points)]
    rest = points[:, 1:]
    added = [rest[row].prod() - _volume(np.minimum(rest[:row], rest[row])) for row in range(len(rest))]
    return float(points[:, 0] @ added)
