"""Moves among the rows of a list, for candidates that are not every combination of some levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.space.points import PointIndex, distinct

# The most rows on a menu.
MOST_LISTED = 160


@dataclass(frozen=True, eq=False)
class ListedMoves:
    """Goes to any row of a list that has the same fixed factors. Of many rows, it offers a weighted draw."""

    points: Floats  # sorted by their fixed factors
    free: Mask
    families: Floats  # the distinct settings of the fixed factors
    starts: Ints  # of each family among the points, and the end of the last
    mass: Floats  # the cumulative weight of the points

    @classmethod
    def of(cls, points: Floats, free: Mask, weights: Floats) -> "ListedMoves":
        families, members = distinct(np.where(free, 0.0, points))
        order = np.argsort(members, kind="stable")
        starts = np.r_[0, np.cumsum(np.bincount(members))]
        return cls(points[order], free, families, starts, np.r_[0, np.cumsum(weights[order])])

    @property
    def kinds(self) -> Ints:
        return np.zeros(min(np.diff(self.starts).max(), MOST_LISTED), dtype=np.int64)

    def around(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Mask]:
        first, end = self._family(points)
        rows = first[:, None] + np.arange(len(self.kinds))
        if (many := end - first > MOST_LISTED).any():
            rows[many] = self._drawn(first[many, None], end[many, None], rng.random(rows[many].shape))
        return self.points[np.minimum(rows, end[:, None] - 1)], rows < end[:, None]

    def fitting(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Mask]:
        drawn = self.points[self._drawn(*self._family(points), rng.random(len(points)))]
        listed = self._index.find(points) >= 0
        return np.where(listed[:, None], points, drawn), np.ones(len(points), dtype=bool)

    @cached_property
    def _index(self) -> PointIndex:
        return PointIndex(self.points)

    @cached_property
    def _family_index(self) -> PointIndex:
        return PointIndex(self.families)

    def _family(self, points: Floats) -> tuple[Ints, Ints]:
        family = self._family_index.find(np.where(self.free, 0.0, points))
        return self.starts[family], self.starts[family + 1]

    def _drawn(self, first: Ints, end: Ints, shares: Floats) -> Ints:
        aims = self.mass[first] + shares * (self.mass[end] - self.mass[first])
        return np.asarray((np.searchsorted(self.mass, aims) - 1).clip(first, end - 1))
