"""A chart's axis in percent of its length, so that a chart fits any page and its text keeps its size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fewtrials.arrays import Floats, Mask

# More would collide on a phone.
MOST_TICKS = 6
# Keeps the outermost marks off the edge, as a share of the range.
PADDING = 0.06


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    rate: bool = False

    @classmethod
    def around(cls, values: Iterable[float], *, rate: bool = False) -> "Axis":
        finite = [float(value) for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        size = max(abs(low), abs(high))
        padding = PADDING * (high - low if high - low > 1e-12 * size else size or 1)
        return cls(low - padding, high + padding, rate)

    def place(self, value: float) -> float:
        """From 0 to 100. What lies beyond the axis is placed at its end."""
        return round(100 * min(max((float(value) - self.low) / (self.high - self.low), 0), 1), 2)

    def holds(self, values: Floats) -> Mask:
        return (self.low <= values) & (values <= self.high)

    def ticks(self, *, least_step: float = 0) -> list[tuple[float, str]]:
        """Round values, each with its place and its label."""
        rough = max((self.high - self.low) / MOST_TICKS, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= rough)
        values = (step * n for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1))
        return [(self.place(value), self._label(value)) for value in values]

    def _label(self, value: float) -> str:
        if self.rate:
            return f"{100 * value:z.10g}%"
        for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if 10 * size <= self.high - self.low < 1e4 * size and value:
                return f"{value / size:,.10g}{suffix}"
        return f"{value:z,.13g}"
