"""A model's columns on some runs: fixed blocks first, and then what each term adds to those before it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from fewtrials.arrays import Floats, Ints
from fewtrials.space.coding import Coding, Expansion, Product
from fewtrials.space.formulas import Variable
from fewtrials.space.terms import independent_columns, product_name

BLOCKS = "the blocks"


@dataclass(frozen=True, eq=False)
class Columns:
    expansion: Expansion
    shifts: Floats  # each block's row. They sum to 0, so a row of zeros stands for the mean of the blocks
    reduction: Floats | None  # to independent columns
    spans: dict[Product, slice]  # each term's among those; empty if it is aliased
    full: Floats  # the runs' rows, before the reduction

    @classmethod
    def of(
        cls, coding: Coding, products: Collection[Product], points: Floats, blocks: Ints | None
    ) -> "Columns":
        expansion = Expansion(coding, products)
        blocks = np.zeros(len(points), np.int64) if blocks is None else blocks
        count = int(blocks.max()) + 1
        shifts = helmert(count).T * np.sqrt(count)
        full = np.hstack([shifts[blocks], expansion.rows(points)])
        # A term that the runs hold at its middle is a column of rounding errors.
        full[:, np.abs(full).max(axis=0) < 1e-14] = 0
        reduction, widths = independent_columns(full, [1] * (count - 1) + list(map(coding.width, products)))
        ends = np.cumsum([count - 1, *widths[count - 1 :]]).tolist()
        return cls(
            expansion, shifts, reduction, dict(zip(products, map(slice, ends, ends[1:]), strict=True)), full
        )

    @property
    def coding(self) -> Coding:
        return self.expansion.coding

    @cached_property
    def matrix(self) -> Floats:
        return self.full if self.reduction is None else self.full @ self.reduction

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
        return self.reduction[self._unreduced[product]]

    def rows(self, points: Floats, blocks: Ints | None = None) -> Floats:
        """A block of -1 stands for the mean of the blocks."""
        shifts = (
            np.zeros((len(points), self.shifts.shape[1]))
            if blocks is None
            else self.shifts[blocks] * (blocks >= 0)[:, None]
        )
        rows = np.hstack([shifts, self.expansion.rows(points)])
        return rows if self.reduction is None else rows @ self.reduction

    def component_change(self, share: Variable) -> Floats:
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
        low, high = self.rows(points)
        return np.asarray(high - low)

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """Each term that was left out, wholly or in part, and those that it cannot be told from."""
        if self.reduction is None:
            return {}
        weights = np.linalg.lstsq(self.matrix, self.full)[0]
        shares = np.abs(weights) * np.linalg.norm(self.matrix, axis=0)[:, None]
        involved = shares > 1e-7 * np.linalg.norm(self.full, axis=0)
        spans = {BLOCKS: slice(self.shifts.shape[1])} | {self.name(p): span for p, span in self.spans.items()}
        return {
            self.name(product): [
                x for x, span in spans.items() if x != self.name(product) and involved[span, own].any()
            ]
            for product, own in self._unreduced.items()
            if not self.whole(product)
        }

    @cached_property
    def _unreduced(self) -> dict[Product, slice]:
        ends = np.cumsum([self.shifts.shape[1], *map(self.coding.width, self.spans)]).tolist()
        return dict(zip(self.spans, map(slice, ends, ends[1:]), strict=True))


def crossed(parts: list[Floats]) -> Floats:
    """Rows over a product's columns, from every choice of a row over each of its variables' columns."""
    rows = np.ones((1, 1))
    for part in parts:
        rows = np.asarray(np.kron(rows, part), dtype=np.float64)
    return rows
