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
from fewtrials.tables.cells import spell
from fewtrials.tables.column import Column
from fewtrials.tables.dates import days
from fewtrials.tables.forms import SEPARATOR, factorize

CLOCK = re.compile(r"[ T]\d\d?:\d\d[^\0]*")
# Seconds since 1970, or their thousandths, millionths or billionths.
_EPOCH = re.compile(r"[1-3]\d{9}(\d{3}){0,3}(\.\d+)?(\0|$)")


def without_clocks(column: Column) -> Column:
    """A timestamp lies in the day that is written in it, whatever its zone; one since 1970 in UTC's."""
    codes: dict[str, int] = defaultdict(count().__next__)

    def convert(part: str | NDArray[Any]) -> Ints:
        texts, places = _days(part)
        return np.array([codes[text.rstrip(", ")] for text in texts], np.int64)[places]

    rows = column.converted(convert)
    return Column.of(list(codes)).take(rows)


def _days(part: str | NDArray[Any]) -> tuple[list[str], Ints]:
    if not isinstance(part, str) and part.dtype.kind != "M":
        cells = ("" if cell != cell else spell(cell).replace(SEPARATOR, " ") for cell in part.tolist())
        part = SEPARATOR.join(cells)
    if isinstance(part, str) and _EPOCH.search(part[:100]):
        with suppress(ValueError):
            times = np.array([text or "nan" for text in part.split(SEPARATOR)], np.float64)
            if not ((times < 1e9) | (times > 4e18)).any():
                part = (times / 1000 ** (np.log10(times) // 3 - 3)).astype("datetime64[s]")
    if isinstance(part, str):
        texts, places = factorize(CLOCK.sub("", part).split(SEPARATOR))
        return list(texts), places
    dates, places = np.unique(part.astype("datetime64[D]"), return_inverse=True)
    return [str(date).replace("NaT", "") for date in dates], places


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
