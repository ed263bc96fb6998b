"""Contour and ternary charts of any prediction over a space, for the macro `surface` in charts.html."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np
from contourpy import contour_generator

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.report.axis import MOST_TICKS, Axis
from fewtrials.report.curves import Ticks
from fewtrials.report.term_words import figure
from fewtrials.space.expressions import forbidden
from fewtrials.space.factor import Factor
from fewtrials.space.space import Space

Predict = Callable[[Floats], Floats]
GRID, TERNARY_GRID, MOST_BANDS, MOST_RUNS, RUNS_PLACED = 61, 121, 9, 300, 3_000


@dataclass(frozen=True)
class ContourBand:
    path: str  # in a square of side 100
    shade: float  # from 0 for the lowest to 1
    low: str
    high: str


@dataclass(frozen=True)
class Surface:
    names: list[str]  # across and up; or the corners on the left, on the right and on top
    bands: list[ContourBand]
    forbidden: str  # paths, as a band has
    missed: str
    runs: list[tuple[float, float]]
    across: Ticks
    up: Ticks
    held: str
    base: tuple[float, float]
    title: str = ""  # of a chart whose base is a variant of note


@dataclass(frozen=True)
class Scale:
    """A numeric factor along a chart's side, in logs if its range is."""

    factor: Factor
    padded: bool = False

    @property
    def axis(self) -> Axis:
        ends = self.of(np.array([self.factor.values.min(), self.factor.values.max()])).tolist()
        return Axis.around(ends) if self.padded else Axis(*ends)

    def of(self, settings: Floats) -> Floats:
        return np.log10(settings) if self._log else settings

    def settings(self, count: int) -> Floats:
        return (np.geomspace if self._log else np.linspace)(
            self.factor.values.min(), self.factor.values.max(), count
        )

    def ticks(self) -> Ticks:
        if not self._log:
            return self.axis.ticks()
        axis = self.axis
        powers = range(math.floor(axis.low), math.ceil(axis.high) + 1)
        rounds = (
            [
                x
                for power in powers
                for m in multiples
                if axis.low - 1e-9 <= math.log10(x := m * 10.0**power) <= axis.high + 1e-9
            ]
            for multiples in ((1, 2, 5), (1, 3), (1,))
        )
        marks = next((one for one in rounds if 3 <= len(one) <= MOST_TICKS), self.settings(5).tolist())
        return [(axis.place(math.log10(x)), figure(x, 2)) for x in marks]

    @property
    def _log(self) -> bool:
        return self.factor.range is not None and self.factor.range.log


def contour(
    space: Space,
    predict: Predict,
    base: Floats,
    places: tuple[int, int],
    runs: Floats,
    excess: Predict | None = None,
) -> Surface:
    """Over two numeric factors, with the others as in `base`. `excess` is above 0 where a limit is missed."""
    across, up = (Scale(space.factors[place]) for place in places)
    points = np.tile(base, (GRID, GRID, 1))
    points[..., places[0]], points[..., places[1]] = np.meshgrid(across.settings(GRID), up.settings(GRID))
    x, y = np.meshgrid(np.linspace(0, 100, GRID), np.linspace(100, 0, GRID))
    runs = np.vstack([base, _some(runs)])
    settings = zip(across.of(runs[:, places[0]]).tolist(), up.of(runs[:, places[1]]).tolist(), strict=True)
    centre, *spots = [(across.axis.place(a), 100 - up.axis.place(b)) for a, b in settings]
    marks = sorted(set(spots))
    layers = _layers(space, predict, excess, points, np.ones((GRID, GRID), dtype=bool), x, y)
    names = [space.names[place] for place in places]
    return Surface(
        names,
        *layers,
        marks[:: 1 + len(marks) // MOST_RUNS],
        across.ticks(),
        up.ticks(),
        held(space, base, places),
        centre,
    )


def ternary(
    space: Space,
    predict: Predict,
    base: Floats,
    places: tuple[int, int, int],
    runs: Floats,
    excess: Predict | None = None,
) -> Surface:
    """Over three of a mixture's components. At a corner, the two others are at their least."""
    lows, highs = (ends[list(places)] for ends in space.ends)
    room = base[list(places)].sum() - lows.sum()
    if room <= 1e-9 * highs.sum():  # all three are at their least
        return Surface([], [], "", "", [], [], [], "", (0, 0))
    right, top = np.meshgrid(np.linspace(0, 1, TERNARY_GRID), np.linspace(0, 1, TERNARY_GRID))
    shares = np.stack([1 - right - top, right, top], axis=-1)
    points = np.tile(base, (TERNARY_GRID, TERNARY_GRID, 1))
    points[..., places] = lows + room * shares.clip(0)
    inside = ((shares > -1e-9) & (points[..., places] <= highs + room / TERNARY_GRID / 2)).all(axis=-1)
    above = np.vstack([base, runs])[:, places] - lows
    # With further components, a run may lie in another slice.
    above = _some(above[np.abs(above.sum(axis=1) - room) < 0.02 * room])
    above /= above.sum(axis=1, keepdims=True)
    centre, *spots = [(round(100 * (b + c / 2), 1), round(100 * (1 - c), 1)) for _, b, c in above.tolist()]
    marks = sorted(set(spots))
    names = [f"{space.names[place]} {figure(low + room)}" for place, low in zip(places, lows, strict=True)]
    layers = _layers(space, predict, excess, points, inside, 100 * (right + top / 2), 100 * (1 - top))
    return Surface(
        names, *layers, marks[:: 1 + len(marks) // MOST_RUNS], [], [], held(space, base, places), centre
    )


def held(space: Space, base: Floats, places: tuple[int, ...]) -> str:
    settings = [item for place, item in enumerate(space.describe(base).items()) if place not in places]
    words = [f"{name}={f'{level:.10g}' if isinstance(level, float) else level}" for name, level in settings]
    return ", ".join(words) if len(words) <= 6 else "the middle of the others"


def forbidden_in(space: Space, points: Floats) -> Mask:
    return forbidden(*space.for_conditions(points), space.forbid)


def _some(runs: Floats) -> Floats:
    """The first, and enough of the others to show where they lie."""
    if len(runs) <= RUNS_PLACED:
        return runs
    return runs[np.r_[0, np.random.default_rng(0).choice(len(runs), RUNS_PLACED, replace=False)]]


def _layers(
    space: Space, predict: Predict, excess: Predict | None, points: Floats, region: Mask, x: Floats, y: Floats
) -> tuple[list[ContourBand], str, str]:
    """The bands, and the outlines of what is forbidden and of what misses a limit."""
    inside = region.copy()
    inside[region] = ~(barred := forbidden_in(space, points[region]))
    if not inside.any():
        return [], "", ""

    def outline(where: Mask, values: Floats, low: float, high: float = np.inf) -> str:
        grid = np.full(where.shape, np.nan)
        grid[where] = values
        filled = contour_generator(x, y, np.ma.masked_invalid(grid), fill_type="OuterOffset").filled
        shapes, offsets = cast("tuple[list[Floats], list[Ints]]", filled(low, high))
        rings = (
            ring for shape, cuts in zip(shapes, offsets, strict=True) for ring in np.split(shape, cuts[1:-1])
        )
        return "".join("M" + " ".join(f"{a:.1f},{b:.1f}" for a, b in ring.tolist()) + "Z" for ring in rings)

    values = predict(points[inside])
    if not np.isfinite(values).all() or (spread := np.ptp(values)) <= 1e-12 * np.abs(values).max():
        return [], "", ""
    power = 10.0 ** math.floor(math.log10(spread / (MOST_BANDS - 1)))
    step = next(
        power * multiple for multiple in (1, 2, 2.5, 5, 10) if power * multiple * (MOST_BANDS - 1) >= spread
    )
    edges = step * np.arange(values.min() // step, values.max() // step + 2)
    bands = [
        ContourBand(
            outline(inside, values, low - 1e-9 * step, high - 1e-9 * step),
            round(number / max(len(edges) - 2, 1), 2),
            f"{low:z.12g}",
            f"{high:z.12g}",
        )
        for number, (low, high) in enumerate(pairwise(edges.tolist()))
    ]
    missed = outline(inside, excess(points[inside]), 0) if excess else ""
    return bands, outline(region, barred.astype(np.float64), 0.01), missed
