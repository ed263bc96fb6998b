"""What each of a report's charts shows, as places and labels that the template lays out."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fewtrials.models.effects import Effect
from fewtrials.report.axis import Axis
from fewtrials.report.checkpoints import Checkpoint
from fewtrials.report.curves import Guide, Ticks, guides
from fewtrials.report.phrases import Units, chance, counted, variant
from fewtrials.report.standings import Standings
from fewtrials.space.factor import Level

# Each is about as much as can be taken in at a glance.
MOST_LEADERS = 10
MOST_LEVELS = 12
# In a range, the best settings that were never run are much alike.
MOST_PREDICTED = 2
# A longer label goes above its bar, as it would not fit beside it on a phone.
LONG_LABEL = 16


@dataclass(frozen=True)
class Mark:
    """An estimate and its interval, as text and as places on an axis."""

    estimate: str
    interval: str
    at: float | None
    start: float
    end: float
    whole: bool  # the axis holds all of the interval

    @classmethod
    def of(cls, estimate: float, low: float, high: float, axis: Axis, units: Units) -> "Mark":
        bounded = math.isfinite(high - low)
        return cls(
            estimate=units.value(estimate),
            interval=f"{units.value(low)} to {units.value(high)}" if bounded else "no interval yet",
            at=axis.place(estimate) if math.isfinite(estimate) else None,
            start=axis.place(low) if bounded else 0,
            end=axis.place(high) if bounded else 100,
            whole=axis.low <= low and high <= axis.high,
        )


@dataclass(frozen=True)
class Leader:
    levels: dict[str, Level]
    status: str
    mark: Mark
    evidence: str
    others: list[tuple[str, str]]


@dataclass(frozen=True)
class Bar:
    level: Level
    shift: str
    start: float
    end: float
    good: bool


@dataclass(frozen=True)
class EffectChart:
    factor: str
    spread: str
    interval: str
    zero: float
    bars: list[Bar]
    left_out: int

    @property
    def wordy(self) -> bool:
        return any(len(str(bar.level)) > LONG_LABEL for bar in self.bars)


@dataclass(frozen=True)
class RoundMark:
    checkpoint: Checkpoint
    leader: str
    chance: str
    across: float
    mark: Mark


def ranked_by(standings: Standings) -> Standings:
    """The first objective, once it has results."""
    return next(iter(standings.objectives), standings)


def leaders(standings: Standings) -> tuple[list[Leader], Ticks, list[Guide]]:
    if standings.assessment.leader is None:
        return [], [], []
    rows, first = standings.ranked(standings.available, MOST_PREDICTED)[:MOST_LEADERS], ranked_by(standings)
    figures = np.column_stack([first.estimates[rows], first.lows[rows], first.highs[rows]])
    response = first.response
    target = [] if response.target is None else [response.target]
    axis = Axis.around([*figures.ravel().tolist(), *target], rate=response.rate)

    def mark(estimate: float, low: float, high: float) -> Mark:
        found = Mark.of(estimate, low, high, axis, first.units)
        return replace(found, interval=f"known {response.name}") if response.known else found

    found = [
        Leader(
            {name: level for name, level in standings.describe(row).items() if level not in ("", None)},
            _status(standings, row),
            mark(*three),
            _evidence(first, row) if np.isfinite(first.observed[row]) else _runs(standings, row),
            _other_figures(standings, first, row),
        )
        for row, three in zip(rows.tolist(), figures.tolist(), strict=True)
    ]
    return found, axis.ticks(), guides(response, axis, upright=False)


def effects(standings: Standings) -> list[EffectChart]:
    """All on one scale, so that the factors can be compared by eye."""
    axis = Axis.around(shift for effect in standings.effects for shift in effect.shifts)
    return [_effect_chart(effect, axis, standings) for effect in standings.effects]


def progress(checkpoints: list[Checkpoint], units: Units) -> tuple[list[RoundMark], Ticks, Ticks]:
    """The rounds that had a leader, and the ticks across and up."""
    led = [
        (one, (one.estimate, *one.interval))
        for one in checkpoints
        if one.estimate is not None and math.isfinite(one.estimate) and one.interval
    ]
    if not led:
        return [], [], []
    across = Axis.around([0, *(one.observations for one, _ in led)])
    # The first rounds' intervals can be so wide that they would flatten all the rest.
    reach = 3 * min((high - low for _, (_, low, high) in led if high - low < math.inf), default=0)
    up = Axis.around(
        (min(max(value, figures[0] - reach), figures[0] + reach) for _, figures in led for value in figures),
        rate=units.rate,
    )
    rounds = [
        RoundMark(
            one,
            variant(one.leader or {}),
            "" if one.probability is None else chance(one.probability),
            across.place(one.observations),
            Mark.of(*figures, up, units),
        )
        for one, figures in led
    ]
    return rounds, across.ticks(least_step=1), up.ticks()


def _status(standings: Standings, row: int) -> str:
    """The ranking's, but where that would contradict the chart beside it."""
    status = str(standings.statuses(np.array([row]))[0])
    if status == "leader" and standings.meeting[row] < 0.5:
        return "nearest"
    ahead = not standings.trades_off and standings.merits[row] > standings.merits[standings.front[0]]
    return "close" if status == "behind" and ahead else status


def _other_figures(standings: Standings, first: Standings, row: int) -> list[tuple[str, str]]:
    others = [one for one in standings.outcomes if one is not first and one.informed]
    figures = [(one.response.name, one.units.value(one.estimates[row])) for one in others]
    if standings.assessment.meeting is not None:
        figures.append(("feasible", chance(standings.meeting[row])))
    return figures


def _runs(standings: Standings, row: int) -> str:
    count = int(standings.counts[row])
    return counted(count, "run") if count else str(standings.sources(np.array([row]))[0])


def _evidence(standings: Standings, row: int) -> str:
    count, mean = int(standings.assessment.shown.runs[row]), standings.units.value(standings.observed[row])
    if standings.units.rate:
        return f"{mean} of {count:,}"
    return f"{counted(count, 'run')}{', mean' if count > 1 else ':'} {mean}"


def _effect_chart(effect: Effect, axis: Axis, standings: Standings) -> EffectChart:
    response, units = standings.lead.response, standings.lead.units
    sign = response.sign if response.objective else 1
    pairs = [pair for pair in zip(effect.levels, effect.shifts, strict=True) if pair[0] != ""]
    if not next(factor for factor in standings.space.factors if factor.name == effect.factor).numeric:
        pairs.sort(key=lambda pair: -sign * pair[1])
    left_out = max(len(pairs) - MOST_LEVELS, 0)
    if left_out:
        del pairs[MOST_LEVELS // 2 : -MOST_LEVELS // 2]
    bars = [
        Bar(
            level,
            ("+" if shift > 0 else "") + units.gap(shift).removesuffix(" points"),
            axis.place(min(shift, 0)),
            axis.place(max(shift, 0)),
            sign * shift > 0,
        )
        for level, shift in pairs
    ]
    interval = " to ".join(map(units.gap, effect.interval)) if math.isfinite(effect.interval[1]) else ""
    return EffectChart(effect.factor, units.gap(effect.spread), interval, axis.place(0), bars, left_out)
