"""A column of outcomes or counts as numbers. What could be read in two ways is refused."""

import math
import re
from collections.abc import Collection

from fewtrials.tables.cells import Cell, fold, quote, readings
from fewtrials.tables.column import CellProblem

_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_LIMIT = re.compile(r"\s*(?:(?P<below><=?|[\u2264\u2a7d\uff1c])|>=?|[\u2265\u2a7e\uff1e])(?P<limit>.*\d.*)")
_IN_PERCENT = re.compile(r"%|percent|pct", re.IGNORECASE)


class TwoReadings(CellProblem):
    """A mark may be a decimal one, or group thousands."""


def read_numbers(
    cells: list[Cell], name: str, words: Collection[str], usual_mark: str | None, *, whole: bool
) -> list[float]:
    """Each cell's number, or NaN where it is blank or one of `words`."""
    written = cells
    if _IN_PERCENT.search(name):
        cells = [re.sub(r"(?<=\d)\s*%\s*$", "", cell) if isinstance(cell, str) else cell for cell in cells]
    signed = [cell != bare for cell, bare in zip(written, cells, strict=True)]
    found = resolve_marks(cells, usual_mark or ("." if any(signed) else None), whole=whole)
    if any(signed):
        _refuse_fractions(written, found, signed)
    skipped = {"", *map(fold, words)}
    # A FALSE among numbers is a formula with a branch missing, and no zero.
    truths = {} if any(number is not None for number in found) else _TRUTH
    # With no pass beside it, a fail may as well be a run that went wrong.
    if truths and "pass" in map(fold, cells):
        truths = truths | {"pass": 1.0, "fail": 0.0}
    numbers = []
    for index, (cell, number) in enumerate(zip(cells, found, strict=True)):
        if number is None:
            if fold(cell) not in skipped and fold(cell) not in truths:
                raise CellProblem(index, _not_a_number(cell, words))
            number = truths.get(fold(cell), math.nan)
        numbers.append(float(number))
    return numbers


def _refuse_fractions(cells: list[Cell], numbers: list[int | float | None], signed: list[bool]) -> None:
    """To a spreadsheet 45% is 0.45, so the 0.52 beside it may be 52%."""
    for index, number in enumerate(numbers):
        if number and abs(number) <= 1 and not signed[index]:
            raise CellProblem(
                index,
                f"{quote(cells[index])} beside {quote(cells[signed.index(True)])} could mean "
                f"{100 * number:g}% or {number:g}%. Write a percent sign in all of the column, or in none.",
            )


def split_limits(cells: list[Cell]) -> tuple[list[Cell], list[int]]:
    """The cells without the sign of <0.5 or >100, and -1 for each that is below its number, +1 above."""
    found = [_LIMIT.fullmatch(cell) if isinstance(cell, str) else None for cell in cells]
    found = [match if match and readings(match["limit"].rstrip("% ")) else None for match in found]
    return (
        [match["limit"] if match else cell for cell, match in zip(cells, found, strict=True)],
        [0 if not match else -1 if match["below"] else 1 for match in found],
    )


def resolve_marks(
    cells: list[Cell], usual_mark: str | None, *, whole: bool = False
) -> list[int | float | None]:
    """Each cell's number, or None. Cells such as 1,5 or 2.25 tell how the 1,234 beside them is meant."""
    numbers: list[int | float | None] = []
    shown, doubtful = set(), []
    for index, cell in enumerate(cells):
        options = readings(cell) if isinstance(cell, str) else None
        if not options:
            numbers.append(_typed_number(cell))
            continue
        mark, number = options.popitem()
        numbers.append(number)
        if not options:
            shown.add(mark)
        elif options["."] != number:
            doubtful.append(index)
    for index in doubtful:
        text = str(cells[index])
        options, settled = readings(text), _mark_of(text, shown, usual_mark, whole)
        if settled is None:
            small, large = sorted(options.values(), key=abs)
            raise TwoReadings(
                index,
                f"{quote(text)} could mean {large} or {small:g}. Write {large} for the first, "
                f"or {small:.4f} for the second.",
            )
        numbers[index] = options[settled]
    return numbers


def _mark_of(text: str, shown: set[str], usual_mark: str | None, whole: bool) -> str | None:
    """The decimal mark for text with one separator before its last three digits, if anything settles it."""
    if shown:
        mark = next(iter(shown))
        # The file's own decimal mark is never taken to group thousands.
        return mark if len(shown) == 1 and (mark in text or mark == usual_mark) else None
    if whole:
        return "." if "," in text else "," if usual_mark == "," else None
    return usual_mark if usual_mark and usual_mark in text else None


def _typed_number(cell: Cell) -> int | float | None:
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return None
    return cell if abs(cell) < 1e308 else None


def _not_a_number(cell: Cell, words: Collection[str]) -> str:
    if isinstance(cell, str) and cell.strip().endswith("%") and (found := readings(cell.strip()[:-1])):
        points = next(iter(found.values()))
        return (
            f"{quote(cell)} could mean {points:g} or {points / 100:g}. Write it as a plain number with no "
            "percent sign or format, on the same scale as the other results."
        )
    choices = f", write {next(iter(words))!r}" if words else ""
    return f"{quote(cell)} is not a finite number. Write a plain number{choices}, or leave the cell blank."
