"""Which row is the header, and which of its cells is which column."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from fewtrials.tables.cells import Cell, fold, is_blank, readings, spell, tidy
from fewtrials.tables.sheets import HEADER_ROWS, Row

# Titles as wide as the table are looked for in this many rows; further down, a gap is only an empty row.
TITLE_ROWS = 6
# How alike, by difflib's measure, a heading with a slip is to its name: yeild and yield are just so.
SLIP = 0.8

_UNIT = re.compile(r"\(.*\)|\[.*\]|[/,].*|(\bin )?(%|\bpct\b|\bpercent\b)")


def locate(header: Row, names: Sequence[str]) -> dict[str, list[int]]:
    """The positions that could be each name's column. An exact heading wins, and serves no other name."""
    found: dict[str, list[int]] = {}
    free = {position for position, cell in enumerate(header) if not is_blank(cell)}
    keys: list[Callable[[Cell], str]] = [spell, tidy, fold, _words]
    for key in keys:
        if not free or len(found) == len(names):
            break
        positions: dict[str, list[int]] = {}
        for position in sorted(free):
            positions.setdefault(key(header[position]), []).append(position)
        for name in names:
            if name not in found and key(name) in positions:
                found[name] = positions.pop(key(name))
                free -= set(found[name])
    return found


def respelled(header: Row, names: Sequence[str]) -> list[Cell]:
    """The header, with each name that it lacks in place of a heading that differs by a unit or a slip."""
    found, cells = locate(header, names), list(header)
    taken = {position for positions in found.values() for position in positions}
    free = {_bare(cell): position for position, cell in enumerate(header) if position not in taken}
    for name in names:
        if name not in found and _bare(name):
            for close in difflib.get_close_matches(_bare(name), free, 1, SLIP):
                cells[free.pop(close)] = name
    return cells


def is_header(row: Row, expected: Sequence[str], names: Sequence[str]) -> bool:
    """Whether the row has the expected names, and two at least, with or without their units."""
    if sum(isinstance(cell, str) and cell != "" for cell in row) < 2:
        return False
    headings = {_bare(cell) for cell in row if isinstance(cell, str)} - {""}
    found = {name for name in names if _bare(name) in headings}
    return len(found) > 1 and found >= set(expected) and not _is_remark(row)


def earlier_header(above: Sequence[Row], expected: Sequence[str], names: Sequence[str]) -> int | None:
    """The header of another table among the rows above ours, which would otherwise pass for titles."""
    rows = [(number, row) for number, row in enumerate(above) if _filled(row)]
    for (number, row), (_, below) in pairwise(rows):
        positions = [found[0] for found in locate(respelled(row, expected), expected).values()]
        over_numbers = len(positions) == len(expected) > 0 and all(
            position < len(below) and _is_number(below[position]) for position in positions
        )
        if (over_numbers and not _is_remark(row)) or (is_header(row, expected, names) and _filled(below) > 1):
            return number
    return None


def find_header(rows: Sequence[Row], names: Sequence[str]) -> tuple[int, int]:
    """The header's row, and how many of the names it has. With none of them, the table's shape decides."""
    head = rows[:HEADER_ROWS]
    wanted = set(map(_words, names))
    best, most = 0, 0
    for number, row in enumerate(head if names else ()):
        hits = len(wanted & {_words(cell) for cell in row if isinstance(cell, str) and cell})
        # A title may be just the outcome's name; the header below it is wider.
        if hits > most or (hits == most > 0 and _filled(head[best]) == 1 < _filled(row)):
            best, most = number, hits
        if most == len(wanted) and _filled(head[best]) > 1:
            break
    return (best, most) if most else (_header_by_shape(head), 0)


def usual_width(rows: Sequence[Row], width: Callable[[Row], int]) -> tuple[int, int]:
    """The commonest width among rows that are not empty, and how many have it."""
    widths = Counter(width(row) for row in rows[:HEADER_ROWS] if _filled(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _header_by_shape(rows: Sequence[Row]) -> int:
    width, _ = usual_width(rows, _filled)
    # A data frame's index has no heading, which leaves the header one cell short.
    full = [
        number
        for number, row in enumerate(rows)
        if _filled(row) + (width > 2 and bool(row) and is_blank(row[0])) >= max(width, 1)
    ]
    full = [number for number in full if not _is_remark(rows[number])] or full
    for above, number in pairwise(full[:TITLE_ROWS]):
        if number > above + 1 and _heads_its_columns(rows[number], [rows[n] for n in full if n > number]):
            return number
    return _narrower_header(rows, full[0]) if full else 0


def _narrower_header(rows: Sequence[Row], start: int) -> int:
    """Notes or a side table without headings make the rows of data wider than the header above them."""
    for number in reversed(range(start)):
        row = rows[number]
        if not _filled(row) or _is_remark(row) or any(map(_is_number, row)):
            continue
        top = rows[start]
        below = [other for other in rows[start + 1 :] if _filled(other) and other != top]
        # One cell is more likely a title, so only its own column can show that it is a heading.
        columns = [
            column
            for position, column in enumerate(zip(top, *below, strict=False))
            if _filled(row) > 1 or (position < len(row) and not is_blank(row[position]))
        ]
        doubtful = _filled(row) > 1 and number == start - 1 and len(row) == len(top) and len(below) > 1
        if _holds_data(columns) or (doubtful and not _heads_its_columns(top, below)):
            start = number
    return start


def _holds_data(columns: list[tuple[Cell, ...]]) -> bool:
    """Whether a column starts with a number, or with a label that recurs."""
    return any(_is_number(top) or (top != "" and top in rest) for top, *rest in columns)


def _is_remark(row: Row) -> bool:
    first = next(spell(cell).strip() for cell in row if not is_blank(cell))
    return first.startswith("# ") or first.endswith(":")


def _heads_its_columns(row: Row, below: list[Row]) -> bool:
    """Whether a row is words that never recur below it, over numbers or over labels that do recur."""
    columns = list(zip(row, *below, strict=False))
    if len(below) < 2 or _holds_data(columns):
        return False
    return any(all(map(_is_number, rest)) or 2 * len(set(rest)) <= len(rest) for top, *rest in columns if top)


def _is_number(cell: Cell) -> bool:
    return bool(readings(spell(cell)))


def _filled(row: Row) -> int:
    return sum(not is_blank(cell) for cell in row)


def _bare(cell: Cell) -> str:
    return _UNIT.sub("", _words(cell)[:200]).strip()


def _words(cell: Cell) -> str:
    text = fold(cell)
    return re.sub(r"[ _]+", " ", text) if "_" in text else text
