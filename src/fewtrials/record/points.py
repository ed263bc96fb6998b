"""Points as a user's table gives them, and as a study keeps them."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.space.factor import Factor
from fewtrials.space.points import point_keys
from fewtrials.tables.table import Table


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
    if np.isnan(values).any():
        cause = "the cell is blank. Fill in the setting, or remove the row."
        raise table.refusal(int(np.isnan(values).argmax()), factor.name, cause)
    return values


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

    def add(self, points: Floats) -> Ints:
        numbers = self._numbers
        return np.array(
            [numbers.setdefault(key, len(numbers)) for key in point_keys(points).tolist()], np.int64
        )
