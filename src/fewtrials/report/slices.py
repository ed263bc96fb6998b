"""Charts of a fitted model along one, two or three of its factors."""

from itertools import combinations

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.models.regression.analysis import Analysis
from fewtrials.report.axis import Axis
from fewtrials.report.curves import Curves, curve
from fewtrials.report.surfaces import Scale, Surface, contour, ternary
from fewtrials.space.drawing import settle

MOST_PROFILES, MOST_INTERACTIONS, MOST_SURFACES, MOST_LEVELS, MOST_LINES = 12, 6, 4, 8, 4
# Labels under a chart share about this many characters.
LABEL_ROOM = 36


class Slices:
    """The other factors are held in the middle, or at their commonest label."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.space, points = analysis, analysis.space, analysis.runs.points
        self.shares = [] if self.space.mixture is None else self.space.mixture.positions.tolist()
        self.base = np.array([self._middle(place) for place in range(points.shape[1])])
        if self.space.mixture is not None:
            self.base[self.shares] = points[:, self.shares].mean(axis=0)
            self.base = settle(self.space, self.base[None], np.isin(np.arange(len(self.base)), self.shares))[
                0
            ]
        # How much each factor, and each pair of them, matters.
        self.weights: dict[tuple[int, ...], float] = {}
        columns = analysis.columns
        for product in columns.spans:
            if product and columns.width(product):
                places = tuple(sorted({place for v in product for place in columns.coding.positions(v)}))
                squares = analysis.tests.get(columns.name(product), (None, 0.0))[1]
                for key in {places, *((place,) for place in places)}:
                    self.weights[key] = self.weights.get(key, 0.0) + squares
        ranked = sorted(self.weights, key=lambda key: -self.weights[key])
        self.factors = [key[0] for key in ranked if len(key) == 1]
        self.pairs = [key for key in ranked if len(key) == 2 and not set(key) & set(self.shares)]

    def profiles(self) -> list[Curves]:
        return self._charts([(place, {"": self.base}, "") for place in self.factors[:MOST_PROFILES]])

    def interactions(self) -> list[Curves]:
        charts = []
        for pair in self.pairs[:MOST_INTERACTIONS]:
            place, other = sorted(
                pair, key=lambda p: (not self.space.factors[p].numeric, -len(self.space.factors[p].levels))
            )
            factor = self.space.factors[other]
            levels = self._settings(other)[[0, -1]] if factor.numeric else self._settings(other)[:MOST_LINES]
            bases = np.tile(self.base, (len(levels), 1))
            bases[:, other] = levels
            lines = {
                f"{factor.name} {level}": base
                for level, base in zip(factor.written(levels), bases, strict=True)
            }
            charts.append((place, lines, ":".join(self.space.names[p] for p in pair)))
        return self._charts(charts)

    def contours(self) -> list[Surface]:
        numbers = [place for place in self.factors if self._continuous(place) and place not in self.shares]
        pairs = sorted(combinations(numbers[:4], 2), key=lambda pair: sum(map(numbers.index, pair)))[
            : MOST_SURFACES - 1
        ]
        found = (
            contour(self.space, self.analysis.mean, self.base, (min(p), max(p)), self.analysis.runs.points)
            for p in pairs
        )
        return [surface for surface in found if surface.bands] if self.space.table is None else []

    def ternaries(self) -> list[Surface]:
        lows, highs = self.space.ends
        widest = sorted(self.shares, key=lambda place: lows[place] - highs[place])[:4]
        triples = list(combinations(sorted(widest), 3))[:MOST_SURFACES]
        found = (
            ternary(self.space, self.analysis.mean, self.base, triple, self.analysis.runs.points)
            for triple in triples
        )
        return [surface for surface in found if surface.bands]

    def _charts(self, wanted: list[tuple[int, dict[str, Floats], str]]) -> list[Curves]:
        """All on one scale, so that the factors can be compared by eye."""
        lines = [
            {label: self._along(place, base) for label, base in bases.items()} for place, bases, _ in wanted
        ]
        up = Axis.around(
            value
            for chart in lines
            for _, found in chart.values()
            for column in found.values()
            for value in column.tolist()
        )
        charts = []
        for (place, _, title), chart in zip(wanted, lines, strict=True):
            factor, smooth = self.space.factors[place], self._continuous(place)
            if smooth:
                across, ticks = (scale := Scale(factor, padded=True)).axis, scale.ticks()
            else:
                names = [str(level) for level in factor.written(self._settings(place))]
                across, room = Axis(-0.5, len(names) - 0.5), LABEL_ROOM // len(names)
                ticks = [
                    (across.place(i), name if len(name) <= room else name[: room - 1] + "…")
                    for i, name in enumerate(names)
                ]
            curves = [
                curve(
                    label,
                    across,
                    up,
                    scale.of(x) if smooth else np.arange(len(x), dtype=float),
                    found["estimate"],
                    (found["low"], found["high"]),
                    marked=not smooth,
                )
                for label, (x, found) in chart.items()
            ]
            charts.append(Curves(title, factor.name, ticks, up.ticks(), curves))
        return charts

    def _along(self, place: int, base: Floats) -> tuple[Floats, dict[str, Floats]]:
        settings = self._settings(place)
        points = np.tile(base, (len(settings), 1))
        if self.space.mixture is not None and place in self.shares:
            # The others give way in proportion to what they have above their least (Piepel's direction).
            lows, highs = (ends[self.shares] for ends in self.space.ends)
            above = np.where(np.array(self.shares) == place, 0, base[self.shares] - lows)
            points[:, self.shares] += np.outer(base[place] - settings, above / (above.sum() or 1))
            points[:, place] = settings
            inside = ((points[:, self.shares] >= lows - 1e-9) & (points[:, self.shares] <= highs + 1e-9)).all(
                axis=1
            )
            points = points[inside] if self._continuous(place) else points
        else:
            points[:, place] = settings
        return points[:, place], self.analysis.predict(points)

    def _settings(self, place: int) -> Floats:
        if self._continuous(place):
            return Scale(self.space.factors[place]).settings(41)
        return np.unique(self.analysis.runs.points[:, place])[:MOST_LEVELS]

    def _continuous(self, place: int) -> bool:
        return (
            self.space.factors[place].numeric
            and len(self.space.factors[place].levels) > 1
            and place not in self._categories
        )

    @property
    def _categories(self) -> set[int | None]:
        return {
            variable.position for variable in self.analysis.columns.expansion.slots if variable.categorical
        }

    def _middle(self, place: int) -> float:
        if self._continuous(place):
            factor = self.space.factors[place]
            middle = Scale(factor).settings(3)[1:2]
            return float((factor.nearest(middle) if factor.range else middle)[0])
        values, counts = np.unique(self.analysis.runs.points[:, place], return_counts=True)
        return float(values[counts.argmax()])
