"""A study's record as its strategy sees it: arrays, with outcomes signed so that larger is better."""

from dataclasses import replace

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.observations import UNPLANNED, Observations
from fewtrials.models.outcomes import Measured, Rate
from fewtrials.record.control import control_place, split_shares
from fewtrials.record.ledger import Ledger
from fewtrials.record.periods import blocks_of
from fewtrials.record.responses import Response
from fewtrials.record.runs import GIVEN_UP, NONE, State, stretch
from fewtrials.record.settings import Settings
from fewtrials.record.traffic import traffic_of
from fewtrials.search.control.split import SplitChecked
from fewtrials.search.strategy import Goal, History, Strategy, strategy_for
from fewtrials.space.across import Across
from fewtrials.space.space import Space


def strategy_of(space: Space, settings: Settings) -> Strategy:
    strategy = strategy_for(space, goal_of(space, settings))
    if not settings.has_split:
        return strategy
    kept = None if settings.goal == "earn" else split_shares(space, settings.split)
    return SplitChecked(
        strategy, space, kept, binds=settings.control is not None or settings.split is not None
    )


def goal_of(space: Space, settings: Settings) -> Goal:
    first, *others = (_goal(space, settings, response) for response in settings.responses)
    control = None if settings.control is None else control_place(space, settings.control)
    return replace(first, control=control, others=tuple(others))


def _goal(space: Space, settings: Settings, response: Response) -> Goal:
    sign = response.sign
    bounds = Rate.bounds if response.rate else response.bounds
    low, high = sorted(sign * bound for bound in bounds or (0, 0))
    return Goal(
        # Negated, a rate is no longer counts, but its two values still give its noise.
        outcome=Rate() if response.rate and sign > 0 else Measured(response.sigma, bounds and (low, high)),
        model=settings.model,
        within=response.within,
        delta=1 - settings.confidence,
        ideal=np.inf if response.ideal is None else sign * response.ideal,
        earn=settings.goal == "earn",
        blocked=settings.block is not None or (settings.traffic and not settings.rate),
        across=tuple(Across.of(space, settings.across).places),
        sign=sign,
        objective=response.objective,
        target=response.target,
        limits=tuple(limit.signed(sign) for limit in response.limits),
        known=(response.name, sign) if response.known else None,
    )


def history_of(ledger: Ledger, observed: list[Observations] | None) -> History:
    """`observed` has each outcome's observations, where they are as they were."""
    runs, responses = ledger.runs, ledger.settings.responses
    promised = (runs.round != NONE) & (runs.plan >= ledger.first_plan) if ledger.plans else np.False_
    # An evaluation can use only exact scores, so to it a result beyond a limit has failed.
    unscored = (runs.state == State.DONE) & (runs.mark[:, 0] != 0) if ledger.settings.evaluates else np.False_
    if observed is None:
        rows = np.flatnonzero((runs.state == State.DONE) & (runs.count > 0) & ~unscored)
        blocks = blocks_of(ledger, stretch(rows))
        observed = [_observations(ledger, response, rows, blocks, promised) for response in responses]
    lost = np.flatnonzero(promised & (runs.lost > 0))
    pending, failed = runs.pending, np.flatnonzero((runs.state == State.FAILED) | unscored)

    def history(response: Response, observations: Observations) -> History:
        marks = (
            np.zeros_like(runs.state) if response.known else runs.mark[:, runs.columns.index(response.name)]
        )
        sides: Ints = response.sign * np.where(marks == GIVEN_UP, 0, marks)
        suspect = lost[(runs.state[lost] == State.FAILED) | (sides[lost] != 0)]
        return History(
            observations,
            _without_outcomes(ledger, pending, sides),
            _without_outcomes(ledger, failed, sides),
            _without_outcomes(ledger, lost, sides, planned=True),
            _without_outcomes(ledger, suspect, sides, planned=True),
            _without_outcomes(ledger, np.flatnonzero((runs.state == State.DONE) & (sides > 0)), sides),
            tuple(bet for plan in ledger.plans[ledger.first_plan :] for bet in plan.get("bets", ())),
            ledger.started,
            len(ledger.restarts),
        )

    first, *others = map(history, responses, observed)
    return replace(first, others=tuple(others), traffic=traffic_of(ledger, first.observations))


def _observations(
    ledger: Ledger, response: Response, done: Ints, blocks: Ints, promised: Mask | np.bool_
) -> Observations:
    runs, settings = ledger.runs, ledger.settings

    def column(name: str) -> Floats:
        return runs.value[:, runs.columns.index(name)]

    present = np.zeros(len(done), bool) if response.known else ~np.isnan(column(response.name)[stretch(done)])
    if response.sd:
        present &= ~np.isnan(column(response.sd)[done]) | (runs.count[done] == 1)
    if not present.all():
        done, blocks = done[present], blocks[present]
    rows = stretch(done)
    count = runs.count[rows].copy() if settings.trials else np.broadcast_to(np.int64(1), len(done))
    mean = np.zeros(0) if response.known else response.sign * column(response.name)[rows]
    scatter = np.zeros(len(done))
    if response.rate and settings.trials:
        scatter, mean = np.abs(mean) * (1 - np.abs(mean) / count), mean / count
    elif settings.trials and len(done):
        spread = np.nan_to_num(column(response.sd)[rows]) if response.sd else response.sigma or 0.0
        scatter = (count - 1.0) * spread**2
    rounds = np.broadcast_to(np.int64(UNPLANNED), len(done))
    if settings.evaluates:
        rounds = runs.plan[rows].astype(np.int64)
    elif promised.any():
        rounds = np.where(promised & (runs.lost == 0), runs.round, UNPLANNED)[rows]
    marks = np.zeros(0, np.int8) if response.known else runs.mark[rows, runs.columns.index(response.name)]
    return Observations(
        ledger.points.points,
        runs.point[rows].astype(np.int64),
        count,
        mean,
        scatter,
        blocks,
        rounds,
        runs.arrival[rows].astype(np.int64),
        _completed(column(settings.covariate)[rows]) if settings.covariate else None,
        column(settings.per)[rows].copy() if settings.per and response.objective else None,
        response.sign * marks.astype(np.int64) if marks.any() else None,
    )


def _completed(covariate: Floats) -> Floats:
    """A unit without one, such as a new user, has the mean of the others, whatever its variant."""
    missing = np.isnan(covariate)
    if not missing.any():
        return covariate.copy()
    return np.where(missing, 0 if missing.all() else covariate[~missing].mean(), covariate)


def _without_outcomes(ledger: Ledger, rows: Ints, sides: Ints, *, planned: bool = False) -> Observations:
    """`planned` puts each where it was to be run, which is what its round was promised."""
    runs, nothing = ledger.runs, np.zeros(len(rows), np.int64)
    used, point = np.unique(runs.planned[rows] if planned else runs.point[rows], return_inverse=True)
    return Observations(
        ledger.points.points[used],
        point,
        runs.count[rows],
        sides[rows].astype(np.float64),
        np.zeros(len(rows)),
        nothing,
        runs.round[rows].astype(np.int64),
        (runs.lost if planned else runs.arrival)[rows].astype(np.int64),
    )
