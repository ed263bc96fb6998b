"""Least squares with a free level for each group of cells, such as a block."""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.linalg import Span, quadratic_forms
from fewtrials.models.fit import Fit
from fewtrials.models.tally import Tally


class GroupedFit:
    """Fits mean = row'theta + the level of the cell's group, by centring each group.

    A group that is not `free` has level 0. The cost does not grow with the number of groups.
    """

    def __init__(self, rows: Floats, groups: Ints, free: Mask, tally: Tally, precision: Floats) -> None:
        self.mass = tally.counts * precision
        self.firsts, self.centres = np.zeros((2, len(free), rows.shape[1]))
        self.levels, self.level_variances = np.zeros((2, len(free)))
        self.theta, self.root = np.zeros(rows.shape[1]), np.zeros((rows.shape[1], 0))
        self._span: Span | None = None
        if free.any():
            rows, means = self._centre(rows, groups, free, tally.means)
            if self._span:
                whitener = self._span.whitener
                fit = Fit.of(rows @ whitener, Tally(tally.counts, means, tally.scatter), precision)
                self.theta, self.root = whitener @ fit.theta, whitener @ fit.root
        else:
            fit, means = Fit.of(rows, tally, precision), tally.means
            self._span, self.theta, self.root = fit.span, fit.theta, fit.root
        self.rows, self.groups = rows, groups
        self.rank = self.root.shape[1] + int(free.sum())
        misfit = means - rows @ self.theta if len(rows) > self.rank else 0.0
        self.squares: Floats = tally.scatter + tally.counts * misfit**2  # of each cell, about the fit

    @property
    def leverage(self) -> Floats:
        """The degrees of freedom that the fit takes from each cell."""
        return self.mass * (self.level_variances[self.groups] + quadratic_forms(self.rows, self.root))

    def estimable(self, rows: Floats) -> Mask:
        if self.root.shape[1] == len(self.theta):
            return np.ones(len(rows), bool)
        return self._span.contains(rows) if self._span else ~np.any(rows, axis=1)

    def variances(self, rows: Floats) -> Floats:
        """Of row'theta, which is infinite where the row was not measured."""
        return np.where(self.estimable(rows), quadratic_forms(rows, self.root), np.inf)

    def coefficients(self, rows: Floats) -> Floats:
        """For each row, the weight of each cell's mean in row'theta."""
        return (rows @ self.root) @ (self.rows @ self.root).T * self.mass

    def _centre(self, rows: Floats, groups: Ints, free: Mask, means: Floats) -> tuple[Floats, Floats]:
        # The rank comes from differences within a group, since centred rows hold rounding error.
        first_cells = np.zeros(len(free), np.int64)
        first_cells[groups] = np.arange(len(groups))
        self.firsts = rows[first_cells] * free[:, None]
        first_means = means[first_cells] * free
        steps = np.column_stack([rows - self.firsts[groups], means - first_means[groups]])
        self._span = Span.of(steps[:, :-1]) if steps[:, :-1].any() else None

        self.level_variances = free / np.bincount(groups, self.mass)
        shares = self.mass * self.level_variances[groups]
        shifts = np.column_stack([np.bincount(groups, shares * column) for column in steps.T])
        self.centres, self.levels = self.firsts + shifts[:, :-1], first_means + shifts[:, -1]
        steps -= shifts[groups]
        return steps[:, :-1], steps[:, -1]
