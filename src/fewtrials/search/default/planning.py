"""The next runs, or shares of the traffic."""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.rules import PLANS
from fewtrials.search.default.batch import choose_runs
from fewtrials.search.default.judgement import Judgement
from fewtrials.search.default.scene import Scene
from fewtrials.search.default.work import (
    check_runs,
    lacking,
    limit_runs,
    runs_to_go,
    runs_to_ideal,
    scouting_runs,
)


def plan_runs(
    scene: Scene,
    judgement: Judgement | None,
    runs: int,
    pending: Ints,
    allowed: Mask,
    rng: np.random.Generator,
) -> Ints:
    if judgement is None:
        return choose_runs(scene, None, pending, allowed, runs, rng)
    wanted, likelihood = urgent_runs(judgement), scene.lead.posterior.likelihood
    if likelihood and len(likelihood.cells.labelled) > 1 and runs > 1:
        # One known run tells a new block's shift.
        known = np.where(allowed & scene.lead.measured, scene.objectives[0].mean, -np.inf)
        anchor = judgement.leader if allowed[judgement.leader] else int(known.argmax())
        wanted[anchor] = max(wanted[anchor], np.isfinite(known[anchor]))
    counts = _first_in_turn(np.maximum(wanted - pending, 0) * allowed, runs)
    # The model has no doubt left that would send it far afield, but too few variants have been tried.
    untried = allowed & judgement.never_run & (scene.weights > 0)
    scouts = min(scouting_runs(judgement) - int(pending[untried].sum()), runs - int(counts.sum()))
    if (scouts := min(scouts, int((untried & (pending == 0)).sum()))) > 0:
        counts += choose_runs(scene, None, pending, untried & (pending == 0), scouts, rng)
    if rest := runs - int(counts.sum()):
        counts += choose_runs(scene, judgement, pending + counts, allowed, rest, rng)
    return counts


def plate_run(
    scene: Scene, judgement: Judgement | None, pending: Ints, allowed: Mask, rng: np.random.Generator
) -> int:
    """The point that a plate is set for: the one worth the most, or near a verdict the most urgent."""
    if (
        judgement
        and judgement.untried_risk <= judgement.delta
        and (urgent := np.maximum(urgent_runs(judgement) - pending, 0) * allowed).any()
    ):
        return int(urgent.argmax())
    return int(choose_runs(scene, judgement, pending, allowed, 1, rng).argmax())


def urgent_runs(judgement: Judgement) -> Ints:
    """What a verdict in sight waits for, and the model would not ask for."""
    made, delta, leader = judgement.scene.shown.runs, judgement.delta, judgement.leader
    wanted = np.zeros(len(made), np.int64)
    if judgement.untried_risk > max(2 * PLANS.near_verdict, delta) and judgement.ideal is None:
        return wanted
    if judgement.apparent_risk <= PLANS.near_verdict:
        wanted = check_runs(judgement)
    if judgement.model_risk <= delta < judgement.rival_risk:
        duels = judgement.duelled & judgement.open
        duels[[race.leader for race in judgement.races if duels[race.rivals].any()]] = True
        wanted[duels] = np.maximum(wanted, np.ceil(lacking(judgement, PLANS.doubt) / 2))[duels]
    if judgement.rival_risk <= 2 * PLANS.near_verdict:
        doubted = np.ceil(limit_runs(judgement, PLANS.doubt) / 2).astype(np.int64)
        for member in np.flatnonzero(doubted > 1).tolist():
            if (safer := judgement.scene.stand_in(member)) is not None:
                doubted[member], doubted[safer] = 0, 1
        wanted = np.maximum(wanted, doubted)
    if judgement.rival_risk > delta and (to_ideal := runs_to_ideal(judgement)) <= PLANS.batch[0]:
        wanted[leader] = max(wanted[leader], int(to_ideal))
        return wanted
    # At most doubling, as the next repeat may show that no more are needed.
    return np.asarray(np.minimum(wanted, made.astype(np.int64).clip(1)))


def earning_shares(judgement: Judgement, rng: np.random.Generator) -> Floats:
    """Thompson's shares, which alone would abandon a variant whose rare large outcomes have yet to show."""
    shares, urgent = judgement.races[0].chances_of_best(judgement.scene.feasible, rng), urgent_runs(judgement)
    if judgement.scene.lead.goal.outcome.traffic:
        return _with_floors(judgement, shares)
    if not urgent.any():
        return shares
    return (1 - PLANS.check_share) * shares + PLANS.check_share * urgent / int(urgent.sum())


def searching_shares(judgement: Judgement) -> Floats:
    """Of the traffic: each open rival in proportion to the trials that it lacks."""
    available, leader = judgement.scene.shown.available, judgement.leader
    if available.sum() <= 2 or judgement.settled:
        return available / float(available.sum())
    trials = np.maximum(lacking(judgement, PLANS.doubt), limit_runs(judgement, PLANS.doubt))
    # The leader is in every comparison: this is the share that minimises their summed variance.
    trials[leader] = max(trials[leader], np.linalg.norm(trials[judgement.rivals]), 1)
    return _with_floors(judgement, trials / trials.sum())


def batch_size(scene: Scene, judgement: Judgement | None, pending: Ints) -> int:
    shown, (least, most) = scene.shown, PLANS.batch
    size = int(np.clip(scene.lead.posterior.kernel.terms, least, most))
    if judgement is not None:
        size = int(np.clip(runs_to_go(judgement) // 2, least, max(size, int(shown.runs.sum()) // 2)))
    if not any(field.run_variance.any() for field in scene.fields):
        checks = 0 if judgement is None else int(check_runs(judgement).sum())
        size = min(size, max(int((shown.available & (shown.runs + pending == 0)).sum()) + checks, 1))
    return size


def _with_floors(judgement: Judgement, shares: Floats) -> Floats:
    """An even part keeps every variant comparable in each block, and lets one that was unlucky come back."""
    shown, earning = judgement.scene.shown, judgement.scene.lead.goal.earn
    new = shown.available & (shown.runs == 0)
    due, held = min(PLANS.new_traffic[earning], new.sum() / shown.available.sum()), float(shares[new].sum())
    if held < due:
        part = (due - held) / (1 - held)
        shares = (1 - part) * shares + part * new / new.sum()
    even = PLANS.even_traffic[earning]
    return (1 - even) * shares + even * shown.available / float(shown.available.sum())


def _first_in_turn(wanted: Ints, runs: int) -> Ints:
    """At most `runs` of those wanted: one of each, then a second of each, and so on."""
    places = np.flatnonzero(wanted)
    low, high = 0, int(wanted.max(initial=0))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if np.minimum(wanted[places], middle).sum() <= runs else (low, middle - 1)
    counts = np.minimum(wanted, low)
    counts[np.flatnonzero(wanted > low)[: runs - int(counts.sum())]] += 1
    return counts
