"""The variants to choose among: factors, and the constraints on their settings."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.space.expressions import forbidden
from fewtrials.space.factor import Factor, Level, describe
from fewtrials.space.points import PointIndex, grid_codes

# A list is held in memory, at 8 bytes a factor.
MAX_CANDIDATES = 3_000_000


@dataclass(frozen=True, eq=False)
class Space:
    factors: tuple[Factor, ...]
    table: Floats | None = None  # the points, where they are not every combination of the levels
    forbid: tuple[str, ...] = ()
    retired: Floats | None = None

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @property
    def size(self) -> int:
        """Before any point is forbidden or retired."""
        return prod(len(factor.levels) for factor in self.factors) if self.table is None else len(self.table)

    @cached_property
    def points(self) -> Floats:
        """All of them, forbidden and retired ones included, in an order that `extended` keeps."""
        if self.table is not None:
            return self.table
        require_listable(self.size)
        return self.at(grid_codes([len(factor.levels) for factor in self.factors]))

    @cached_property
    def available(self) -> Mask:
        """Which of `points` may be run and named."""
        available = ~forbidden(self.factors, self.points, self.forbid)
        if self.retired is not None:
            available[self.find(self.retired)] = False
        return available

    @property
    def candidates(self) -> Floats:
        return self.points[self.available]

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

    def intended(self, points: Floats) -> Floats:
        """Each point, or the one of this space that it only just misses."""
        near = np.column_stack([f.intended(column) for f, column in zip(self.factors, points.T, strict=True)])
        return np.where(self.find(near)[:, None] < 0, points, near)

    def describe(self, point: Floats) -> dict[str, Level]:
        return describe(self.factors, point)

    def columns(self, points: Floats) -> dict[str, list[Level]]:
        return {f.name: f.written(column) for f, column in zip(self.factors, points.T, strict=True)}

    def extended(self, factors: tuple[Factor, ...], points: Floats) -> "Space":
        """With further points, whose factors list these levels first and any new ones after them."""
        return replace(self, factors=factors, table=np.vstack([self.points, points]))

    def to_json(self) -> dict[str, Any]:
        return {"factors": [factor_to_json(factor) for factor in self.factors], "table": self.table}

    @classmethod
    def from_json(cls, record: dict[str, Any], forbid: tuple[str, ...] = ()) -> "Space":
        table = None if record["table"] is None else np.asarray(record["table"], np.float64)
        return cls(tuple(map(factor_from_json, record["factors"])), table, forbid)

    @cached_property
    def _index(self) -> PointIndex:
        return PointIndex(self.points)


def factor_to_json(factor: Factor) -> dict[str, Any]:
    return {"name": factor.name, "levels": factor.levels, "unrounded": factor.unrounded}


def factor_from_json(record: dict[str, Any]) -> Factor:
    return Factor(record["name"], tuple(record["levels"]), tuple(record["unrounded"]))


def require_listable(size: int) -> None:
    if size > MAX_CANDIDATES:
        raise InputError(
            f"There are {size:,} candidates, past the limit of {MAX_CANDIDATES:,}; "
            "use fewer levels, or give a table of the combinations worth considering."
        )
