"""The tables that a study hands out: a plan to fill in, and the whole record."""

from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints
from fewtrials.models.observations import numbered
from fewtrials.record.corrections import corrected_from
from fewtrials.record.intake.rows import find_runs
from fewtrials.record.intake.units import tokens
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.periods import blocks_of, has_plates
from fewtrials.record.points import points_from_json
from fewtrials.record.runs import NONE, State, cells_of, stretch
from fewtrials.record.settings import CORRECTED, MEANT, ROUND, RUN, SHARE, unused_name
from fewtrials.tables.table import Table

Columns: TypeAlias = dict[str, list[Any]]


def plan_sheet(ledger: Ledger, plan: Body | None) -> Columns:
    plan = plan or {"first_run": 1, "points": None, "point": np.zeros(0, np.int64)}
    names = list(range(plan["first_run"], plan["first_run"] + len(plan["point"])))
    points = points_from_json(ledger.space.factors, plan["points"])[plan["point"]]
    return _to_fill_in(ledger, names, points, plan.get("share", []), plan.get("count", []))


def pending_sheet(ledger: Ledger) -> Columns:
    """The runs still out, as their plans gave them."""
    runs, rows = ledger.runs, ledger.runs.pending
    points = ledger.points.points[runs.point[rows]]
    return _to_fill_in(ledger, runs.names(rows), points, _shares(ledger)[rows], runs.count[rows])


def _to_fill_in(
    ledger: Ledger, names: list[Any], points: Floats, shares: ArrayLike, counts: ArrayLike
) -> Columns:
    settings = ledger.settings
    sheet: Columns = {RUN: names, **ledger.space.columns(points)}
    if settings.gives_shares:
        sheet[SHARE] = np.asarray(shares).tolist()
    sheet |= {name: [None] * len(names) for name in settings.entry_columns}
    if settings.trials:
        sheet[settings.trials] = np.asarray(counts).tolist()
    return sheet


def _shares(ledger: Ledger) -> np.ndarray:
    shares = np.full(ledger.runs.size, None)
    for plan in ledger.plans:
        shares[plan["rows"]] = plan.get("share")
    return shares


def record_sheet(ledger: Ledger, *, last: int = 0) -> Columns:
    """Every run that is done, failed or still out, or the last few, in a form that `add` accepts."""
    return _recorded(ledger, np.flatnonzero(ledger.runs.state != State.CLOSED)[-last:])


def shown_sheet(ledger: Ledger, table: Table) -> Columns | None:
    """All that any plan or export has shown of each row's run; None unless every row names one."""
    if RUN not in table or ((rows := find_runs(ledger, table)) == NONE).any():
        return None
    return beside(_recorded(ledger, rows), {SHARE: _shares(ledger)[rows].tolist()})


def _recorded(ledger: Ledger, rows: Ints) -> Columns:
    settings, runs = ledger.settings, ledger.runs
    sheet: Columns = {RUN: runs.names(rows)}
    used, point = numbered(runs.point[rows])
    for name, levels in ledger.space.columns(ledger.points.points[used]).items():
        sheet[name] = np.array(levels, object)[point].tolist()
    if settings.block:
        sheet[settings.block] = np.array([*ledger.blocks, None], object)[runs.block[rows]].tolist()
    if settings.unit:
        sheet[settings.unit] = tokens(ledger, rows)
    rates = [response.name for response in settings.measured if response.rate]
    for place, name in enumerate(runs.columns):
        sheet[name] = cells_of(runs.value[rows, place], runs.mark[rows, place], whole=name in rates).tolist()
    if settings.trials:
        sheet[settings.trials] = runs.count[rows].tolist()
    if (settings.traffic and not settings.block) or has_plates(ledger):
        sheet[settings.block_column(ledger.space.names)] = _periods(ledger, rows)
    sheet = beside(sheet, {name: ledger.note(name)[rows].tolist() for name in ledger.notes})
    history: Columns = {ROUND: np.where(runs.plan[rows] == NONE, None, runs.plan[rows] + 1).tolist()}  # type: ignore[call-overload]
    if settings.control is not None:
        from fewtrials.record.traffic import meant_shares  # other studies need no model for an export

        if (shares := meant_shares(ledger, rows)) is not None:
            history[MEANT] = np.where(np.isnan(shares), None, shares).tolist()  # type: ignore[call-overload]
    if ledger.corrections:
        history[CORRECTED] = corrected_from(ledger.corrections, rows, list(ledger.blocks))
    return beside(sheet, history)


def beside(users: Columns, ours: Columns) -> Columns:
    return users | {unused_name(name, users): values for name, values in ours.items()}


def _periods(ledger: Ledger, rows: Ints) -> list[Any]:
    """Those that the user did not name get numbers that no other has."""
    runs = ledger.runs
    counted, blocks = (runs.state == State.DONE) & (runs.count > 0), np.full(runs.size, NONE)
    blocks[counted] = blocks_of(ledger, stretch(np.flatnonzero(counted)))
    # A plate has the number of its round, and runs on no plate have 0.
    numbers = (number for number in count(int(ledger.settings.traffic)) if str(number) not in ledger.blocks)
    named = [
        int(label) if label.isdecimal() and str(int(label)) == label else label for label in ledger.blocks
    ]
    labels = [*named, *(next(numbers) for _ in range(len(named), blocks.max(initial=0) + 1))]
    # A row with no count lies in the period of the rows that it came with.
    if len(others := rows[~counted[rows] & (runs.state[rows] != State.PENDING)]):
        tables = runs.arrival.astype(np.int64) << 32 | runs.part.astype(np.int64) + 1
        periods = dict(zip(tables[counted].tolist(), blocks[counted].tolist(), strict=True))
        blocks[others] = [periods.get(table, NONE) for table in tables[others].tolist()]
    return list(np.array([*labels, None], object)[blocks[rows]])
