"""Which of a factor's known levels a cell means."""

import bisect
import difflib
import heapq
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import first_few
from fewtrials.tables.cells import (
    Cell,
    Level,
    fold,
    is_blank,
    is_label,
    parse_level,
    quote,
    readings,
    spell,
    tidy,
    unguard_formula,
)
from fewtrials.tables.column import CellProblem
from fewtrials.tables.dates import sure_day

# Admits a level that passed through float32 or a spreadsheet's ten digits, and little else.
RELATIVE_NOISE = 2.0**-23
# Admits 0.1 + 0.2 - 0.3 as the level 0, as a share of the distance to the next level.
NOISE_AT_ZERO = 1e-9
# Comparing spellings closely is slow, so only this many levels are compared in search of the nearest.
SHORTLIST = 500
_UNKNOWN = -1
_SEVERAL = -2


class Matcher:
    """Finds a cell's level by ever looser comparisons. The first one that finds anything decides."""

    def __init__(self, name: str, levels: Sequence[Level], usual_mark: str | None) -> None:
        self._name = name
        self._levels = levels
        self._usual_mark = usual_mark
        self._indexes: dict[Callable[[Cell], Hashable], dict[Hashable, int]] = {}

    def find_all(self, cells: list[Cell], missing: int | None) -> list[int]:
        """Each cell's position among the levels. One that is no level gets `missing`, or is refused."""
        positions = []
        for index, cell in enumerate(cells):
            found = self._find(cell)
            if found == _SEVERAL:
                raise CellProblem(
                    index, f"{quote(cell)} fits more than one level. Spell it exactly as the level is."
                )
            if found == _UNKNOWN:
                if missing is None:
                    raise CellProblem(index, self._complaint(cell))
                found = missing
            positions.append(found)
        return positions

    def far_from_all(self, numbers: Floats) -> Mask:
        """Which of these plain numbers are surely no level, however their marks and signs are read."""
        far = ~np.isnan(numbers)
        levels = np.array([0, *(value for value, _ in self._numbers if abs(value) < 1e300)], np.float64)
        levels.sort()
        reach = np.where(levels, 2 * RELATIVE_NOISE * np.abs(levels), 0)
        reach[levels == 0] = 2 * NOISE_AT_ZERO * (np.abs(levels).max() or 1)
        for scale in (1, 1000, 0.01, 10):  # 1,234 may be thousands, 5% a fraction, and 1,234% both
            rows = np.flatnonzero(far)
            scaled = np.clip(numbers[rows], -1e300, 1e300) * scale
            above = np.searchsorted(levels, scaled).clip(max=len(levels) - 1)
            for nearest in (above, above - 1):
                far[rows[np.abs(scaled - levels[nearest]) <= reach[nearest]]] = False
        return far

    def _find(self, cell: Cell) -> int:
        for key in (_typed, spell, tidy, fold, _unguarded, sure_day):
            if (found := self._by_key(key, cell)) != _UNKNOWN:
                return found
        return self._by_number(cell)

    def _complaint(self, cell: Cell) -> str:
        shown = first_few(self._levels, 8, quote)
        if is_blank(cell):
            return (
                f"the cell is blank. Fill in one of the levels of {self._name} ({shown}), or remove the row."
            )
        return (
            f"{quote(cell)} is not a level of {self._name}; the nearest is {quote(self._nearest(cell))}. "
            f"Correct the cell, or remove the row. The levels are {shown}."
        )

    def _by_key(self, key: Callable[[Cell], Hashable], cell: Cell) -> int:
        wanted = key(cell)
        if wanted is None:
            return _UNKNOWN
        if key not in self._indexes:
            index = self._indexes[key] = {}
            for position, found in enumerate(map(key, self._levels)):
                index[found] = _SEVERAL if found in index else position
        return self._indexes[key].get(wanted, _UNKNOWN)

    def _by_number(self, cell: Cell) -> int:
        if not self._numbers:
            return _UNKNOWN
        found = {position for number in self._meanings(cell) for position in self._near(number)}
        return _SEVERAL if len(found) > 1 else found.pop() if found else _UNKNOWN

    def _meanings(self, cell: Cell) -> Iterable[float]:
        if not isinstance(cell, str):
            return [cell] if isinstance(cell, int | float) else []
        if cell.strip().endswith("%"):
            return [number / scale for number in readings(cell.strip()[:-1]).values() for scale in (1, 100)]
        if is_label(cell) and any(isinstance(level, str) for level in self._levels):
            return []
        options = readings(cell)
        if (
            self._usual_mark
            and self._usual_mark in cell
            and self._near(options.get(self._usual_mark, float("nan")))
        ):
            return [options[self._usual_mark]]
        return options.values()

    def _near(self, number: float) -> list[int]:
        start = bisect.bisect_left(self._numbers, (number, _UNKNOWN))
        around = self._numbers[max(start - 2, 0) : start + 2]
        if equal := [position for value, position in around if value == number]:
            return equal
        if not isinstance(number, float) or number.is_integer():
            return []  # a whole number is exact: one long identifier is not its neighbour
        floor = NOISE_AT_ZERO * min((abs(value) for value, _ in around if value), default=1)
        return [
            place for value, place in around if abs(value - number) <= (RELATIVE_NOISE * abs(value) or floor)
        ]

    @cached_property
    def _numbers(self) -> list[tuple[float, int]]:
        values = map(_number_or_nothing, self._levels)
        return sorted((value, position) for position, value in enumerate(values) if value is not None)

    def _nearest(self, cell: Cell) -> Level:
        options = list(readings(spell(cell)).values())
        numbers = [(readings(spell(level)).get("."), level) for level in self._levels] if options else []
        if gaps := [(abs(value - options[0]), level) for value, level in numbers if value is not None]:
            return min(gaps, key=lambda gap: gap[0])[1]
        folded = {fold(level)[:100]: level for level in self._levels}
        text = fold(cell)[:100]
        pieces = {text[start : start + 3] for start in range(len(text))}
        likely = heapq.nlargest(SHORTLIST, folded, key=lambda label: sum(piece in label for piece in pieces))
        close = difflib.get_close_matches(text, likely, 1, cutoff=0)
        return folded[close[0]]


def _typed(cell: Cell) -> Hashable:
    return isinstance(cell, bool), cell


def _unguarded(cell: Cell) -> str:
    """A sheet that went on into a workbook or a data frame still has the apostrophes that we wrote."""
    return fold(unguard_formula(spell(cell)))


def _number_or_nothing(level: Cell) -> float | None:
    value = parse_level(level) if isinstance(level, str) else level
    return value if isinstance(value, int | float) else None
