"""What a set of outcomes says about the differences between items, with blocks allowed for.

Variances are for outcomes whose variance is 1 / `precision`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.linalg import blocks, quadratic_forms, squared_norms
from fewtrials.models.grouped import GroupedFit
from fewtrials.models.observations import Cells


class Comparison(ABC):
    def __init__(self, cells: Cells, fit: GroupedFit) -> None:
        self.cells, self.fit = cells, fit
        self.residual = float(fit.squares @ (fit.mass / cells.tally.counts))
        self.freedom = int(cells.tally.counts.sum()) - fit.rank

    @abstractmethod
    def gaps(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """Each first item less each second, and its variance, which is infinite where it was not measured."""

    @abstractmethod
    def coefficients(self, first: Ints, second: Ints) -> tuple[Ints, Floats]:
        """Cells, and the weights of their means in each gap. The two broadcast to a row for each gap."""

    @abstractmethod
    def mean_parts(self, rows: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """Means in an average block, NaN where not determined, and d and L for the covariance diag(d) + LL'.

        They are of the arms or, under a linear model, of any `rows`.
        """

    def arm_means(self) -> tuple[Floats, Floats]:
        """Those means, and their variances."""
        means, own, loadings = self.mean_parts()
        return means, np.where(np.isnan(means), np.inf, own + squared_norms(loadings))

    @abstractmethod
    def values(self, items: Ints) -> tuple[Floats, Mask]:
        """Each item's value up to a common shift, and whether it can be compared with the anchor block."""

    def leader(self, among: Ints) -> int:
        values, measured = self.values(among)
        return int(among[(np.where(measured, values, -np.inf) if measured.any() else values).argmax()])

    def arm_squares(self, n_arms: int) -> tuple[Floats, Floats]:
        """Each arm's sum of squared residuals, and its degrees of freedom."""
        freedom = (self.cells.tally.counts - self.fit.leverage).clip(0)
        sums = np.array(
            [np.bincount(self.cells.arm, part, n_arms) for part in (self.fit.squares, freedom)], float
        )
        return sums[0], sums[1]

    def gap_variances(self, first: Ints, second: Ints, arm_variances: Floats) -> Floats:
        """The variance of each gap when each arm's outcomes have a variance of their own."""
        of_means = arm_variances[self.cells.arm] / self.cells.tally.counts
        return self._sums(first, second, lambda cells, weights: weights**2 * of_means[cells])

    def total_weights(self, first: Ints, second: Ints) -> Floats:
        """Each gap's total weight on the outcomes: 2 for a plain difference of two means."""
        return self._sums(first, second, lambda _, weights: np.abs(weights))

    def _sums(self, first: Ints, second: Ints, term: Callable[[Ints, Floats], Floats]) -> Floats:
        sums = np.empty(len(first))
        for rows in blocks(len(first), len(self.cells.arm)):
            sums[rows] = term(*self.coefficients(first[rows], second[rows])).sum(axis=1)
        return sums

    def _average_block(self, connected: Mask) -> Floats:
        """Each block's share of the outcomes in the `connected` cells."""
        counts = np.bincount(self.cells.block, self.cells.tally.counts * connected)
        return counts / float(counts.sum())


class LinearComparison(Comparison):
    """Arms share their features. The blocks are the groups."""

    def __init__(self, arms: Floats, items: Floats, cells: Cells, precision: Floats) -> None:
        fit = GroupedFit(arms[cells.arm], cells.block, cells.labelled, cells.tally, precision[cells.arm])
        super().__init__(cells, fit)
        self._arms, self._items, self._anchor = arms, items, fit.firsts[cells.anchor]

    def gaps(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        rows = self._items[first] - self._items[second]
        return rows @ self.fit.theta, self.fit.variances(rows)

    def coefficients(self, first: Ints, second: Ints) -> tuple[Ints, Floats]:
        every_cell = np.arange(len(self.cells.arm))[None]
        return every_cell, self.fit.coefficients(self._items[first] - self._items[second])

    def mean_parts(self, rows: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        fit, arms = self.fit, self._arms if rows is None else rows
        shares = self._average_block(fit.estimable(fit.firsts - self._anchor)[self.cells.block])
        rows = arms - shares @ fit.centres
        means = np.where(fit.estimable(arms - self._anchor), rows @ fit.theta + shares @ fit.levels, np.nan)
        level = np.full(len(rows), np.sqrt(shares**2 @ fit.level_variances))
        return means, np.zeros(len(rows)), np.column_stack([rows @ fit.root, level])

    def values(self, items: Ints) -> tuple[Floats, Mask]:
        rows = self._items[items] - self._anchor
        return rows @ self.fit.theta, self.fit.estimable(rows)


class SeparateComparison(Comparison):
    """Each arm is an item with a mean of its own. The arms are the groups, so thousands cost little."""

    def __init__(self, n_arms: int, cells: Cells, precision: Floats) -> None:
        pulled, groups = np.unique(cells.arm, return_inverse=True)
        indicators = np.eye(len(cells.labelled))[:, 1:]
        fit = GroupedFit(
            indicators[cells.block], groups, np.ones(len(pulled), bool), cells.tally, precision[cells.arm]
        )
        super().__init__(cells, fit)
        self._anchor = indicators[cells.anchor]
        self._pulled = np.zeros(n_arms, bool)
        self._pulled[pulled] = True
        self._group = np.maximum(np.cumsum(self._pulled) - 1, 0)  # meaningless for an arm that was not pulled
        self._values = fit.levels - fit.centres @ fit.theta

    def gaps(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        fit, one, other = self.fit, self._group[first], self._group[second]
        variances = fit.level_variances[one] + fit.level_variances[other]
        variances += quadratic_forms(fit.centres[one] - fit.centres[other], fit.root)
        linked = (
            self._pulled[first] & self._pulled[second] & fit.estimable(fit.firsts[one] - fit.firsts[other])
        )
        variances = np.where(first == second, 0.0, np.where(linked, variances, np.inf))
        return self._values[one] - self._values[other], variances

    def coefficients(self, first: Ints, second: Ints) -> tuple[Ints, Floats]:
        fit, one, other = self.fit, self._group[first], self._group[second]
        if len(self.cells.labelled) == 1:
            return np.column_stack([one, other]), np.tile([1.0, -1.0], (len(one), 1))
        signs = (fit.groups == one[:, None]) * 1.0 - (fit.groups == other[:, None])
        direct = signs * fit.mass * fit.level_variances[fit.groups]
        return np.arange(len(fit.groups))[None], direct - fit.coefficients(
            fit.centres[one] - fit.centres[other]
        )

    def mean_parts(self, rows: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        fit, groups = self.fit, self._group
        shares = self._average_block(self._measured[self.cells.arm])[1:]
        means = np.where(self._measured, self._values[groups] + shares @ fit.theta, np.nan)
        return means, fit.level_variances[groups], (shares - fit.centres[groups]) @ fit.root

    def values(self, items: Ints) -> tuple[Floats, Mask]:
        return np.where(self._pulled[items], self._values[self._group[items]], -np.inf), self._measured[items]

    @cached_property
    def _measured(self) -> Mask:
        measured: Mask = self._pulled & self.fit.estimable(self.fit.firsts - self._anchor)[self._group]
        return measured


def separate_comparison(n_arms: int, cells: Cells, precision: Floats) -> Comparison:
    """The cost follows the arms or the blocks, whichever are not centred away."""
    if len(cells.labelled) > n_arms:
        return LinearComparison(np.eye(n_arms), np.eye(n_arms), cells, precision)
    return SeparateComparison(n_arms, cells, precision)
