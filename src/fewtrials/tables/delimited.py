"""Delimited text as a sheet."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.tables.cells import SUMMARY, fold, is_blank, quote, unguard_formula
from fewtrials.tables.column import Column, ColumnBuilder
from fewtrials.tables.header import find_header, usual_width
from fewtrials.tables.sheets import (
    HEADER_ROWS,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_ROWS,
    Row,
    Sheet,
    column_letters,
    require_within,
)
from fewtrials.tables.splitting import Batch, EndlessCell, split

# Where two split a file equally well, the earlier is the less likely to be part of a cell.
DELIMITERS = "\t;,|"
_DECLARATION = re.compile(r'"?sep=([^\r\n"])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_LENGTH = 200_000

# Its remark on bytes that are no text would be printed above our own message.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_delimited(data: bytes, origin: str, names: Sequence[str], encoding: str | None) -> Sheet:
    text = _decode(data, origin, encoding)
    if "\0" in text:
        raise InputError(f"{origin} is neither delimited text nor an XLSX workbook. Save it as one of those.")
    if len(text) > MAX_ROWS:
        lines = max(text.count(end) if end in text else 0 for end in "\n\r")
        require_within(origin, lines - 1, MAX_ROWS, "rows")
    if declared := _DECLARATION.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max(DELIMITERS, key=lambda delimiter: _fit(text[:_SAMPLE_LENGTH], delimiter, names))
    if len(text) > MAX_CELLS:
        require_within(origin, text.count(delimiter), MAX_CELLS, "cells")
    return _TextSheet(origin=origin, text=text, delimiter=delimiter)


def _decode(data: bytes, origin: str, encoding: str | None) -> str:
    if encoding is None:
        from bs4 import UnicodeDammit

        return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"{origin} is not in the encoding {encoding!r} ({error}). Name its own.") from None
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"There is no encoding {encoding!r}. Common ones are utf-8, utf-16, cp1252 and shift_jis."
        ) from None


def _fit(text: str, delimiter: str, names: Sequence[str]) -> tuple[int, int, bool]:
    """How well a delimiter splits the text: by the names found, then by the rows of equal width."""
    rows = _first_rows(text, delimiter)
    width, count = usual_width(rows, len)
    # One column is read as comma-separated, so that its stray commas are noticed.
    return find_header(rows, names)[1], count if width > 1 else 0, width <= 1 and delimiter == ","


def _first_rows(text: str, delimiter: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(EndlessCell):  # the sheet reports it
        every = (row for batch in split(text, delimiter) for row in batch.rows())
        rows.extend(islice(every, HEADER_ROWS if delimiter in text else 5))
    return rows


@dataclass(frozen=True, eq=False, kw_only=True)
class _TextSheet(Sheet):
    text: str
    delimiter: str

    def rows(self) -> Iterator[Row]:
        return (row for _, batch in self._batches() for row in batch.rows())

    def wide_rows(self, chosen: Ints) -> Iterator[tuple[int, Row]]:
        for done, batch in self._batches() if len(chosen) else ():
            start, end = np.searchsorted(chosen, [done, done + len(batch)])
            rows = chosen[start:end] - done
            yield from ((done + row, batch.row(row)) for row in rows[batch.filled_from(0)[rows] > 1].tolist())
            if end == len(chosen):
                return

    def columns(
        self, header: int, positions: Collection[int], named: Collection[int]
    ) -> tuple[list[Column], int]:
        builders, length, widths = [ColumnBuilder() for _ in positions], 0, set[int]()
        for done, whole in self._batches():
            batch = whole.below(max(header + 1 - done, 0))
            filled = (batch.widths > 1) | (batch.lengths[batch.bounds[:-1]] > 0)
            widths.update(np.flatnonzero(np.bincount(batch.widths[filled])).tolist())
            self._refuse_split_cells(batch, header + 1 + length, self.head[header], named, len(widths) > 1)
            length += len(batch)
            cells = length * len(self.head[header])
            require_within(self.origin, cells, MAX_CELLS, "cells, counting the empty ones")
            for position, builder in zip(positions, builders, strict=True):
                builder.extend(batch.data, *batch.column(position))
        return [builder.build() for builder in builders], length

    @cached_property
    def _width(self) -> int:
        return usual_width(_first_rows(self.text[:_SAMPLE_LENGTH], self.delimiter), len)[0]

    def _batches(self) -> Iterator[tuple[int, Batch]]:
        """Each with the number of rows before it."""
        done = 0
        try:
            for batch in split(self.text, self.delimiter):
                require_within(self.origin, batch.widths.max(initial=0), MAX_COLUMNS, "columns")
                if len(batch.engulfing) and self._width > 1:
                    self._refuse_swallowed_rows(batch, done)
                if (b"#" in batch.data or b"`" in batch.data) and self._width > 1:
                    _blank_comments(batch)
                if b"'" in batch.data:
                    _unguard(batch)
                yield done, batch
                done += len(batch)
        except EndlessCell:
            raise _open_quote(self.origin, done + 1) from None

    def _refuse_swallowed_rows(self, batch: Batch, done: int) -> None:
        """Two stray quotation marks, such as ditto marks, make one cell of all the rows between them."""
        for row in batch.engulfing.tolist():
            for line in (line for cell in batch.row(row) for line in cell.splitlines()[1:]):
                if line.count(self.delimiter) - line.count(f"{self.delimiter} ") >= self._width - 1:
                    raise _open_quote(self.origin, done + row + 1)

    def _refuse_split_cells(
        self, batch: Batch, done: int, header: Row, named: Collection[int], ragged: bool
    ) -> None:
        """An unquoted 12,5 is two cells, and the first alone would lose the half."""
        width, strays = len(header), list[tuple[int, int]]()
        overlong = batch.widths > width
        # The half may also land in a column that is not read, and push only a blank off the end.
        for place in (place + 1 for place in named if place + 1 not in named and self.delimiter == ","):
            if place < width and (is_blank(header[place]) or (ragged and overlong.any())):
                starts, lengths = batch.column(place)
                digit_first = (lengths > 0) & (batch.initials(starts) - ord("0") < 10)
                suspects = np.flatnonzero(digit_first & (overlong | is_blank(header[place]))).tolist()
                strays += islice(((row, place) for row in suspects if _is_fraction(batch.row(row), place)), 1)
        if overlong.any():
            beyond = np.flatnonzero(batch.filled_from(width)).tolist()
            cells = ((row, *cell) for row in beyond for cell in enumerate(batch.row(row)))
            strays += islice(((row, at) for row, at, cell in cells if at >= width and not is_blank(cell)), 1)
        if strays:
            row, place = min(strays)
            cause = (
                "is one cell too many, and may be part of the cell before it. Put quotation marks around a "
                f"cell that holds {self.delimiter!r}, or give every column a heading."
            )
            if SUMMARY.fullmatch(fold(cell := batch.row(row)[place])):
                cause = "marks a row of totals, which would count the other rows again. Remove the row."
            number = done + row + 1
            raise InputError(
                f"In {self.origin}, row {number} (cell {column_letters(place)}{number}): "
                f"{quote(cell)} {cause}"
            )


def _blank_comments(batch: Batch) -> None:
    """And the fences of a table that was copied out of Markdown."""
    alone = batch.bounds[:-1][batch.widths == 1]
    for cell in alone[np.isin(batch.initials(batch.starts[alone]), list(b"#`"))].tolist():
        if batch.cell(cell).startswith(("# ", "```")):
            batch.lengths[cell] = 0


def _unguard(batch: Batch) -> None:
    for cell in np.flatnonzero(batch.initials(batch.starts) == ord("'")).tolist():
        if unguard_formula(text := batch.cell(cell)) != text:
            batch.starts[cell] += 1
            batch.lengths[cell] -= 1


def _is_fraction(row: Row, place: int) -> bool:
    return bool(re.fullmatch(r"-?\d+,\d+", f"{row[place - 1]},{row[place]}"))


def _open_quote(origin: str, row: int) -> InputError:
    return InputError(
        f"In {origin}, row {row}: a cell runs on into the rows below, or is far too long. "
        'Look for a stray " and remove it.'
    )
