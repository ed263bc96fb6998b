"""Outcomes that have yet to show: the risk that a point whose repeats look tame has a rare other value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.noise import BINARY, Noise
from fewtrials.rules import VERDICT, Hidden
from fewtrials.search.default.field import Field
from fewtrials.search.default.looks import EVEN_ODDS

# The numbers of further runs of one variant that a check on the noise is offered.
CHECK_RUNS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 90, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)


@dataclass(frozen=True, eq=False)
class Watch:
    """Over a leader, which comes first and must not fall, and some rivals, which must not rise."""

    field: Field
    noise: Noise
    places: Ints
    slack: Floats  # how far each may move before the verdict would
    whole: bool = False  # these are all the variants

    @classmethod
    def of(cls, field: Field, places: Ints, slack: Floats, *, whole: bool = False) -> "list[Watch]":
        """None is needed where the noise is known, as that of counts is."""
        noise = field.posterior.likelihood.noise if field.posterior.likelihood else None
        if noise is None or (noise.kind == "stated" and not noise.known) or field.arms[places[0]] < 0:
            return []
        return [cls(field, noise, places, slack, whole)]

    @cached_property
    def stuck(self) -> Mask:
        return self.noise.stuck[self.field.arms[self.places]]

    @cached_property
    def suspect(self) -> Mask:
        """Those that are stuck on one value, or skewed to the side that would change the verdict."""
        noise, arms = self.noise, self.field.arms[self.places]
        if noise.values in BINARY:
            return np.zeros(len(arms), bool)
        if self.field.goal.target is not None:
            return np.asarray(noise.skewed[:, arms].any(axis=0) | self.stuck)
        return np.asarray(np.r_[noise.skewed[1, arms[0]], noise.skewed[0, arms[1:]]] | self.stuck)

    @cached_property
    def risks(self) -> Floats:
        return self._risks_after(0)

    @cached_property
    def check_runs(self) -> Ints:
        """For each, those that would bring its risk down to the one allowed."""
        runs, delta = np.zeros(len(self.places), np.int64), self.field.goal.delta
        risky = self.risks > delta
        for more in CHECK_RUNS:
            if not risky.any():
                break
            runs[risky] = more
            risky &= self._risks_after(more) > delta
        return runs

    def _risks_after(self, more: int) -> Floats:
        """Were each to get so many more runs, and they showed nothing new."""
        field, noise, places = self.field, self.noise, self.places
        arms, (low, high) = field.arms[places], field.goal.outcome.ends
        runs, means = noise.runs[arms] + more, field.means[places]
        # One run cannot show that its variant is noisier than the rest.
        doubted = (places == places[0]) | (self.whole and noise.kind in ("equal", "unequal"))
        risks = np.where(doubted & (field.shown.runs[places] + more < 2), VERDICT.single_run, 0.0)
        if noise.kind == "stated":
            return risks
        room = np.r_[means[0] - low, high - means[1:]]
        # A few repeats may agree by luck, so the noise is taken at the top of its interval.
        luck = max(noise.freedom, 1) / chdtri(max(noise.freedom, 1), 0.95)
        deviations = np.sqrt(luck * field.posterior.noise * np.maximum(noise.ratios[arms], 1))
        deviations += np.inf if noise.still else 0
        repeats = float((noise.runs - 1).sum()) + more * len(places)
        # Repeats of others speak for the shape of its noise too, as far as it has had its share of them.
        shared = runs - 1 + np.minimum(repeats - runs + 1, (len(noise.runs) - 1) * runs)
        kinds = [(VERDICT.exact, shared, 1.0)]
        if not noise.exact:
            kinds = [(VERDICT.ordinary, shared, 1.0)] if noise.kind != "two values" else []
            kinds += [(VERDICT.suspect, np.where(self.suspect, runs, np.inf), 1.0)]
            # Where few runs make the outcome, one that has had none of them may have rarer and larger ones.
            kinds += [(VERDICT.suspect, np.where(self.suspect & self.stuck, runs, np.inf), noise.event_share)]
        for kind, exposure, events in kinds:
            reach = np.maximum(np.minimum(kind.reach * deviations / np.sqrt(events), room), 1e-300)
            share = np.minimum(self.slack, reach) / np.minimum(reach, 1e300)
            risks = np.maximum(risks, hidden_risk(replace(kind, share=kind.share * events), share, exposure))
        return np.maximum(risks, EVEN_ODDS * (noise.alike and np.isinf(room).any()))


def hidden_risk(kind: Hidden, share: Floats | float, runs: Floats | float) -> Floats:
    risk: Floats = kind.chance * (1 - np.clip(share, kind.share, 1 - 1e-9)) ** runs
    return risk
