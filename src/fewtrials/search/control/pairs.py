"""Pairs of arms, each weighed over the blocks that the two shared.

Both weigh a block alike, as Mantel and Haenszel (1959) do, so a split that changes between blocks cannot pass
for a difference.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.search.control.moments import Moments, ratio_and_slopes, sums


class Weighed(NamedTuple):
    """With a row for each arm of the pairs."""

    means: Floats
    variances: Floats  # of those means
    scatter: Floats  # of all their runs


class BlockPairs:
    """Each column of `cells` holds an own and a base cell of one block, and belongs to a `pair`."""

    def __init__(self, moments: Moments, cells: Ints, pair: Ints, size: int) -> None:
        self.cells, self._pair, self._size, self.counts = cells, pair, size, moments.count[cells]
        weights = 1 / (1 / self.counts).sum(axis=0)
        self.runs = self.total(weights)  # a difference is as precise as the mean of so many
        self._weights = weights / self.runs[pair]
        self._full = (self.counts > 1).all(axis=0)

    def total(self, values: Floats | Ints) -> Floats:
        return sums(self._pair, values, self._size)

    @cached_property
    def own_runs(self) -> Floats:
        """Likewise for each arm's mean."""
        return 1 / np.maximum(self.total(self._weights**2 / self.counts), 1e-30)

    @cached_property
    def freedom(self) -> Floats:
        none_full = np.bincount(self._pair[self._full], minlength=self._size) == 0
        return np.asarray(self.total(np.where(self._full, self.counts - 1, 0.5)) - 0.5 * none_full)

    def weighed(self, moments: Moments) -> Weighed:
        cells, weights, counts, full = self.cells, self._weights, self.counts, self._full
        means, slopes = ratio_and_slopes(self.total(weights * moments.means[:, cells]))
        slopes = slopes[..., self._pair]
        scatter = np.einsum("isc,ijsc,jsc->sc", slopes, moments.scatter[:, :, cells], slopes)
        variances = self.total(full * weights**2 / counts / np.maximum(counts - 1, 1) * scatter).clip(0)
        if not full.all():
            # A block with one run of an arm shows no scatter, so its difference is set against the others'.
            values, blocks = (slopes * moments.means[:, cells]).sum(axis=0), self.total(np.ones(len(weights)))
            gaps = values[0] - values[1]
            gaps -= self.total(weights * gaps)[self._pair]
            lone = self.total(np.where(full, 0, weights * gaps) ** 2) * blocks / np.maximum(blocks - 1, 1)
            varied = (means != 0) | (moments.sign == 0)
            variances += lone * varied / varied.sum(axis=0).clip(1)
        return Weighed(means, variances, self.total(scatter))
