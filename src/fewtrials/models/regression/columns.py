"""A model's columns on some runs: fixed blocks first, and then what each term adds to those before it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import helmert, solve_triangular

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import triangle_of
from fewtrials.models.regression.matrix import Condensed, ModelMatrix
from fewtrials.space.coding import Coding, Expansion, Product
from fewtrials.space.formulas import Variable
from fewtrials.space.terms import REDUNDANT, independent_columns, product_name

BLOCKS = "the blocks"
# Each block is a parameter.
MOST_BLOCKS = 2_000


@dataclass(frozen=True, eq=False)
class ModelColumns:
    expansion: Expansion
    matrix: ModelMatrix  # of the runs, with independent columns
    reduction: Floats | None  # from all the terms' columns to their independent ones
    spans: dict[Product, slice]  # each term's among the matrix's; empty if it is aliased
    _triangle: Floats  # has the sums of products of the blocks' columns and of all the terms'

    @classmethod
    def of(
        cls, coding: Coding, products: Collection[Product], points: Floats, blocks: Ints | None
    ) -> "ModelColumns":
        expansion, count = Expansion(coding, products), 1 if blocks is None else int(blocks.max()) + 1
        terms, first = expansion.rows(points), count - 1
        # A term that the runs hold at its middle is a column of rounding errors.
        terms[:, np.maximum(terms.max(axis=0), -terms.min(axis=0)) < 1e-14] = 0
        matrix = ModelMatrix(terms, blocks, helmert(count).T * np.sqrt(count))
        triangle = Condensed.of(matrix).triangle()
        # So is what the blocks leave of a term that they hide.
        left = triangle[first:, first:]
        seen = np.linalg.norm(left, axis=0) > REDUNDANT * np.linalg.norm(triangle[:, first:], axis=0)
        reduction, widths = independent_columns(left * seen, list(map(coding.width, products)))
        matrix = matrix if reduction is None else replace(matrix, terms=terms @ reduction)
        return cls(expansion, matrix, reduction, _spans(products, widths, first), triangle)

    @property
    def coding(self) -> Coding:
        return self.expansion.coding

    @property
    def shifts(self) -> slice:
        """The blocks' columns."""
        return slice(0, self.matrix.shifts.shape[1])

    @cached_property
    def condensed(self) -> Floats:
        """A few rows with the same sums of products as the matrix."""
        shifts, terms = np.split(self._triangle, [self.shifts.stop], axis=1)
        return self._triangle if self.reduction is None else np.hstack([shifts, terms @ self.reduction])

    @cached_property
    def constant(self) -> list[Product]:
        """The terms whose columns add up to 1: the intercept, or a mixture's components."""
        shares: list[Product] = [(share,) for share in self.coding.shares]
        return [()] if () in self.spans else shares if all(share in self.spans for share in shares) else []

    def name(self, product: Product) -> str:
        return product_name(self.coding, product)

    def width(self, product: Product) -> int:
        return int(self.spans[product].stop - self.spans[product].start)

    def whole(self, product: Product) -> bool:
        return self.width(product) == self.coding.width(product)

    def picker(self, product: Product) -> Floats:
        """The contrasts that pick out a term's parameters."""
        return np.eye(self.width(product), self.matrix.shape[1], self.spans[product].start)

    def own_parameters(self, product: Product) -> Floats:
        """As `picker`, for all of the term's columns, with what is aliased taken as 0."""
        if self.reduction is None:
            return self.picker(product)
        return np.pad(self.reduction[self._unreduced[product]], ((0, 0), (self.shifts.stop, 0)))

    def rows(self, points: Floats, blocks: Ints | None = None) -> ModelMatrix:
        terms = self.expansion.rows(points)
        return ModelMatrix(
            terms if self.reduction is None else terms @ self.reduction, blocks, self.matrix.shifts
        )

    def component_change(self, share: Variable) -> ModelMatrix:
        """From its least to its most, as the others give way in proportion to their ranges (Piepel, 1982)."""
        mixture, reference = self.coding.mixture, self.coding.reference
        assert mixture is not None
        least, most = mixture.reach
        own = mixture.positions == share.position
        room = np.where(own, 0, most - least)
        ends = np.where(own, np.array([least, most]), least)
        points = reference[[0, 0]]
        numeric = [factor.numeric for factor in self.coding.factors]
        points[:, numeric] = (np.nanmin(reference, axis=0) + np.nanmax(reference, axis=0))[numeric] / 2
        points[:, mixture.positions] = ends + (mixture.total - ends.sum(axis=1))[:, None] * room / room.sum()
        rows = self.rows(points)
        return replace(rows, terms=np.diff(rows.terms, axis=0))

    @cached_property
    def alias_matrix(self) -> Floats:
        """How each of all the terms' columns is made up of the matrix's, on these runs."""
        width = self.matrix.shape[1]
        both = triangle_of(np.hstack([self.condensed, self._triangle[:, self.shifts.stop :]]))[:width]
        return np.asarray(solve_triangular(both[:, :width], both[:, width:]))

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """Each term that was left out, wholly or in part, and those that it cannot be told from."""
        if self.reduction is None:
            return {}
        shares = np.abs(self.alias_matrix) * np.linalg.norm(self.condensed, axis=0)[:, None]
        involved = shares > 1e-7 * np.linalg.norm(self._triangle[:, self.shifts.stop :], axis=0)
        names = np.array([BLOCKS, *map(self.name, self.spans)], dtype=object)
        owners = names.repeat([self.shifts.stop, *map(self.width, self.spans)])
        return {
            name: [other for other in dict.fromkeys(owners[involved[:, own].any(axis=1)]) if other != name]
            for name, (product, own) in zip(names[1:], self._unreduced.items(), strict=True)
            if not self.whole(product)
        }

    @cached_property
    def _unreduced(self) -> dict[Product, slice]:
        return _spans(self.spans, list(map(self.coding.width, self.spans)), 0)


def _spans(products: Collection[Product], widths: list[int], first: int) -> dict[Product, slice]:
    ends = np.cumsum([first, *widths]).tolist()
    return dict(zip(products, map(slice, ends, ends[1:]), strict=True))


def crossed(parts: list[Floats]) -> Floats:
    """Rows over a product's columns, from every choice of a row over each of its variables' columns."""
    rows = np.ones((1, 1))
    for part in parts:
        rows = np.asarray(np.kron(rows, part), dtype=np.float64)
    return rows
