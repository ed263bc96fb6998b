"""A study's points as cells of a table, with a row for each variant and a column for each example."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.observations import UNPLANNED, Observations, numbered
from fewtrials.search.examples.scores import NEVER, Scores
from fewtrials.search.strategy import Goal, Shown
from fewtrials.space.across import Across
from fewtrials.space.space import Space


@dataclass(frozen=True, eq=False)
class Gradings:
    scores: Scores
    asked: Mask  # the scores that the study planned; any others were imported
    low: float  # the outcome that a score of 0 stands for
    width: float
    shown: Shown
    regraded: int  # results for a cell that an earlier table had filled
    strays: int  # results that are in no row or no column

    @property
    def ends(self) -> tuple[float, float]:
        """Between which a missing outcome lies."""
        return (self.low, self.low + self.width) if self.scores.bounded else (-np.inf, np.inf)


class ExampleTable:
    """Variants and examples that are retired or forbidden altogether are not in the table."""

    def __init__(self, space: Space, goal: Goal) -> None:
        self._across, self._goal = Across(space, goal.across), goal
        self._known = np.zeros((2, 0), np.int64)
        allowed = np.zeros((self._across.variants.size, self._across.level_space.size), bool)
        allowed[tuple(self._places(space.candidates))] = True
        self._available: Mask = np.asarray(allowed.any(axis=1))
        self.variants, self._examples = np.flatnonzero(self._available), np.flatnonzero(allowed.any(axis=0))
        self.barred: Mask = ~allowed[np.ix_(self.variants, self._examples)]
        # A last entry serves the place -1.
        self._rows, self._columns = (np.full(size + 1, -1) for size in allowed.shape)
        self._rows[self.variants], self._columns[self._examples] = map(np.arange, self.barred.shape)

    def points(self, variants: Ints, examples: Ints) -> Floats:
        across = self._across
        points = np.empty((len(variants), len(across.space.factors)))
        points[:, across.chosen] = across.variants.points[self.variants[variants]]
        points[:, list(across.places)] = across.level_space.points[self._examples[examples]]
        return points

    def holding(self, runs: Observations) -> Mask:
        cells, held = self._cells(self._places(runs.points))[runs.point], np.zeros(self.barred.shape, bool)
        held.ravel()[cells[cells >= 0]] = True
        return held

    def gradings(self, results: Observations) -> Gradings:
        """A cell's score is the mean of its results in the first table that has any. It never changes."""
        # A study only ever adds to its points.
        self._known = np.c_[self._known, self._places(results.points[self._known.shape[1] :])]
        places = self._known[:, results.point]
        cells = self._cells(places)
        inside = np.flatnonzero(cells >= 0)
        arrivals = np.full(self.barred.size, NEVER, np.int64)
        np.minimum.at(arrivals, cells[inside], results.arrival[inside])
        first = inside[results.arrival[inside] == arrivals[cells[inside]]]
        low, width, bounded = self._range(results.mean[inside])
        filled, cell = numbered(cells[first])
        values = np.full(self.barred.size, np.nan)
        values[filled] = np.bincount(cell, (results.mean[first] - low) / width) / np.bincount(cell)
        scores = Scores(values.reshape(self.barred.shape), arrivals.reshape(self.barred.shape), bounded)
        asked = np.zeros(self.barred.shape, bool)
        asked.ravel()[cells[first[results.round[first] != UNPLANNED]]] = True

        # A retired variant is still shown, with what it gave.
        counted = np.r_[first, np.flatnonzero((places[0] >= 0) & (self._rows[places[0]] < 0))]
        tally = results.take(counted).tally(places[0, counted], len(self._available))
        observed, space = np.where(tally.counts > 0, tally.means, np.nan), self._across.variants
        shown = Shown(space, space.points, self._available, tally.counts.astype(np.float64), observed)
        return Gradings(
            scores, asked, low, width, shown, len(inside) - len(first), int((places < 0).any(axis=0).sum())
        )

    def predicted(self, gradings: Gradings, estimates: Floats, points: Floats) -> Floats:
        """Means, lows and highs: of variants or, where the points name an example too, of single scores."""
        estimates = np.c_[estimates, np.full(3, np.nan)]
        if points.shape[1] == len(self._across.chosen):
            return np.asarray(estimates[:, self._across.variants.find(points)])
        cells = self._cells(places := self._places(points))
        scores = np.where(cells >= 0, gradings.scores.values.ravel()[cells], np.nan)
        ends = np.outer(gradings.ends, np.ones(len(points)))
        unknown = np.vstack([estimates[0, places[0]], ends])
        return np.where(np.isnan(scores), unknown, gradings.low + gradings.width * scores)

    def _range(self, outcomes: Floats) -> tuple[float, float, bool]:
        """Its low end, its width, and whether it also holds the outcomes that are still to come."""
        goal = self._goal
        if goal.outcome.bounds is not None:
            return goal.outcome.bounds[0], goal.outcome.bounds[1] - goal.outcome.bounds[0], True
        if np.isin(outcomes, (0, goal.sign)).all():
            return min(goal.sign, 0), 1, True
        return float(outcomes.min()), float(np.ptp(outcomes)) or 1, False

    def _places(self, points: Floats) -> Ints:
        """A setting may just miss its level, but an example's number is only a name."""
        across = self._across
        variants = across.variants.find(settings := points[:, across.chosen])
        if (missed := variants < 0).any():
            variants[missed] = across.variants.find(across.variants.intended(settings[missed]))
        return np.array([variants, across.level_space.find(points[:, list(across.places)])], np.int64)

    def _cells(self, places: Ints) -> Ints:
        rows, columns = self._rows[places[0]], self._columns[places[1]]
        return np.where((rows >= 0) & (columns >= 0), rows * self.barred.shape[1] + columns, -1)
