"""Variants, counts and outcomes as they are written in a sentence."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from fewtrials.study.factors.space import Level


def variant(levels: Mapping[str, Level]) -> str:
    return ", ".join(f"{name}={level}" for name, level in levels.items())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def chance(probability: float) -> str:
    """Rounded down, so that it never reads surer than it is."""
    if probability >= 0.999:
        return "over 99.9%"
    if probability < 0.01:
        return "under 1%"
    return percent(
        math.floor(probability * 1000) / 1000 if probability > 0.9 else math.floor(probability * 100) / 100
    )


@dataclass(frozen=True)
class Units:
    """Writes outcomes with as many decimals as their uncertainty supports."""

    rate: bool
    uncertainty: float

    def value(self, value: float) -> str:
        if not math.isfinite(value):
            return "-"
        return f"{self._number(value)}%" if self.rate else self._number(value)

    def gap(self, gap: float) -> str:
        return f"{self._number(gap)} points" if self.rate else self._number(gap)

    def stated_gap(self, gap: float) -> str:
        """A gap that the user chose, with all its digits."""
        if not self.rate:
            return f"{gap:.10g}"
        return "1 point" if gap == 0.01 else f"{100 * gap:.10g} points"

    def _number(self, value: float) -> str:
        scale = 100 if self.rate else 1
        # With no noise, or no idea of it, there is nothing to round to.
        if not 1e-9 * abs(value) < self.uncertainty < math.inf:
            return f"{scale * value:.{4 if self.rate else 10 if abs(value) >= 1e6 else 6}g}"
        decimals = max(0, 1 - math.floor(math.log10(scale * self.uncertainty)))
        return f"{scale * value:z.{decimals}f}" if decimals < 9 else f"{scale * value:.4g}"
