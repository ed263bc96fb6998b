"""Variables as columns, coded so that neither units nor the order of levels matter.

Numbers run from -1 to 1. Categories get orthogonal contrasts of mean square 1: reordering the levels only
rotates those columns, which changes no criterion. A mixture's components are shares of its total.
"""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from scipy.linalg import helmert

from fewtrials.arrays import Floats
from fewtrials.errors import InputError
from fewtrials.space.expressions import Evaluator, factors_in
from fewtrials.space.factor import Factor
from fewtrials.space.formulas import MAX_PARAMETERS, Variable, factor_variable
from fewtrials.space.mixture import Mixture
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
    mixture: Mixture | None = None
    _levels: dict[Variable, Floats] = field(default_factory=dict)
    _ends: dict[Variable, tuple[float, float, float]] = field(default_factory=dict)

    @property
    def shares(self) -> list[Variable]:
        """The mixture's components that vary."""
        places = [] if self.mixture is None else self.mixture.positions.tolist()
        return [v for place in places if len(self.levels(v := factor_variable(self.factors, place))) > 1]

    def levels(self, variable: Variable) -> Floats:
        """The values of a factor that occur."""
        if variable not in self._levels:
            column = self.reference[:, variable.position]
            self._levels[variable] = np.unique(column[~np.isnan(column)])
        return self._levels[variable]

    def width(self, product: Product) -> int:
        return math.prod(len(self.levels(variable)) - 1 for variable in product if variable.categorical)

    def contrasts(self, variable: Variable) -> Floats:
        """A category's coded columns, with a row for each level."""
        count = len(self.levels(variable))
        return np.asarray(helmert(count).T * math.sqrt(count))

    def positions(self, variable: Variable) -> list[int]:
        """The factors on which it depends."""
        if variable.position is not None:
            return [variable.position]
        assert variable.node is not None
        return factors_in(self.source, variable.node)

    def ends(self, variable: Variable) -> tuple[float, float]:
        """A number's low and high: those of its range, if it has one."""
        if variable not in self._ends:
            points, ranged = self.reference, self.ranged
            if variable.position is not None and (factor := self.factors[variable.position]).range:
                points, ranged = points[[0, 0]], 2
                points[:, variable.position] = factor.values[[0, -1]]
            values = self.numbers(variable, points)
            low, high = np.nanmin(values[:ranged]), np.nanmax(values[:ranged])
            self._ends[variable] = low, high, np.nanmax(values) - np.nanmin(values)
        return self._ends[variable][:2]

    def scale(self, variable: Variable, *, centred: bool) -> tuple[float, float]:
        """A number's origin and unit."""
        if self.mixture is not None and variable in self.shares:
            return 0.0, self.mixture.total
        low, high = self.ends(variable)
        origin = (low + high) / 2 if centred else 0.0
        return origin, max(high - origin, origin - low) or self._ends[variable][2] or 1.0

    def numbers(self, variable: Variable, points: Floats) -> Floats:
        if variable.node is not None:
            return Evaluator(self.factors, points, self.source).column(variable.node)
        assert variable.position is not None
        return self.factors[variable.position].numbers(points[:, variable.position])

    def matrix(self, products: Collection[Product], points: Floats) -> Floats:
        """A row with a level that the reference lacks is NaN."""
        return Expansion(self, products).rows(points)


class Expansion:
    """Turns points into a model's rows: each column is a product of a few coded variables."""

    def __init__(self, coding: Coding, products: Collection[Product]) -> None:
        self.coding, self.products = coding, products
        require_size(1, sum(map(coding.width, products)))
        variables = dict.fromkeys(variable for product in products for variable in product)
        self.pinned = self._pinned()
        self.scales = {
            v: coding.scale(v, centred=v not in self.pinned) for v in variables if not v.categorical
        }
        # These can be read straight from the points, all at once.
        plain = [
            v for v in self.scales if v.node is None and not coding.factors[coding.positions(v)[0]].unrounded
        ]
        self._places = np.array([variable.position for variable in plain], dtype=np.int64)
        self._origins, self._units = np.array([self.scales[v] for v in plain]).reshape(-1, 2).T[:, :, None]
        self._blanks = np.isnan(coding.reference[:, self._places]).any()
        self._others = [variable for variable in variables if variable not in set(plain)]
        self._contrasts = {
            v: np.c_[coding.contrasts(v).T, np.full(coding.width((v,)), np.nan)]
            for v in self._others
            if v.categorical
        }
        numbering = itertools.count(1)  # 0 is a row of ones
        self.slots = {v: [next(numbering) for _ in range(coding.width((v,)))] for v in plain + self._others}
        depth = max([1, *map(len, products)])
        self.index = np.array(
            [
                [*chosen, *[0] * (depth - len(product))]
                for product in products
                for chosen in itertools.product(*(self.slots[variable] for variable in product))
            ]
        ).T

    def rows(self, points: Floats) -> Floats:
        require_size(len(points), self.index.shape[1])
        matrix = np.empty((len(points), self.index.shape[1]))
        for start in range(0, len(points), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            matrix[block] = self.multiply(self.coded(points[block])).T
        return matrix

    def coded(self, points: Floats) -> Floats:
        """A row for each of the variables' `slots`, and a column for each point."""
        plain = (points.T[self._places] - self._origins) / self._units
        if self._blanks:
            plain[np.isnan(plain)] = 0  # a factor that does not apply has no effect
        return np.vstack([np.ones(len(points)), plain, *(self._coded(v, points) for v in self._others)])

    def multiply(self, coded: Floats) -> Floats:
        columns: Floats = coded[self.index[0]]
        for slots in self.index[1:]:
            columns *= coded[slots]
        return columns

    def _coded(self, variable: Variable, points: Floats) -> Floats:
        if not variable.categorical:
            origin, unit = self.scales[variable]
            return (self.coding.numbers(variable, points) - origin) / unit
        present, column = self.coding.levels(variable), points[:, variable.position]
        places = np.minimum(np.searchsorted(present, column), len(present) - 1)
        return np.asarray(self._contrasts[variable][:, np.where(present[places] == column, places, -1)])

    def _pinned(self) -> set[Variable]:
        """Moving a number's origin keeps the span only if each product with it is also there without it."""
        shares = self.coding.shares

        def spanned(product: Product) -> bool:
            blended = (tuple(sorted((*product, share))) in self.products for share in shares)
            return product in self.products or (bool(shares) and all(blended))

        return {
            variable
            for product in self.products
            for place, variable in enumerate(product)
            if not spanned(product[:place] + product[place + 1 :])
        }
