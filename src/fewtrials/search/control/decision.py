"""The one rule of a test: which claims a verdict needs, and how far each is from being shown.

A variant is shipped if it meets the guardrails and beats the control, and no rival may beat it by more than
`within`. The control is kept if no variant may beat it by that much. One that breaks a guardrail is no rival.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.rules import CONTROL
from fewtrials.search.control.boundary import crossing, risks
from fewtrials.search.control.contrast import Contrast

# The log of the most by which a forecast lets a test grow.
LONGEST = 20.0


@dataclass(frozen=True, eq=False)
class Claim:
    """For each variant: that its contrast's true value is above, or else below, a bound."""

    contrast: Contrast
    above: bool
    bound: float
    delta: float
    share: float  # of delta, that this end of the interval has

    @cached_property
    def gaps(self) -> Floats:
        gaps = self.contrast.estimate - self.bound
        return gaps if self.above else -gaps

    @cached_property
    def interval(self) -> Floats:
        return self.contrast.interval(self.delta * self.share)

    @cached_property
    def holds(self) -> Mask:
        _, low, high = self.interval
        return np.asarray(low > self.bound if self.above else high < self.bound)

    @cached_property
    def risks(self) -> Floats:
        """The least delta at which it would hold. The interval decides which side of the goal's it is."""
        found = self.contrast.risks(self.gaps, not self.above) / self.share
        return np.where(self.holds, np.minimum(found, self.delta), np.maximum(found, self.delta * 1.0001))

    @cached_property
    def growths(self) -> Floats:
        """The factor by which the test must grow for it to hold, if a lead stayed about as it is."""
        runs = self.contrast.runs
        errors = self.contrast.reach(np.full(len(self.gaps), 2.0), not self.above) / 2
        leading = (self.gaps > 0) & (errors > 0) & np.isfinite(errors)
        scores = np.hypot(np.divide(self.gaps, errors, out=np.zeros(len(runs)), where=leading), CONTROL.doubt)
        logs = crossing(
            lambda log: risks(scores * np.exp(log / 2), runs * np.exp(log)) > self.delta * self.share,
            np.zeros(len(runs)),
            LONGEST,
            rounds=3,
        )
        return np.where(self.holds, 0, np.where(leading, np.exp(logs), np.inf))


Measure = Callable[[Claim], Floats]


def by_risk(claim: Claim) -> Floats:
    return claim.risks


def by_growth(claim: Claim) -> Floats:
    return claim.growths


@dataclass(frozen=True, eq=False)
class Guardrail:
    outcome: int  # its position among the goal's
    limit: int  # and among that outcome's limits
    meets: Claim
    breaks: Claim
    binds: Mask  # all but the control, if the limit is set by it


class Decision:
    """Where several claims are needed, the furthest counts; where any would do, the nearest."""

    def __init__(
        self,
        against: Callable[[int], Contrast],
        control: int,
        available: Mask,
        guardrails: list[Guardrail],
        within: float,
        delta: float,
        share: float,
    ) -> None:
        self.control, self.available, self.guardrails = control, available, guardrails
        self._against, self._within, self._level = against, within, (delta, share)
        self._behind: dict[int, Claim] = {}
        self.beats = Claim(self.behind(control).contrast, True, 0.0, delta, share)

    def behind(self, leader: int) -> Claim:
        """That each variant does not beat this one by `within`."""
        if leader not in self._behind:
            self._behind[leader] = Claim(self._against(leader), False, self._within, *self._level)
        return self._behind[leader]

    def meets(self, measure: Measure) -> Floats:
        parts = [np.where(one.binds, measure(one.meets), 0) for one in self.guardrails]
        return np.asarray(np.max([np.zeros(len(self.available)), *parts], axis=0))

    def breaks(self, measure: Measure) -> Floats:
        parts = [np.where(one.binds, measure(one.breaks), np.inf) for one in self.guardrails]
        return np.asarray(np.min([np.full(len(self.available), np.inf), *parts], axis=0))

    @cached_property
    def seems_feasible(self) -> Mask:
        broken = [one.binds & (one.breaks.gaps > 0) for one in self.guardrails]
        return np.asarray(self.available & ~np.any([np.zeros_like(self.available), *broken], axis=0))

    def rivals(self, leader: int, measure: Measure) -> Floats:
        """How far each other variant is from being out of the leader's way."""
        control, breaks = self.control, self.breaks(measure)
        parts = np.minimum(measure(self.behind(leader)), breaks)
        if leader != control:
            # What cannot beat the control by `within` cannot beat its better by that much.
            beats = measure(self.beats)[leader]
            parts = np.minimum(parts, np.maximum(measure(self.behind(control)), beats))
            parts[control] = min(beats, breaks[control])
        parts[leader] = 0
        return np.where(self.available, parts, 0)

    def distance(self, leader: int, measure: Measure) -> float:
        return max(float(self.meets(measure)[leader]), float(self.rivals(leader, measure).max()))

    def margin(self, leader: int) -> float | None:
        """The `within` at which a verdict could be had now."""
        delta, _ = self._level
        margins, out = [], ~self.available | (self.breaks(by_risk) <= delta)
        for one in {leader, self.control}:
            if max(self.meets(by_risk)[one], self.rivals(one, by_risk)[self.control]) <= delta:
                highs = self.behind(one).interval[2]
                margins.append(np.delete(np.where(out, 0, highs), [one, self.control]).max(initial=0))
        return float(min(margins)) if margins and min(margins) < np.inf else None


def side_share(variants: int) -> float:
    """Of delta, for each end of each interval among so many variants, the control included."""
    return 1 / (2 * max(variants - 1, 1))
