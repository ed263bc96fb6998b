"""A study's record as its strategy sees it: arrays, with outcomes signed so that larger is better."""

from dataclasses import replace

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.models.blocks import periods
from fewtrials.models.observations import UNPLANNED, Observations, numbered
from fewtrials.models.outcomes import Measured, Rate
from fewtrials.record.ledger import Ledger
from fewtrials.record.responses import Response
from fewtrials.record.runs import NONE, State
from fewtrials.record.settings import Settings
from fewtrials.search.strategy import Goal, History, Strategy, strategy_for
from fewtrials.space.space import Space


def strategy_of(space: Space, settings: Settings) -> Strategy:
    first, *others = (_goal(space, settings, response) for response in settings.responses)
    return strategy_for(space, replace(first, others=tuple(others)))


def _goal(space: Space, settings: Settings, response: Response) -> Goal:
    sign = response.sign
    low, high = sorted(sign * bound for bound in response.bounds or (0, 0))
    return Goal(
        outcome=Rate() if response.rate else Measured(response.sigma, response.bounds and (low, high)),
        model=settings.model,
        within=response.within,
        delta=1 - settings.confidence,
        ideal=np.inf if response.ideal is None else sign * response.ideal,
        earn=settings.goal == "earn",
        blocked=settings.block is not None,
        across=tuple(sorted(map(space.names.index, settings.across))),
        objective=response.objective,
        target=response.target,
        limits=tuple(limit.signed(sign) for limit in response.limits),
        known=(response.name, sign) if response.known else None,
    )


def history_of(ledger: Ledger, observations: Observations | None) -> History:
    runs, sign = ledger.runs, ledger.settings.sign
    promised = (runs.round != NONE) & (runs.plan >= ledger.first_plan)
    if observations is None:
        rows = np.flatnonzero((runs.state == State.DONE) & (runs.count > 0))
        count, total = runs.count[rows], sign * runs.total[rows]
        observations = Observations(
            points=ledger.points.points,
            point=runs.point[rows].astype(np.int64),
            count=count,
            mean=total / count,
            scatter=total * (1 - total / count) if ledger.settings.rate else np.zeros(len(rows)),
            block=blocks_of(ledger, rows),
            round=np.where(promised & (runs.lost == 0), runs.round, UNPLANNED)[rows],
            arrival=runs.arrival[rows].astype(np.int64),
        )
    lost = np.flatnonzero(promised & (runs.lost > 0))
    suspect = lost[(runs.state[lost] == State.FAILED) | (runs.limit[lost] != 0)]
    return History(
        observations,
        _without_outcomes(ledger, runs.pending),
        _without_outcomes(ledger, np.flatnonzero(runs.state == State.FAILED)),
        _without_outcomes(ledger, lost, planned=True),
        _without_outcomes(ledger, suspect, planned=True),
        _without_outcomes(ledger, np.flatnonzero((runs.state == State.DONE) & (sign * runs.limit > 0))),
        tuple(bet for plan in ledger.plans[ledger.first_plan :] for bet in plan.get("bets", ())),
        ledger.started,
        len(ledger.restarts),
    )


def blocks_of(ledger: Ledger, rows: Ints) -> Ints:
    """Counts that name no block or period are put into periods by the tables that they came in."""
    runs = ledger.runs
    blocks = runs.block[rows].astype(np.int64)
    unnamed = rows[blocks == NONE]
    if not ledger.settings.rate or not len(unnamed):
        return blocks.clip(0)
    parts = numbered(runs.part[unnamed].astype(np.int64) - NONE)[1]
    tables = runs.arrival[unnamed] * (parts.max() + 1) + parts
    blocks[blocks == NONE] = len(ledger.blocks) + periods(tables, runs.point[unnamed], runs.count[unnamed])
    return blocks


def _without_outcomes(ledger: Ledger, rows: Ints, *, planned: bool = False) -> Observations:
    """`planned` puts each where it was to be run, which is what its round was promised."""
    runs, nothing = ledger.runs, np.zeros(len(rows), np.int64)
    used, point = np.unique(runs.planned[rows] if planned else runs.point[rows], return_inverse=True)
    sides = ledger.settings.sign * runs.limit[rows].astype(np.float64)
    count, rounds, lost = (
        runs.count[rows],
        runs.round[rows].astype(np.int64),
        runs.lost[rows].astype(np.int64),
    )
    return Observations(
        ledger.points.points[used], point, count, sides, np.zeros(len(rows)), nothing, rounds, lost
    )
