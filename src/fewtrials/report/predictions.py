"""Predictions with no more digits than their intervals support."""

import math

from fewtrials.record.sheets import Columns

# Where there is no interval to go by.
FEWEST_DIGITS = 3


def rounded(columns: Columns, outcomes: int) -> Columns:
    """The last columns are each outcome's estimates, lows and highs."""
    names, table = list(columns)[-3 * outcomes :], dict(columns)
    for own in (names[start : start + 3] for start in range(0, len(names), 3)):
        rows = [_rounded(*row) for row in zip(*(columns[name] for name in own), strict=True)]
        table |= {name: [row[place] for row in rows] for place, name in enumerate(own)}
    return table


def _rounded(estimate: float, low: float, high: float) -> list[float]:
    """To the second digit of the interval's half width."""
    figures, reach = (estimate, low, high), high / 2 - low / 2
    if not math.isfinite(reach) or reach <= 1e-10 * abs(estimate):
        return [float(f"{x:.{12 if math.isfinite(reach) else FEWEST_DIGITS}g}") for x in figures]
    return [round(x, 1 - math.floor(math.log10(reach))) + 0.0 for x in figures]
