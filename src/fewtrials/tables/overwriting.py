"""Whether a file is our own untouched output, so that replacing it loses nothing."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

from fewtrials.errors import InputError
from fewtrials.tables.cells import Cell, is_blank, readings, spell
from fewtrials.tables.reading import read_sheets
from fewtrials.tables.sheets import Sheet


def is_on_record(path: Path, record: Mapping[str, Sequence[Cell]]) -> bool:
    """Whether each row is a run of the record, whose first column numbers them, and says nothing more."""
    return _every_sheet(path, list(record), lambda sheet: _is_on_record(sheet, record))


def has_same_cells(path: Path, columns: Mapping[str, Sequence[Cell]]) -> bool:
    def same(sheet: Sheet) -> bool:
        rows = chain([list(columns)], zip(*columns.values(), strict=True))
        pairs = zip_longest(sheet.rows(), rows, fillvalue=())
        return all(len(old) == len(new) and all(map(_same, old, new)) for old, new in pairs)

    return _every_sheet(path, list(columns), same)


def _every_sheet(path: Path, names: list[str], passes: Callable[[Sheet], bool]) -> bool:
    try:
        sheets = [sheet for sheet in read_sheets(path, names) if sheet.head]
        return bool(sheets) and all(map(passes, sheets))
    except InputError:
        return False


def _is_on_record(sheet: Sheet, record: Mapping[str, Sequence[Cell]]) -> bool:
    header, run = list(map(spell, sheet.head[0])), next(iter(record))
    if run not in header or not set(header) <= set(record):
        return False
    places = {spell(number): place for place, number in enumerate(record[run])}
    for row in islice(sheet.rows(), 1, None):
        cells = [(name, cell) for name, cell in zip(header, row, strict=False) if not is_blank(cell)]
        place = places.get(spell(dict(cells).get(run, "")))
        if place is None or len(row) > len(header):
            return False
        if not all(_same(cell, record[name][place]) for name, cell in cells):
            return False
    return True


def _same(read: Cell, written: Cell) -> bool:
    if spell(read) == spell(written):
        return True
    if isinstance(written, bool) or not isinstance(written, int | float):
        return False
    number = readings(spell(read)).get(".")
    # A workbook keeps 16 digits of a float.
    return number is not None and number in (written, float(f"{written:.16g}"))
