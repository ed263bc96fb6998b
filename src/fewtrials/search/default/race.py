"""A leader against some rivals, in one objective."""

from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.posterior import DRAWS, chances_of_best, normal_draws
from fewtrials.search.default.field import Field
from fewtrials.search.default.looks import EVEN_ODDS, as_normal, duel_risks, duel_scores, posterior_risks

# Rivals drawn jointly, and draws of them. More of either costs time and makes the estimate steadier.
RIVALS = 256
RISK_DRAWS = 1000
CONTENDERS = 512
# Rivals that together hold less than this share of the risk are added to it, not drawn.
NEGLIGIBLE = 1e-3
# Of a rival and a member of the front.
PAIRS_AT_ONCE = 2_000_000


class Gaps(NamedTuple):
    """Between leaders and rivals, on the link's scale. A column of leaders gives a row for each."""

    with_leader: Floats  # the covariance
    spreads: Floats
    leads: Floats
    credits: Floats  # what `within` comes to
    scores: Floats  # how far each is from beating its leader, in standard deviations

    @classmethod
    def of(
        cls, field: Field, leader: int | Ints, rivals: Ints, shared: Floats, within: float, *, mirrored: bool
    ) -> "Gaps":
        side, variance = -1 if mirrored else 1, field.variance[leader]
        measured, shared = field.measured[rivals], side * shared
        spreads = np.sqrt(
            np.maximum(variance + field.variance[rivals] - 2 * shared, (field.rounding / 10) ** 2)
        )
        leads = side * field.mean[leader] - field.mean[rivals] + field.rounding
        pull = (variance - shared) / spreads**2
        meeting = field.mean[leader] - np.clip(pull, 0, 1) * leads  # where each would likeliest tie
        credits = field.posterior.link.span(meeting, within)
        scores = (leads + credits) / spreads
        scores[..., measured] = as_normal(scores[..., measured], field.posterior.freedom)
        return cls(shared, spreads, leads, credits, scores)


class Race:
    """Arrays run over the rivals. `mirrored` puts the leader on the other side of the objective's target."""

    def __init__(
        self, field: Field, leader: int, rivals: Ints, shared: Floats, within: float, *, mirrored: bool
    ) -> None:
        self.field, self.leader, self.rivals = field, leader, rivals
        self.within, self.mirrored, self.measured = within, mirrored, field.measured[rivals]
        gaps = Gaps.of(field, leader, rivals, shared, within, mirrored=mirrored)
        self.with_leader, self.spreads, self.leads, self.credits, self.scores = gaps

    def among(self, kept: Mask) -> "Race":
        return self._again(kept, self.within)

    def at(self, within: float) -> "Race":
        return self._again(slice(None), within)

    def _again(self, kept: Mask | slice, within: float) -> "Race":
        with_leader = self.with_leader[kept] * (-1 if self.mirrored else 1)
        return Race(self.field, self.leader, self.rivals[kept], with_leader, within, mirrored=self.mirrored)

    @property
    def can_duel(self) -> bool:
        field = self.field
        return field.posterior.direct and field.arms[self.leader] >= 0 and not self.mirrored

    @cached_property
    def duel_risks(self) -> Floats:
        """That each one's own results, and the leader's, mislead; 0 for those that have none."""
        field, own, risks = self.field, self.field.own, np.zeros(len(self.rivals))
        if own is not None and self.can_duel:
            leader, rivals = int(field.arms[self.leader]), field.arms[self.rivals[self.measured]]
            scores = duel_scores(own, leader, rivals, self.within + field.rounding)
            # Counts with no success say little of log odds, but much of whether a rate can reach `within`.
            runs = 1 / (own.inflation(leader)[rivals] * (1 / own.runs[rivals] + 1 / own.runs[leader]))
            information = np.maximum(field.information(runs, self.leader, self.within), 1e-3)
            risks[self.measured] = duel_risks(scores, information)
        return risks

    def look_risks(self, duelled: Mask) -> Floats:
        """Risks that hold at every look. Those `duelled` must lose on their own results."""
        field = self.field
        risks = posterior_risks(self.scores, (field.typical_gap(self.leader) / self.spreads) ** 2)
        if (duelled := duelled & self.measured & self.can_duel).any():
            risks[duelled] = self.duel_risks[duelled]
        risks[field.capped[self.rivals]] = EVEN_ODDS  # a limit says nothing of how far it was passed
        # At within=0 a tie is wrong whichever side is named.
        return np.minimum(risks * self.measured * (1 if self.within else 2), EVEN_ODDS)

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

    def chances_of_best(self, feasible: Floats, rng: np.random.Generator) -> Floats:
        """For every point shown, given its chance of meeting the limits."""
        chances = (
            np.maximum(ndtr(-self.leads / self.spreads), 1 - feasible[self.leader]) * feasible[self.rivals]
        )
        contenders = np.r_[self.leader, self.rivals[_priority_sample(chances, rng, CONTENDERS)[0]]]
        field, shares = self.field, np.zeros(len(feasible))
        draws = field.posterior.sample(field.shown.points[contenders], DRAWS, rng)
        draws = draws if field.goal.target is None else -np.abs(draws)
        if (feasible < 1).any():
            draws[rng.random(draws.shape) > feasible[contenders]] = -np.inf
        shares[contenders] = chances_of_best(draws)
        return shares

    def _correlation(self, positions: Ints) -> Floats:
        rivals, spreads = self.rivals[positions], self.spreads[positions]
        shared = self.with_leader[positions] - self.field.variance[self.leader] / 2
        covariance = self.field.covariance(rivals) - shared - shared[:, None]
        correlation: Floats = np.clip(covariance / np.outer(spreads, spreads), -1, 1)
        np.fill_diagonal(correlation, 1)
        return correlation


def races_of(objectives: list[Field], front: Ints, rivals: Ints) -> list[Race]:
    """Each rival races the member of the front that is surest to match it, in every objective."""
    parts = np.array_split(rivals, 1 + len(rivals) * len(front) // PAIRS_AT_ONCE)
    pairings = [_paired(objectives, front, part) for part in parts]
    members, shared = (np.concatenate(found, axis=-1) for found in zip(*pairings, strict=True))
    return [
        Race(field, leader, rivals[own], with_leader[own], field.goal.within, mirrored=side)
        for member, leader in enumerate(front.tolist())
        if (own := members == member).any() or member == 0
        for field, with_leader in zip(objectives, shared, strict=True)
        for side in _sides(field)
    ]


def _paired(objectives: list[Field], front: Ints, rivals: Ints) -> tuple[Ints, Floats]:
    """Each rival's member, as a position in the front, and in a row for each objective their covariance."""
    shared = [field.covariance(rivals, front).T for field in objectives]
    members = np.zeros(len(rivals), np.int64)
    if len(front) > 1:
        scores = (
            Gaps.of(field, front[:, None], rivals, with_front, field.goal.within, mirrored=side).scores
            for field, with_front in zip(objectives, shared, strict=True)
            for side in _sides(field)
        )
        members = reduce(np.minimum, scores).argmax(axis=0)
    return members, np.array([with_front[members, np.arange(len(rivals))] for with_front in shared])


def _sides(field: Field) -> tuple[bool, ...]:
    return (False,) if field.goal.target is None else (False, True)


def _priority_sample(chances: Floats, rng: np.random.Generator, size: int) -> tuple[Ints, Floats]:
    """Positions, sure to include the likeliest, and how many each stands for (Duffield et al. 2007)."""
    notable = np.flatnonzero(chances > NEGLIGIBLE * chances.sum() / max(len(chances), 1))
    if len(notable) <= size:
        return notable, np.ones(len(notable))
    priorities = chances[notable] / (1 - rng.random(len(notable)))
    order = np.argpartition(-priorities, size)
    drawn = notable[order[:size]]
    return drawn, np.maximum(1, priorities[order[size]] / chances[drawn])
