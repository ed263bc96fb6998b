"""Points as a user's table gives them, and as a study keeps them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.errors import InputError
from fewtrials.space.factor import Factor
from fewtrials.space.mixture import Mixture
from fewtrials.space.points import distinct, point_keys
from fewtrials.space.space import Space
from fewtrials.space.syntax import nearest
from fewtrials.tables.table import Table

# A blend that was weighed may miss its total by this share of it.
WEIGHING = 0.03


def read_factor(table: Table, factor: Factor, *, blanks: bool = False) -> Floats:
    """Each row's setting. A number that is none of the levels is kept as it was given.

    With `blanks`, a number may be left out where its factor does not apply, and is then NaN.
    """
    if not factor.numeric:
        return factor.values[table.match(factor.name, factor.levels)]
    if blanks and not (filled := ~table.says(factor.name, "")).all():
        values = np.full(len(table), np.nan)
        values[filled] = read_factor(table.take(filled), factor)
        return values
    codes = (
        np.full(len(table), -1) if factor.continuous else table.match(factor.name, factor.levels, missing=-1)
    )
    values = factor.values[codes]
    if (codes < 0).any():
        values[codes < 0] = table.take(codes < 0).numbers(factor.name)
    table.refuse(np.isnan(values), factor.name, "the cell is blank. Fill in the setting, or remove the row.")
    return values


def read_points(table: Table, space: Space, blank: Collection[str] | None = None) -> Floats:
    """Each row's point. Numbers that do not apply may be `blank`, by default as in the space's table."""
    blank = space.sometimes_blank if blank is None else blank
    return np.column_stack([read_factor(table, f, blanks=f.name in blank) for f in space.factors])


def require_blends(table: Table, mixture: Mixture, points: Floats) -> Floats:
    """Each row's total. One that is far from the mixture's is refused."""
    sums = np.nansum(points[:, mixture.positions], axis=1)
    if (off := np.abs(sums - mixture.total) > WEIGHING * mixture.total).any():
        cause = (
            f"{' + '.join(mixture.names)} make {sums[off][0]:.10g}, not {mixture.total:.10g}. Mend the row."
        )
        table.refuse(off, None, cause)
    return np.asarray(sums)


def blended(table: Table, mixture: Mixture, points: Floats) -> Floats:
    """With rounded or weighed shares scaled to their total."""
    points, sums, rough = points.copy(), require_blends(table, mixture, points), ~mixture.holds(points)
    points[np.ix_(rough, mixture.positions)] *= mixture.total / sums[rough, None]
    return points


def factor_places(space: Space, names: Iterable[str], option: str) -> list[int]:
    """Of the factors that an option names."""
    for name in names:
        if name not in space.names:
            raise InputError(
                f"{option} names {name!r}, which is no factor; {nearest(str(name), space.names)}."
            )
    return list(map(space.names.index, names))


def as_typed(levels: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={level}" for name, level in levels.items())


def points_to_json(factors: Sequence[Factor], points: Floats) -> dict[str, Any]:
    """By value: a column of numbers or of labels for each factor."""
    return {
        f.name: column if f.numeric else f.written(column)
        for f, column in zip(factors, points.T, strict=True)
    }


def points_from_json(factors: Sequence[Factor], columns: dict[str, Any] | None) -> Floats:
    if not columns:
        return np.zeros((0, len(factors)))
    blank = [None] * len(next(iter(columns.values())))
    given = [columns.get(factor.name, blank) for factor in factors]
    values = [x if f.numeric else list(map(f.positions.get, x)) for f, x in zip(factors, given, strict=True)]
    return np.array(values, np.float64).T


class Register:
    """The distinct points that runs were planned or made at, each with a number that it keeps."""

    def __init__(self, factors: int) -> None:
        self._numbers: dict[bytes, int] = {}
        self._points = np.zeros((0, factors))

    @property
    def points(self) -> Floats:
        if len(self._points) < len(self._numbers):
            added = b"".join(islice(self._numbers, len(self._points), None))
            self._points = np.vstack(
                [self._points, np.frombuffer(added, ">f8").reshape(-1, self._points.shape[1])]
            )
        return self._points

    def widen(self, levels: Floats) -> None:
        """Gives every point these settings of further factors."""
        points = np.hstack([self.points, np.tile(levels, (len(self.points), 1))])
        self._numbers, self._points = {}, points[:0]
        self.add(points)

    def trial(self, points: Floats) -> tuple[Ints, Floats]:
        """The numbers that these points would have if they were added, and those of them that are new."""
        keys = point_keys(points).tolist()
        numbers = np.fromiter(map(self._numbers.get, keys, repeat(-1)), np.int64, len(keys))
        new, places = distinct(points[numbers < 0])
        numbers[numbers < 0] = len(self._numbers) + places
        return numbers, new

    def add(self, points: Floats) -> Ints:
        numbers = self._numbers
        return np.array(
            [numbers.setdefault(key, len(numbers)) for key in point_keys(points).tolist()], np.int64
        )
