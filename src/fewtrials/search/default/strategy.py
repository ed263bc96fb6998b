"""The default strategy, which fits all results afresh, whichever plan asked for them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import stdtrit

from fewtrials.arrays import Floats
from fewtrials.checks import MAX_COUNT
from fewtrials.models.blocks import confounded
from fewtrials.models.gp.process import GaussianProcess
from fewtrials.models.observations import Observations
from fewtrials.rules import VERDICT
from fewtrials.search.default import planning
from fewtrials.search.default.judgement import Judgement
from fewtrials.search.default.race import Field, Race
from fewtrials.search.reasons import Reason, Why
from fewtrials.search.rounds import draw_counts
from fewtrials.search.strategy import Assessment, Goal, History, Proposal, Shown
from fewtrials.space.space import Space

# Unasked, a split covers a typical block's traffic, and at least this many trials for each main effect.
TRIALS_PER_TERM = 500
NOISES = {
    "stated": Why.STATED_NOISE,
    "two values": Why.TWO_VALUES,
    "exact": Why.NO_NOISE,
    "equal": Why.EQUAL_NOISE,
    "unequal": Why.UNEQUAL_NOISE,
}


class DefaultStrategy:
    def __init__(self, space: Space, goal: Goal) -> None:
        self._space, self._goal = space, goal
        likelihood = partial(goal.outcome.likelihood, within=goal.within, blocked=goal.blocked)
        self._model = GaussianProcess(space, likelihood)
        self._latest: tuple[History, Field, Judgement | None] | None = None

    def propose(self, history: History, batch: int | None, rng: np.random.Generator) -> Proposal:
        (field, judgement), goal = self.judged(history), self._goal
        shown = field.shown
        if goal.outcome.traffic:  # a new split replaces the last, so what is pending changes nothing
            shares = self._shares(field, judgement)
            counts = draw_counts(shares, batch or self._period(history.observations), rng)
            return Proposal(shown.points[shown.available], counts[shown.available], shares[shown.available])
        pending = shown.counts(history.pending)
        runs = batch or planning.batch_size(field, judgement, pending)
        if goal.earn:
            shares = self._shares(field, judgement)
            counts = draw_counts(shares, runs, rng)
            return Proposal(shown.points[counts > 0], counts[counts > 0], shares[counts > 0])
        counts = planning.plan_runs(field, judgement, runs, pending, rng)
        return Proposal(shown.points[counts > 0], counts[counts > 0])

    def assess(self, history: History) -> Assessment:
        field, judgement = self.judged(history)
        means, lows, highs = self._intervals(field)
        if judgement is None:
            return Assessment(field.shown, means, lows, highs, field.shown.available)
        rivals = np.zeros(len(field.mean), bool)
        rivals[judgement.race.rivals] = judgement.open & (not judgement.settled)
        return Assessment(
            field.shown,
            means,
            lows,
            highs,
            rivals,
            posterior=field.posterior,
            leader=judgement.leader,
            settled=judgement.settled,
            probability=1 - judgement.risk,
            runs_to_go=self._runs_to_go(judgement),
            margin=None if judgement.settled else _margin(judgement),
            reasons=(*self._doubts(judgement), *self._assumptions(judgement)),
        )

    def judged(self, history: History) -> tuple[Field, Judgement | None]:
        """There is no judgement until an available point has a result."""
        observations = history.observations
        if self._latest is None or not _judged_alike(self._latest[0], history):
            shown, posterior = Shown.of(self._space, observations), self._model.fit(observations)
            capped, failed = (shown.counts(runs) for runs in (history.capped, history.failed))
            field = Field(shown, posterior, capped, failed)
            field.run_variance *= len(observations) > 0 or self._goal.outcome.sigma != 0
            judgement = None
            if posterior.likelihood and field.shown.runs[field.shown.available].any():
                own = posterior.likelihood.own_means(posterior.noise, posterior.block)
                judgement = Judgement(Race(field), posterior.likelihood, own, self._goal)
            self._latest = history, field, judgement
        return self._latest[1:]

    def _shares(self, field: Field, judgement: Judgement | None) -> Floats:
        if judgement is None:
            return field.shown.available / float(field.shown.available.sum())
        if self._goal.earn:
            return planning.earning_shares(judgement, np.random.default_rng(0))
        return planning.searching_shares(judgement)

    def _period(self, observations: Observations) -> int:
        sizes = np.bincount(observations.block, observations.count)
        typical = int(np.median(sizes[sizes > 0])) if sizes.any() else 0
        return min(max(typical, TRIALS_PER_TERM * self._model.kernel.terms), MAX_COUNT)

    def _runs_to_go(self, judgement: Judgement) -> int | None:
        noise = judgement.likelihood.noise
        if judgement.settled:
            return 0
        if noise is None:
            return planning.trials_to_go(
                judgement, self._shares(judgement.field, judgement) if self._goal.earn else None
            )
        return None if noise.alike else planning.runs_to_go(judgement)

    def _intervals(self, field: Field) -> Floats:
        """Rows of estimates, lows and highs."""
        posterior, goal, measured = field.posterior, self._goal, field.shown.runs > 0
        likelihood, (low, high) = posterior.likelihood, goal.outcome.ends
        if likelihood is None:
            return np.tile([[np.nan], [low], [high]], len(measured))
        # One variant alone says nothing of how variants differ, and one run nothing of the noise.
        others, tail, noise = len(posterior.measured) - 1, 1 - goal.delta / 2, likelihood.noise
        own = stdtrit(posterior.freedom, tail) if others or posterior.freedom >= 2 else np.inf
        reach = np.where(measured, own, stdtrit(others, tail) if others else np.inf)
        if noise and noise.alike and noise.kind != "stated":
            reach[:] = np.inf
        reach[np.isfinite(reach)] *= np.sqrt(field.variance[np.isfinite(reach)])
        values = np.array([field.mean, field.mean - reach, field.mean + reach])
        values = np.where(np.isinf(values), values, posterior.link.inverse(values))
        if (limits := likelihood.limits(goal.delta)) is not None:
            limits = limits[:, field.arms[measured]]
            # Among many variants, neighbours may speak for one with few results, but not against a 0.
            kept = (others < VERDICT.few) | (limits == [[low], [high]])
            limits = np.where(kept, limits, np.nan)
            values[1:, measured] = (
                np.fmin(values[1, measured], limits[0]),
                np.fmax(values[2, measured], limits[1]),
            )
        return np.clip(values, low, goal.ceiling)

    def _doubts(self, judgement: Judgement) -> Iterator[Reason]:
        race, field, noise, delta = (
            judgement.race,
            judgement.field,
            judgement.likelihood.noise,
            self._goal.delta,
        )
        if judgement.settled:
            return
        if judgement.leader_loses_runs:
            lost = int(field.failed[race.leader])
            yield Why.UNEVEN_LOSSES(variant=race.leader, lost=lost, runs=lost + field.shown.runs[race.leader])
        elif (capped := race.rivals[field.capped[race.rivals]]).size and judgement.apparent_risk > delta:
            yield Why.CAPPED_RIVAL(variant=int(capped[0]))
        elif noise and noise.alike and noise.kind != "stated":
            yield Why.ALL_ALIKE()
        elif judgement.apparent_risk <= delta and noise:
            stuck = noise.stuck[field.arms[judgement.watched[0]]].any() and not noise.exact
            yield (Why.RARE_OUTCOME if stuck else Why.REPEATS)(runs=int(planning.check_runs(judgement).sum()))
        elif judgement.model_risk <= delta:
            yield Why.LOOKS()
        if judgement.untried_risk > delta and noise and not noise.alike:
            yield Why.NEVER_RUN(chance=judgement.untried_risk, gain=planning.likely_gain(judgement))
        leader, own = field.arms[race.leader], judgement.own
        if (own.inflation(leader)[field.arms[race.rivals[judgement.open & judgement.duelled]]] > 100).any():
            yield Why.UNLINKED()
        elif field.shown.runs[race.leader] > 2 * own.runs[leader]:
            yield Why.VARIATION()
        if noise and noise.slip is not None:
            yield Why.SLIP(variant=int(np.flatnonzero(field.arms == noise.slip)[0]))

    def _assumptions(self, judgement: Judgement) -> Iterator[Reason]:
        goal, noise, cells = self._goal, judgement.likelihood.noise, judgement.likelihood.cells
        if len(cells.labelled) > 1 and (tied := confounded(judgement.field.posterior.measured, cells)).any():
            yield Why.CONFOUNDED(factors=np.flatnonzero(tied).tolist())
        if noise is None:
            if judgement.settled and not judgement.near_ideal:
                borrowed = int(
                    (judgement.duel_risks[~judgement.duelled[judgement.race.measured]] > goal.delta).sum()
                )
                yield from [Why.BORROWED(variants=borrowed)] * (borrowed > 0)
            yield from [Why.PERIODS(blocks=len(cells.labelled))] * (len(cells.labelled) > 1)
            yield Why.RANDOM_TRIALS()
        else:
            yield from [Why.SIGMA_SET_ASIDE()] * (goal.outcome.sigma is not None and noise.kind != "stated")
            yield from [Why.CAPPED_LEADER()] * bool(judgement.field.capped[judgement.leader])
            rare = noise.kind in ("equal", "unequal", "two values") and judgement.suspect.any()
            yield Why.RARE_VALUES() if rare else NOISES[noise.kind]()
            yield from [Why.BLOCKS()] * goal.blocked
        if judgement.near_ideal and (noise or np.isfinite(goal.ideal)):
            yield Why.IDEAL()


def _judged_alike(one: History, other: History) -> bool:
    """A plan changes only what is pending, which no judgement depends on."""
    return one.observations is other.observations and all(
        np.array_equal(a, b)
        for a, b in zip(vars(one.failed).values(), vars(other.failed).values(), strict=True)
    )


def _margin(judgement: Judgement) -> float | None:
    """The least `within` that would settle the study now, to about 1%."""

    def settles(within: float) -> bool:
        goal = replace(judgement.goal, within=within)
        other = Judgement(judgement.race, judgement.likelihood, judgement.own, goal, rough=True)
        return other.apparent_risk <= goal.delta

    field, low = judgement.field, judgement.goal.within
    tops = field.posterior.link.inverse(field.mean + 8 * np.sqrt(field.variance))[field.shown.available]
    high = 2 * float(tops.max() - field.means[judgement.leader]) + 2 * low
    if judgement.apparent_risk <= judgement.goal.delta or field.posterior.freedom < 2 or not settles(high):
        return None
    low = max(low, high / 1000)
    for _ in range(8):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if settles(middle) else (middle, high)
    return high
