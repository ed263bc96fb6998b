"""The work that is left before a verdict, and what it may gain. Arrays run over the points shown."""

import numpy as np
from scipy.special import log_ndtr, ndtri

from fewtrials.arrays import Floats, Ints
from fewtrials.rules import PLANS
from fewtrials.search.default.band import Band
from fewtrials.search.default.judgement import Judgement
from fewtrials.search.default.race import Race


def check_runs(judgement: Judgement) -> Ints:
    """Those that would bring the risk of a hidden outcome down to the one allowed."""
    runs = np.zeros(len(judgement.rivals), np.int64)
    for watch in judgement.watches:
        runs[watch.places] = np.maximum(runs[watch.places], watch.check_runs)
    for outcome in judgement.unseen:
        runs[judgement.front] = np.maximum(runs, ~judgement.scene.fields[outcome].measured)[judgement.front]
    return runs


def scouting_runs(judgement: Judgement) -> int:
    """Of variants never run, where it is only their number that holds the verdict back."""
    if not judgement.never_run.any() or judgement.unforeseen_risk <= judgement.delta or judgement.near_ideal:
        return 0
    tried = len(judgement.scene.lead.posterior.measured)
    lacks = int(np.ceil(tried * (judgement.unforeseen_risk / judgement.delta - 1)))
    return lacks if judgement.untried.risk < judgement.unforeseen_risk else 0


def runs_to_go(judgement: Judgement) -> int:
    """A run tells on many rivals, so k take less than k times one; surprises add a share of the past."""
    checks, scene, open_ = int(check_runs(judgement).sum()), judgement.scene, judgement.open
    if judgement.apparent_risk <= judgement.delta:
        return checks
    effort, overlap, surprises = PLANS.forecast
    lacks = lacking(judgement, PLANS.doubt)
    needed = np.maximum(lacks[open_], 1).sum() + lacks[judgement.front].sum()
    runs = effort * needed / max(open_.sum(), 1) ** overlap + surprises * scene.shown.runs.sum()
    if judgement.untried_risk > judgement.delta:
        # That risk falls steadily, so what is left goes with its logarithm's height above the one allowed.
        least, typical, power = PLANS.forecast_height
        runs *= ((least + np.log(judgement.apparent_risk / judgement.delta)) / typical) ** power
    if not any(field.run_variance.any() for field in scene.fields):
        runs = min(runs, scene.weights[judgement.never_run].sum())
    runs = min(runs, runs_to_ideal(judgement)) + limit_runs(judgement, PLANS.doubt).sum()
    return int(max(np.ceil(runs), checks, 1))


def trials_to_go(judgement: Judgement, shares: Floats | None) -> int:
    """If the estimates held, with the traffic split as the verdict needs, or else by these shares."""
    field, doubt = judgement.scene.lead, PLANS.doubt / 2
    dispersion = np.maximum(field.shown.runs / np.where(field.runs > 0, field.runs, 1), 1)
    trials = np.maximum(lacking(judgement, doubt, 0.5 if shares is None else 1), limit_runs(judgement, doubt))
    trials *= dispersion
    total = trials.sum() if shares is None else (trials[trials > 0] / shares[trials > 0]).max(initial=0)
    return max(int(np.ceil(float(f"{total:.2g}"))), 1)


def lacking(judgement: Judgement, doubt: float, rivals_part: float = 0.5) -> Floats:
    """Further runs of the front and of each open rival that would decide between them.

    Each lead is taken to be `doubt` standard deviations further from 0, and `rivals_part` of each gap's
    variance is left to the rival.
    """
    runs, scene = np.zeros(len(judgement.rivals)), judgement.scene
    by_limits = judgement.open & (scene.relevance < judgement.beating)
    for race in judgement.races:
        # Of its races, a rival lacks runs in the one that it is likeliest to win.
        likeliest = log_ndtr(-race.scores) > judgement.beating[race.rivals] - np.log(10)
        racing = (judgement.open & ~by_limits)[race.rivals] & likeliest
        if racing.any() and not race.field.posterior.exact:
            race = race if racing.all() else race.among(racing)
            places = np.r_[race.leader, race.rivals]
            runs[places] = np.maximum(runs[places], _race_runs(judgement, race, doubt, rivals_part))
    for band in scene.rivals_bands:
        places = np.flatnonzero(by_limits & (band.log_chances <= scene.relevance / len(scene.bands)))
        runs[places] = np.maximum(runs[places], _band_runs(judgement, band, places, doubt))
    return runs


def limit_runs(judgement: Judgement, doubt: float) -> Floats:
    """Likewise of each of the front whose limits are in doubt."""
    runs, scene, front = np.zeros(len(judgement.rivals)), judgement.scene, judgement.front
    for band in scene.bands:
        doubted = -np.expm1(band.log_chances[front]) > judgement.delta / 4 / len(front) / len(scene.bands)
        places = front[doubted | (band.look_risks(front, inside=True, alone=judgement.few) > judgement.delta)]
        runs[places] = np.maximum(runs[places], _band_runs(judgement, band, places, doubt))
    return runs


def runs_to_ideal(judgement: Judgement) -> float:
    """Runs of the leader that would show it to be near the ideal, if its estimate held."""
    band, leader = judgement.ideal, judgement.leader
    if band is None or (room := float(band.slack(judgement.front)[0])) <= 0:
        return np.inf
    field = band.field
    spread = max(np.sqrt(field.variance[leader]), field.rounding)
    score = _target(judgement.delta, field.goal.within, field.typical_gap(leader) / spread)
    return max(float(np.ceil(field.posterior.noise * (score / room) ** 2 - field.shown.runs[leader])), 1.0)


def likely_gain(judgement: Judgement, runs: int = 24) -> float:
    """The mean gain on the leader, were the likeliest of the variants that were never run to be run."""
    scene, field, rng = judgement.scene, judgement.races[0].field, np.random.default_rng(0)
    never_run = np.flatnonzero(judgement.never_run & (scene.weights > 0))
    places = np.r_[judgement.leader, never_run[np.argsort(-judgement.logs[never_run], kind="stable")[:runs]]]
    values = field.posterior.link.inverse(field.posterior.sample(field.shown.points[places], 200, rng))
    values = np.minimum(values, field.goal.ceiling) if field.goal.target is None else -np.abs(values)
    gains = (values - values[:, :1]) * (rng.random(values.shape) <= scene.feasible[places])
    # The posterior's long tail promises too much. A new record seldom passes the spacing of the last few.
    spacing = np.ptp(np.sort(field.means[scene.lead.measured])[-3:]) or np.inf
    return float(np.minimum(gains.max(axis=1), spacing).mean())


def _race_runs(judgement: Judgement, race: Race, doubt: float, rivals_part: float) -> Floats:
    """The leader's, and then each rival's."""
    field, rivals, spreads, delta = race.field, race.rivals, race.spreads, judgement.delta
    leads = np.hypot(np.maximum(race.leads + race.credits, 0), doubt * spreads)
    targets = _target(delta, race.within, field.typical_gap(race.leader) / spreads)
    needs = (np.maximum(targets, -ndtri(delta / 2 / len(rivals))) / leads) ** 2 / rivals_part
    between = (field.mean[rivals] + field.mean[race.leader]) / 2
    noise = field.posterior.run_variances(field.shown.points[rivals], between)
    duelled = judgement.duelled[rivals] & race.can_duel
    wanted, held = noise * needs, np.where(duelled, field.runs[rivals], noise / (rivals_part * spreads**2))
    leaders = (np.maximum(noise, field.run_variance[race.leader]) * needs).max() - field.runs[race.leader]
    # An open rival lacks something even where the model, which borrows from its neighbours, thinks not.
    return np.append(max(leaders, 0), np.maximum(wanted - held, 0.1 * np.minimum(wanted, held)))


def _band_runs(judgement: Judgement, band: Band, places: Ints, doubt: float) -> Floats:
    """Those that would show on which side of its nearer limit each one lies."""
    field = band.field
    spreads, noise = np.sqrt(field.variance[places]).clip(field.rounding), field.run_variance[places]
    distances = spreads * np.hypot(np.abs(band.scores[:, places]).min(axis=0), doubt)
    wanted = (
        noise * (_target(judgement.delta, 1, field.typical_gap(judgement.leader) / spreads) / distances) ** 2
    )
    held = field.runs[places] if judgement.few else noise / spreads**2
    runs = np.maximum(wanted - held, np.maximum(0.1 * np.minimum(wanted, held), noise > 0))
    if band.signs is not None:
        runs = np.where(band.counted[places], band.signs.lacking(places, judgement.delta), runs)
    return np.asarray(runs)


def _target(delta: float, within: float, gaps: Floats | float) -> Floats:
    """About the score at which the risk of repeated looks comes down to the one allowed.

    `gaps` are the typical gap over each one's spread.
    """
    odds = max((1 if within else 2) / 2 / delta, 1)
    target: Floats = np.sqrt(2 * np.log(odds) + np.log1p(np.square(gaps)))
    return target
