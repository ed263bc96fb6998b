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

from fewtrials.arrays import Ints
from fewtrials.tables.column import Column
from fewtrials.tables.dates import days
from fewtrials.tables.texts import as_strings, encode, joined, shapes_of, shorten, without_repeats

CLOCK = re.compile(r"[ T]\d\d?:\d\d[^\0]*")
# Seconds since 1970, or their thousandths, millionths or billionths.
_EPOCH = re.compile(r"[1-3]\d{9}(\d{3}){0,3}(\.\d+)?(\0|$)")


def without_clocks(column: Column) -> Column:
    """A timestamp lies in the day that is written in it, whatever its zone; one since 1970 in UTC's."""
    codes: dict[str, int] = defaultdict(count().__next__)

    def convert(part: NDArray[Any]) -> Ints:
        texts, places = _days(part)
        return np.array([codes[text.rstrip(", ")] for text in texts], np.int64)[places]

    rows = column.converted(convert)
    return Column.of(list(codes)).take(rows)


def _days(cells: NDArray[Any]) -> tuple[list[str], Ints]:
    """From texts or from times."""
    if cells.dtype.kind == "S" and _EPOCH.search(joined(cells[:20])):
        with suppress(ValueError):
            times = np.where(cells == b"", b"nan", cells).astype(np.float64)
            if not ((times < 1e9) | (times > 4e18)).any():
                cells = (times / 1000 ** (np.log10(times) // 3 - 3)).astype("datetime64[s]")
    if cells.dtype.kind == "M":
        dates, places = np.unique(cells.astype("datetime64[D]"), return_inverse=True)
        return [str(date).replace("NaT", "") for date in dates], places
    shapes, places = shapes_of(cells)
    shorten(cells := cells.copy(), np.array([len(encode(CLOCK.sub("", shape))) for shape in shapes])[places])
    cells, places = without_repeats(cells)
    return as_strings(cells), places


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
    # The calendar's first day was a Monday.
    return np.array([(day.toordinal() - 1) // length if day else -1 for day in dates_of(labels)], np.int64)
