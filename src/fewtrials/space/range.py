"""A numeric factor that may take any setting between two ends, and the round settings that are planned."""

import math
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral

import numpy as np

from fewtrials.checks import as_number
from fewtrials.errors import InputError

# A range is planned in about this many steps, and a finer `step` in multiples that make at most that many.
STEPS, MOST_STEPS = 100, 4_000
# A list of ranges has the first of these level counts that keeps it comfortable. Each keeps the midpoint,
# and steps that are round if the ends are.
COARSE_LEVELS = (11, 5, 3)
COMFORTABLE_GRID = 20_000
# Significant digits kept of a coarse step, where it does not come out even.
STEP_DIGITS = 4


class Spaced(list[int | float]):
    """Evenly spaced levels, rounded so that they can be typed."""

    def __init__(self, levels: list[int | float], unrounded: list[float]) -> None:
        super().__init__(levels)
        self.unrounded = () if levels == unrounded else tuple(unrounded)


@dataclass(frozen=True)
class Range:
    """Any setting from `low` to `high`, or with `step`, any that is a whole number of steps above `low`.

    With `log`, ratios matter and not differences: 1 is the middle of 0.1 to 10.
    """

    low: float
    high: float
    _: KW_ONLY
    step: float | None = None
    log: bool = False

    def __post_init__(self) -> None:
        for name in ("low", "high", *(() if self.step is None else ("step",))):
            number = as_number(given := getattr(self, name), f"A range's {name}")
            # By way of text, so that a float32 0.1 stays 0.1.
            number = float(str(given)) if isinstance(given, np.floating) else number
            object.__setattr__(self, name, int(given) if isinstance(given, Integral) else number)
        ends, size = f"{self.low} to {self.high}", max(abs(self.low), abs(self.high))
        if self.low >= self.high:
            raise InputError(f"A range must run from low to high, not from {ends}.")
        if not 1e-100 < size < 1e100 or self.high - self.low < 1e-11 * size:
            raise InputError(f"The range {ends} has too many digits; use other units, or another origin.")
        if self.step is not None and not 0 < exact(self.step) <= self._width:
            raise InputError(f"The step of the range {ends} must be above 0 and fit in it, not {self.step}.")
        if self.log not in (True, False):
            raise InputError(f"log must be True or False, not {self.log!r}.")
        if self.log and self.low <= 0:
            raise InputError(f"A log range must lie above 0, but this one runs from {ends}.")

    @cached_property
    def unit(self) -> Fraction:
        """The step of a plan: as given, or 1 or 5 times a power of ten."""
        if self.step is not None:
            return exact(self.step)
        aim = math.log10(self._width / STEPS)
        options = (multiple * Fraction(10) ** math.floor(aim) for multiple in (1, 5, 10))
        return min(options, key=lambda option: abs(math.log10(option) - aim))

    @cached_property
    def levels(self) -> tuple[int | float, ...]:
        """The settings that are planned, in ascending order. They include the ends and the middle."""
        low, high, unit = exact(self.low), exact(self.high), self.unit
        if self.log:
            settings = self._geometric(STEPS + 1)
        elif self.step is None:
            inner = (unit * count for count in range(math.ceil(low / unit), math.floor(high / unit) + 1))
            settings = [low, *inner, (low + high) / 2, high]
        else:
            last = self._width // unit
            counts = [*range(0, last, math.ceil(last / MOST_STEPS)), last // 2, last]
            settings = [low + unit * count for count in counts]
        return tuple(sorted(set(map(self._typed, settings))))

    def coarse(self, count: int) -> Spaced:
        """This many evenly spaced levels, or fewer if the steps are few."""
        low, step = exact(self.low), self._width / (count - 1)
        if self.log or self.step is not None:
            settings = self._geometric(count) if self.log else [low + step * n for n in range(count)]
            levels = sorted({self._typed(self._stepped(setting)) for setting in settings})
            return Spaced(levels, levels)
        decimals = max(0, STEP_DIGITS - 1 - math.floor(math.log10(step)))
        inner = (low + round(step * position, decimals) for position in range(1, count - 1))
        levels = [self._typed(setting) for setting in (low, *inner, exact(self.high))]
        return Spaced(levels, [float(low + step * position) for position in range(count)])

    @property
    def _width(self) -> Fraction:
        return exact(self.high) - exact(self.low)

    def _geometric(self, count: int) -> list[Fraction]:
        ratio = math.log(self.high / self.low) / STEPS
        digits = max(2, 1 - math.floor(math.log10(ratio) + 0.5))
        inner = (Fraction(f"{x:.{digits}g}") for x in np.geomspace(self.low, self.high, count)[1:-1])
        ends = exact(self.low), exact(self.high)
        return [self._stepped(x) for x in (*ends, *inner) if ends[0] <= x <= ends[1]]

    def _stepped(self, setting: Fraction) -> Fraction:
        if self.step is None:
            return setting
        low = exact(self.low)
        return low + self.unit * min(round((setting - low) / self.unit), self._width // self.unit)

    def _typed(self, setting: Fraction) -> int | float:
        whole = isinstance(self.low, int) and isinstance(self.high, int) and setting.denominator == 1
        return int(setting) if whole else float(setting)


def exact(number: float) -> Fraction:
    """As it is printed: 0.1 is a tenth."""
    return Fraction(str(number))


def coarse_count(listed: int, ranges: int) -> int:
    """The levels that each range gets in a list, beside this many combinations of the other factors."""
    return next((n for n in COARSE_LEVELS if listed * n**ranges <= COMFORTABLE_GRID), COARSE_LEVELS[-1])
