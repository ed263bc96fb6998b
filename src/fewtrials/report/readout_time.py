"""A test's blocks as stretches of time: their order, what they are called, and how fast results come."""

import re
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.record.ledger import Ledger
from fewtrials.report.standings import Standings
from fewtrials.search.control.evidence import Evidence
from fewtrials.tables.cells import parse_level
from fewtrials.tables.clocks import dates_of

# The pace of a test is that of so many of its latest blocks.
RECENT = 7


class Calendar:
    """Running totals are kept whole, so for them it runs over the looks, and not over the blocks."""

    def __init__(self, standings: Standings, evidence: Evidence, ledger: Ledger) -> None:
        self._settings, self.of_totals, named = standings.settings, bool(ledger.looks), standings.blocks
        blocks, self._counts = evidence.blocks
        self.labels = [named[block] if block < len(named) else "" for block in blocks.tolist()]
        if self.of_totals:
            latest = {look["label"] or place: look for place, look in enumerate(ledger.looks)}.values()
            self.labels = [look["label"] for look in latest]
            self._counts = np.diff([0.0, *(look["count"] for look in latest)])

    @cached_property
    def order(self) -> Ints:
        """By their dates or numbers, or else as they came."""
        times = self._days if self._days is not None else self._numbers
        return np.arange(len(self.labels)) if times is None else np.argsort(times, kind="stable")

    @property
    def pace(self) -> tuple[str, float] | None:
        """A unit of time, and the results that it brings."""
        named = re.search(
            r"day|week|hour|month", (self._settings.period or self._settings.block or "").lower()
        )
        unit, recent = named[0] if named else "day", self.order[-RECENT:]
        dated = self._days is not None and unit != "hour"
        if not (named or dated):
            return None
        if not self.of_totals and named:
            return unit, float(np.median(self._counts[recent]))
        unit, times = ("day", self._days) if dated else (unit, self._numbers)
        elapsed = len(recent) - 1 if times is None else float(np.ptp(times[recent]))
        # The first of them reaches back to a time that is not known.
        came = float(self._counts[recent[1:]].sum())
        return (unit, came / elapsed) if elapsed and came > 0 else None

    @property
    def span(self) -> str:
        first, last = (self.labels[self.order[end]] for end in (0, -1))
        noun = f"{self._settings.block} " if self._days is None and self._settings.block is not None else ""
        return f"{noun}{first} to {last}" if first and last and first != last else ""

    @cached_property
    def _days(self) -> Floats | None:
        dates = dates_of(self.labels) if self._numbers is None else [None]
        return np.array([date.toordinal() for date in dates if date], np.float64) if all(dates) else None

    @cached_property
    def _numbers(self) -> Floats | None:
        numbers = list(map(parse_level, self.labels))
        return None if any(isinstance(one, str) for one in numbers) else np.array(numbers, np.float64)
