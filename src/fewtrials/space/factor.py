"""One thing that can be varied, and its column in a table of points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.space.range import Range

Level: TypeAlias = str | int | float | bool

# A setting that misses a level by this share of the level, or of the way to the next one, is a run of it.
NEAR_LEVEL = 0.03
NEAR_GAP = 0.1


@dataclass(frozen=True)
class Factor:
    name: str
    levels: tuple[Level, ...]  # as the user gave them
    unrounded: tuple[float, ...] = ()  # what the first levels stand for, where they were rounded to be typed
    range: Range | None = None  # if there is one, the levels are its round settings
    descriptors: tuple[tuple[str, tuple[float | None, ...]], ...] = ()  # a name, and a number for each level

    @cached_property
    def numeric(self) -> bool:
        """Numbers with too many digits to be told apart as floats, such as barcodes, are labels."""
        numbers = [float(level) for level in self.levels if not isinstance(level, str | bool)]
        return len(set(numbers)) == len(self.levels)

    @property
    def continuous(self) -> bool:
        """Whether the settings between the levels may be run too."""
        return self.range is not None and self.range.step is None

    @cached_property
    def values(self) -> Floats:
        """Each level as it stands in a point."""
        return np.array(self.levels if self.numeric else range(len(self.levels)), dtype=np.float64)

    @cached_property
    def positions(self) -> dict[Level, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def codes(self, column: Floats) -> Ints:
        """Each value's position among the levels, or -1 where it is off the grid."""
        places = self._order.take(self.ascending.searchsorted(column), mode="clip")
        return np.where(self.values[places] == column, places, -1)

    def holds(self, column: Floats) -> Mask:
        """Which values are settings that may be run."""
        if self.range is None:
            return self.codes(column) >= 0
        inside = (self.range.low <= column) & (column <= self.range.high)
        if self.range.step is None:
            return inside
        steps = (column - self.range.low) / self.range.step
        missed = np.abs(steps - np.rint(steps)) * self.range.step
        return np.asarray(inside & (missed <= 1e-14 * np.abs(self.values).max()))

    def nearest(self, column: Floats) -> Floats:
        return self.ascending[self._halfway.searchsorted(column)]

    def written(self, column: Floats) -> list[Level]:
        """As the user gave them: 6 never turns into 6.0."""
        codes = self.codes(column)
        cells, whole = self._objects[codes], self._whole
        cells[codes < 0] = [int(x) if whole and x.is_integer() else x for x in column[codes < 0].tolist()]
        cells[np.isnan(column)] = None  # the factor does not apply
        return list(cells)

    def numbers(self, column: Floats) -> Floats:
        """For arithmetic, in which three thirds make 1."""
        if not self.unrounded:
            return column
        codes = self.codes(column)
        return np.where(codes < 0, column, np.r_[self.unrounded, self.values[len(self.unrounded) :]][codes])

    def described(self, name: str, column: Floats) -> Floats:
        """That descriptor of each value's level; NaN where it is not known."""
        return np.array([*dict(self.descriptors)[name], None], np.float64)[self.codes(column)]

    def intended(self, column: Floats) -> Floats:
        """Each value, or the level that it only just misses, as a weighing of 79.6 misses 80."""
        if not self.numeric:
            return column
        if self.range is not None and self.continuous:
            inside = column.clip(self.range.low, self.range.high)
            if (inside == column).all():
                return column
            return np.where(np.abs(column - inside) <= self.reach(inside), inside, column)
        levels, nearest = self.ascending, self._halfway.searchsorted(column)
        gaps = np.diff(levels) if len(levels) > 1 else np.zeros(1)
        gap = gaps[(np.searchsorted(levels, column) - 1).clip(0, len(gaps) - 1)]
        reach = np.maximum(NEAR_LEVEL * np.abs(levels[nearest]), NEAR_GAP * gap)
        return np.where(np.abs(column - levels[nearest]) <= reach, levels[nearest], column)

    def reach(self, settings: Floats) -> Floats:
        """By how much a run may miss each of these settings of a range, and still be a run of it."""
        low, high = self.values[[0, -1]]
        span = (
            settings * np.log(high / low)
            if self.range and self.range.log
            else np.full(settings.shape, high - low)
        )
        return np.asarray(NEAR_LEVEL * span)

    @cached_property
    def ascending(self) -> Floats:
        return self.values[self._order]

    @cached_property
    def _objects(self) -> np.ndarray:
        return np.array(self.levels, dtype=object)

    @cached_property
    def _whole(self) -> bool:
        return not any(isinstance(x, float) for x in (self.levels[:1] if self.range else self.levels))

    @cached_property
    def _halfway(self) -> Floats:
        return (self.ascending[1:] + self.ascending[:-1]) / 2

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.values)


def describe(factors: Sequence[Factor], point: Floats) -> dict[str, Level]:
    return {factor.name: factor.written(point[place, None])[0] for place, factor in enumerate(factors)}
