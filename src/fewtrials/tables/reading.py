"""The one reader of users' tables: CSV, TSV, XLSX, and data frames."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from fewtrials.atomic import as_path
from fewtrials.errors import InputError
from fewtrials.tables import frames
from fewtrials.tables.cells import fold, is_blank, quote, readings, spell
from fewtrials.tables.column import Column
from fewtrials.tables.delimited import read_delimited, refuse_split_cells
from fewtrials.tables.header import Row, find_header, locate
from fewtrials.tables.sheets import MAX_BYTES, MAX_CELLS, Sheet, column_letters, require_within
from fewtrials.tables.table import Table


@dataclass(frozen=True)
class _Wanted:
    expected: list[str]
    names: list[str]
    others: bool
    usable: Callable[[Table], bool]
    encoding: str | None


def read_table(
    source: Any,
    expected: Sequence[str] = (),
    optional: Sequence[str] = (),
    *,
    others: bool = False,
    usable: Callable[[Table], bool] = bool,
    encoding: str | None = None,
) -> Table:
    """The columns `expected`, and those of `optional` that are there, under exactly these names.

    With no names at all, every column is read. `others` adds the columns that are not named, which have no
    say in what else is read. Rows with nothing in the named columns are left out. Of a workbook's sheets,
    only those that are `usable` compete.
    """
    names = list(dict.fromkeys([*expected, *optional]))
    wanted = _Wanted(list(expected), names, others, usable, encoding)
    if isinstance(source, str | os.PathLike):
        return _from_file(as_path(source), wanted)
    header, columns, row_numbers = frames.split_frame(source)
    positions = _positions(header, wanted, frames.ORIGIN)
    every = _with_others(header, positions, wanted)
    kept = {name: Column.of(frames.as_cells(columns[position])) for name, position in every.items()}
    return _without_empty_rows(Table(frames.ORIGIN, kept, row_numbers, {}), list(positions))


def read_sheets(path: Path, names: Sequence[str], encoding: str | None = None) -> list[Sheet]:
    try:
        require_within(str(path), path.stat().st_size, MAX_BYTES, "bytes")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    require_within(str(path), len(data), MAX_BYTES, "bytes")
    if data.startswith(b"PK\3\4"):
        from fewtrials.tables.workbook import read_workbook

        return read_workbook(data, str(path))
    return [read_delimited(data, str(path), names, encoding)] if data else []


def _from_file(path: Path, wanted: _Wanted) -> Table:
    visible = (sheet for sheet in read_sheets(path, wanted.names, wanted.encoding) if not sheet.hidden)
    sheets = [sheet for sheet in visible if not all(map(_is_empty, sheet.rows))]
    if not sheets:
        raise InputError(
            f"{path} is empty. It needs a header row that names its columns, and rows below that."
        )
    headers = [(sheet, *find_header(sheet.rows, wanted.names)) for sheet in sheets]
    headers.sort(key=lambda found: -found[2])
    complete = [
        found
        for found in headers
        if set(wanted.expected) <= set(locate(found[0].rows[found[1]], wanted.names))
    ]
    if not wanted.expected:
        complete = [found for found in complete if found[2] == complete[0][2]]
    return _choose([_from_sheet(sheet, start, wanted) for sheet, start, _ in complete or headers[:1]], wanted)


def _choose(tables: list[Table], wanted: _Wanted) -> Table:
    """The one sheet that holds the table. A page of notes or an unfilled copy of the plan is passed over."""
    if len(tables) == 1:
        return tables[0]
    filled = [
        table
        for table in tables
        if len(table.names) > 1
        and (len(wanted.names) < 2 or sum(name in table for name in wanted.names) > 1)
        and len(table)
        and wanted.usable(table)
        and not any(table.says(name, "").all() for name in wanted.expected)
    ]
    if len(filled) > 1:
        raise InputError(
            f"Both {filled[0].origin} and {filled[1].origin} hold a table that fits. "
            "Save the one that you mean as a file of its own, or hide the other."
        )
    return filled[0] if filled else max(tables, key=len)


def _from_sheet(sheet: Sheet, start: int, wanted: _Wanted) -> Table:
    header, rows = sheet.rows[start], sheet.rows[start + 1 :]
    place = f"{sheet.origin}, row {start + 1}"
    if not wanted.names and all(is_blank(cell) or readings(spell(cell)) for cell in header):
        raise InputError(f"In {place}: these are numbers, not headings. Add a row that names the columns.")
    positions = _positions(header, wanted, place)
    require_within(sheet.origin, len(rows) * len(header), MAX_CELLS, "cells, counting the empty ones")
    if sheet.delimiter:
        refuse_split_cells(sheet, start, set(positions.values()))
    named, positions = positions, _with_others(header, positions, wanted)
    width = max(positions.values(), default=-1) + 1
    rows = [row if len(row) >= width else (*row, *[""] * (width - len(row))) for row in rows]
    columns = {name: Column.of(list(map(itemgetter(position), rows))) for name, position in positions.items()}
    letters = {name: column_letters(position) for name, position in positions.items()}
    row_numbers = np.arange(len(rows)) + start + 2
    table = Table(sheet.origin, columns, row_numbers, letters, sheet.delimiter)
    return _without_empty_rows(table, list(named), {name: header[place] for name, place in named.items()})


def _positions(header: Row, wanted: _Wanted, place: str) -> dict[str, int]:
    """Each kept column's position, in the table's own order."""
    found = locate(header, wanted.names)
    if missing := [name for name in wanted.expected if name not in found]:
        headings = [quote(cell) for cell in header if not is_blank(cell)]
        shown = ", ".join(headings[:20]) + (", ..." if len(headings) > 20 else "")
        raise InputError(
            f"In {place}: there is no column {' or '.join(map(repr, missing))}. "
            f"The headings are {shown or 'missing'}. Rename or add the column."
        )
    for position, cell in enumerate(() if wanted.names else header):
        if not is_blank(cell):
            found.setdefault(spell(cell).strip(), []).append(position)
    for name, positions in found.items():
        if len(positions) > 1:
            first, second = map(column_letters, positions[:2])
            raise InputError(
                f"In {place}: columns {first} and {second} are both {name!r}. Rename or remove one."
            )
    return {name: positions[0] for name, positions in sorted(found.items(), key=lambda item: item[1])}


def _with_others(header: Row, named: dict[str, int], wanted: _Wanted) -> dict[str, int]:
    """Adds the other columns, if they are wanted. A heading that recurs is numbered: note, note (2)."""
    if not wanted.others:
        return named
    names = {position: name for name, position in named.items()}
    headings = {position: spell(cell).strip() for position, cell in enumerate(header) if not is_blank(cell)}
    taken, written = set(wanted.names), set(headings.values())
    for position, heading in headings.items():
        if position not in names:
            numbered = (name for number in count(2) if (name := f"{heading} ({number})") not in written)
            names[position] = next(name for name in chain([heading], numbered) if name not in taken)
            taken.add(names[position])
    return {name: position for position, name in sorted(names.items())}


def _without_empty_rows(table: Table, names: list[str], header: dict[str, Any] | None = None) -> Table:
    """Also leaves out the header where it comes again, as it does when files are joined."""
    empty = np.ones(len(table), dtype=np.bool_)
    repeated = np.full(len(table), header is not None and len(header) > 1)
    for name in names:
        if empty.any():
            empty &= table.says(name, "")
        if header and repeated.any():
            repeated &= table.says(name, fold(header[name]))
    return table.take(~(empty | repeated)) if empty.any() or repeated.any() else table


def _is_empty(row: Row) -> bool:
    return all(map(is_blank, row))
