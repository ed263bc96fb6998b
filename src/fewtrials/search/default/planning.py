"""The next runs, or shares of the traffic, and a forecast of the work that is left."""

import numpy as np
from scipy.special import ndtri

from fewtrials.arrays import Floats, Ints
from fewtrials.rules import PLANS
from fewtrials.search.default.batch import Aim, choose_runs
from fewtrials.search.default.judgement import Judgement
from fewtrials.search.default.race import Field

# The numbers of further runs of one variant that a check on the noise is offered.
CHECK_RUNS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 90, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)


def plan_runs(
    field: Field, judgement: Judgement | None, runs: int, pending: Ints, rng: np.random.Generator
) -> Ints:
    if judgement is None:
        return choose_runs(field, None, pending, runs, rng)
    wanted = urgent_runs(judgement)
    if len(judgement.likelihood.cells.labelled) > 1 and runs > 1:  # one known run tells a new block's shift
        wanted[judgement.leader] = max(wanted[judgement.leader], 1)
    counts = _first_in_turn(np.maximum(wanted - pending, 0), runs)
    if rest := runs - int(counts.sum()):
        counts += choose_runs(field, _aim(judgement), pending + counts, rest, rng)
    return counts


def _aim(judgement: Judgement) -> Aim:
    gains = np.zeros(len(judgement.field.mean))
    gains[judgement.race.rivals] = judgement.credits
    return Aim(judgement.race, gains)


def check_runs(judgement: Judgement) -> Ints:
    """The runs of each point that would bring the risk of a hidden outcome down to the one allowed."""
    runs, places = np.zeros(len(judgement.field.mean), np.int64), judgement.watched[0]
    risky = judgement.hidden_risks > judgement.goal.delta
    for more in CHECK_RUNS:
        if not risky.any():
            break
        runs[places[risky]] = more
        risky &= judgement.hidden_risks_after(more) > judgement.goal.delta
    return runs


def urgent_runs(judgement: Judgement) -> Ints:
    """What a verdict in sight waits for, and the model would not ask for."""
    race, made = judgement.race, judgement.field.shown.runs
    wanted = np.zeros(len(made), np.int64)
    if judgement.apparent_risk <= PLANS.near_verdict:
        wanted = check_runs(judgement)
    if judgement.model_risk <= judgement.goal.delta < judgement.apparent_risk:
        duels = np.r_[race.leader, race.rivals[judgement.duelled & judgement.open]]
        duels = duels[: len(duels) * (len(duels) > 1)]
        wanted[duels] = np.maximum(wanted[duels], np.ceil(lacking(judgement, PLANS.doubt)[duels] / 2))
    if (
        judgement.apparent_risk > judgement.goal.delta
        and (to_ideal := _runs_to_ideal(judgement)) <= PLANS.batch[0]
    ):
        wanted[race.leader] = max(wanted[race.leader], int(to_ideal))
        return wanted
    # At most doubling, as the next repeat may show that no more are needed.
    return np.minimum(wanted, made.astype(np.int64))


def earning_shares(judgement: Judgement, rng: np.random.Generator) -> Floats:
    """Thompson's shares, which alone would abandon a variant whose rare large outcomes have yet to show."""
    shares, urgent = judgement.race.chances_of_best(rng), urgent_runs(judgement)
    if judgement.goal.outcome.traffic:
        return _with_floors(judgement, shares)
    if not urgent.any():
        return shares
    return (1 - PLANS.check_share) * shares + PLANS.check_share * urgent / int(urgent.sum())


def searching_shares(judgement: Judgement) -> Floats:
    """Of the traffic: each open rival in proportion to the trials that it lacks."""
    available = judgement.field.shown.available
    if available.sum() <= 2 or judgement.settled:
        return available / float(available.sum())
    trials = lacking(judgement, PLANS.doubt)
    # The leader is in every comparison: this is the share that minimises their summed variance.
    trials[judgement.leader] = max(trials[judgement.leader], np.linalg.norm(trials[judgement.race.rivals]), 1)
    return _with_floors(judgement, trials / trials.sum())


def batch_size(field: Field, judgement: Judgement | None, pending: Ints) -> int:
    shown, (least, most) = field.shown, PLANS.batch
    size = int(np.clip(field.posterior.kernel.terms, least, most))
    if judgement is not None:
        size = int(np.clip(runs_to_go(judgement) // 2, least, max(size, int(shown.runs.sum()) // 2)))
    if not field.run_variance.any():
        checks = 0 if judgement is None else int(check_runs(judgement).sum())
        size = min(size, max(int((shown.available & (shown.runs + pending == 0)).sum()) + checks, 1))
    return size


def runs_to_go(judgement: Judgement) -> int:
    """A run tells on many rivals, so k take less than k times one; surprises add a share of the past."""
    checks, field = int(check_runs(judgement).sum()), judgement.field
    if judgement.apparent_risk <= judgement.goal.delta:
        return checks
    effort, overlap, surprises = PLANS.forecast
    lacks = lacking(judgement, PLANS.doubt)
    needed = np.maximum(lacks[judgement.race.rivals[judgement.open]], 1).sum() + lacks[judgement.leader]
    runs = effort * needed / max(judgement.open.sum(), 1) ** overlap + surprises * field.shown.runs.sum()
    if judgement.untried_risk > judgement.goal.delta:
        # That risk falls steadily, so what is left goes with its logarithm's height above the one allowed.
        least, typical, power = PLANS.forecast_height
        runs *= ((least + np.log(judgement.apparent_risk / judgement.goal.delta)) / typical) ** power
    if not field.run_variance.any():
        runs = min(runs, (~judgement.race.measured).sum())
    return int(max(np.ceil(min(runs, _runs_to_ideal(judgement))), checks, 1))


def lacking(judgement: Judgement, doubt: float, rivals_part: float = 0.5) -> Floats:
    """Further runs of the leader and of each open rival that would decide between them.

    Each lead is taken to be `doubt` standard deviations further from 0, and `rivals_part` of each gap's
    variance is left to the rival.
    """
    race, field, own, open_ = judgement.race, judgement.field, judgement.own, judgement.open
    runs = np.zeros(len(field.mean))
    if not open_.any():
        return runs
    rivals, spreads, delta = race.rivals[open_], race.spreads[open_], judgement.goal.delta
    leads = np.hypot(np.maximum(race.leads + judgement.credits, 0)[open_], doubt * spreads)
    targets = np.maximum(_target(judgement, spreads), -ndtri(delta / 2 / len(rivals)))
    noise = field.posterior.run_variances(
        field.shown.points[rivals], (field.mean[rivals] + field.mean[race.leader]) / 2
    )
    wanted = noise * (targets / leads) ** 2 / rivals_part
    held = np.where(
        judgement.duelled[open_], own.runs[field.arms[rivals]], noise / (rivals_part * spreads**2)
    )
    # An open rival lacks something even where the model, which borrows from its neighbours, thinks not.
    runs[rivals] = np.maximum(wanted - held, 0.1 * np.minimum(wanted, held))
    leaders = np.maximum(noise, field.run_variance[race.leader]) * (targets / leads) ** 2 / rivals_part
    runs[race.leader] = max(leaders.max() - own.runs[field.arms[race.leader]], 0)
    return runs


def trials_to_go(judgement: Judgement, shares: Floats | None) -> int:
    """If the estimates held, with the traffic split as the verdict needs, or else by these shares."""
    field = judgement.field
    dispersion = np.where(field.arms < 0, 1, np.maximum(field.shown.runs / judgement.own.runs[field.arms], 1))
    trials = lacking(judgement, PLANS.doubt / 2, 0.5 if shares is None else 1) * dispersion
    total = trials.sum() if shares is None else (trials[trials > 0] / shares[trials > 0]).max(initial=0)
    return max(int(np.ceil(float(f"{total:.2g}"))), 1)


def _target(judgement: Judgement, spreads: Floats | float) -> Floats:
    """About the score at which the risk of repeated looks comes down to the one allowed."""
    sides = 1 if judgement.goal.within else 2
    odds = max(sides / 2 / judgement.goal.delta, 1)
    target: Floats = np.sqrt(2 * np.log(odds) + np.log1p((judgement.typical_gap / spreads) ** 2))
    return target


def _runs_to_ideal(judgement: Judgement) -> float:
    """Runs of the leader that would show it to be near the ideal, if its estimate held."""
    field, goal, leader = judgement.field, judgement.goal, judgement.leader
    room = field.means[leader] + goal.within - goal.ceiling
    if room <= 0:
        return np.inf
    spread = max(np.sqrt(field.variance[leader]), judgement.race.rounding)
    runs = field.posterior.noise * (float(_target(judgement, spread)) / room) ** 2 - field.shown.runs[leader]
    return max(float(np.ceil(runs)), 1.0)


def _with_floors(judgement: Judgement, shares: Floats) -> Floats:
    """An even part keeps every variant comparable in each block, and lets one that was unlucky come back."""
    shown, earning = judgement.field.shown, judgement.goal.earn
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


def likely_gain(judgement: Judgement, runs: int = 24) -> float:
    """The mean gain on the leader, were the likeliest of the variants that were never run to be run."""
    race, field = judgement.race, judgement.field
    never_run = np.flatnonzero(~race.measured)
    likeliest = race.rivals[never_run[np.argsort(judgement.scores[never_run], kind="stable")[:runs]]]
    draws = field.posterior.sample(
        field.shown.points[np.r_[race.leader, likeliest]], 200, np.random.default_rng(0)
    )
    values = np.minimum(field.posterior.link.inverse(draws), judgement.goal.ceiling)
    # The posterior's long tail promises too much. A new record seldom passes the spacing of the last few.
    spacing = np.ptp(np.sort(field.means[field.shown.runs > 0])[-3:]) or np.inf
    return float(np.minimum(values.max(axis=1) - values[:, 0], spacing).mean())
