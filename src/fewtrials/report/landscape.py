"""What a study's model predicts around its leader: contours, ternary plots and curves of each outcome."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.report.axis import Axis
from fewtrials.report.curves import Curves, Guide, Marker, curve, guides
from fewtrials.report.standings import Standings
from fewtrials.report.surfaces import Scale, Surface, contour, forbidden_in, ternary
from fewtrials.space.mixture import Mixture
from fewtrials.space.space import Space

# Further slices are drawn while the panels stay within this number.
MOST_PANELS = 6
MOST_RUNS, MOST_MARKS, CURVE_POINTS = 40, 24, 201
# A share of a factor's range. Exactly at a measured variant, its own results would put a spike in a chart.
NUDGE = 1e-9


class Landscape:
    """The factors that a chart does not vary are as in the leader."""

    def __init__(self, standings: Standings) -> None:
        self.standings, self.space = standings, _variants(standings)
        self.base = standings.points[standings.front[0]]
        self.outcomes = [one for one in standings.outcomes if one.assessment.posterior and len(one.results)]
        self.shares: list[int] = [] if self.space.mixture is None else self.space.mixture.positions.tolist()
        self._latest: tuple[Floats, dict[str, Floats]] = (np.zeros(0), {})

    def charts(self) -> list[Surface | Curves]:
        charts: list[Surface | Curves] = []
        for number, places in enumerate(self._slices()):
            if number >= 1 + bool(self.shares) and len(charts) + len(self.outcomes) > MOST_PANELS:
                break
            draw = self._curve if len(places) == 1 else self._surface
            charts += filter(None, (draw(outcome, places) for outcome in self.outcomes))
        return charts

    def _slices(self) -> Iterator[tuple[int, ...]]:
        """Those of the factors that matter most come first."""
        ranks = {effect.factor: rank for rank, effect in enumerate(self.standings.effects)}
        numbers = [
            place
            for place, factor in enumerate(self.space.factors)
            if factor.numeric and not factor.descriptors and np.isfinite(self.base[place])
            if len(factor.levels) > (1 if place in self.shares else 2)
        ]
        spans = np.subtract(*self.space.ends[::-1])
        parts = sorted(set(numbers) & set(self.shares), key=lambda place: -spans[place])[:4]
        free = sorted(
            set(numbers) - set(self.shares), key=lambda p: ranks.get(self.space.names[p], len(ranks))
        )
        blends = list(combinations(parts, 3) if len(parts) > 2 else combinations(parts[:-1], 1))
        others = combinations(free[:3], 2 if len(free) > 1 else 1)
        for places in (*blends[:1], *others, *blends[1:]):
            yield tuple(sorted(places))

    def _surface(self, outcome: Standings, places: tuple[int, ...]) -> Surface | None:
        scale, response = 100 if outcome.response.rate else 1, outcome.response
        found = (contour if len(places) == 2 else ternary)(
            self.space,
            lambda points: scale * self._predicted(places, points)[outcome.heading("estimate")],
            self.base,
            places,  # type: ignore[arg-type]
            self._nearest_runs(places),
            partial(self._excess, places),
        )
        title = f"{response.name}, in %" if response.rate else response.name
        return replace(found, title=title, held="") if found.bands else None

    def _curve(self, outcome: Standings, places: tuple[int, ...]) -> Curves | None:
        (place,), factor = places, self.space.factors[places[0]]
        marked = not factor.continuous and len(factor.levels) <= MOST_MARKS
        scale = Scale(factor, padded=marked)
        points = self._along(place, factor.ascending if marked else scale.settings(CURVE_POINTS))
        predicted, x = self._predicted(() if marked else places, points), scale.of(points[:, place])
        y, low, high = (predicted[outcome.heading(figure)] for figure in ("estimate", "low", "high"))
        if len(x) < 2 or not np.isfinite(y).all():
            return None
        # A plain mean over whichever levels were run is no match for an estimate over all of them.
        rows = np.flatnonzero(np.isfinite(outcome.observed) & (not outcome.settings.across))
        here, line = outcome.points[rows], self._moved(place, outcome.points[rows, place])
        rows = rows[np.isclose(here, line, rtol=1e-9, atol=0, equal_nan=True).all(axis=1)]
        leader, observed = outcome.estimates[self.standings.front[0]], outcome.observed[rows]
        across, up = scale.axis, Axis.around([*y, *low, *high, *observed, leader], rate=outcome.response.rate)
        runs = zip(scale.of(outcome.points[rows, place]), observed, strict=True)
        markers = [Marker.at(across, up, [a], [b], "run", outcome.units.value(b)) for a, b in runs]
        markers.append(Marker.at(across, up, scale.of(self.base[[place]]), [leader], "leader", "the leader"))
        zones = _zones("missed", self._excess(() if marked else places, points) > 0, x, across)
        zones += _zones("forbidden", forbidden_in(self.space, points), x, across)
        lines = [guide for guide in guides(outcome.response, up, upright=True) if guide.kind != "missed"]
        return Curves(
            outcome.response.name,
            factor.name,
            scale.ticks(),
            up.ticks(),
            [curve("", across, up, x, y, (low, high), marked=marked)],
            guides=zones + lines,
            markers=markers,
        )

    def _along(self, place: int, settings: Floats) -> Floats:
        points, (lows, highs) = self._moved(place, settings), self.space.ends
        inside = (lows - 1e-9 <= points) & (points <= highs + 1e-9)
        return points[inside[:, self.shares].all(axis=1)]

    def _moved(self, place: int, settings: Floats) -> Floats:
        """The leader at other settings of a factor. In a mixture, the widest other part gives way."""
        points, (lows, highs) = np.tile(self.base, (len(settings), 1)), self.space.ends
        points[:, place] = settings
        if place in self.shares:
            filler = max(set(self.shares) - {place}, key=lambda other: highs[other] - lows[other])
            points[:, filler] += self.base[place] - settings
        return points

    def _predicted(self, places: tuple[int, ...], points: Floats) -> dict[str, Floats]:
        """Every outcome's chart of a slice asks about the same points."""
        if not np.array_equal(points, self._latest[0], equal_nan=True):
            nudged = points.copy()
            for place in places:
                nudged[:, place] += NUDGE * np.ptp(self.space.factors[place].values)
            columns = self.standings.predicted(nudged)
            self._latest = points, {name: np.array(values) for name, values in columns.items()}
        return self._latest[1]

    def _excess(self, places: tuple[int, ...], points: Floats) -> Floats:
        """Above 0 where the estimates miss some limit."""
        excess = np.full(len(points), -1.0)
        for outcome in (one for one in self.standings.outcomes if one.response.limits and one.informed):
            values = self._predicted(places, points)[outcome.heading("estimate")]
            low, high = outcome.response.allowed
            excess = np.fmax(excess, np.maximum(low - values, values - high) / (np.ptp(values) or 1))
        return excess

    def _nearest_runs(self, places: tuple[int, ...]) -> Floats:
        """Those with the leader's labels, from the nearest in the numbers that are held."""
        runs = self.standings.points[self.standings.counts > 0]
        gaps = np.abs(runs - self.base) / np.maximum(np.subtract(*self.space.ends[::-1]), 1e-300)
        labels = [place for place, factor in enumerate(self.space.factors) if not factor.numeric]
        alike = ~gaps[:, labels].any(axis=1) & (np.isnan(runs) == np.isnan(self.base)).all(axis=1)
        distances = np.nansum(np.delete(gaps[alike], places, axis=1) ** 2, axis=1)
        nearest: Floats = runs[alike][np.argsort(distances, kind="stable")]
        return nearest[: max(MOST_RUNS, int((distances == 0).sum()))]


def _zones(kind: str, mask: Mask, x: Floats, across: Axis) -> list[Guide]:
    """Each reaches halfway to the next setting that is outside it."""
    edges = [
        across.place(at)
        for at in (x[0] - (x[1] - x[0]) / 2, *(x[1:] + x[:-1]) / 2, x[-1] + (x[-1] - x[-2]) / 2)
    ]
    spans = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [Guide(kind, edges[start], 0, round(edges[end] - edges[start], 2), 100) for start, end in spans]


def _variants(standings: Standings) -> Space:
    """With the conditions and the mixture, which a pool of points no longer has."""
    whole, factors = standings.whole_space, standings.space.factors
    chosen = {whole.names.index(factor.name) for factor in factors}
    forbid = tuple(text for text in whole.forbid if set(whole.named_in(text)) <= chosen)
    mixture = whole.mixture and Mixture.of(factors, (whole.mixture.names, whole.mixture.total))
    return Space(factors, forbid=forbid, mixture=mixture)
