"""Delimited text as a sheet."""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from fewtrials.errors import InputError
from fewtrials.tables.cells import is_blank, quote, unguard_formula
from fewtrials.tables.header import HEADER_ROWS, Row, find_header, usual_width
from fewtrials.tables.sheets import MAX_CELLS, MAX_ROWS, Sheet, column_letters, require_within

# Where two split a file equally well, the earlier is the less likely to be part of a cell.
DELIMITERS = "\t;,|"
_DECLARATION = re.compile(r'"?sep=([^\r\n"])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_LENGTH = 200_000

_Line = tuple[str, ...]  # the garbage collector stops tracking a tuple of strings, but never a list

# Its remark on bytes that are no text would be printed above our own message.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_delimited(data: bytes, origin: str, names: Sequence[str], encoding: str | None) -> Sheet:
    text = _decode(data, origin, encoding)
    if "\0" in text:
        raise InputError(f"{origin} is neither delimited text nor an XLSX workbook. Save it as one of those.")
    require_within(origin, max(text.count("\n"), text.count("\r")), MAX_ROWS, "rows")
    if declared := _DECLARATION.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max(DELIMITERS, key=lambda delimiter: _fit(text[:_SAMPLE_LENGTH], delimiter, names))
    require_within(origin, text.count(delimiter), MAX_CELLS, "cells")
    rows = _split(text, delimiter, origin)
    if "# " in text and usual_width(rows, len)[0] > 1:
        rows = [() if len(row) == 1 and row[0].startswith("# ") else row for row in rows]
    if "'" in text:
        rows = [tuple(map(unguard_formula, row)) for row in rows]
    return Sheet(origin, rows, delimiter)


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


def _reader(text: str, delimiter: str) -> Iterator[_Line]:
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != " ")
    return map(tuple, lines)


def _fit(text: str, delimiter: str, names: Sequence[str]) -> tuple[int, int, bool]:
    """How well a delimiter splits the text: by the names found, then by the rows of equal width."""
    rows: list[_Line] = []
    with suppress(csv.Error):  # judged by the rows so far; `_split` reports it
        rows.extend(islice(_reader(text, delimiter), HEADER_ROWS if delimiter in text else 5))
    width, count = usual_width(rows, len)
    # One column is read as comma-separated, so that its stray commas are noticed.
    return find_header(rows, names)[1], count if width > 1 else 0, width <= 1 and delimiter == ","


def _split(text: str, delimiter: str, origin: str) -> list[_Line]:
    rows: list[_Line] = []
    try:
        rows.extend(_reader(text.rstrip("\r\n") + "\n\0", delimiter))
    except csv.Error:
        raise _open_quote(origin, len(rows) + 1) from None
    if rows.pop() != ("\0",):  # the end mark was swallowed by a quotation
        raise _open_quote(origin, len(rows) + 1)
    if '"' in text:
        _refuse_swallowed_rows(rows, delimiter, origin)
    return rows


def _refuse_swallowed_rows(rows: list[_Line], delimiter: str, origin: str) -> None:
    """Two stray quotation marks, such as ditto marks, make one cell of all the rows between them."""
    separators = usual_width(rows, len)[0] - 1
    for number, row in enumerate(rows, 1):
        joined = "".join(row)
        if separators and ("\n" in joined or "\r" in joined):
            lines = [line for cell in row for line in cell.splitlines()[1:]]
            if any(line.count(delimiter) - line.count(f"{delimiter} ") >= separators for line in lines):
                raise _open_quote(origin, number)


def refuse_split_cells(sheet: Sheet, start: int, kept: Collection[int]) -> None:
    """An unquoted 12,5 is two cells, and reading only the first would lose the half."""
    header, rows = sheet.rows[start], sheet.rows[start + 1 :]
    width, lengths = len(header), set(map(len, rows)) - {0}
    # The half may also land in a column that is not read, and push only a blank off the end.
    unread = [
        place + 1 for place in kept if place + 1 not in kept and place + 1 < width and sheet.delimiter == ","
    ]
    unnamed = [place for place in unread if is_blank(header[place])]
    if max(lengths, default=0) <= width and not unnamed:
        return
    for number, row in enumerate(rows, start + 2):
        suspects = unread if len(row) > width and len(lengths) > 1 else unnamed
        strays = [place for place in suspects if _is_fraction(row, place)]
        strays += [place for place in range(width, len(row)) if not is_blank(row[place])]
        if strays:
            place = f"{sheet.origin}, row {number} (cell {column_letters(strays[0])}{number})"
            raise InputError(
                f"In {place}: {quote(row[strays[0]])} is one cell too many, and may be part of the cell "
                f"before it. Put quotation marks around a cell that holds {sheet.delimiter!r}, or give every "
                "column a heading."
            )


def _is_fraction(row: Row, place: int) -> bool:
    return place < len(row) and bool(re.fullmatch(r"-?\d+,\d+", f"{row[place - 1]},{row[place]}"))


def _open_quote(origin: str, row: int) -> InputError:
    return InputError(
        f"In {origin}, row {row}: a cell runs on into the rows below, or is far too long. "
        'Look for a stray " and remove it.'
    )
