"""Each lift's interval over time, for a test's report."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.record.sheets import Columns
from fewtrials.report.axis import Axis
from fewtrials.report.checkpoints import Checkpoint
from fewtrials.report.curves import Curves, curve
from fewtrials.report.readout_tables import Readings, unsigned

# Each is about as much as can be taken in at a glance.
MOST_CHARTS = 9
MOST_ROWS = 50
MOST_LOOKS = 60
# The first intervals are so wide that they would flatten the rest; the axis spans so many of the latest.
WIDTHS_SHOWN = 2.0


@dataclass(frozen=True)
class ReadoutSections:
    lifts: Columns
    left_out: int
    guardrails: Columns
    charts: list[Curves]
    looks: int

    @classmethod
    def of(cls, readings: Readings, progress: list[Checkpoint]) -> "ReadoutSections":
        checks = readings.checks([readings.control, *readings.ranked[:MOST_ROWS].tolist()])
        guardrails: Columns = {
            "variant": [readings.name(check.variant) for check in checks],
            "requirement": [check.requirement for check in checks],
            "estimate and interval": [readings.figures(check) for check in checks],
            "status": [check.status for check in checks],
        }
        left_out, looks = max(len(readings.ranked) - MOST_ROWS, 0), len(readings.calendar.labels)
        return cls(
            readings.written(MOST_ROWS),
            left_out,
            guardrails if checks else {},
            _charts(readings, progress),
            looks,
        )


def _charts(readings: Readings, progress: list[Checkpoint]) -> list[Curves]:
    variants = readings.ranked[np.isfinite(readings.differences[0, readings.ranked])][:MOST_CHARTS]
    if not len(variants):
        return []
    counted, both = _replayed(readings, variants, progress) if progress else _by_blocks(readings, variants)
    differences, lifts = both[:3], both[3:]
    across = f"{readings.unit}s so far, {readings.calendar.span}".removesuffix(", ")
    # A lift on a control that may be 0 has no scale to be drawn on.
    relative = bool(np.isfinite(lifts[:, :, -1]).all())
    figures = lifts if relative else differences
    up = _axis(figures, rate=relative or readings.standings.units.rate)
    label = "lift" if relative else "difference"
    return [
        _chart(readings.name(variant), label, across, counted, figures[:, place], up)
        for place, variant in enumerate(variants.tolist())
    ]


def _by_blocks(readings: Readings, variants: Ints) -> tuple[Floats, Floats]:
    """The results at each look, and the six figures of the lifts by variant and look."""
    evidence, order = readings.evidence, readings.calendar.order
    looks = np.argsort(order) * min(len(order), MOST_LOOKS) // len(order)
    contrast, counted = evidence.over_time(variants, looks)
    risk, sign = evidence.goal.delta * evidence.share, readings.settings.sign
    figures = np.vstack([unsigned(contrast.interval(risk), sign), unsigned(contrast.lifts(risk), sign)])
    return counted, figures.reshape(6, len(variants), -1)


def _replayed(readings: Readings, variants: Ints, progress: list[Checkpoint]) -> tuple[Floats, Floats]:
    """Likewise, from the verdicts as they stood."""
    standings, figures = readings.standings, np.full((6, len(variants), len(progress)), np.nan)
    wanted = list(zip(*standings.space.columns(standings.points[variants]).values(), strict=True))
    for look, checkpoint in enumerate(progress):
        rows = {row[:-6]: row[-6:] for row in zip(*(checkpoint.lifts or {}).values(), strict=True)}
        figures[:, :, look] = np.transpose([rows.get(levels, [np.nan] * 6) for levels in wanted])
    return np.array([checkpoint.observations for checkpoint in progress], np.float64), figures


def _axis(figures: Floats, *, rate: bool) -> Axis:
    """One for all charts, so that they can be compared by eye."""
    estimates, lows, highs = figures[:, :, -1:]
    reach = np.nan_to_num(WIDTHS_SHOWN * (highs - lows), posinf=0)
    return Axis.around(
        [0, *np.clip(figures, estimates - reach, estimates + reach).ravel().tolist()], rate=rate
    )


def _chart(title: str, label: str, across_label: str, counted: Floats, figures: Floats, up: Axis) -> Curves:
    across, known = Axis(0, 1.03 * float(counted.max())), ~np.isnan(figures[0])
    estimates, *ends = figures[:, known].clip(up.low, up.high)
    lines = [
        curve(label, across, up, counted[known], estimates, ends, marked=known.sum() < 3),
        curve("level with the control", across, up, np.array([0, across.high]), np.zeros(2)),
    ]
    return Curves(title, across_label, across.ticks(least_step=1), up.ticks(), lines)
