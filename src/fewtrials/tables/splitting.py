"""Where the cells of delimited text begin and end, as the csv module finds it, but many rows at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fewtrials.arrays import Ints, Mask
from fewtrials.tables.texts import decode, encode, room_for

LONGEST_CELL = 2**19  # bytes
# The first piece is for the header. The rest stay in the processor's cache, unless few rows would fit.
FIRST_PIECE, PIECE, LONGEST_PIECE = 2**15, 2**19, 2**25
FEWEST_ROWS = 4_000

_LINE_FEED, _RETURN, _SPACE, _QUOTE = b'\n\r "'
_STAND_IN = b"\xff"  # for a delimiter of several bytes; UTF-8 never holds it
_QUOTED = re.compile(rb'"((?:[^"]+|"")*+)"(.*)', re.DOTALL)


class EndlessCell(Exception):
    """The row after the last that was given has a quotation that stays open, or a cell past the limit."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of cells, each of which is a stretch of `data`."""

    data: bytes
    starts: Ints  # of each cell
    lengths: Ints
    bounds: Ints  # each row's first cell, and then the number of cells
    engulfing: Ints  # the rows whose quotations hold a line break and a delimiter, as whole rows would

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def _even_width(self) -> int:
        """That of every row, or 0."""
        return int(self.widths[0]) if len(self) and (self.widths == self.widths[0]).all() else 0

    def below(self, row: int) -> "Batch":
        """From that row on."""
        bounds, engulfing = self.bounds[min(row, len(self)) :], self.engulfing[self.engulfing >= row] - row
        return Batch(self.data, self.starts, self.lengths, bounds, engulfing)

    def cell(self, cell: int) -> str:
        return decode(self.data[self.starts[cell] : self.starts[cell] + self.lengths[cell]])

    def row(self, row: int) -> list[str]:
        cells = slice(self.bounds[row], self.bounds[row + 1])
        spans = zip(self.starts[cells].tolist(), self.lengths[cells].tolist(), strict=True)
        texts = [decode(self.data[start : start + length]) for start, length in spans]
        return [] if texts == [""] else texts

    def rows(self) -> Iterator[list[str]]:
        return map(self.row, range(len(self)))

    def filled_from(self, position: int) -> Ints:
        """How many of each row's cells hold anything, from that position on."""
        before = np.append(0, np.cumsum(self.lengths > 0))
        return np.asarray(
            before[self.bounds[1:]] - before[self.bounds[:-1] + np.minimum(position, self.widths)]
        )

    def column(self, position: int) -> tuple[Ints, Ints]:
        """Each row's start and length there. A row that is too short has a blank."""
        if position < self._even_width:
            cells = slice(self.bounds[0] + position, None, self._even_width)
            return self.starts[cells], self.lengths[cells].copy()
        there = position < self.widths
        places = self.bounds[:-1] + np.where(there, position, 0)
        return self.starts[places], np.where(there, self.lengths[places], 0)

    def initials(self, starts: Ints) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)[starts]


def split(text: str, delimiter: str) -> Iterator[Batch]:
    """Spaces at the start of a cell are skipped, and rows may end in any of the three ways."""
    mark, start, size, rest = encode(delimiter), 0, FIRST_PIECE, b""
    while start < len(text):
        end = start + size + text.startswith("\r\n", start + size - 1)
        data, start = rest + encode(text[start:end]), end
        if start >= len(text) and not data.endswith((b"\n", b"\r")):
            data += b"\n"
        if len(mark) > 1:
            data = data.replace(mark, _STAND_IN)
        batch, rest = _whole_rows(data, mark)
        if batch.lengths.max(initial=0) > LONGEST_CELL:
            rows = np.searchsorted(batch.bounds, np.argmax(batch.lengths > LONGEST_CELL), "right")
            yield Batch(batch.data, batch.starts, batch.lengths, batch.bounds[:rows], batch.engulfing[:0])
            raise EndlessCell
        yield batch
        if len(rest) > LONGEST_PIECE or (rest and start >= len(text)):
            raise EndlessCell
        size = min(max(PIECE, FEWEST_ROWS * len(data) // (len(batch) + 1)), LONGEST_PIECE)


def _whole_rows(data: bytes, mark: bytes) -> tuple[Batch, bytes]:
    """Those that end in these data, and what is left over."""
    codes, delimiter = np.frombuffer(data, np.uint8), ord(mark if len(mark) == 1 else _STAND_IN)
    special = codes == delimiter
    for code in (_LINE_FEED, _RETURN, _QUOTE):
        if code in data:
            special |= codes == code
    ends = np.flatnonzero(special)
    quotes_before = inside = ends[:0]
    if _QUOTE in data:
        ends, quotes_before, inside = _outside_quotes(codes, ends, delimiter)
    starts, kinds = np.append(0, ends + 1), codes[ends]
    closing = kinds != delimiter
    used = starts[len(ends) - closing[::-1].argmax()] if closing.any() else 0
    cells: Ints | slice = slice(np.searchsorted(ends, used))
    if _RETURN in data:  # there is no cell between a return and its line feed
        paired = (kinds[1:] == _LINE_FEED) & (kinds[:-1] == _RETURN) & (starts[1:-1] == ends[1:])
        cells = np.flatnonzero(np.append(True, ~paired)[cells])
    starts, ends, bounds = starts[cells], ends[cells], np.append(0, np.flatnonzero(closing[cells]) + 1)
    inside = inside[inside < used]
    rows, delimits = np.searchsorted(ends[bounds[1:] - 1], inside), codes[inside] == delimiter
    engulfing = np.flatnonzero(np.bincount(rows[delimits][np.isin(rows[delimits], rows[~delimits])]))
    if _SPACE in data and delimiter != _SPACE:
        _skip_spaces(codes, starts, 1)
    whole, rewritten = data[:used], b""
    if len(quotes_before):
        rewritten = _unquote(whole, starts, ends, np.diff(quotes_before[cells], prepend=0), mark)
    lengths = ends - starts
    batch = Batch(b"".join([whole, rewritten, room_for(lengths)]), starts, lengths, bounds, engulfing)
    return batch, data[used:]


def _outside_quotes(codes: NDArray[np.uint8], special: Ints, delimiter: int) -> tuple[Ints, Ints, Ints]:
    """The places that end a cell, the number of quotation marks before each, and those that are quoted.

    An even run of marks changes nothing. An odd one closes any open quotation, and otherwise opens one if it
    starts a cell. So a place is quoted if an odd number of odd runs have come since one that starts no cell.
    """
    is_quote = codes[special] == _QUOTE
    quotes, others = special[is_quote], np.flatnonzero(~is_quote)
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    odd = firsts[np.diff(firsts, append=len(quotes)) & 1 == 1]
    before = quotes[odd] - 1
    if delimiter != _SPACE:
        _skip_spaces(codes, before, -1)
    after = codes[before]
    starting = (before < 0) | (after == delimiter) | (after == _LINE_FEED) | (after == _RETURN)
    turn = np.arange(1, len(odd) + 1)
    opening = np.append(0, (turn - np.maximum.accumulate(turn * ~starting)) & 1).astype(bool)
    open_after: Mask = np.repeat(opening, np.diff(odd, prepend=-1, append=len(quotes)))
    places, quotes_before = special[others], others - np.arange(len(others))
    quoted = open_after[quotes_before]
    return places[~quoted], quotes_before[~quoted], places[quoted]


def _skip_spaces(codes: NDArray[np.uint8], places: Ints, step: int) -> None:
    if (moving := np.flatnonzero((codes[places] == _SPACE) & (places >= 0))).size:
        edges = np.flatnonzero(np.diff(codes == _SPACE, prepend=False, append=False))
        run = np.searchsorted(edges, places[moving], "right")
        places[moving] = edges[run] if step > 0 else edges[run - 1] - 1


def _unquote(data: bytes, starts: Ints, ends: Ints, quotes: Ints, mark: bytes) -> bytes:
    """Moves each quoted cell's ends inside its marks. Gives those that had to be written anew, after data."""
    codes = np.frombuffer(data, np.uint8)
    quoted = codes[starts] == _QUOTE
    plain = quoted & (quotes == 2) & (codes[ends - 1] == _QUOTE) & (len(mark) == 1)
    starts += plain
    ends -= plain
    others = np.flatnonzero(quoted & ~plain)
    spans = zip(starts[others].tolist(), ends[others].tolist(), strict=True)
    texts = [_unescaped(data[start:end]).replace(_STAND_IN, mark) for start, end in spans]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    ends[others] = len(data) + np.cumsum(lengths)
    starts[others] = ends[others] - lengths
    return b"".join(texts)


def _unescaped(cell: bytes) -> bytes:
    """Whatever follows the closing mark stays as it is."""
    within, after = _QUOTED.findall(cell)[0]
    return bytes(within.replace(b'""', b'"') + after)
