"""Variables as columns, coded so that neither units nor the order of levels matter.

Numbers run from -1 to 1. Categories get orthogonal contrasts of mean square 1: reordering the levels only
rotates those columns, which changes no criterion.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

import numpy as np
from scipy.linalg import helmert

from fewtrials.arrays import Floats, Ints
from fewtrials.errors import InputError
from fewtrials.study.factors.expressions import Evaluator
from fewtrials.study.factors.formulas import MAX_PARAMETERS, Variable
from fewtrials.study.factors.space import Space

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


@dataclass(frozen=True)
class Coding:
    space: Space
    evaluator: Evaluator  # of the variables that a formula computes
    ranged: int  # this many rows, from the first, set what -1 and 1 stand for
    _levels: dict[Variable, Ints] = field(default_factory=dict)

    def levels(self, variable: Variable) -> Ints:
        """The codes of a factor's levels that occur."""
        if variable not in self._levels:
            self._levels[variable] = np.flatnonzero(np.bincount(self.space.codes[:, variable.position]))
        return self._levels[variable]

    def width(self, product: Product) -> int:
        return math.prod(len(self.levels(variable)) - 1 for variable in product if variable.categorical)

    def matrix(self, products: Collection[Product]) -> Floats:
        parameters = sum(map(self.width, products))
        require_size(len(self.space), parameters)
        # Moving a number's origin keeps the span only if each product with it is also there without it.
        pinned = {
            variable
            for product in products
            for place, variable in enumerate(product)
            if product[:place] + product[place + 1 :] not in products
        }
        tables = {
            variable: self._table(variable, centred=variable not in pinned)
            for variable in dict.fromkeys(variable for product in products for variable in product)
        }
        matrix = np.empty((len(self.space), parameters))
        for start in range(0, len(matrix), BLOCK_ROWS):
            block = matrix[start : start + BLOCK_ROWS]
            coded = {v: table[:, codes[start : start + BLOCK_ROWS]] for v, (table, codes) in tables.items()}
            ones = np.ones((1, len(block)))
            block[:] = np.vstack([reduce(_crossed, (coded[v] for v in p), ones) for p in products]).T
        return matrix

    def _table(self, variable: Variable, *, centred: bool) -> tuple[Floats, Ints]:
        """Coded values, a column a level, and each candidate's level."""
        if variable.node is not None:
            values, codes = self.evaluator.column(variable.node), np.arange(len(self.space))
        else:
            assert variable.position is not None
            factor, codes = self.space.factors[variable.position], self.space.codes[:, variable.position]
            if variable.categorical:
                present = self.levels(variable)
                contrasts = np.zeros((len(present) - 1, len(factor.levels)))
                contrasts[:, present] = helmert(len(present)) * math.sqrt(len(present))
                return contrasts, codes
            values = factor.values
            if len(np.unique(values)) < len(values):
                raise InputError(
                    f"The levels of {factor.name!r} have too many digits to be told apart as numbers. "
                    f"If they are labels, give them as text, or write C({factor.name}) in a formula."
                )
        in_range = values[codes[: self.ranged]]
        low, high = in_range.min(), in_range.max()
        origin = (low + high) / 2 if centred else 0.0
        unit = max(high - origin, origin - low) or np.abs(values - origin).max() or 1.0
        return (values[None] - origin) / unit, codes


def _crossed(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])
