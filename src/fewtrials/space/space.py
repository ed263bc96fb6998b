"""The variants to choose among: factors, and the constraints on their settings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from math import prod
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import EmptyRegion, InputError
from fewtrials.space import drawing
from fewtrials.space.expressions import factors_in, forbidden, parse_condition
from fewtrials.space.factor import Factor, Level, describe
from fewtrials.space.mixture import Mixture, mixture_in
from fewtrials.space.points import PointIndex, distinct, grid_codes
from fewtrials.space.range import Range, coarse_count

# A list is held in memory, at 8 bytes a factor.
MAX_CANDIDATES = 3_000_000
# Up to this size, listing a space is the quickest way to its allowed points.
SHORT_LIST = 50_000


@dataclass(frozen=True, eq=False)
class Space:
    factors: tuple[Factor, ...]
    table: Floats | None = None  # the points, where they are not every combination of the levels
    forbid: tuple[str, ...] = ()
    retired: Floats | None = None  # with no table, NaN stands for every setting of its factor
    mixture: Mixture | None = None
    held: Floats | None = None  # the one setting that a factor is kept at, or NaN

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @property
    def size(self) -> int:
        """Before any point is forbidden or retired."""
        return prod(len(factor.levels) for factor in self.factors) if self.table is None else len(self.table)

    @property
    def listed(self) -> bool:
        """Whether a search goes through all of its points, or only through some that it draws."""
        return self.table is not None or (
            self.size <= SHORT_LIST and not any(f.continuous for f in self.factors)
        )

    @cached_property
    def points(self) -> Floats:
        """All of them, forbidden and retired ones included, in an order that added candidates keep."""
        if self.table is not None:
            return self.table
        require_listable(self.size)
        return self.at(grid_codes([len(factor.levels) for factor in self.factors]))

    @cached_property
    def available(self) -> Mask:
        """Which of `points` may be run and named."""
        return self._meets_rules(self.points, np.ones(len(self.points), bool))

    @property
    def candidates(self) -> Floats:
        return self.points[self.available]

    @property
    def has_ranges(self) -> bool:
        return any(factor.range for factor in self.factors)

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Each factor's lowest and highest value."""
        lows, highs = np.array([(f.values.min(), f.values.max()) for f in self.factors]).T
        return lows, highs

    @cached_property
    def tied(self) -> Mask:
        """The factors whose allowed settings depend on a table, a condition or the mixture."""
        tied = np.full(len(self.factors), self.table is not None)
        for text in self.forbid:
            tied[self.named_in(text)] = True
        if self.mixture is not None:
            tied[self.mixture.positions] = True
        return tied

    @property
    def sometimes_blank(self) -> list[str]:
        """The numeric factors that do not apply to some of the table's points."""
        return [] if self.table is None else list(compress(self.names, np.isnan(self.table).sum(axis=0)))

    @cached_property
    def free(self) -> Mask:
        return np.ones(len(self.factors), bool) if self.held is None else np.isnan(self.held)

    @cached_property
    def descriptors(self) -> dict[str, list[tuple[int, str]]]:
        """The factors and columns that each name sums: `price` is that of all, and `ligand.price` of one."""
        sources: dict[str, list[tuple[int, str]]] = {}
        for place, factor in enumerate(self.factors):
            for name, _ in factor.descriptors:
                for alias in {name, f"{factor.name}.{name}"} - {*self.names}:
                    sources.setdefault(alias, []).append((place, name))
        return sources

    def described(self, name: str, points: Floats) -> Floats:
        parts = [
            self.factors[place].described(own, points[:, place]) for place, own in self.descriptors[name]
        ]
        return np.asarray(np.sum(parts, axis=0))

    def named_in(self, condition: str) -> list[int]:
        """The factors that it depends on, directly or through their descriptors."""
        names = (*self.names, *self._descriptors_in_conditions)
        places = [[place] for place in range(len(self.factors))]
        places += [[place for place, _ in self.descriptors[name]] for name in self._descriptors_in_conditions]
        return [place for named in factors_in(*parse_condition(condition, names)) for place in places[named]]

    def for_conditions(self, points: Floats) -> tuple[tuple[Factor, ...], Floats]:
        """With the descriptors that the conditions use, as further numeric factors."""
        if not (names := self._descriptors_in_conditions):
            return self.factors, points
        columns = [self.described(name, points) for name in names]
        return (*self.factors, *(Factor(name, (0.0,)) for name in names)), np.column_stack([points, *columns])

    def is_retired(self, points: Floats) -> Mask:
        retired = np.zeros(len(points), bool)
        if self.retired is not None:
            named = ~np.isnan(self.retired) | (self.table is not None)
            for columns in np.unique(named, axis=0):
                rows = self.retired[(named == columns).all(axis=1)]
                retired |= PointIndex(rows[:, columns]).find(points[:, columns]) >= 0
        return retired

    def within(self, points: Floats) -> Mask:
        """Which points are in the table, or on every factor's levels or in its range."""
        if self.table is not None:
            return self.find(points) >= 0
        held = [factor.holds(column) for factor, column in zip(self.factors, points.T, strict=True)]
        return np.asarray(np.all(held, axis=0))

    def allows(self, points: Floats) -> Mask:
        """Which points may be run."""
        return self._meets_rules(points, self.within(points))

    def _meets_rules(self, points: Floats, allowed: Mask) -> Mask:
        allowed &= ~self.is_retired(points)
        if self.mixture is not None:
            allowed &= self.mixture.holds(points)
        if self.held is not None:
            allowed &= (points == self.held)[:, ~self.free].all(axis=1)
        if self.forbid:
            allowed[allowed] = ~forbidden(*self.for_conditions(points[allowed]), self.forbid)
        return allowed

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """n allowed points at round settings, which may repeat, spread evenly over the region."""
        if self.table is None and (
            self.size > SHORT_LIST or (self.has_ranges and (self.mixture or not self.free.all()))
        ):
            return drawing.draw(self, n, rng)
        self.require_candidates()
        return np.asarray(rng.choice(self.candidates, n))

    def neighbours(self, point: Floats) -> Floats:
        """The allowed points that differ in one factor, or in two where a mixture or a boundary needs it.

        In a table, they are the rows that differ in the fewest.
        """
        if self.table is None:
            return drawing.neighbours(self, point)
        differing = (self.candidates != point).sum(axis=1)
        return np.asarray(self.candidates[differing == differing[differing > 0].min(initial=len(point))])

    def require_candidates(self) -> None:
        if self.available.any():
            return
        if self.mixture is not None and not self.mixture.holds(self.points).any():
            raise EmptyRegion(drawing.why_empty(self, self.points))
        alone = [text for text in self.forbid if forbidden(*self.for_conditions(self.points), text).all()]
        cause = f" by {' or '.join(map(repr, alone[:1] or self.forbid))}" if self.forbid else ""
        if self.retired is not None:
            cause += " or retired"
        raise EmptyRegion(f"All {self.size:,} candidates are forbidden{cause}; loosen the condition.")

    def constrained(self, conditions: Sequence[str]) -> "Space":
        """Where ranges are forbidden to miss a total, as by `a + b + c != 100`, they are a mixture."""
        space = replace(self, forbid=tuple(conditions))
        for text in conditions if self.mixture is None and self.has_ranges else ():
            if mixture := mixture_in(space.for_conditions(np.zeros((0, len(self.factors))))[0], text):
                return replace(space, mixture=mixture, forbid=tuple(x for x in conditions if x != text))
        return space

    def gridded(self) -> "Space":
        """With a few levels in place of each range, for a method that needs a list."""
        if not self.has_ranges:
            return self
        ranges = sum(factor.range is not None for factor in self.factors)
        count = coarse_count(prod(len(f.levels) for f in self.factors if f.range is None), ranges)
        factors = tuple(_coarse(factor, count) for factor in self.factors)
        if self.mixture is None:
            return replace(self, factors=factors)
        # Few points of a grid sum to the total, so each range in turn takes up the remainder.
        blends = [grid := Space(factors).points]
        for place in self.mixture.positions:
            if self.factors[place].range is not None:
                self.mixture.close(blend := grid[grid[:, place] == grid[0, place]], place)
                blends.append(blend[self.factors[place].holds(blend[:, place])])
        table = distinct(np.vstack([blend[self.mixture.holds(blend)] for blend in blends]))[0]
        if not len(table):
            raise EmptyRegion(drawing.why_empty(self, grid))
        factors = tuple(
            Factor(f.name, tuple(f.written(np.unique(table[:, place]))))
            if f.range and place in self.mixture.positions
            else factors[place]
            for place, f in enumerate(self.factors)
        )
        mixture = replace(self.mixture, components=tuple(factors[place] for place in self.mixture.positions))
        return replace(self, factors=factors, table=table, mixture=mixture)

    def at(self, codes: Ints) -> Floats:
        """The points that have these positions among each factor's levels."""
        return np.column_stack([f.values[column] for f, column in zip(self.factors, codes.T, strict=True)])

    def codes(self, points: Floats) -> Ints:
        return np.column_stack([f.codes(column) for f, column in zip(self.factors, points.T, strict=True)])

    def find(self, points: Floats) -> Ints:
        """Each one's position in `self.points`, or -1."""
        if self.table is not None:
            return self._index.find(points)
        places = np.zeros(len(points), np.int64)
        for factor, codes in zip(self.factors, self.codes(points).T, strict=True):
            places = np.where((codes < 0) | (places < 0), -1, places * len(factor.levels) + codes)
        return places

    def intended(self, points: Floats, *, exact: bool = True) -> Floats:
        """Each point, or the one of this space that it only just misses.

        Any setting in a range is one of the space. Unless runs are `exact`, and need no repeats, one that is
        not round is taken to have missed the nearest of the round points given, if that is near.
        """
        near = np.column_stack([f.intended(column) for f, column in zip(self.factors, points.T, strict=True)])
        ranged = np.array([factor.continuous for factor in self.factors])
        if self.table is None and ranged.any():
            near = near if exact else drawing.aimed_at(self, near, ranged)
            if self.mixture is not None and (weighed := ~self.mixture.holds(near)).any():
                near[weighed] = self.mixture.made_up(near[weighed])
        return points if np.array_equal(near, points) else np.where(self.within(near)[:, None], near, points)

    def describe(self, point: Floats) -> dict[str, Level]:
        return describe(self.factors, point)

    def columns(self, points: Floats) -> dict[str, list[Level]]:
        return {f.name: f.written(column) for f, column in zip(self.factors, points.T, strict=True)}

    def to_json(self) -> dict[str, Any]:
        mixture = {"mixture": [self.mixture.names, self.mixture.total]} if self.mixture else {}
        return {"factors": list(map(factor_to_json, self.factors)), "table": self.table, **mixture}

    @classmethod
    def from_json(cls, record: dict[str, Any], forbid: tuple[str, ...] = ()) -> "Space":
        table = None if record["table"] is None else np.asarray(record["table"], np.float64)
        factors = tuple(map(factor_from_json, record["factors"]))
        mixture = Mixture.of(factors, record["mixture"]) if record.get("mixture") else None
        return cls(factors, table, forbid, mixture=mixture)

    @cached_property
    def _descriptors_in_conditions(self) -> tuple[str, ...]:
        return tuple(name for name in self.descriptors if any(name in text for text in self.forbid))

    @cached_property
    def _index(self) -> PointIndex:
        return PointIndex(self.points)


def factor_to_json(factor: Factor) -> dict[str, Any]:
    ranged: dict[str, Any] = {"range": asdict(factor.range)} if factor.range else {}
    ranged |= {"descriptors": dict(factor.descriptors)} if factor.descriptors else {}
    return {"name": factor.name, "levels": factor.levels, "unrounded": factor.unrounded, **ranged}


def factor_from_json(record: dict[str, Any]) -> Factor:
    ranged = Range(**record["range"]) if record.get("range") else None
    descriptors = tuple((name, tuple(values)) for name, values in record.get("descriptors", {}).items())
    return Factor(record["name"], tuple(record["levels"]), tuple(record["unrounded"]), ranged, descriptors)


def _coarse(factor: Factor, count: int) -> Factor:
    if factor.range is None:
        return factor
    levels = factor.range.coarse(count)
    return Factor(factor.name, tuple(levels), levels.unrounded)


def require_listable(size: int) -> None:
    if size > MAX_CANDIDATES:
        raise InputError(
            f"There are {size:,} candidates, past the limit of {MAX_CANDIDATES:,}; "
            "use fewer levels, or give a table of the combinations worth considering."
        )
