"""What each of a report's charts shows, as places and labels that the template lays out."""

import math
from dataclasses import dataclass

import numpy as np

from fewtrials.models.effects import Effect
from fewtrials.report.axis import Axis
from fewtrials.report.checkpoints import Checkpoint
from fewtrials.report.phrases import Units, chance, counted, variant
from fewtrials.report.standings import Standings
from fewtrials.space.factor import Level

# Each is about as much as can be taken in at a glance.
MOST_LEADERS = 10
MOST_LEVELS = 12
MOST_POINTS = 600
# A longer label goes above its bar, as it would not fit beside it on a phone.
LONG_LABEL = 16

Ticks = list[tuple[float, str]]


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
class Round:
    checkpoint: Checkpoint
    leader: str
    chance: str
    across: float
    mark: Mark


@dataclass(frozen=True)
class Point:
    across: float
    up: float
    leads: bool
    label: str


def leaders(standings: Standings) -> tuple[list[Leader], Ticks]:
    if standings.assessment.leader is None:
        return [], []
    rows = standings.order[standings.available[standings.order]][:MOST_LEADERS]
    figures = np.column_stack([standings.estimates[rows], standings.lows[rows], standings.highs[rows]])
    axis = Axis.around(figures.ravel().tolist(), rate=standings.units.rate)
    return [
        Leader(
            standings.describe(row),
            "leader" if row == rows[0] else "rival" if standings.rivals[row] else "behind",
            Mark.of(estimate, low, high, axis, standings.units),
            _evidence(standings, row),
        )
        for row, (estimate, low, high) in zip(rows.tolist(), figures.tolist(), strict=True)
    ], axis.ticks()


def effects(standings: Standings) -> list[EffectChart]:
    """All on one scale, so that the factors can be compared by eye."""
    axis = Axis.around(shift for effect in standings.effects for shift in effect.shifts)
    return [_effect_chart(effect, axis, standings) for effect in standings.effects]


def progress(checkpoints: list[Checkpoint], units: Units) -> tuple[list[Round], Ticks, Ticks]:
    """The rounds that had a leader, and the ticks across and up."""
    led = [
        (one, (one.estimate, *one.interval))
        for one in checkpoints
        if one.estimate is not None and one.interval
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
        Round(
            one,
            variant(one.leader or {}),
            "" if one.probability is None else chance(one.probability),
            across.place(one.observations),
            Mark.of(*figures, up, units),
        )
        for one, figures in led
    ]
    return rounds, across.ticks(least_step=1), up.ticks()


def fit(standings: Standings) -> tuple[list[Point], Ticks]:
    """Each measured variant's estimate against its own mean: all, or an even spread down the ranking."""
    rows = standings.order[np.isfinite(standings.observed + standings.estimates)[standings.order]]
    if len(rows) > MOST_POINTS:
        rows = rows[np.linspace(0, len(rows) - 1, MOST_POINTS).astype(int)]
    estimates, observed = standings.estimates[rows].tolist(), standings.observed[rows].tolist()
    axis = Axis.around(estimates + observed, rate=standings.units.rate)
    points = [
        Point(
            axis.place(estimate),
            axis.place(mean),
            row == standings.assessment.leader,
            f"{variant(standings.describe(row))}: {_evidence(standings, row)}",
        )
        for row, estimate, mean in zip(rows.tolist(), estimates, observed, strict=True)
    ]
    return points[::-1], axis.ticks()  # the leader is drawn last, on top


def _evidence(standings: Standings, row: int) -> str:
    count, mean = int(standings.counts[row]), standings.units.value(standings.observed[row])
    if not count:
        return "never run"
    if standings.units.rate:
        return f"{mean} of {count:,}"
    return f"{counted(count, 'run')}{', mean' if count > 1 else ':'} {mean}"


def _effect_chart(effect: Effect, axis: Axis, standings: Standings) -> EffectChart:
    sign, units = standings.settings.sign, standings.units
    pairs = list(zip(effect.levels, effect.shifts, strict=True))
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
