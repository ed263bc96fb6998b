"""Timestamps as their days, and days as their weeks."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewtrials.arrays import Floats, Ints
from fewtrials.tables.column import Column
from fewtrials.tables.dates import days, from_serial
from fewtrials.tables.texts import as_strings, encode, joined, shapes_of, shorten, without_repeats

CLOCK = re.compile(r"[ T]\d\d?:\d\d[^\0]*")
# Seconds since 1970, or their thousandths, millionths or billionths.
_EPOCH = re.compile(r"[1-3]\d{9}(\d{3}){0,3}(\.\d+)?(\0|$)")
# A date that has lost its format shows as a spreadsheet's count of days, and a time as a fraction of one.
_SERIAL = re.compile(r"(\d{5})([.,]\d*)?")
_SERIAL_YEARS = range(1990, 2100)


def without_clocks(column: Column) -> Column:
    """A timestamp lies in the day that is written in it, whatever its zone; one since 1970 in UTC's."""
    codes: dict[str, int] = defaultdict(count().__next__)

    def convert(part: NDArray[Any]) -> Ints:
        texts, places = _days(part)
        return np.array([codes[_day_of(text)] for text in texts], np.int64)[places]

    rows = column.converted(convert)
    return Column.of(list(codes)).take(rows)


def _days(cells: NDArray[Any]) -> tuple[list[str], Ints]:
    """From texts or from times."""
    if cells.dtype.kind == "S" and _EPOCH.search(joined(cells[:20])):
        with suppress(ValueError):
            times = np.where(cells == b"", b"nan", cells).astype(np.float64)
            if not ((times < 1e9) | (times > 4e18)).any():
                cells = _since_1970(times)
    if cells.dtype.kind == "M":
        dates, places = np.unique(cells.astype("datetime64[D]"), return_inverse=True)
        return [str(date).replace("NaT", "") for date in dates], places
    shapes, places = shapes_of(cells)
    shorten(cells := cells.copy(), np.array([len(encode(_without_clock(shape))) for shape in shapes])[places])
    cells, places = without_repeats(cells)
    return as_strings(cells), places


def _without_clock(text: str) -> str:
    return found[1] if (found := _SERIAL.fullmatch(text.rstrip())) else CLOCK.sub("", text)


def _day_of(text: str) -> str:
    """A time that is a number, as its date. Any other text stays."""
    if (found := _SERIAL.fullmatch(text.strip())) and (
        day := from_serial(int(found[1]))
    ).year in _SERIAL_YEARS:
        return day.isoformat()
    if _EPOCH.fullmatch(text):
        return str(_since_1970(np.array(float(text))).astype("datetime64[D]"))
    return text.rstrip(", ")


def _since_1970(times: Floats) -> NDArray[np.datetime64]:
    return np.asarray(times / 1000 ** (np.log10(times) // 3 - 3)).astype("datetime64[s]")


def dates_of(labels: Sequence[str]) -> list[datetime.date | None]:
    """Where day and month could be swapped, in the order that keeps the labels closer together."""
    texts = [CLOCK.sub("", label).rstrip(", ") for label in labels]
    pairs = {text: days(text) for text in set(texts)}
    orders = [{text: pair[first] or pair[1 - first] for text, pair in pairs.items()} for first in (0, 1)]

    def span(order: dict[str, datetime.date | None]) -> int:
        return int(np.ptp([day.toordinal() for day in order.values() if day] or [0]))

    return list(map(min(orders, key=span).get, texts))


def periods_of(labels: Sequence[str], period: str) -> Ints:
    """A number for each label, in order of time, that is equal within a day or a week; -1 for no date."""
    length = 7 if period == "week" else 1
    dates = dates_of(list(map(_day_of, labels)))
    # The calendar's first day was a Monday.
    return np.array([(day.toordinal() - 1) // length if day else -1 for day in dates], np.int64)
