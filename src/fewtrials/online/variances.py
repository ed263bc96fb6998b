"""The variances of signal and noise, by marginal likelihood."""

import numpy as np
from scipy.linalg import lstsq, svd

from fewtrials.arrays import Floats
from fewtrials.online.summary import RewardSummary

# Candidates for signal over noise, as variances. A grid, unlike a search, gives one answer in any units.
RATIOS = 10.0 ** np.arange(-7, 11.01, 0.2)
# Noise is taken to be at least this share of the signal, which keeps rewards with none inside the grid.
LEAST_NOISE = 1e-9
# The prior on log ratio peaks at ratio 1. It falls as ratio^BELOW under that, which keeps a policy that has
# seen no signal from concluding that there is none and ceasing to look, and as ratio^-ABOVE over it.
BELOW, ABOVE = 1.0, 0.25
PENALTY = 2 * ((BELOW + ABOVE) * np.log1p(RATIOS * BELOW / ABOVE) - BELOW * np.log(RATIOS))
# An arm's weight in the noise is its degrees of freedom up to MAX_WEIGHT. Past WELL_KNOWN it falls again,
# since the noise hardly matters to an arm that is known so well. All rewards together have POOLED_WEIGHT.
MAX_WEIGHT, WELL_KNOWN, POOLED_WEIGHT = 8, 50, 3
# A feature that the others explain to within this share of its length adds nothing to them.
COLLINEAR = 1e-10


class RidgeLikelihood:
    """targets = design @ slopes + N(0, noise) with slopes ~ N(0, signal I), in one block for each group."""

    def __init__(self, design: Floats, targets: Floats) -> None:
        try:
            axes, self._strengths, self._directions = np.linalg.svd(design)
        except np.linalg.LinAlgError:
            # LAPACK's quicker driver can fail on dummies, which are far from full rank.
            axes, self._strengths, self._directions = map(
                np.array, zip(*(svd(block, lapack_driver="gesvd") for block in design), strict=True)
            )
        self._projections = (targets[:, None, :] @ axes)[:, 0]

    def likeliest(
        self, residual: float, count: float, *, signal: float | None, noise: float | None
    ) -> tuple[float, float]:
        """Signal and noise, of which one may be known, from `count` rewards.

        `residual` is the part of their sum of squares that the targets leave out.
        """
        strengths, squares = self._strengths.ravel() ** 2, self._projections.ravel() ** 2
        least = LEAST_NOISE * float((squares / (1 + strengths)).sum()) / max(len(squares), 1)
        ratios = RATIOS if noise is None else RATIOS * max(1, least / noise)
        inflation = 1 + ratios[:, None] * strengths
        misfit = residual + count * least + (1 / inflation) @ squares
        if noise is not None:
            noises = np.full(len(ratios), noise)
        else:
            noises = misfit / count if signal is None else signal / ratios
        best = (count * np.log(noises) + misfit / noises + np.log(inflation).sum(axis=1) + PENALTY).argmin()
        return float(ratios[best] * noises[best]), float(noises[best])

    def at(self, rows: Floats, signal: float, noise: float) -> tuple[Floats, Floats]:
        """The posterior mean and variance of each group's slopes times its row."""
        turned = (self._directions @ rows[:, :, None])[:, :, 0]
        variances = signal / (1 + signal / noise * self._strengths**2)
        means = variances * self._strengths * self._projections / noise
        return np.vecdot(turned, means), np.vecdot(turned**2, variances)


def common_level(levels: Floats, errors: Floats, noise: float) -> tuple[float, float]:
    """The likeliest mean and variance of the arms' true levels, from estimates of variance `errors`."""
    candidates = RATIOS * max(noise, LEAST_NOISE * float(levels.var()))
    precisions = 1 / (candidates[:, None] + errors)
    totals = precisions.sum(axis=1)
    means = precisions @ levels / totals
    misfit = np.vecdot(precisions, (levels - means[:, None]) ** 2)
    best = (misfit - np.log(precisions).sum(axis=1) + np.log(totals) + PENALTY).argmin()
    return float(means[best]), float(candidates[best])


def balanced_noise(pooled: float, summary: RewardSummary, triangles: Floats) -> float:
    """The noise variance of the arms that are still in doubt, if that is above the pooled one.

    Nearly all rewards come from the favourite. Were it quieter than the rest, the pooled variance would fall
    towards its own, and a noisy rival that began badly would never be tried again.
    """
    if len(triangles) > 1:
        squares, freedom = _residuals(triangles)
    else:
        pulled = summary[~summary.folded]
        squares, freedom = pulled.scatter, pulled.weights - 1
    freedom, counted = np.maximum(freedom, 1), freedom >= 1
    weights = counted * np.minimum(freedom, MAX_WEIGHT) * np.minimum(1, WELL_KNOWN / freedom)
    balanced = (POOLED_WEIGHT * pooled + weights @ (squares / freedom)) / (POOLED_WEIGHT + weights.sum())
    return max(pooled, float(balanced))


def _residuals(triangles: Floats) -> tuple[Floats, Floats]:
    """Each group's residual sum of squares, and its degrees of freedom."""
    designs, counts = triangles[:, :-1, :-1], triangles[:, 0, 0] ** 2
    squares, freedom = triangles[:, -1, -1] ** 2, counts - designs.shape[1]
    lengths = np.linalg.norm(designs, axis=1)
    collinear = (np.abs(designs.diagonal(axis1=1, axis2=2)) <= COLLINEAR * lengths).any(axis=1)
    # Where categories add up to the intercept, QR leaves a chance part of the residual in their rows.
    for group in np.flatnonzero(collinear & (freedom >= 1)):
        design = designs[group] / np.where(lengths[group], lengths[group], 1)
        targets = triangles[group, :-1, -1]
        slopes, _, rank, _ = lstsq(design, targets, cond=COLLINEAR, lapack_driver="gelsy")
        squares[group] += np.sum((targets - design @ slopes) ** 2)
        freedom[group] = counts[group] - rank
    return squares, freedom
