"""The one verdict rule: settled is when the chance that the leader is good enough reaches the confidence."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri, ndtr

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.likelihood import Likelihood, OwnMeans
from fewtrials.models.noise import BINARY
from fewtrials.rules import VERDICT, Hidden
from fewtrials.search.default import untried
from fewtrials.search.default.looks import as_normal, duel_risks, duel_scores, posterior_risks
from fewtrials.search.default.race import Race
from fewtrials.search.losses import chance_of_losses
from fewtrials.search.strategy import Goal

# Doubt that is only a matter of caution stops at even odds, which no confidence accepts.
EVEN_ODDS = 0.501


class Judgement:
    """The risk is the largest of the model's, of repeated looks', and of outcomes' that have yet to show.

    Arrays run over the race's rivals. `rough` sums the measured rivals' chances in place of drawing them.
    """

    def __init__(
        self, race: Race, likelihood: Likelihood, own: OwnMeans, goal: Goal, *, rough: bool = False
    ) -> None:
        self.race, self.field, self.likelihood, self.own, self.goal = race, race.field, likelihood, own, goal
        self.leader, self.rough = race.leader, rough
        self.credits = race.credits(goal.within)
        self.scores = (race.leads + self.credits) / race.spreads
        self.scores[race.measured] = as_normal(self.scores[race.measured], self.field.posterior.freedom)
        self.typical_gap = likelihood.typical_gap(self.field.run_variance[self.leader])

    @property
    def risk(self) -> float:
        hidden = float(self.hidden_risks.max(initial=0))
        return max(self.apparent_risk, hidden, EVEN_ODDS * self.leader_loses_runs)

    @cached_property
    def leader_loses_runs(self) -> bool:
        """More often than the others do. If its worst runs are those that fail, the rest flatter it."""
        failed, runs = self.field.failed, self.field.shown.runs
        return bool(failed[self.leader]) and chance_of_losses(failed, runs, self.leader) < VERDICT.loss_level

    @property
    def settled(self) -> bool:
        return 1 - self.risk >= 1 - self.goal.delta

    @cached_property
    def apparent_risk(self) -> float:
        """If the noise is as it looks. No rival can beat a leader that is near the ideal."""
        return min(max(self.model_risk, float(self.look_risks.max(initial=0))), self.ideal_risk)

    @property
    def near_ideal(self) -> bool:
        return self.ideal_risk <= min(self.apparent_risk, self.goal.delta)

    @cached_property
    def model_risk(self) -> float:
        scores = np.where(self.race.measured, self.scores, np.inf)
        measured = min(float(ndtr(-scores).sum()), 1) if self.rough else self.race.risk(scores)
        return 1 - (1 - measured) * (1 - self.untried_risk)

    @cached_property
    def features(self) -> Floats:
        return untried.features(self.race, self.scores[~self.race.measured], self.goal.within)

    @cached_property
    def untried_risk(self) -> float:
        if self.race.measured.all():
            return 0.0
        return max(untried.untried_risk(self.features), self.flat_risk, self.unforeseen_risk)

    @cached_property
    def unforeseen_risk(self) -> float:
        """However sure the model is, n variants cannot show an exception that is rarer than 1 in n."""
        share = 1 - float(self.race.measured.mean())
        return min(VERDICT.unforeseen * share / len(self.own.means), EVEN_ODDS)

    @cached_property
    def flat_risk(self) -> float:
        """Where the results hardly differ, a model of them is sure that none will."""
        flat = np.ptp(self.own.means) <= 2 * self.goal.within + 4 * np.sqrt(self.own.variances.max())
        return float(flat * (1 - self.race.measured.mean()) * _risk(VERDICT.flat, 0, len(self.own.means)))

    @cached_property
    def duelled(self) -> Mask:
        """The rivals that must lose on their own results, with no help from their neighbours."""
        race = self.race
        if len(race.rivals) < max(VERDICT.few, 2 * self.field.posterior.kernel.terms):
            return race.measured
        # At within=0 a tie must be noticed, even one that the model does not expect.
        duelled = np.zeros(len(race.rivals), bool)
        duelled[self._nearest(0 if self.goal.within else VERDICT.few)] = True
        return duelled

    @cached_property
    def duel_risks(self) -> Floats:
        """Of the measured rivals alone."""
        race, own = self.race, self.own
        leader, rivals = int(self.field.arms[self.leader]), self.field.arms[race.rivals[race.measured]]
        scores = duel_scores(own, leader, rivals, self.goal.within + race.rounding)
        # Counts with no success say little of log odds, but much of whether a rate can reach `within`.
        runs = 1 / (own.inflation(leader)[rivals] * (1 / own.runs[rivals] + 1 / own.runs[leader]))
        return duel_risks(scores, np.maximum(self._information(runs), 1e-3))

    @cached_property
    def look_risks(self) -> Floats:
        race = self.race
        risks = posterior_risks(self.scores, (self.typical_gap / race.spreads) ** 2) * race.measured
        if self.duelled.any():
            risks[self.duelled] = self.duel_risks[self.duelled[race.measured]]
        risks[self.field.capped[race.rivals]] = EVEN_ODDS  # a limit says nothing of how far it was passed
        # At within=0 a tie is wrong whichever side is named.
        return np.minimum(risks * (1 if self.goal.within else 2), EVEN_ODDS)

    @cached_property
    def ideal_risk(self) -> float:
        field, own, enough = self.field, self.own, self.goal.ceiling - self.goal.within
        if not np.isfinite(enough) or field.means[self.leader] + self.race.rounding < enough:
            return 1.0
        arm, spread = (
            field.arms[self.leader],
            max(np.sqrt(field.variance[self.leader]), self.race.rounding / 10),
        )
        score = (
            field.mean[self.leader] + self.race.rounding - field.posterior.link.forward(np.array([enough]))
        ) / spread
        room = max(own.means[arm] + self.race.rounding - enough, 0)
        variance = own.variances[arm] + room * max(own.slopes[1, arm], 0) / own.runs[arm]
        score = np.minimum(score, room / max(np.sqrt(variance), self.race.rounding / 10))
        information = self._information(own.runs[[arm]])
        return float(posterior_risks(as_normal(score, field.posterior.freedom), information)[0])

    @cached_property
    def watched(self) -> tuple[Ints, Floats]:
        """The leader and its nearest measured rivals, and how far each may move before the verdict would."""
        means, within = self.field.means, self.goal.within
        if self.near_ideal:
            return np.array([self.leader]), means[[self.leader]] + within - self.goal.ceiling
        rivals = self.race.rivals[self._nearest(VERDICT.few if self._all_watched else VERDICT.watched - 1)]
        slack = means[self.leader] - means[rivals] + within
        return np.r_[self.leader, rivals], np.r_[slack.min(initial=np.inf), slack]

    @cached_property
    def suspect(self) -> Mask:
        """The watched that are stuck on one value, or skewed to the side that would change the verdict."""
        noise, arms = self.likelihood.noise, self.field.arms[self.watched[0]]
        if noise is None or noise.values in BINARY:
            return np.zeros(len(arms), bool)
        return np.asarray(np.r_[noise.skewed[1, arms[0]], noise.skewed[0, arms[1:]]] | noise.stuck[arms])

    @cached_property
    def hidden_risks(self) -> Floats:
        """For each one watched: that it has an outcome which has not shown yet, and which matters."""
        return self.hidden_risks_after(0)

    def hidden_risks_after(self, more: int) -> Floats:
        """Were each to get so many more runs, and they showed nothing new."""
        noise, (places, slack) = self.likelihood.noise, self.watched
        if noise is None or not len(self.race.rivals) or (noise.kind == "stated" and not noise.known):
            return np.zeros(len(places))
        arms, (low, high) = self.field.arms[places], self.goal.outcome.ends
        runs, means = noise.runs[arms] + more, self.field.means[places]
        # One run cannot show that its variant is noisier than the rest.
        doubted = (places == self.leader) | (self._all_watched and noise.kind in ("equal", "unequal"))
        risks = np.where(doubted & (runs < 2), VERDICT.single_run, 0.0)
        if noise.kind == "stated":
            return risks
        room = np.r_[means[0] - low, high - means[1:]]
        # A few repeats may agree by luck, so the noise is taken at the top of its interval.
        luck = max(noise.freedom, 1) / chdtri(max(noise.freedom, 1), 0.95)
        deviations = np.sqrt(
            luck * self.field.posterior.noise * np.maximum(noise.ratios[arms], 1)
        ) + np.where(noise.still, np.inf, 0)
        repeats = float((noise.runs - 1).sum()) + more * len(places)
        # Repeats of others speak for the shape of its noise too, as far as it has had its share of them.
        shared = runs - 1 + np.minimum(repeats - runs + 1, (len(noise.runs) - 1) * runs)
        kinds = [(VERDICT.exact, shared, 1.0)]
        if not noise.exact:
            kinds = [(VERDICT.ordinary, shared, 1.0)] * (noise.kind != "two values")
            kinds += [(VERDICT.suspect, np.where(self.suspect, runs, np.inf), 1.0)]
            # Where few runs make the outcome, one that has had none of them may have rarer and larger ones.
            stuck = np.where(self.suspect & noise.stuck[arms], runs, np.inf)
            kinds += [(VERDICT.suspect, stuck, noise.event_share)]
        for kind, exposure, events in kinds:
            reach = np.maximum(np.minimum(kind.reach * deviations / np.sqrt(events), room), 1e-300)
            share = np.minimum(slack, reach) / np.minimum(reach, 1e300)
            risks = np.maximum(risks, _risk(replace(kind, share=kind.share * events), share, exposure))
        return np.maximum(risks, EVEN_ODDS * (noise.alike and np.isinf(room).any()))

    @cached_property
    def open(self) -> Mask:
        """The rivals in the way: by their own risk, and the likeliest until the rest are no threat."""
        delta = self.goal.delta
        if self.apparent_risk <= delta:
            return np.isin(self.race.rivals, self.watched[0][self.hidden_risks > delta])
        chances = ndtr(-self.scores) * self.race.measured
        order = np.argsort(chances, kind="stable")
        open_ = np.empty(len(order), bool)
        open_[order] = np.cumsum(chances[order]) > delta / 2
        if self.untried_risk > delta / 2:
            never_run = ~self.race.measured
            threats = untried.threats(self.features, self.scores[never_run], delta / 2)
            open_[never_run] = threats | (self.flat_risk > delta / 2) | (self.unforeseen_risk > delta)
        return open_ | (self.look_risks > delta)

    @property
    def _all_watched(self) -> bool:
        return len(self.race.rivals) < VERDICT.few and bool(self.race.measured.all())

    def _nearest(self, count: int) -> Ints:
        measured = np.flatnonzero(self.race.measured)
        return measured[np.argsort(self.scores[measured], kind="stable")[:count]]

    def _information(self, runs: Floats) -> Floats:
        """The typical gap's square over the variance of a mean of so many runs near the leader."""
        field, link = self.field, self.field.posterior.link
        wider = link.forward(field.means[[self.leader]] + self.goal.within)
        run = min(
            field.run_variance[self.leader],
            field.posterior.run_variances(field.shown.points[[self.leader]], wider)[0],
        )
        return runs * (self.likelihood.typical_gap(run) ** 2 / run if run else 1.0)


def _risk(kind: Hidden, share: Floats | float, runs: Floats | float) -> Floats:
    risk: Floats = kind.chance * (1 - np.clip(share, kind.share, 1 - 1e-9)) ** runs
    return risk
