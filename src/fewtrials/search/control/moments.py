"""An outcome's results, reduced in one pass to a few moments for each variant in each block."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.observations import Observations, numbered
from fewtrials.models.tally import Tally


@dataclass(frozen=True, eq=False)
class Moments:
    """The last axis runs over cells, and the others over the outcome and then any denominator."""

    arm: Ints
    block: Ints
    count: Ints
    means: Floats
    scatter: Floats  # sums of products of deviations
    third: Floats  # the outcome's sum of cubed deviations, as far as the rows show it
    sign: int  # 1 if no row is negative, -1 if none is positive, or else 0
    plain: "Moments | None" = None  # as they were before a covariate was taken out

    @classmethod
    def of(cls, rows: Observations, arms: Ints, blocks: Ints) -> "Moments":
        """`arms` has a number for each of the rows' points, and `blocks` one for each row."""
        width = int(blocks.max(initial=0)) + 1
        keys, cell = numbered(arms[rows.point] * width + blocks)
        columns = [column for column in (rows.mean, rows.per, rows.covariate) if column is not None]
        count, means, scatter, third = _pooled(cell, len(keys), rows.count, columns, rows.scatter)
        sign = int(rows.mean.min(initial=0) >= 0) or -int(rows.mean.max() <= 0)
        moments = cls(*np.divmod(keys, width), count, means, scatter, third, sign)
        return moments if rows.covariate is None else moments._adjusted()

    def merged(self) -> "Moments":
        """With one cell for each arm."""
        arms, cell = numbered(self.arm)
        count, means, scatter, third = _pooled(cell, len(arms), self.count, list(self.means), None)
        scatter += sums(cell, self.scatter, len(arms))
        third += sums(cell, self.third, len(arms))
        return Moments(
            arms, 0 * arms, count, means, scatter, third, self.sign, self.plain and self.plain.merged()
        )

    def paired(self, base: int) -> Ints:
        """A row of the cells whose block has this arm too, and a row of its cells there."""
        partner = np.full(self.block.max(initial=0) + 1, -1)
        partner[self.block[self.arm == base]] = np.flatnonzero(self.arm == base)
        own = np.flatnonzero(partner[self.block] >= 0)
        return np.array([own, partner[self.block[own]]])

    @property
    def tally(self) -> Tally:
        return Tally(self.count, self.means[0], self.scatter[0, 0].clip(0))

    def observations(self, points: Floats) -> Observations:
        """A row for each cell. A ratio is linearised, so that each arm's mean is its ratio."""
        mean, scatter = self.means[0], self.scatter[0, 0]
        if len(self.means) > 1:
            outcome, per, count = sums(self.arm, self.count * np.vstack([self.means, mean**0]))[:, self.arm]
            ratio, slopes = ratio_and_slopes(np.array([outcome, per]) / count)
            mean = ratio + (slopes * self.means).sum(axis=0)
            scatter = np.einsum("ic,ijc,jc->c", slopes, self.scatter, slopes)
        none = np.zeros(len(mean), np.int64)
        return Observations(points, self.arm, self.count, mean, scatter.clip(0), self.block, none - 1, none)

    def _adjusted(self) -> "Moments":
        """Less the last column's part, by one slope for all cells (Deng, Xu, Kohavi and Walker 2013)."""
        total, cross, own = self.scatter.sum(axis=-1), self.scatter[:-1, -1], self.scatter[-1, -1]
        slopes = total[:-1, -1:] / (total[-1, -1] or np.inf)
        in_block = sums(self.block, self.count * self.means[-1]) / sums(self.block, self.count).clip(1)
        explained = slopes[:, None] * cross + cross[:, None] * slopes - slopes[:, None] * slopes * own
        return replace(
            self,
            means=self.means[:-1] - slopes * (self.means[-1] - in_block[self.block]),
            scatter=self.scatter[:-1, :-1] - explained,
            plain=replace(self, means=self.means[:-1], scatter=self.scatter[:-1, :-1]),
        )


def sums(groups: Ints, values: Floats | Ints, size: int = 0) -> Floats:
    """Over the last axis."""
    rows = values.reshape(int(np.prod(values.shape[:-1])), len(groups))
    totals = np.array([np.bincount(groups, row, size) for row in rows], np.float64)
    return totals.reshape(*values.shape[:-1], totals.shape[-1])


def ratio_and_slopes(means: Floats) -> tuple[Floats, Floats]:
    """The outcome, per its denominator if it has one, and the derivatives by each. All are 0 if that is."""
    if len(means) == 1:
        return means[0], np.ones_like(means)
    per = np.where(means[1] > 0, means[1], np.inf)
    return means[0] / per, np.array([1 / per, -means[0] / per / per])


def _pooled(
    cell: Ints, size: int, count: Ints, columns: list[Floats], within: Floats | None
) -> tuple[Ints, Floats, Floats, Floats]:
    totals, anchors = sums(cell, count, size), np.zeros((len(columns), size))
    deviations = []
    for anchor, column in zip(anchors, columns, strict=True):
        # Deviations from one of a cell's own values are exactly 0 when its values are all equal.
        anchor[cell] = column
        anchor += sums(cell, count * (column - anchor[cell]), size) / totals
        deviations.append(column - anchor[cell])
    scatter = np.zeros((len(columns), len(columns), size))
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        scatter[i, j] = scatter[j, i] = sums(cell, count * deviations[i] * deviations[j], size)
    if within is not None:
        scatter[0, 0] += sums(cell, within, size)
    with np.errstate(over="ignore", invalid="ignore"):
        third = sums(cell, count * deviations[0] * deviations[0] * deviations[0], size)
    return totals.astype(np.int64), anchors, scatter, np.where(np.isfinite(third), third, 0)
