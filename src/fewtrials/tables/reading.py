"""The one reader of users' tables: CSV, TSV, XLSX, and data frames."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from fewtrials.atomic import as_path
from fewtrials.errors import InputError
from fewtrials.tables import frames
from fewtrials.tables.cells import is_blank, quote
from fewtrials.tables.delimited import read_delimited
from fewtrials.tables.extraction import extract
from fewtrials.tables.header import find_header, locate, respelled
from fewtrials.tables.sheets import MAX_BYTES, Sheet, require_within
from fewtrials.tables.table import Table
from fewtrials.tables.wanted import Wanted


@dataclass(frozen=True)
class Upload:
    """A file's bytes. Its name serves messages alone, and is never taken for a path."""

    name: str
    data: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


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
    wanted = Wanted(list(expected), list(dict.fromkeys([*expected, *optional])), others)
    if isinstance(source, str | os.PathLike | Upload):
        return _from_file(source if isinstance(source, Upload) else as_path(source), wanted, usable, encoding)
    header, columns, row_numbers = frames.split_frame(source)
    named = wanted.named(header, frames.ORIGIN)
    kept = {
        name: frames.as_column(columns[place]) for name, place in wanted.with_others(header, named).items()
    }
    table = Table(frames.ORIGIN, kept, row_numbers, {})
    empty = table.rows_saying(dict.fromkeys(named or kept, ""))
    return table.take(~empty) if empty.any() else table


def _read_bytes(path: Path) -> bytes:
    try:
        require_within(str(path), path.stat().st_size, MAX_BYTES, "bytes")
        with path.open("rb") as file:
            return file.read(-1 if path.is_file() else MAX_BYTES + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_sheets(path: Path | Upload, names: Sequence[str], encoding: str | None = None) -> list[Sheet]:
    data = path.data if isinstance(path, Upload) else _read_bytes(path)
    require_within(str(path), len(data), MAX_BYTES, "bytes")
    if data.startswith(b"PK\3\4"):
        from fewtrials.tables.workbook import read_workbook

        return read_workbook(data, str(path))
    return [read_delimited(data, str(path), names, encoding)] if data else []


def _from_file(
    path: Path | Upload, wanted: Wanted, usable: Callable[[Table], bool], encoding: str | None
) -> Table:
    visible = (sheet for sheet in read_sheets(path, wanted.names, encoding) if not sheet.hidden)
    sheets = [sheet for sheet in visible if not all(all(map(is_blank, row)) for row in sheet.rows())]
    if not sheets:
        raise InputError(
            f"{path} is empty. It needs a header row that names its columns, and rows below that."
        )
    headers = [(sheet, *find_header(sheet.head, wanted.names)) for sheet in sheets]
    headers.sort(key=lambda found: -found[2])
    complete = [
        found
        for found in headers
        if set(wanted.expected) <= set(locate(found[0].head[found[1]], wanted.names))
    ]
    if not wanted.expected:
        complete = [found for found in complete if found[2] == complete[0][2]]
    tables = [extract(sheet, start, sheet.head[start], wanted) for sheet, start, _ in complete or headers[:1]]
    fits = partial(_fits, wanted=wanted, usable=usable)
    table = _choose(tables, fits)
    for sheet, start, _ in headers:
        if sheet.origin != table.origin:
            _refuse_near_miss(sheet, start, wanted, fits)
    return table


def _fits(table: Table, wanted: Wanted, usable: Callable[[Table], bool]) -> bool:
    """False for a page of notes, or an unfilled copy of the plan."""
    columns = [name for name in table.names if len(wanted.names) < 2 or name in wanted.names]
    return (
        len(columns) > 1
        and len(table) > 0
        and usable(table)
        and not any(table.says(name, "").all() for name in wanted.expected)
    )


def _choose(tables: list[Table], fits: Callable[[Table], bool]) -> Table:
    filled = tables if len(tables) == 1 else list(filter(fits, tables))
    if len(filled) > 1:
        raise InputError(
            f"Both {filled[0].origin} and {filled[1].origin} hold a table that fits. "
            "Save the one that you mean as a file of its own, or hide the other."
        )
    return filled[0] if filled else max(tables, key=len)


def _refuse_near_miss(sheet: Sheet, start: int, wanted: Wanted, fits: Callable[[Table], bool]) -> None:
    """A sheet that only a unit or a slip in a heading keeps from fitting is not passed over."""
    written, table = sheet.head[start], None
    header = respelled(written, wanted.names)
    if slips := [(cell, name) for cell, name in zip(written, header, strict=True) if cell != name]:
        with suppress(InputError):
            table = extract(sheet, start, header, wanted)
    if table is not None and fits(table):
        raise InputError(
            f"{sheet.origin} would be left out, though its column {quote(slips[0][0])} may be "
            f"{slips[0][1]!r}. Put all the rows on one sheet, or hide the one that you do not mean."
        )
