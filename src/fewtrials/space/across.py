"""Factors that are set but not chosen, such as substrates: a variant is judged by its mean over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.space.mixture import Mixture
from fewtrials.space.points import PointIndex, distinct
from fewtrials.space.space import Space


@dataclass(frozen=True, eq=False)
class Across:
    """A point of the space is a pair: a variant, and a level. A level is a setting of all these factors."""

    space: Space
    places: Sequence[int]

    @classmethod
    def of(cls, space: Space, names: Sequence[str]) -> "Across":
        return cls(space, sorted(map(space.names.index, names)))

    @cached_property
    def chosen(self) -> list[int]:
        return [place for place in range(len(self.space.factors)) if place not in self.places]

    @cached_property
    def variants(self) -> Space:
        return self._part(self.chosen)

    @cached_property
    def level_space(self) -> Space:
        return self._part(list(self.places))

    @cached_property
    def levels(self) -> Floats:
        return self.level_space.candidates

    def level_of(self, points: Floats) -> Ints:
        """Each pair's position among the levels, or -1."""
        return PointIndex(self.levels).find(points[:, list(self.places)])

    def pairs(self, variants: Floats, levels: Ints) -> Floats:
        points = np.empty((len(variants), len(self.space.factors)))
        points[:, self.chosen], points[:, list(self.places)] = variants, self.levels[levels]
        return points

    def crossed(self, variants: Floats) -> Floats:
        """Each variant with every level in turn."""
        size = len(self.levels)
        return self.pairs(np.repeat(variants, size, axis=0), np.tile(np.arange(size), len(variants)))

    def runnable(self, space: Space, variants: Floats) -> Mask:
        """Which have a level that this narrower space allows. Most are found among the first few."""
        runnable = np.zeros(len(variants), bool)
        for level in np.random.default_rng(0).permutation(len(self.levels)).tolist():
            if not len(left := np.flatnonzero(~runnable)):
                break
            runnable[left] = space.allows(self.pairs(variants[left], np.full(len(left), level)))
        return runnable

    def _part(self, places: list[int]) -> Space:
        """The settings of some factors that are allowed with any of the rest."""
        space, factors = self.space, tuple(self.space.factors[place] for place in places)
        if space.table is not None or space.listed:
            table, rows = distinct(space.points[:, places])
            return Space(factors, table, retired=table[np.bincount(rows, space.available) == 0])
        forbid = tuple(text for text in space.forbid if set(space.named_in(text)) <= set(places))
        part = Space(factors, forbid=forbid)
        if space.retired is not None:
            alone = np.isnan(np.delete(space.retired, places, axis=1)).all(axis=1)
            part = replace(part, retired=space.retired[alone][:, places])
        if space.mixture is not None and set(space.mixture.positions.tolist()) <= set(places):
            part = replace(part, mixture=Mixture.of(factors, (space.mixture.names, space.mixture.total)))
        return part
