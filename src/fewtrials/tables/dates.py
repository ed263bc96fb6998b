"""The day that a cell names, in the spellings that spreadsheets and people use."""

import datetime
import re
from contextlib import suppress

from fewtrials.tables.cells import Cell, fold

_MIDNIGHT = re.compile(r"[ t](0?0:00(:00(\.0+)?)?|12:00(:00)? ?am) ?(z|utc|[+-]\d\d:?\d\d)?$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]|(?=\d{4}$)) ?(\d\d?)\2 ?(\d\d?)\.?")
# With a short year, 1-2-10 and 1.2.10 are more likely a plot and a version than a day.
_YEAR_LAST = re.compile(r"(?=.*/|.*\d{4}$|\d\d.\d\d.)(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY = r"(?P<day>\d\d?)(st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_NAMED = [
    re.compile(rf"{_DAY}( of |[-/ ])?{_MONTH},?[-/ ]?(?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"{_MONTH}[-/ ]{_DAY}(, ?|[-/ ])(?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}"),
]
_SERIAL_START = datetime.date(1899, 12, 30)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)


def days(cell: Cell) -> tuple[datetime.date | None, datetime.date | None]:
    """The day if the day comes before the month, and if it comes after. Most spellings give one day."""
    text = _WEEKDAY.sub("", _MIDNIGHT.sub("", fold(cell)))
    if match := _YEAR_FIRST.fullmatch(text):
        day = _day(match[1], int(match[3]), match[4])
        return day, day
    if match := _YEAR_LAST.fullmatch(text):
        first, separator, second, year = match.groups()
        day_first, month_first = _day(year, int(second), first), _day(year, int(first), second)
        return (day_first, day_first) if separator == "." and day_first else (day_first, month_first)
    for pattern in _NAMED:
        if match := pattern.fullmatch(text):
            month = next((n for n, name in enumerate(_MONTHS, 1) if name.startswith(match["month"])), 0)
            day = _day(match["year"], month, match["day"])
            return day, day
    return None, None


def sure_day(cell: Cell) -> datetime.date | None:
    """The day, if the cell can name only one."""
    found = set(days(cell)) - {None}
    return found.pop() if len(found) == 1 else None


def days_without_year(text: str) -> set[tuple[int, int]]:
    """The (month, day) that 5-Mar or 3/5 could be."""
    return {(day.month, day.day) for day in days(f"{text}/2000") if day}


def serial(day: datetime.date) -> str:
    """What a spreadsheet shows for a date that has lost its format."""
    return str((day - _SERIAL_START).days)


def from_serial(number: int) -> datetime.date:
    return _SERIAL_START + datetime.timedelta(number)


def _day(year: str, month: int, day: str) -> datetime.date | None:
    full_year = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 70 else 1900)
    with suppress(ValueError):
        if 1900 <= full_year < 2200:
            return datetime.date(full_year, month, int(day))
    return None
