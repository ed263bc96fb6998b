"""The default strategy, which fits all results afresh, whichever plan asked for them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import MAX_COUNT
from fewtrials.models.gp.averaged import Averaged
from fewtrials.models.gp.belief import Belief
from fewtrials.models.observations import Observations
from fewtrials.rules import PLANS
from fewtrials.search.default import planning, work
from fewtrials.search.default.explanation import reasons_for
from fewtrials.search.default.failures import FailingRegion, failing_regions
from fewtrials.search.default.field import Field
from fewtrials.search.default.intervals import intervals
from fewtrials.search.default.judgement import Judgement
from fewtrials.search.default.pairs import choose_pairs
from fewtrials.search.default.scene import Scene
from fewtrials.search.default.staging import Climb, Stage
from fewtrials.search.rounds import draw_counts
from fewtrials.search.strategy import Assessment, Goal, History, Proposal
from fewtrials.space.points import distinct
from fewtrials.space.space import Space

# Unasked, a split covers a typical block's traffic, and at least this many trials for each main effect.
TRIALS_PER_TERM = 500


@dataclass(frozen=True, eq=False)
class Reading:
    """Of one history."""

    stage: Stage
    history: History
    beliefs: list[Belief]
    search: Climb | None
    held: Floats | None = None

    @cached_property
    def scene(self) -> Scene:
        return self.stage.scene(self.history, self.beliefs, self.search, self.held)

    @cached_property
    def judgement(self) -> Judgement | None:
        """There is none until an available point has a result."""
        return Judgement.of(self.scene) if len(self.scene.front) else None

    @cached_property
    def failing(self) -> list[FailingRegion]:
        failed, results = self.stage.of_variants(self.history.failed), self.scene.lead.results
        if results is None or not len(failed) or self.scene.lead.goal.outcome.traffic:
            return []
        return list(failing_regions(self.scene.shown.space.factors, failed, results))


class DefaultStrategy:
    def __init__(self, space: Space, goal: Goal) -> None:
        self._space, self._goal, self._stage = space, goal, Stage(space, goal)
        self._latest: Reading | None = None

    def propose(self, history: History, batch: int | None, rng: np.random.Generator) -> Proposal:
        reading, goal = self.read(history), self._goal
        if not (goal.outcome.traffic or goal.earn):
            return self.propose_plate(history, batch, rng, np.full(len(self._space.factors), np.nan), [])
        shown, shares = reading.scene.shown, self._shares(reading)
        if goal.outcome.traffic:  # a new split replaces the last, so what is pending changes nothing
            counts = draw_counts(shares, batch or self._period(history.observations), rng)
            kept = shown.available
        else:
            runs = batch or planning.batch_size(
                reading.scene, reading.judgement, shown.counts(history.pending)
            )
            kept = (counts := draw_counts(shares, runs, rng)) > 0
        return Proposal(shown.points[kept], counts[kept], shares[kept])

    def propose_plate(
        self, history: History, batch: int | None, rng: np.random.Generator, held: Floats, same: list[int]
    ) -> Proposal:
        stage, space = self._stage, replace(self._space, held=held)
        reading, pending, allowed = self._options(history, space)
        scene, judgement, points = reading.scene, reading.judgement, reading.scene.shown.points
        if same:
            point = points[first := planning.plate_run(scene, judgement, pending, allowed, rng)]
            if stage.across:
                point = self._pairs(
                    reading, space, 1 * (np.arange(len(points)) == first), history.pending, rng
                )[0]
            held = np.where(np.isin(np.arange(len(held)), same), point, held)
            return self.propose_plate(history, batch, rng, held, [])
        runs = batch or planning.batch_size(scene, judgement, pending)
        counts = planning.plan_runs(scene, judgement, runs, pending, allowed, rng)
        if stage.across:
            pairs, places = distinct(self._pairs(reading, space, counts, history.pending, rng))
            return Proposal(pairs, np.bincount(places))
        return Proposal(points[counts > 0], counts[counts > 0])

    def assess(self, history: History) -> Assessment:
        reading = self.read(history)
        scene, judgement = reading.scene, reading.judgement
        first, *others = (_estimated(field, scene.weights > 0) for field in scene.fields)
        first = replace(first, others=tuple(others), sample=self._stage.sample)
        if judgement is None:
            return first
        limited = any(field.goal.limits and field.informed for field in scene.fields)
        return replace(
            first,
            rivals=judgement.open & (not judgement.settled),
            leader=judgement.leader,
            front=judgement.front,
            meeting=scene.feasible if limited else None,
            feasible=float(scene.feasible[judgement.leader]) if limited else None,
            settled=judgement.settled,
            probability=1 - judgement.risk,
            runs_to_go=self._runs_to_go(reading, judgement),
            margin=None if judgement.settled else _margin(judgement),
            reasons=reasons_for(judgement, reading.failing),
        )

    def read(self, history: History) -> Reading:
        if self._latest is None or not _judged_alike(self._latest.history, history):
            beliefs = self._stage.beliefs(history)
            self._latest = Reading(self._stage, history, beliefs, self._stage.search(history, beliefs))
        return self._latest

    def _options(self, history: History, space: Space) -> tuple[Reading, Ints, Mask]:
        """For each point of the reading, the runs that are out, and whether this narrower space allows it."""
        reading, stage = self.read(history), self._stage
        assert space.held is not None
        held = space.held[stage.across.chosen] if stage.across else space.held
        if reading.search and (len(history.pending) or not np.isnan(held).all()):
            reading = replace(reading, history=history, held=held)
        shown = reading.scene.shown
        allowed = shown.available & ((shown.points == held) | np.isnan(held)).all(axis=1)
        if stage.across and space.tied.any():
            allowed[allowed] = stage.across.runnable(space, shown.points[allowed])
        for band in reading.scene.bands:  # no run can change a price
            if band.field.posterior.exact and (affordable := allowed & (band.scores > 0).all(axis=0)).any():
                allowed = affordable
        for region in reading.failing:
            if (elsewhere := allowed & ~region.holds(shown.points)).any():
                allowed = elsewhere
        return reading, shown.counts(stage.of_variants(history.pending)), allowed

    def _pairs(
        self, reading: Reading, space: Space, counts: Ints, pending: Observations, rng: np.random.Generator
    ) -> Floats:
        """The runs that check the noise repeat a pair; the rest go where they teach the most."""
        scene, judgement = reading.scene, reading.judgement
        field, repeats = scene.lead, np.zeros(len(counts), np.int64)
        if judgement and judgement.apparent_risk <= PLANS.near_verdict:
            repeats = np.minimum(counts, work.check_runs(judgement)) * (field.arms >= 0)
            repeats[repeats > 0] *= space.allows(field.posterior.measured[field.arms[repeats > 0]])
        pairs, rest = field.posterior.measured[np.repeat(field.arms, repeats)], counts - repeats
        if not rest.any():
            return pairs
        posteriors = [belief for belief in reading.beliefs if isinstance(belief, Averaged)]
        leader = scene.shown.points[judgement.leader] if judgement else None
        points = scene.shown.points[rest > 0]
        waiting = pending.points[pending.point]
        return np.vstack(
            [pairs, choose_pairs(space, posteriors, points, rest[rest > 0], leader, waiting, rng)]
        )

    def _shares(self, reading: Reading) -> Floats:
        if reading.judgement is None:
            return reading.scene.shown.available / float(reading.scene.shown.available.sum())
        if self._goal.earn:
            return planning.earning_shares(reading.judgement, np.random.default_rng(0))
        return planning.searching_shares(reading.judgement)

    def _period(self, observations: Observations) -> int:
        sizes = np.bincount(observations.block, observations.count)
        typical = int(np.median(sizes[sizes > 0])) if sizes.any() else 0
        return min(max(typical, TRIALS_PER_TERM * self._stage.kernel.terms), MAX_COUNT)

    def _runs_to_go(self, reading: Reading, judgement: Judgement) -> int | None:
        likelihood = reading.scene.lead.posterior.likelihood
        if judgement.settled:
            return 0
        if judgement.needs_within or reading.scene.feasible[judgement.leader] < 0.5:
            return None
        if likelihood is None or likelihood.noise is None:
            return work.trials_to_go(judgement, self._shares(reading) if self._goal.earn else None)
        return None if likelihood.noise.alike else work.runs_to_go(judgement)


def _estimated(field: Field, told: Mask) -> Assessment:
    """Points that are not `told` only served to find others."""
    posterior, shown = field.posterior, replace(field.shown, available=field.shown.available & told)
    means, lows, highs = intervals(posterior, field.goal, shown.points, field.mean, field.variance)
    known, predict = posterior if field.informed else None, partial(_predicted, field)
    return Assessment(shown, means, lows, highs, shown.available, known, predict=predict)


def _predicted(field: Field, points: Floats) -> Floats:
    """Points that set the factors `across` too are single pairs."""
    posterior, across = field.posterior, field.goal.across
    if points.shape[1] > field.shown.points.shape[1]:
        if isinstance(posterior, Averaged):
            posterior = posterior.pairs
        else:
            points = np.delete(points, across, axis=1)
    return intervals(posterior, field.goal, points, *posterior.predict(points))


def _judged_alike(one: History, other: History) -> bool:
    """A plan changes only what is pending, which no judgement depends on."""
    return all(
        a.observations is b.observations
        for a, b in zip((one, *one.others), (other, *other.others), strict=True)
    ) and all(
        np.array_equal(a, b)
        for a, b in zip(vars(one.failed).values(), vars(other.failed).values(), strict=True)
    )


def _margin(judgement: Judgement) -> float | None:
    """The least `within` that would settle the study now, to about 1%."""

    def settles(within: float) -> bool:
        return judgement.at(within).apparent_risk <= judgement.delta

    field, low = judgement.races[0].field, judgement.races[0].within
    if len(judgement.scene.objectives) > 1 or field.posterior.freedom < 2 or judgement.unseen:
        return None
    if judgement.scene.undecided:
        return None
    tops = field.posterior.link.inverse(field.mean + 8 * np.sqrt(field.variance))[field.shown.available]
    high = 2 * float(tops.max() - field.means[judgement.leader]) + 2 * low
    if judgement.apparent_risk <= judgement.delta or not settles(high):
        return None
    low = max(low, high / 1000)
    for _ in range(8):
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if settles(middle) else (middle, high)
    return high
