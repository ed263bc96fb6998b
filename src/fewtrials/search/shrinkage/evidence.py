"""Results reduced, without loss, to a mean for each measured candidate and a few contrasts between blocks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from fewtrials.arrays import Floats, Ints
from fewtrials.errors import InputError

# A contrast between blocks with this share of the largest block's weight is rounding error.
UNLINKED = 1e-10
# The cost grows with the cube of the number of blocks, so past this many, those of one make-up are merged.
MANY_BLOCKS = 200
# So many that remain take a few seconds, and more are refused.
MOST_BLOCKS = 1200


@dataclass(frozen=True, eq=False)
class Evidence:
    """values = (the candidates' true means, then zeros) + loadings @ block effects + independent errors."""

    candidates: Ints  # those measured, in increasing order
    values: Floats  # a mean for each, then the contrasts
    variances: Floats  # of each value's error, as a multiple of the noise variance
    shares: csr_array  # candidates x blocks: where each mean was measured
    contrasts: Floats  # contrasts x blocks, orthonormal: what repeats of a candidate say of the blocks
    residuals: Floats  # of each cell: what neither its candidate nor its block explains
    scatter: float  # their weighted sum of squares
    freedom: int  # its degrees of freedom
    unit: float  # a typical difference within a block; the priors are stated in it
    block_spread: float  # the standard deviation of the blocks' raw means

    @classmethod
    def of(
        cls, candidate: Ints, block: Ints, value: Floats, variance: Floats, least_unit: float = 0.0
    ) -> "Evidence":
        """From one or more cells, which may repeat. `variance` is 1 / count, or a known variance."""
        candidates, first, which = np.unique(candidate, return_index=True, return_inverse=True)
        block = np.unique(block, return_inverse=True)[1]
        weight, given_blocks = 1 / variance, int(block.max()) + 1
        if given_blocks > MANY_BLOCKS:
            block, value = _merge_alike_blocks(which, block, value, weight)
        if block.max() >= MOST_BLOCKS:
            raise InputError(
                f"The results lie in {block.max() + 1:,} blocks that differ in their variants, and the "
                f"default model takes {MOST_BLOCKS:,}. Export them, and add them to a new study with wider "
                "blocks, such as weeks for days."
            )
        totals = np.bincount(which, weight)
        # Deviations from a candidate's own first value are exactly 0 when its values are all equal.
        shifted = value - value[first][which]
        shifts = np.bincount(which, weight * shifted) / totals
        deviation = shifted - shifts[which]

        shares = csr_array((weight / totals[which], (which, block)))
        block_totals = np.bincount(block, weight)
        information = np.diag(block_totals) - (shares.T @ shares.multiply(totals[:, None])).toarray()
        strengths, axes = np.linalg.eigh(information)
        linked = strengths > UNLINKED * block_totals.max()
        strengths, contrasts = strengths[linked], axes[:, linked].T
        differences = contrasts @ np.bincount(block, weight * deviation) / strengths
        effects = differences @ contrasts
        residual = deviation - effects[block] + (shares @ effects)[which]

        unit, block_spread = _spreads(value - value[0], which, block)
        return cls(
            candidates,
            np.r_[value[first] + shifts, differences],
            1 / np.r_[totals, strengths],
            shares,
            contrasts,
            residual,
            float(weight @ residual**2),
            len(value) - len(candidates) - len(strengths) - (given_blocks - len(block_totals)),
            max(unit, least_unit) or block_spread or 1.0,
            block_spread,
        )

    @property
    def means(self) -> Floats:
        return self.values[: len(self.candidates)]

    @property
    def loadings(self) -> Floats:
        """Values x blocks. Effects are taken from their mean, so estimates are for an average block."""
        return np.vstack([self.shares.toarray() - 1 / self.contrasts.shape[1], self.contrasts])

    def take(self, rows: Ints) -> "Evidence":
        """The means at these positions, with all the contrasts and all the scatter."""
        kept = np.r_[rows, len(self.candidates) : len(self.values)]
        return replace(
            self,
            candidates=self.candidates[rows],
            values=self.values[kept],
            variances=self.variances[kept],
            shares=self.shares[rows],
        )


def _merge_alike_blocks(which: Ints, block: Ints, value: Floats, weight: Floats) -> tuple[Ints, Floats]:
    """Blocks that hold the same candidates equally often differ only by their shifts, which are removed."""
    tags = np.random.default_rng(0).random(which.max() + 1)
    group = np.unique(np.bincount(block, weight * tags[which]), return_inverse=True)[1]
    means = np.bincount(block, weight * value) / np.bincount(block, weight)
    shifts = means - (np.bincount(group, means) / np.bincount(group))[group]
    return group[block], value - shifts[block]


def _spreads(value: Floats, which: Ints, block: Ints) -> tuple[float, float]:
    """Within and between blocks. Each candidate counts once, however often it was repeated."""
    weight = 1 / np.bincount(which)[which]
    block_means = np.bincount(block, weight * value) / np.bincount(block, weight)
    squares = np.average((value - block_means[block]) ** 2, weights=weight)
    spare = len(value) - len(block_means)
    return float(np.sqrt(squares * len(value) / spare)) if spare else 0.0, float(block_means.std())
