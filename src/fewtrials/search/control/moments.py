"""An outcome's results, reduced in one pass to a few moments for each variant in each block."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.observations import UNPLANNED, Observations, numbered
from fewtrials.models.tally import Tally

# Rows are reduced so many at a time, which stay in the processor's cache and need no fresh memory.
CHUNK = 2**16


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
    covariate: "Moments | None" = None  # and those of the covariate itself

    @classmethod
    def of(cls, rows: Observations, arms: Ints, blocks: Ints) -> "Moments":
        """`arms` has a number for each of the rows' points, and `blocks` one for each row."""
        width = int(blocks.max(initial=0)) + 1
        columns = [column for column in (rows.mean, rows.per, rows.covariate) if column is not None]
        parts = [
            _pooled(
                arms[rows.point[part]] * width + blocks[part],
                rows.count[part],
                [column[part] for column in columns],
                rows.scatter[None, None, part],
            )
            for part in chunks(len(rows))
        ]
        keys, count, means, *rest = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
        keys, count, means, scatter, third = _pooled(keys, count, list(means), *rest)
        sign = 1 if rows.mean.min(initial=0) >= 0 else -1 if rows.mean.max() <= 0 else 0
        moments = cls(keys // width, keys % width, count, means, scatter, third, sign)
        return moments if rows.covariate is None else moments._adjusted()

    def merged(self) -> "Moments":
        """With one cell for each arm."""
        arms, count, means, scatter, third = _pooled(
            self.arm, self.count, list(self.means), self.scatter, self.third
        )
        return Moments(
            arms,
            np.zeros_like(arms),
            count,
            means,
            scatter,
            third,
            self.sign,
            self.plain and self.plain.merged(),
        )

    def paired(self, base: int) -> Ints:
        """A row of the cells whose block has this arm too, and a row of its cells there."""
        partner = np.full(self.block.max(initial=0) + 1, -1)
        partner[self.block[self.arm == base]] = np.flatnonzero(self.arm == base)
        own = np.flatnonzero(partner[self.block] >= 0)
        return np.array([own, partner[self.block[own]]])

    @property
    def explained(self) -> float:
        """The share of the outcome's variance that a covariate has taken out."""
        left, whole = (float(one.scatter[0, 0].sum()) for one in (self, self.plain or self))
        return 1 - left / whole if whole > max(left, 0) else 0.0

    @property
    def pooled_noise(self) -> tuple[float, float]:
        """The variance of one run over all arms, and its degrees of freedom, which fall where arms differ.

        Those are Satterthwaite's (1946), with unbiased squares of the arms' variances.
        """
        freedom, scatter = sums(self.arm, np.array([self.count - 1, self.scatter[0, 0].clip(0)]))
        if np.count_nonzero(freedom) < 3 or not scatter.any():
            return 0.0, 0.0
        found = 1 / ((scatter / scatter.sum()) ** 2 / (freedom + 2)).sum() - 2
        return float(scatter.sum() / freedom.sum()), float(min(found, freedom.sum()))

    @property
    def tally(self) -> Tally:
        return Tally(self.count, self.means[0], self.scatter[0, 0].clip(0))

    def observations(self, points: Floats) -> Observations:
        """A row for each cell. A ratio is linearised, so that each arm's mean is its ratio."""
        mean, scatter = self.means[0], self.scatter[0, 0]
        if len(self.means) > 1:
            outcome, per, count = sums(self.arm, self.count * np.vstack([self.means, np.ones_like(mean)]))[
                :, self.arm
            ]
            ratio, slopes = ratio_and_slopes(np.array([outcome, per]) / count)
            mean = ratio + (slopes * self.means).sum(axis=0)
            scatter = np.einsum("ic,ijc,jc->c", slopes, self.scatter, slopes)
        rounds, arrivals = np.full(len(mean), UNPLANNED), np.zeros(len(mean), np.int64)
        return Observations(points, self.arm, self.count, mean, scatter.clip(0), self.block, rounds, arrivals)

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
            covariate=replace(
                self, means=self.means[-1:], scatter=own[None, None], third=np.zeros_like(own), sign=0
            ),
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


def chunks(rows: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, max(rows, 1), CHUNK)]


def _pooled(
    keys: Ints, count: Ints, columns: list[Floats], within: Floats, skew: Floats | float = 0.0
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """The rows of each key as one. `within` is the rows' own scatter in the first few columns."""
    keys, cell = numbered(keys)
    size, deviations = len(keys), []
    totals, anchors = sums(cell, count, size), np.zeros((len(columns), size))
    for anchor, column in zip(anchors, columns, strict=True):
        # Deviations from one of a cell's own values are exactly 0 when its values are all equal.
        anchor[cell] = column
        anchor += sums(cell, count * (column - anchor[cell]), size) / totals
        deviations.append(column - anchor[cell])
    scatter = np.zeros((len(columns), len(columns), size))
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        scatter[i, j] = scatter[j, i] = sums(cell, count * deviations[i] * deviations[j], size)
    scatter[: len(within), : len(within)] += sums(cell, within, size)
    with np.errstate(over="ignore", invalid="ignore"):
        third = sums(cell, skew + deviations[0] * (count * deviations[0] ** 2 + 3 * within[0, 0]), size)
    return keys, totals.astype(np.int64), anchors, scatter, np.where(np.isfinite(third), third, 0)
