"""A worksheet's XML written anew: every cell has an address, and wide gaps are closed up."""

import re
from collections.abc import Collection, Iterable

from fewtrials.tables.sheets import column_letters, column_position

_LAST_DAY = 2_958_465  # the year 9999 ends
_ATTRIBUTE = re.compile(rb"""\s([rst])\s*=\s*["']([^"']*)["']""")
_ADDRESS = re.compile(rb"\$?([A-Z]{1,3})\$?(\d{1,12})")
VALUE = re.compile(rb"<(?:\w+:)?v>([^<]+)<")


def is_no_date(value: bytes) -> bool:
    """Whether a cell's value is a number too large for any date or time."""
    try:
        return not abs(float(value)) <= _LAST_DAY
    except ValueError:
        return False


def regrid(xml: bytes, prefix: bytes, date_styles: Collection[int]) -> tuple[bytes, list[int], list[int]]:
    """The XML, and the true place of each of its rows and columns. What is no date loses a date's style."""
    opening, closing = xml.find(b"<%bsheetData" % prefix), xml.rfind(b"</%bsheetData>" % prefix)
    if not 0 <= opening < closing:
        return xml, [], []
    cells = _cells(xml[opening:closing], prefix, {b"%d" % style for style in date_styles})
    rows, columns = _closed_up(row for row, _ in cells), _closed_up(column for _, column in cells)
    numbers = {place: number for number, place in enumerate(rows, 1)}
    letters = {place: column_letters(position).encode() for position, place in enumerate(columns)}
    lines: dict[int, list[bytes]] = {}
    for (row, column), rest in sorted(cells.items()):
        cell = b'<%bc r="%b%d"%b</%bc>' % (prefix, letters[column], numbers[row], rest, prefix)
        lines.setdefault(numbers[row], []).append(cell)
    body = b"".join(
        b'<%brow r="%d">%b</%brow>' % (prefix, n, b"".join(line), prefix) for n, line in lines.items()
    )
    head = re.sub(rb"<%bdimension\b[^<>]*/>" % prefix, b"", xml[:opening])
    return b"%b<%bsheetData>%b%b" % (head, prefix, body, xml[closing:]), rows, columns


def _cells(xml: bytes, prefix: bytes, date_styles: set[bytes]) -> dict[tuple[int, int], bytes]:
    """What follows each cell's address. A row or a cell without an address comes after the one before."""
    cells, row, column = {}, -1, -1
    for tag in re.finditer(rb"<%b(row|c)(?=[\s>/])([^<>]*)>" % prefix, xml):
        given = dict(_ATTRIBUTE.findall(tag[2]))
        place = given.pop(b"r", b"")
        if tag[1] == b"row":
            row, column = max(int(place) - 1, 0) if place else row + 1, -1
            continue
        if address := _ADDRESS.fullmatch(place.upper()):
            row, column = max(int(address[2]) - 1, 0), column_position(address[1])
        else:
            column += 1
        if not tag[2].endswith(b"/"):
            content = xml[tag.end() : xml.index(b"</%bc>" % prefix, tag.end())].strip()
            if given.get(b"s") in date_styles and any(map(is_no_date, VALUE.findall(content))):
                del given[b"s"]
            cells[row, column] = b"".join(b' %b="%b"' % pair for pair in given.items()) + b">" + content
    return cells


def _closed_up(places: Iterable[int]) -> list[int]:
    """The places that are used, and one of each gap before them, which still parts a title from a table."""
    return sorted({near for place in set(places) for near in (place - 1, place) if near >= 0} or {0})
