"""Variants, counts and outcomes as they are written in a sentence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fewtrials.space.factor import Level

NAMES_SHOWN = 8


def variant(levels: Mapping[str, Level]) -> str:
    return ", ".join(f"{name}={level}" for name, level in levels.items() if level not in ("", None))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def listed(names: Sequence[str], last: str = "and") -> str:
    if len(names) > NAMES_SHOWN:
        names = [*names[: NAMES_SHOWN - 1], f"{len(names) - NAMES_SHOWN + 1:,} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else names[0]


def chance(probability: float, confidence: float = 0.99) -> str:
    """Rounded down, and never beyond what replays have borne out, unless the user has asked for more."""
    if probability >= (most := max(confidence, 0.99)):
        return f"over {percent(most)}"
    if probability < 0.01:
        return "under 1%"
    digits = 100 if probability < 0.9 else 1000 if probability < 0.999 else 10**6
    return percent(math.floor(probability * digits + 1e-9) / digits)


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
