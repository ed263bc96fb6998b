"""Days, plates and fields, which shift all of their outcomes alike.

`BlockedMeans` takes them out where each arm has a mean of its own, and `grouped.GroupedFit` under a linear
model.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.observations import Cells, numbered
from fewtrials.space.points import distinct

# A share of the information below this is rounding error.
ROUNDING = 1e-11
# A change of split that adds less than this share to any variance is left out.
NEGLIGIBLE = 1e-3
# A period takes in further tables until it has this many trials, so that results which arrive a visitor at a
# time are still compared. A drift within so few is lost in their noise.
LEAST_TRIALS = 200


@dataclass(frozen=True, eq=False)
class BlockedMeans:
    """Cells reduced, without loss, to a mean for each arm and a few contrasts g between the blocks.

    With the table of weights scaled by its margins, less an unchanging split, equal to P diag(s) Q', the
    means are those in an average block plus `exposure` @ g. Repeats of an arm across blocks give 1 - s^2 of
    information on each g, so s = 1 marks blocks that no arm links. Variances are those of a cell of weight 1.
    """

    means: Floats
    precision: Floats
    exposure: Floats  # arms x contrasts; it has no columns if the split never changed
    contrasts: Floats  # as estimated; 0 where there is no information
    information: Floats
    mixing: Floats  # the covariance of g, were the blocks' shifts independent with variance 1
    residuals: Floats  # of each cell: what neither its arm nor its block explains
    freedom: int  # their degrees of freedom

    @classmethod
    def of(cls, cells: Cells, values: Floats, weights: Floats) -> "BlockedMeans":
        """Every arm from 0 to the last must have a cell."""
        precision, block_precision = cells.by_arm(weights), cells.by_block(weights)
        # Deviations from one of an arm's own values are exactly 0 when its values are all equal.
        means = np.zeros(len(precision))
        means[cells.arm] = values
        means += cells.by_arm(weights * (values - means[cells.arm])) / precision
        deviations = values - means[cells.arm]
        scaled = weights / np.sqrt(precision[cells.arm] * block_precision[cells.block])
        axes, squares, mixing = _decomposed(cells, scaled, precision, block_precision)

        information = np.where(1 - squares > ROUNDING, 1 - squares, 0)
        totals = cells.by_block(weights * deviations) / np.sqrt(block_precision)
        scores = cells.by_arm(scaled * totals[cells.block]) @ axes / np.sqrt(squares)
        contrasts = np.divide(scores, information, out=np.zeros(len(scores)), where=information > 0)
        exposure = axes * np.sqrt(squares) / np.sqrt(precision)[:, None]
        deviations += (exposure @ contrasts)[cells.arm]
        deviations -= (cells.by_block(weights * deviations) / block_precision)[cells.block]
        freedom = len(values) - len(precision) - len(block_precision) + 1 + int((information == 0).sum())
        return cls(means, precision, exposure, contrasts, information, mixing, deviations, freedom)

    def adjusted(self, block_variance: float) -> tuple[Floats, Floats]:
        """Means in an average block, and L such that their errors have covariance 1 / precision + LL'.

        Blocks are random with this variance, and so fixed if it is large.
        """
        if not len(self.contrasts):
            return self.means, self.exposure
        strengths, axes = np.linalg.eigh(
            np.diag(self.information) + np.linalg.inv(self.mixing) / block_variance
        )
        root = axes / np.sqrt(np.maximum(strengths, 1 / (block_variance * self.mixing.trace())))
        loadings = self.exposure @ root
        means = self.means - loadings @ ((self.information * self.contrasts) @ root)
        return means, loadings[:, self.precision @ loadings**2 > NEGLIGIBLE]


def _decomposed(
    cells: Cells, scaled: Floats, precision: Floats, block_precision: Floats
) -> tuple[Floats, Floats, Floats]:
    """P, s^2 and Q' diag(block_precision) Q, from whichever side of the table is the shorter."""
    if min(len(precision), len(block_precision)) == 1:
        return np.zeros((len(precision), 0)), np.zeros(0), np.zeros((0, 0))
    table: Any = csr_array((scaled, (cells.arm, cells.block)))
    by_arms = len(precision) <= len(block_precision)
    short, margin = (table, precision) if by_arms else (table.T, block_precision)
    unchanging = np.sqrt(margin / margin.sum())
    squares, axes = np.linalg.eigh((short @ short.T).toarray() - np.outer(unchanging, unchanging))
    axes, squares = axes[:, squares > ROUNDING], squares[squares > ROUNDING]
    if not by_arms:
        return table @ axes / np.sqrt(squares), squares, axes.T * block_precision @ axes
    weighted = (table.multiply(block_precision) @ table.T).toarray()
    return axes, squares, (axes / np.sqrt(squares)).T @ weighted @ (axes / np.sqrt(squares))


def confounded(points: Floats, cells: Cells) -> Mask:
    """The factors that vary, but never within a block, so that block shifts can pass for their effects."""
    settings = points[cells.arm]
    of_blocks = np.zeros((len(cells.labelled), points.shape[1]))
    of_blocks[cells.block] = settings
    return np.asarray((settings == of_blocks[cells.block]).all(axis=0) & (np.ptp(settings, axis=0) > 0))


def confounded_groups(points: Floats, cells: Cells) -> Ints:
    """For each block, a number that it shares with those that have its settings of the confounded factors."""
    settings = np.zeros((len(cells.labelled), points.shape[1]))
    if len(settings) > 1:
        settings[cells.block] = points[cells.arm] * confounded(points, cells)
    return distinct(settings)[1]


def rough_shifts(cells: Cells, groups: Ints) -> Floats:
    """Each block's median, less the mean of those in its group."""
    sizes, values = np.bincount(cells.block), cells.tally.means
    order, ends = np.lexsort((values, cells.block)), np.cumsum(sizes)
    medians = (values[order[ends - (sizes + 1) // 2]] + values[order[ends - sizes // 2 - 1]]) / 2
    shifts: Floats = medians - (np.bincount(groups, medians) / np.bincount(groups))[groups]
    return shifts


def periods(table: Ints, arm: Ints, trials: Ints) -> Ints:
    """For each row of counts that name no block. Were they pooled, a drift would pass for a difference.

    A table opens a period if it repeats an arm, so one day's counts may come in several.
    """
    tables, table = numbered(table)
    width = int(arm.max(initial=0)) + 1
    pairs = numbered(table * width + arm)[0]
    arms, ends = (pairs % width).tolist(), np.cumsum(np.bincount(pairs // width)).tolist()
    placed, period, seen, size = np.empty(len(tables), np.int64), 0, set[int](), 0.0
    for place, total in enumerate(np.bincount(table, trials).tolist()):
        present = arms[ends[place - 1] if place else 0 : ends[place]]
        if size >= LEAST_TRIALS and not seen.isdisjoint(present):
            period, seen, size = period + 1, set(), 0.0
        placed[place] = period
        seen.update(present)
        size += total
    return placed[table]
