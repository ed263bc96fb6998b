"""One of the user's other columns, when a change makes it an outcome."""

from contextlib import suppress

import numpy as np

from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.responses import LARGEST
from fewtrials.record.runs import GIVEN_UP, NONE, State
from fewtrials.record.settings import FAILED, Settings
from fewtrials.tables.cells import Level, fold
from fewtrials.tables.column import CellProblem
from fewtrials.tables.header import locate
from fewtrials.tables.numbers import read_numbers, split_limits


def adopted(ledger: Ledger, settings: Settings) -> Body:
    """Its numbers become results. A cell that cannot be one stays among the other columns."""
    runs, kept, columns = ledger.runs, list(ledger.notes), {}
    new = [name for name in settings.value_columns if name not in runs.columns]
    for name, (place, *_) in locate(kept, new).items():
        cells = ledger.note(kept[place])
        rows = np.flatnonzero(np.not_equal(cells, None) & (runs.state != State.CLOSED))  # type: ignore[call-overload]
        read = {cell: _read(cell, name) for cell in set(cells[rows])}
        value, mark = np.array([read[cell] for cell in cells[rows]]).reshape(-1, 2).T
        taken = (np.abs(value) <= LARGEST) | (mark == GIVEN_UP)
        taken &= (runs.block[rows] != NONE) | (settings.block is None) | (mark == GIVEN_UP)
        if any(one.rate for one in settings.measured if one.name == name):
            taken &= ~((value < 0) | (value > runs.count[rows]) | (value % 1 > 0))
        columns[name] = {
            "from": kept[place],
            "row": rows[taken],
            "value": value[taken],
            "mark": mark[taken].astype(np.int64),
        }
        if len(left := rows[~taken]):
            unread = {"row": left, "cells": cells[left].tolist(), "cell": np.arange(len(left))}
            columns[name]["left"] = unread | {"name": f"{name} (as written)"}
    return {"adopted": columns} if columns else {}


def _read(cell: Level, name: str) -> tuple[float, int]:
    if isinstance(cell, float):
        return cell, 0
    cells, sides = split_limits([cell])
    with suppress(CellProblem):
        return read_numbers(cells, name, (), None, whole=False)[0], sides[0]
    return np.nan, GIVEN_UP if fold(cell) == FAILED else 0
