"""Whether a file is our own untouched output, so that replacing it loses nothing."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from operator import ne
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fewtrials.errors import InputError
from fewtrials.tables.cells import Cell, is_blank, readings, spell, spelled
from fewtrials.tables.frames import as_cells
from fewtrials.tables.reading import read_sheets
from fewtrials.tables.table import Table

Columns: TypeAlias = Mapping[str, Sequence[Any] | np.ndarray]
# All that a study has shown of the runs in a table, row for row; None if any row is no run of it.
Shown: TypeAlias = Callable[[Table], Columns | None]


def is_on_record(path: Path, shown: Shown) -> bool:
    """Whether each row is a run of the study, and says nothing that the study does not."""

    def on_record(table: Table) -> bool:
        table = table.take(~table.rows_saying(dict.fromkeys(table.names, "")))
        record = shown(table)
        return record is not None and all(
            name in record and _agree(column.cells(), as_cells(record[name]), blanks=True)
            for name, column in table.columns.items()
        )

    return _every_sheet(path, on_record)


def has_same_cells(path: Path, columns: Mapping[str, Sequence[Cell]]) -> bool:
    def same(table: Table) -> bool:
        return table.names == list(columns) and all(
            len(column) == len(columns[name]) and _agree(column.cells(), columns[name], blanks=False)
            for name, column in table.columns.items()
        )

    return _every_sheet(path, same, list(columns))


def _every_sheet(path: Path, passes: Callable[[Table], bool], names: Sequence[str] = ()) -> bool:
    """Each is taken as it stands: the first row is its header, and no row or column is passed over."""
    try:
        sheets = [sheet for sheet in read_sheets(path, names) if sheet.head]
        for sheet in sheets:
            header, every = spelled(sheet.head[0]), range(len(sheet.head[0]))
            columns, length = sheet.columns(0, every, every)
            table = Table(sheet.origin, dict(zip(header, columns, strict=True)), np.arange(length), {})
            if len(table.names) < len(header) or not passes(table):
                return False
    except InputError:
        return False
    return bool(sheets)


def _agree(read: Sequence[Cell], written: Sequence[Cell], *, blanks: bool) -> bool:
    """With `blanks`, a cell that was read may also be blank."""
    respelled = compress(zip(read, written, strict=True), map(ne, spelled(read), spelled(written)))
    return all((blanks and is_blank(cell)) or _is_number(cell, number) for cell, number in respelled)


def _is_number(read: Cell, written: Cell) -> bool:
    if isinstance(written, bool) or not isinstance(written, int | float):
        return False
    number = readings(spell(read)).get(".")
    # A workbook keeps 16 digits of a float.
    return number is not None and number in (written, float(f"{written:.16g}"))
