"""Variables as columns, coded so that neither units nor the order of levels matter.

Numbers run from -1 to 1. Categories get orthogonal contrasts of mean square 1: reordering the levels only
rotates those columns, which changes no criterion.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

import numpy as np
from scipy.linalg import helmert

from fewtrials.arrays import Floats
from fewtrials.errors import InputError
from fewtrials.space.expressions import Evaluator
from fewtrials.space.factor import Factor
from fewtrials.space.formulas import MAX_PARAMETERS, Variable
from fewtrials.space.syntax import Source

# The model's matrix is held whole: this many values take 1.6 GB.
MAX_VALUES = 200_000_000
# Rows handled at a time: enough to hide Python's overhead, few enough to stay in cache.
BLOCK_ROWS = 4_096

Product: TypeAlias = tuple[Variable, ...]


def require_size(rows: int, parameters: int) -> None:
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"The model has {parameters:,} parameters, past the limit of {MAX_PARAMETERS:,}; "
            "use a smaller model or fewer levels."
        )
    if rows * parameters > MAX_VALUES:
        raise InputError(
            f"{rows:,} candidates by {parameters:,} parameters make {rows * parameters:,} values, past the "
            f"limit of {MAX_VALUES:,}; use a smaller model or fewer levels."
        )


@dataclass(frozen=True, eq=False)
class Coding:
    factors: Sequence[Factor]
    source: Source  # of the variables that a formula computes
    reference: Floats  # points, which set the levels that a category has
    ranged: int  # this many of them, from the first, set what -1 and 1 stand for
    _levels: dict[Variable, Floats] = field(default_factory=dict)
    _ends: dict[Variable, tuple[float, float, float]] = field(default_factory=dict)

    def levels(self, variable: Variable) -> Floats:
        """The values of a factor that occur."""
        if variable not in self._levels:
            self._levels[variable] = np.unique(self.reference[:, variable.position])
        return self._levels[variable]

    def width(self, product: Product) -> int:
        return math.prod(len(self.levels(variable)) - 1 for variable in product if variable.categorical)

    def scale(self, variable: Variable, *, centred: bool) -> tuple[float, float]:
        """A number's origin and unit."""
        if variable not in self._ends:
            values = self._numbers(variable, self.reference)
            self._ends[variable] = values[: self.ranged].min(), values[: self.ranged].max(), np.ptp(values)
        low, high, span = self._ends[variable]
        origin = (low + high) / 2 if centred else 0.0
        return origin, max(high - origin, origin - low) or span or 1.0

    def matrix(self, products: Collection[Product], points: Floats) -> Floats:
        """A row with a level that the reference lacks is NaN."""
        parameters = sum(map(self.width, products))
        require_size(len(points), parameters)
        # Moving a number's origin keeps the span only if each product with it is also there without it.
        pinned = {
            variable
            for product in products
            for place, variable in enumerate(product)
            if product[:place] + product[place + 1 :] not in products
        }
        tables = {
            variable: self._table(variable, points, centred=variable not in pinned)
            for variable in dict.fromkeys(variable for product in products for variable in product)
        }
        matrix = np.empty((len(points), parameters))
        for start in range(0, len(matrix), BLOCK_ROWS):
            block = matrix[start : start + BLOCK_ROWS]
            coded = {v: table[:, codes[start : start + BLOCK_ROWS]] for v, (table, codes) in tables.items()}
            ones = np.ones((1, len(block)))
            block[:] = np.vstack([reduce(_crossed, (coded[v] for v in p), ones) for p in products]).T
        return matrix

    def _table(self, variable: Variable, points: Floats, *, centred: bool) -> tuple[Floats, np.ndarray]:
        """Coded values, and each point's column among them."""
        if not variable.categorical:
            origin, unit = self.scale(variable, centred=centred)
            return (self._numbers(variable, points)[None] - origin) / unit, np.arange(len(points))
        present, column = self.levels(variable), points[:, variable.position]
        contrasts = np.full((len(present) - 1, len(present) + 1), np.nan)
        contrasts[:, :-1] = helmert(len(present)) * math.sqrt(len(present))
        places = np.minimum(np.searchsorted(present, column), len(present) - 1)
        return contrasts, np.where(present[places] == column, places, -1)

    def _numbers(self, variable: Variable, points: Floats) -> Floats:
        if variable.node is not None:
            return Evaluator(self.factors, points, self.source).column(variable.node)
        assert variable.position is not None
        return self.factors[variable.position].numbers(points[:, variable.position])


def _crossed(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])
