"""The leaders on each level of the factors that are `across`, such as substrates."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, spaced
from fewtrials.record.settings import unused_name
from fewtrials.record.sheets import Columns
from fewtrials.report.axis import Axis
from fewtrials.report.curves import Curves, curve, guides
from fewtrials.report.phrases import variant
from fewtrials.report.rankings import level_table
from fewtrials.report.standings import Standings
from fewtrials.space.across import Across

# A chart has so many colours, and a phone room for so many columns.
LEADERS = 4
# Of more levels, a table shows the two ends, and a chart all.
MOST_ROWS, END_ROWS, CURVE_POINTS = 24, 6, 200


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str
    run: bool
    shade: float  # from 0 for the table's worst to 1
    misses: bool


@dataclass(frozen=True)
class LevelTable:
    outcome: str
    rows: list[tuple[str, list[Cell]]]
    left_out: int
    chart: Curves | None


def by_level(standings: Standings) -> tuple[list[str], list[LevelTable]]:
    """The leaders' names, and a table for each measured outcome."""
    if not (columns := level_table(standings, LEADERS)):
        return [], []
    leaders = standings.ranked(standings.counts > 0)[:LEADERS]
    found = (_table(outcome, columns, len(leaders)) for outcome in standings.outcomes if len(outcome.results))
    return [variant(standings.describe(row)) for row in leaders], list(filter(None, found))


def _table(outcome: Standings, columns: Columns, leaders: int) -> LevelTable | None:
    def figures(name: str) -> Floats:
        column = columns[unused_name(outcome.heading(name), outcome.whole_space.names)]
        return np.array(column, np.float64).reshape(leaders, -1)

    response, value, across = outcome.response, outcome.units.value, outcome.settings.across
    lows, highs, runs, values = map(figures, ("low", "high", "runs", "estimate"))
    if outcome.settings.evaluates:  # a proof predicts no single pair
        values = figures("observed")
        lows = highs = np.full(values.shape, np.nan)
    elif values.shape[1] > MOST_ROWS:  # levels that nothing was run with would all look average
        pairs = Across.of(outcome.whole_space, across)
        tried = pairs.level_of(outcome.results.points[outcome.results.point])
        values[:, ~np.isin(np.arange(values.shape[1]), tried)] = np.nan
    merits = response.sign * values if response.target is None else -np.abs(values - response.target)
    if not len(order := np.flatnonzero(np.isfinite(merits[0]))):
        return None
    order = order[np.lexsort((-np.nanmean(merits[:, order], axis=0), -merits[0, order]))]
    shown = order if len(order) <= MOST_ROWS else np.r_[order[:END_ROWS], order[-END_ROWS:]]
    shades = np.nan_to_num((merits - np.nanmin(merits)) / (np.nanmax(merits) - np.nanmin(merits) or 1))

    def cell(at: tuple[int, int]) -> Cell:
        interval = f"{value(lows[at])} to {value(highs[at])}" if np.isfinite(highs[at] - lows[at]) else ""
        misses = values[at] < response.allowed[0] or values[at] > response.allowed[1]
        return Cell(value(values[at]), interval, runs[at] > 0, shades[at], misses)

    rows = [
        (", ".join(str(columns[name][level]) for name in across), [cell((n, level)) for n in range(leaders)])
        for level in shown.tolist()
    ]
    left_out = len(order) - len(shown)
    return LevelTable(response.name, rows, left_out, _chart(outcome, values) if left_out else None)


def _chart(outcome: Standings, values: Floats) -> Curves:
    across, lines = Axis(0, 1, rate=True), []
    up = Axis.around(values.ravel().tolist(), rate=outcome.response.rate)
    for number, row in enumerate(values, 1):
        ranked = np.sort(row[np.isfinite(row)])
        ranked = ranked[spaced(len(ranked), CURVE_POINTS)]
        lines.append(curve(str(number), across, up, np.linspace(0, 1, len(ranked)), ranked))
    return Curves(
        "",
        "levels with results, from each leader's lowest to its highest",
        across.ticks(),
        up.ticks(),
        lines,
        up_label=outcome.response.name,
        guides=guides(outcome.response, up, upright=True),
    )
