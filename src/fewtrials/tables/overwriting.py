"""Whether a file is our own untouched output, so that replacing it loses nothing."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from operator import ne
from pathlib import Path
from typing import TypeAlias

from fewtrials.errors import InputError
from fewtrials.tables.cells import Cell, is_blank, readings, spell, spelled
from fewtrials.tables.column import Column
from fewtrials.tables.reading import read_sheets

Cells: TypeAlias = Mapping[str, Sequence[Cell]]


def is_on_record(path: Path, record: Cells) -> bool:
    """Whether each row is a run of the record, whose first column numbers them, and says nothing more."""
    run = next(iter(record))

    def on_record(read: dict[str, Column]) -> bool:
        if run not in read or not set(read) <= set(record):
            return False
        places = dict(zip(spelled(record[run]), range(len(record[run])), strict=True))
        # A row that is no run of the record passes only if it is blank.
        rows = [places.get(number, -1) for number in spelled(read[run].cells())]
        return all(
            _agree(column.cells(), list(map([*record[name], ""].__getitem__, rows)), blanks=True)
            for name, column in read.items()
        )

    return _every_sheet(path, list(record), on_record)


def has_same_cells(path: Path, columns: Cells) -> bool:
    def same(read: dict[str, Column]) -> bool:
        return list(read) == list(columns) and all(
            len(column) == len(columns[name]) and _agree(column.cells(), columns[name], blanks=False)
            for name, column in read.items()
        )

    return _every_sheet(path, list(columns), same)


def _every_sheet(path: Path, names: list[str], passes: Callable[[dict[str, Column]], bool]) -> bool:
    try:
        sheets = [sheet for sheet in read_sheets(path, names) if sheet.head]
        for sheet in sheets:
            header = spelled(sheet.head[0])
            if len(set(header)) < len(header) or not set(header) <= set(names):
                return False
            every = range(len(header))
            if not passes(dict(zip(header, sheet.columns(0, every, every)[0], strict=True))):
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
