"""Delimited text as a sheet."""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

from fewtrials.errors import InputError
from fewtrials.tables.cells import is_blank, quote, unguard_formula
from fewtrials.tables.header import find_header, usual_width
from fewtrials.tables.sheets import (
    BATCH_ROWS,
    HEADER_ROWS,
    MAX_CELLS,
    MAX_ROWS,
    Row,
    Sheet,
    column_letters,
    require_within,
)

# Where two split a file equally well, the earlier is the less likely to be part of a cell.
DELIMITERS = "\t;,|"
_DECLARATION = re.compile(r'"?sep=([^\r\n"])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_LENGTH = 200_000
_LINE_END = re.compile(r"\r\n?|\n")
_GUARD = re.compile(r"'(\s*[=@+-]|[\t\r])")
_END = "\0"  # a last line of our own, which shows whether a quotation was left open

# Its remark on bytes that are no text would be printed above our own message.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_delimited(data: bytes, origin: str, names: Sequence[str], encoding: str | None) -> Sheet:
    text = _decode(data, origin, encoding)
    if "\0" in text:
        raise InputError(f"{origin} is neither delimited text nor an XLSX workbook. Save it as one of those.")
    if len(text) > MAX_ROWS:
        require_within(
            origin, max(text.count(end) if end in text else 0 for end in "\n\r") - 1, MAX_ROWS, "rows"
        )
    if declared := _DECLARATION.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max(DELIMITERS, key=lambda delimiter: _fit(text[:_SAMPLE_LENGTH], delimiter, names))
    if len(text) > MAX_CELLS:
        require_within(origin, text.count(delimiter), MAX_CELLS, "cells")
    return Sheet(origin, partial(_batches, text, delimiter, origin), delimiter)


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


def _lines(text: str) -> Iterator[str]:
    """In pieces, since a StringIO takes four bytes for each character."""

    def pieces() -> Iterator[io.StringIO]:
        start = 0
        while found := _LINE_END.search(text, start + 50_000):
            yield io.StringIO(text[start : found.end()], newline="")
            start = found.end()
        yield io.StringIO(text[start:].rstrip("\r\n") + "\n" if start < len(text) else "", newline="")

    return chain.from_iterable(pieces())


def _reader(lines: Iterator[str], delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")


def _fit(text: str, delimiter: str, names: Sequence[str]) -> tuple[int, int, bool]:
    """How well a delimiter splits the text: by the names found, then by the rows of equal width."""
    rows: list[Row] = []
    with suppress(csv.Error):  # judged by the rows so far; `_batches` reports it
        rows.extend(islice(_reader(_lines(text), delimiter), HEADER_ROWS if delimiter in text else 5))
    width, count = usual_width(rows, len)
    # One column is read as comma-separated, so that its stray commas are noticed.
    return find_header(rows, names)[1], count if width > 1 else 0, width <= 1 and delimiter == ","


def _batches(text: str, delimiter: str, origin: str) -> Iterator[list[list[str]]]:
    reader = _reader(chain(_lines(text), [_END]), delimiter)
    has_comments, has_guards = "#" in text and "# " in text, "'" in text and _GUARD.search(text)
    done, width, ended = 0, 0, False
    while not ended:
        rows: list[list[str]] = []
        first_line = reader.line_num
        try:
            rows.extend(islice(reader, BATCH_ROWS))
        except csv.Error:
            raise _open_quote(origin, done + len(rows) + 1) from None
        spans_lines = reader.line_num - first_line > len(rows)
        ended = bool(rows[-1]) and rows[-1][-1].endswith(_END)
        if ended and rows.pop() != [_END]:
            raise _open_quote(origin, done + len(rows) + 1)
        width = width or usual_width(rows, len)[0]
        if spans_lines and width > 1:
            _refuse_swallowed_rows(enumerate(rows, done + 1), delimiter, width, origin)
        if has_comments and width > 1:
            rows = [[] if len(row) == 1 and row[0].startswith("# ") else row for row in rows]
        if has_guards:
            rows = [list(map(unguard_formula, row)) if "'" in "".join(row) else row for row in rows]
        done += len(rows)
        yield rows


def _refuse_swallowed_rows(
    rows: Iterator[tuple[int, list[str]]], delimiter: str, width: int, origin: str
) -> None:
    """Two stray quotation marks, such as ditto marks, make one cell of all the rows between them."""
    for number, row in rows:
        joined = "".join(row)
        if "\n" in joined or "\r" in joined:
            lines = [line for cell in row for line in cell.splitlines()[1:]]
            if any(line.count(delimiter) - line.count(f"{delimiter} ") >= width - 1 for line in lines):
                raise _open_quote(origin, number)


def refusing_split_cells(
    batches: Iterator[Sequence[Row]], sheet: Sheet, start: int, kept: Collection[int]
) -> Iterator[Sequence[Row]]:
    """The rows below the header. An unquoted 12,5 is two cells, and the first alone would lose the half."""
    header = sheet.head[start]
    width, done, lengths = len(header), start + 1, set[int]()
    # The half may also land in a column that is not read, and push only a blank off the end.
    unread = [
        place + 1 for place in kept if place + 1 not in kept and place + 1 < width and sheet.delimiter == ","
    ]
    unnamed = [place for place in unread if is_blank(header[place])]
    for rows in batches:
        lengths |= (here := set(map(len, rows)) - {0})
        for number, row in enumerate(rows if unnamed or max(here, default=0) > width else (), done + 1):
            suspects = unread if len(row) > width and len(lengths) > 1 else unnamed
            if any(row[min([*suspects, width]) :]):
                strays = [place for place in suspects if _is_fraction(row, place)]
                strays += [place for place in range(width, len(row)) if not is_blank(row[place])]
                if strays:
                    raise _stray_cell(sheet, number, strays[0], row)
        done += len(rows)
        yield rows


def _stray_cell(sheet: Sheet, number: int, position: int, row: Row) -> InputError:
    return InputError(
        f"In {sheet.origin}, row {number} (cell {column_letters(position)}{number}): {quote(row[position])} "
        "is one cell too many, and may be part of the cell before it. Put quotation marks around a cell that "
        f"holds {sheet.delimiter!r}, or give every column a heading."
    )


def _is_fraction(row: Row, place: int) -> bool:
    return place < len(row) and bool(re.fullmatch(r"-?\d+,\d+", f"{row[place - 1]},{row[place]}"))


def _open_quote(origin: str, row: int) -> InputError:
    return InputError(
        f"In {origin}, row {row}: a cell runs on into the rows below, or is far too long. "
        'Look for a stray " and remove it.'
    )
