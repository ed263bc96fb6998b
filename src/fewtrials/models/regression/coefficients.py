"""A fit's parameters under the names that people know: for coded factors, and for natural units."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.models.regression.columns import ModelColumns, crossed
from fewtrials.space.coding import Product
from fewtrials.space.factor import Level
from fewtrials.space.formulas import Variable
from fewtrials.space.terms import product_name


@dataclass(frozen=True, eq=False)
class Coefficients:
    columns: ModelColumns
    block_names: list[str]  # of each block after the first, such as day[2]

    def contrasts(self) -> tuple[list[str], Floats]:
        """A category's are each level's distance from their mean. Of two levels, the second's is given."""
        columns, named = self.columns, dict(zip(self.block_names, self._block_contrasts(), strict=True))
        for product in filter(columns.whole, columns.spans):
            cells, weights = self._cells(product, every=False)
            names = (product_name(columns.coding, product, cell) for cell in cells)
            named.update(zip(names, weights @ self._parameters(product), strict=True))
        order = sorted(named, key=lambda name: name != "intercept")
        return order, np.array([named[name] for name in order])

    def natural(self, theta: Floats) -> dict[str, float]:
        """A level in brackets is 1 where it is set, and 0 elsewhere."""
        columns, scales = self.columns, self.columns.expansion.scales
        sums: dict[str, float] = defaultdict(float)
        for product in filter(columns.width, columns.spans):
            numbers = [variable for variable in product if not variable.categorical]
            labels = [variable for variable in product if variable.categorical]
            cells, weights = self._cells(product, every=True)
            values = weights @ (self._parameters(product) @ theta) / math.prod(scales[v][1] for v in numbers)
            for cell, value in zip(cells, values.tolist(), strict=True):
                # Each (x - origin) gives either its x or its origin.
                for kept in itertools.product((False, True), repeat=len(numbers)):
                    origins = (-scales[v][0] for v, keep in zip(numbers, kept, strict=True) if not keep)
                    if shift := math.prod(origins):
                        rest = tuple(sorted([*itertools.compress(numbers, kept), *labels]))
                        sums[product_name(columns.coding, rest, cell)] += float(value * shift)
        return sums | dict(zip(self.block_names, (self._block_contrasts() @ theta).tolist(), strict=True))

    def _block_contrasts(self) -> Floats:
        shifts = self.columns.matrix.shifts
        return np.pad(shifts[1:] - shifts[0], ((0, 0), (0, self.columns.matrix.terms.shape[1])))

    def _parameters(self, product: Product) -> Floats:
        columns, picker = self.columns, self.columns.own_parameters(product)
        if product in columns.constant:  # which is that of the first block
            picker[:, columns.shifts] += columns.matrix.shifts[0]
        return picker

    def _cells(self, product: Product, *, every: bool) -> tuple[list[dict[Variable, Level]], Floats]:
        """The combinations of a term's levels, and for each the weights of the term's parameters."""
        coding = self.columns.coding
        levels: dict[Variable, list[Level]] = {}
        contrasts = []
        for variable in (variable for variable in product if variable.categorical):
            rows = coding.contrasts(variable)
            if every or len(rows) > 2:
                levels[variable] = coding.factors[coding.positions(variable)[0]].written(
                    coding.levels(variable)
                )
            contrasts.append(rows if variable in levels else rows[1:])
        cells = [dict(zip(levels, cell, strict=True)) for cell in itertools.product(*levels.values())]
        return cells, crossed(contrasts)
