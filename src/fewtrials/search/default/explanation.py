"""The reasons for a judgement: what it waits for, and what it assumes."""

from collections.abc import Iterator

import numpy as np

from fewtrials.models.blocks import confounded
from fewtrials.search.default import work
from fewtrials.search.default.failures import FailingRegion
from fewtrials.search.default.judgement import Judgement
from fewtrials.search.reasons import Reason, Why

NOISES = {
    "stated": Why.STATED_NOISE,
    "two values": Why.TWO_VALUES,
    "exact": Why.NO_NOISE,
    "equal": Why.EQUAL_NOISE,
    "unequal": Why.UNEQUAL_NOISE,
}


def reasons_for(judgement: Judgement, failing: list[FailingRegion]) -> tuple[Reason, ...]:
    """Those of one outcome among several name it, by its position."""
    doubts: tuple[Reason, ...] = ()
    if not judgement.settled:
        doubts = (
            *_of_failures(judgement, failing),
            *_holds(judgement),
            *_waits(judgement),
            *_links(judgement),
        )
    return (*doubts, *_of_blocks(judgement), *_of_noises(judgement), *_of_rivals(judgement))


def _of_failures(judgement: Judgement, failing: list[FailingRegion]) -> Iterator[Reason]:
    """A region matters only while it holds a rival, which no run could rule out."""
    for region in failing:
        if region.holds(judgement.scene.shown.points[judgement.open]).any():
            yield Why.FAILING_REGION(cuts=region.cuts, lost=region.failed, runs=region.runs)


def _holds(judgement: Judgement) -> Iterator[Reason]:
    scene, leader = judgement.scene, judgement.leader
    if scene.feasible[leader] < 0.5:
        hope = float(scene.feasible[leader] + np.exp(scene.relevance[judgement.measured]).sum())
        hopeless = hope + judgement.untried_risk <= judgement.delta
        yield (Why.NONE_FEASIBLE if hopeless else Why.NONE_FEASIBLE_YET)()
    yield from (Why.ONLY_BOUNDS(outcome=outcome, variant=x) for outcome, x in scene.undecided[:1])
    yield from (Why.UNSEEN_OUTCOME(outcome=outcome) for outcome in judgement.unseen)
    if judgement.needs_within:
        yield Why.NEEDS_WITHIN()


def _waits(judgement: Judgement) -> Iterator[Reason]:
    scene, delta, races = judgement.scene, judgement.delta, judgement.races
    likelihoods = [likelihood for race in races if (likelihood := race.field.posterior.likelihood)]
    noises = [likelihood.noise for likelihood in likelihoods if likelihood.noise]
    capped = [x for race in races for x in race.rivals[race.field.capped[race.rivals]] if judgement.open[x]]
    if (losing := judgement.losing_runs) is not None:
        lost = int(scene.failed[losing])
        yield Why.UNEVEN_LOSSES(variant=losing, lost=lost, runs=lost + scene.shown.runs[losing])
    elif capped and judgement.apparent_risk > delta:
        yield Why.CAPPED_RIVAL(variant=int(capped[0]))
    elif any(noise.alike and noise.kind != "stated" for noise in noises):
        yield Why.ALL_ALIKE()
    elif judgement.apparent_risk <= delta:
        if risky := [watch for watch in judgement.watches if watch.risks.max() > delta]:
            stuck = any(watch.stuck.any() and not watch.noise.exact for watch in risky)
            yield (Why.RARE_OUTCOME if stuck else Why.REPEATS)(runs=int(work.check_runs(judgement).sum()))
    elif judgement.rival_risk <= delta:
        if scene.feasible[judgement.leader] >= 0.5:
            yield Why.NEAR_LIMIT()
    elif judgement.model_risk <= delta:
        yield Why.LOOKS()
    counts = scene.lead.goal.outcome.traffic
    if judgement.untried_risk > delta and not (
        counts or judgement.near_ideal or any(n.alike for n in noises)
    ):
        if len(scene.objectives) > 1:
            yield Why.NEVER_RUN_FRONT(chance=judgement.untried_risk)
        elif scene.feasible[judgement.leader] >= 0.5:
            yield Why.NEVER_RUN(chance=judgement.untried_risk, gain=work.likely_gain(judgement))


def _links(judgement: Judgement) -> Iterator[Reason]:
    """What blocks cost."""
    field, leader = judgement.scene.lead, judgement.leader
    if field.own is None or not field.posterior.direct:
        return
    arms = field.arms[judgement.open & judgement.duelled & field.measured]
    if (field.own.inflation(field.arms[leader])[arms] > 100).any():
        yield Why.UNLINKED()
    elif field.shown.runs[leader] > 2 * field.runs[leader]:
        yield Why.VARIATION()


def _of_blocks(judgement: Judgement) -> Iterator[Reason]:
    field = judgement.scene.lead
    assert field.posterior.likelihood
    cells = field.posterior.likelihood.cells
    if len(cells.labelled) > 1 and (tied := confounded(field.posterior.measured, cells)).any():
        yield Why.CONFOUNDED(factors=np.flatnonzero(tied).tolist())
    if field.goal.outcome.traffic:
        race = judgement.races[0]
        if judgement.settled and not judgement.near_ideal:
            borrowed = int((race.duel_risks[~judgement.duelled[race.rivals]] > judgement.delta).sum())
            if borrowed > 0:
                yield Why.BORROWED(variants=borrowed)
        if len(cells.labelled) > 1:
            yield Why.PERIODS(blocks=len(cells.labelled))
        yield Why.RANDOM_TRIALS()


def _of_noises(judgement: Judgement) -> Iterator[Reason]:
    scene = judgement.scene
    noises: dict[Why, list[int]] = {}  # the outcomes that have each kind
    for outcome, field in enumerate(scene.fields):
        if field.posterior.likelihood is None or (noise := field.posterior.likelihood.noise) is None:
            continue
        if noise.slip is not None and not judgement.settled and (field.arms == noise.slip).any():
            yield Why.SLIP(variant=int((field.arms == noise.slip).argmax()), outcome=outcome)
        if field.goal.outcome.sigma is not None and noise.kind != "stated":
            yield Why.SIGMA_SET_ASIDE(outcome=outcome)
        if field.goal.objective and field.capped[judgement.leader]:
            yield Why.CAPPED_LEADER(outcome=outcome)
        suspect = any(watch.suspect.any() for watch in judgement.watches if watch.noise is noise)
        why = Why.RARE_VALUES if suspect and noise.kind not in ("stated", "exact") else NOISES[noise.kind]
        noises.setdefault(why, []).append(outcome)
    for why, outcomes in noises.items():
        if why is Why.STATED_NOISE:
            yield from (why(outcome=outcome) for outcome in outcomes)
        else:
            yield why(only_in=outcomes if len(noises) > 1 else [])
    if scene.lead.goal.blocked and not scene.lead.goal.outcome.traffic:
        yield Why.BLOCKS()


def _of_rivals(judgement: Judgement) -> Iterator[Reason]:
    goal = judgement.races[0].field.goal
    if judgement.near_ideal:
        if goal.target is None and (not goal.outcome.traffic or goal.ideal < np.inf):
            yield Why.IDEAL()
    elif not judgement.scene.shown.whole:
        yield Why.POOL()
