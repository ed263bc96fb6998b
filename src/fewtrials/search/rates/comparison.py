"""Variants compared within blocks only, with no model of which variants are alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.linalg import squared_norms
from fewtrials.search.rates.counts import Counts

# Where no block links two variants, their log odds are taken to be at least this uncertain.
UNLINKED_SPREAD = 10.0
# A link with less than this share of the information is rounding error.
ROUNDING = 1e-12
# A change of split that adds less than this share to any variance is left out.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class Comparison:
    """Least squares on variant and block effects. The errors' covariance is diag(1 / precision) + L L'."""

    around: Floats  # the log odds at which the counts were linearised
    log_odds: Floats
    precision: Floats
    loadings: (
        Floats  # L: what is lost where the split changed between blocks; it has no columns if it never did
    )
    groups: Floats  # equal rows for variants that blocks link, directly or through others
    variation: float  # the standard deviation allowed for a variant's own change from block to block
    concentration: Floats  # 1 / the effective number of blocks behind each variant
    cell_precision: Floats  # binomial
    residuals: Floats  # of each cell
    freedom: Floats  # each cell's share of the residuals' degrees of freedom

    @classmethod
    def of(cls, counts: Counts, around: Floats, variation: float) -> "Comparison":
        values, cell_precision = counts.linearised(around, variation)
        weights = 1 / (1 / cell_precision + variation**2)
        precision, block_precision = counts.by_variant(weights), counts.by_block(weights)

        def within_blocks(cells: Floats) -> Floats:
            return cells - (counts.by_block(weights * cells) / block_precision)[counts.block]

        loadings, linked = _loadings(counts, weights, precision, block_precision)
        scores = counts.by_variant(weights * within_blocks(values))
        effects = scores / precision + loadings @ (linked * (scores @ loadings))
        log_odds = effects + np.average(around - effects, weights=precision)
        share, block_share = weights / precision[counts.variant], weights / block_precision[counts.block]
        return cls(
            around=around,
            log_odds=log_odds,
            precision=precision,
            loadings=loadings[:, ~linked | (precision @ loadings**2 > NEGLIGIBLE)],
            groups=loadings[:, ~linked],
            variation=variation,
            concentration=counts.by_variant(share**2),
            cell_precision=cell_precision,
            residuals=within_blocks(values - log_odds[counts.variant]),
            freedom=(1 - share) * (1 - block_share),
        )

    @cached_property
    def variances(self) -> Floats:
        return 1 / self.precision + squared_norms(self.loadings)

    def shrunk(self, spread: float) -> Floats:
        """The posterior means, were variants drawn with this standard deviation around an unknown center."""
        scale = 1 / np.sqrt(spread**2 + 1 / self.precision)
        # The center and the errors that blocks leave are a ridge regression, with no penalty on the center.
        columns = scale[:, None] * np.c_[np.ones(len(scale)), self.loadings]
        penalties = np.diag(np.r_[0, np.ones(self.loadings.shape[1])])
        fitted = np.linalg.solve(columns.T @ columns + penalties, (scale * self.log_odds) @ columns)
        shrunk: Floats = fitted[0] + spread**2 * scale * (scale * self.log_odds - columns @ fitted)
        return shrunk

    def unlinked(self, variant: int) -> Mask:
        return squared_norms(self.groups - self.groups[variant]) > 1

    def own_variances(self, variation: float) -> Floats:
        """1 / precision, were the variation between blocks this instead."""
        return 1 / self.precision + (variation**2 - self.variation**2) * self.concentration


def _loadings(
    counts: Counts, weights: Floats, precision: Floats, block_precision: Floats
) -> tuple[Floats, Mask]:
    """L, and which of its columns the blocks say something about.

    With the table of weights scaled by its margins, less an unchanging split, equal to P diag(s) Q', the
    information is D^1/2 (I - P s^2 P') D^1/2. So L = D^-1/2 P s / sqrt(1 - s^2), and s = 1 marks a
    missing link.
    """
    table = -np.outer(precision, block_precision / precision.sum())
    table[counts.variant, counts.block] += weights
    table /= np.sqrt(np.outer(precision, block_precision))
    axes, strengths, _ = np.linalg.svd(table, full_matrices=False)
    linked = 1 - strengths**2 > ROUNDING
    loadings = axes / np.sqrt(precision)[:, None]
    loadings[:, linked] *= strengths[linked] / np.sqrt(1 - strengths[linked] ** 2)
    loadings[:, ~linked] = UNLINKED_SPREAD * np.sqrt(len(axes)) * np.linalg.qr(loadings[:, ~linked])[0]
    return loadings, linked
