"""The trade-offs between a study's outcomes: charts of them, and a table of the steps along the front."""

from itertools import combinations

import numpy as np

from fewtrials.arrays import Floats, Ints, spaced
from fewtrials.record.sheets import beside
from fewtrials.report.axis import Axis
from fewtrials.report.campaign_words import step
from fewtrials.report.curves import MOST_DOTS, Curves, Marker, curve, guides
from fewtrials.report.phrases import chance, counted, variant
from fewtrials.report.standings import Standings

MOST_CHARTS = 6
# Numbers on a chart keep this far apart, in percent of its width and height.
LABEL_ROOM = 9


def front_charts(standings: Standings) -> list[Curves]:
    """Each pair of up to three objectives, or else the first against each other; then against each limit."""
    outcomes = [one for one in standings.outcomes if one.informed]
    if standings.assessment.leader is None or len(outcomes) < 2:
        return []
    pairs = [(outcomes[0], other) for other in outcomes[1:]]
    if len(objectives := standings.objectives) == 3:
        pairs[:2] = combinations(objectives, 2)
    return [_chart(standings, across, up) for up, across in pairs[:MOST_CHARTS]]


def steps(standings: Standings, most: int) -> dict[str, list[str]]:
    """The front as text, or an even spread along it. Each step starts from the nearest member above."""
    front = standings.front
    numbers = spaced(len(front), most) + 1
    rows = front[numbers - 1]
    merits = np.column_stack([one.merits[rows] for one in standings.objectives])
    merits /= np.where((spans := np.ptp(merits, axis=0)) > 0, spans, 1)
    moves = [""]
    for place in range(1, len(rows)):
        start = place - 1 - int(np.abs(merits[:place] - merits[place]).sum(axis=1)[::-1].argmin())
        origin = f" (from {numbers[start]})" if start < place - 1 else ""
        moves.append(step(standings, rows[start], rows[place]) + origin)
    table = {"": list(map(str, numbers))}
    for one in standings.outcomes:
        table[one.response.name] = list(map(one.units.value, one.estimates[rows].tolist()))
    for name, levels in standings.space.columns(standings.points[rows]).items():
        table[name] = ["" if level is None else str(level) for level in levels]
    ours = {}
    if standings.assessment.meeting is not None:
        ours["feasible"] = list(map(chance, standings.meeting[rows].tolist()))
    ours |= {"runs": list(map(str, standings.counts[rows])), "step": moves}
    return beside(table, ours)


def _chart(standings: Standings, across: Standings, up: Standings) -> Curves:
    front = standings.front
    others = np.setdiff1d(np.flatnonzero(standings.available & (standings.counts > 0)), front)
    x_axis, y_axis = (_axis(one, front, others) for one in (across, up))
    shown = others[x_axis.holds(across.estimates[others]) & y_axis.holds(up.estimates[others])]
    hidden, shown = len(others) - min(len(shown), MOST_DOTS), shown[spaced(len(shown), MOST_DOTS)]

    def marker(row: int, kind: str, number: str = "") -> Marker:
        figures = [f"{one.response.name} {one.units.value(one.estimates[row])}" for one in (up, across)]
        label = f"{variant(standings.describe(row))}: {', '.join(figures)}"
        x, y = ((one.estimates[row], *(one.interval(row) if row in front else ())) for one in (across, up))
        return Marker.at(x_axis, y_axis, x, y, kind, label, number)

    markers = [marker(row, "misses" if standings.meeting[row] < 0.5 else "other") for row in shown.tolist()]
    numbered, members = np.zeros((0, 2)), []
    for place, row in enumerate(front.tolist()):
        at = np.array([x_axis.place(across.estimates[row]), y_axis.place(up.estimates[row])])
        if clear := standings.trades_off and (np.abs(numbered - at).max(axis=1) > LABEL_ROOM).all():
            numbered = np.vstack([numbered, at])
        members.append(marker(row, "member" if place else "leader", str(place + 1) if clear else ""))
    pair = [one.response.name for one in standings.objectives] == [up.response.name, across.response.name]
    joined = pair and across.response.target is None and up.response.target is None
    return Curves(
        "",
        _heading(across),
        x_axis.ticks(),
        y_axis.ticks(),
        [curve("", x_axis, y_axis, across.estimates[front], up.estimates[front])] if joined else [],
        up_label=_heading(up),
        guides=guides(across.response, x_axis, upright=False) + guides(up.response, y_axis, upright=True),
        markers=markers + members[::-1],
        note=f"Not shown: {counted(hidden, 'other variant')}." if hidden else "",
    )


def _axis(outcome: Standings, front: Ints, others: Ints) -> Axis:
    """The front, the limits, and all others but a tail of bad ones that would flatten the front."""
    own, response = outcome.estimates[front], outcome.response
    values = outcome.estimates[others]
    gaps: Floats = np.maximum(own.min() - values, values - own.max()).clip(0)
    reach = max(2 * np.ptp(own), 4 * float(np.quantile(gaps, 0.75)) if len(gaps) else 0) or np.inf
    ends = np.r_[outcome.lows[front], outcome.highs[front]].clip(own.min() - reach, own.max() + reach)
    marks = [x for x in (*response.allowed, response.target) if x is not None]
    # A limit that nothing comes near is of no interest, unless it is missed.
    missed = not (response.allowed[0] <= own.min() and own.max() <= response.allowed[1])
    marks = [x for x in marks if missed or x == response.target or np.abs(own - x).min() <= 2 * reach]
    return Axis.around([*own, *ends, *values[gaps <= reach], *marks], rate=response.rate)


def _heading(outcome: Standings) -> str:
    response = outcome.response
    if not response.objective:
        return " and ".join(map(str, response.limits))
    if response.target is not None:
        return f"{response.name}, aiming at {response.target:.10g}"
    return f"{response.name}, {'higher' if response.sign > 0 else 'lower'} is better"
