"""Runs that come in groups: blocks, such as days, and plots, in which hard factors are held."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import group_sums


@dataclass(frozen=True, eq=False)
class Groups:
    """Each run's block and plot, counted from 0. Each group has a random shift."""

    runs: int
    blocks: Ints | None = None
    plots: Ints | None = None
    ratio: float = 1.0  # the variance of a shift over that of a run

    @classmethod
    def even(cls, runs: int, blocks: int | None, plots: int | None, ratio: float) -> "Groups":
        """As equal as can be. Where there are both, a block holds whole plots."""
        by_plot = None if plots is None else _shares(runs, plots)
        by_block = None if blocks is None else _shares(plots or runs, blocks)
        return cls(
            runs, by_block if by_plot is None or by_block is None else by_block[by_plot], by_plot, ratio
        )

    @property
    def labels(self) -> list[Ints]:
        return [labels for labels in (self.blocks, self.plots) if labels is not None]

    def precision(self) -> Floats:
        """The inverse of the runs' covariance."""
        shared = sum(self.ratio * (labels[:, None] == labels) for labels in self.labels)
        return np.asarray(np.linalg.inv(np.eye(self.runs) + shared)) if self.labels else np.eye(self.runs)

    def whitened(self, rows: Floats) -> Floats:
        """Rows whose plain information is that of these runs in their groups."""
        ones = np.ones((self.runs, 1))
        # Plots first: their blocks then shift the whitened rows along what has become of a column of ones.
        for labels in self.labels[::-1] if self.runs else ():
            both, masses = np.hstack([rows, ones]), group_sums(ones**2, labels)
            shrinkage = (1 - (1 + self.ratio * masses) ** -0.5) / np.where(masses > 0, masses, 1)
            both -= ones * (shrinkage * group_sums(ones * both, labels))[labels]
            rows, ones = both[:, :-1], both[:, -1:]
        return rows

    def followed_by(self, later: "Groups") -> "Groups":
        def joined(first: Ints | None, second: Ints | None) -> Ints | None:
            return (
                None if first is None or second is None else np.r_[first, second + first.max(initial=-1) + 1]
            )

        blocks, plots = joined(self.blocks, later.blocks), joined(self.plots, later.plots)
        return Groups(self.runs + later.runs, blocks, plots, self.ratio)

    def with_centres(self, count: int) -> "Groups":
        """Further runs go to the smallest blocks in turn, and get a plot of their own in each."""
        blocks = np.zeros(self.runs, np.int64) if self.blocks is None else self.blocks
        added = np.resize(np.argsort(np.bincount(blocks), kind="stable"), count)
        plots = self.plots
        if plots is not None:
            plots = np.r_[plots, plots.max() + 1 + np.unique(added, return_inverse=True)[1]]
        return Groups(
            self.runs + count, None if self.blocks is None else np.r_[blocks, added], plots, self.ratio
        )

    def shuffled(self, rng: np.random.Generator) -> tuple[Ints, "Groups"]:
        """A random order that keeps each group together, and the groups as they are then met."""
        keys = [rng.permutation(labels.max(initial=0) + 1)[labels] for labels in self.labels]
        order = np.lexsort([rng.permutation(self.runs), *keys[::-1]])

        def met(labels: Ints | None) -> Ints | None:
            return None if labels is None else np.cumsum(np.diff(labels[order], prepend=-1) != 0) - 1

        return order, Groups(self.runs, met(self.blocks), met(self.plots), self.ratio)


def _shares(members: int, groups: int) -> Ints:
    return np.arange(members) * groups // members
