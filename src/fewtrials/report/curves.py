"""A chart of lines, bands and dots, as places that the macro `curves` in charts.html lays out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fewtrials.arrays import Floats, spaced
from fewtrials.record.responses import Response
from fewtrials.report.axis import Axis

Ticks = list[tuple[float, str]]
MOST_DOTS = 600


@dataclass(frozen=True)
class Curve:
    label: str
    line: str  # as the points of an SVG polyline
    band: str
    marks: list[tuple[float, float, float, float]]  # at each level of a category: across, up, and an interval


@dataclass(frozen=True)
class Guide:
    """A zone, or with no width or height a line."""

    kind: str
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Marker:
    x: list[float]  # its place, and then the ends of its interval, if it has one
    y: list[float]
    kind: str
    label: str
    number: str

    @classmethod
    def at(
        cls,
        across: Axis,
        up: Axis,
        x: Iterable[float],
        y: Iterable[float],
        kind: str,
        label: str,
        number: str = "",
    ) -> "Marker":
        xs = [across.place(a) for a in x if math.isfinite(a)]
        return cls(xs, [round(100 - up.place(b), 2) for b in y if math.isfinite(b)], kind, label, number)


@dataclass(frozen=True)
class Curves:
    title: str
    across_label: str
    across: Ticks
    up: Ticks
    curves: list[Curve] = field(default_factory=list)
    dots: list[tuple[float, float, str]] = field(default_factory=list)
    up_label: str = ""
    guides: list[Guide] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    note: str = ""


def guides(response: Response, axis: Axis, *, upright: bool) -> list[Guide]:
    """An outcome's limits, the zones beyond them and its target, as far as they lie on its axis."""
    low, high = response.allowed
    beyond = ((axis.low, low), (high, axis.high))
    spans = [("missed", start, end) for start, end in beyond if start < end]
    lines = (("limit", low), ("limit", high), ("target", response.target))
    spans += [(kind, at, at) for kind, at in lines if at is not None and axis.low <= at <= axis.high]
    places = [(kind, axis.place(start), axis.place(end)) for kind, start, end in spans]
    return [
        Guide(kind, 0, round(100 - b, 2), 100, round(b - a, 2))
        if upright
        else Guide(kind, a, 0, round(b - a, 2), 100)
        for kind, a, b in places
    ]


def curve(
    label: str,
    across: Axis,
    up: Axis,
    x: Floats,
    y: Floats,
    ends: Sequence[Floats] = (),
    *,
    marked: bool = False,
) -> Curve:
    """`ends` are the lows and highs of an interval. A `marked` curve has a mark at each x, and no band."""
    low, high = ends if len(ends) and np.isfinite(ends).all() else (y, y)
    if marked:
        marks = [
            (across.place(a), *(100 - up.place(b) for b in rest))
            for a, *rest in np.c_[x, y, low, high].tolist()
        ]
        return Curve(label, _points(across, up, x, y), "", [(a, b, c, d) for a, b, c, d in marks])
    band = _points(across, up, np.r_[x, x[::-1]], np.r_[low, high[::-1]]) if low is not y else ""
    return Curve(label, _points(across, up, x, y), band, [])


def scatter(
    title: str, across_label: str, x: Floats, y: Floats, labels: Sequence[str], slope: float = 0
) -> Curves:
    """With the line through the origin that the dots should follow. Of many, the extreme ones are kept."""
    across, up = Axis.around(x.tolist()), Axis.around([*y.tolist(), 0])
    shown = np.argsort(y)[spaced(len(y), MOST_DOTS)]
    dots = [(across.place(x[i]), 100 - up.place(y[i]), labels[i]) for i in shown]
    ends = np.linspace(across.low, across.high, 40)
    ends = ends[(up.low <= slope * ends) & (slope * ends <= up.high)]
    return Curves(
        title, across_label, across.ticks(), up.ticks(), [curve("", across, up, ends, slope * ends)], dots
    )


def _points(across: Axis, up: Axis, x: Floats, y: Floats) -> str:
    return " ".join(
        f"{across.place(a)},{100 - up.place(b):.2f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)
    )
