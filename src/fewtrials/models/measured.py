"""The likelihood of a measured outcome: noise that repeats reveal, random blocks, and a fitted link."""

from collections.abc import Callable

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.blocks import BlockedMeans, confounded_groups, rough_shifts
from fewtrials.models.likelihood import LINEAR_ERROR, Likelihood, OwnMeans, Summary
from fewtrials.models.links import Asinh, Link, fitted_link
from fewtrials.models.noise import PRIOR_FREEDOM, Noise, binary_bounds, on_bounds
from fewtrials.models.observations import Cells, Observations, numbered
from fewtrials.models.tally import Tally
from fewtrials.rules import PRIORS


class MeasuredLikelihood(Likelihood):
    noise: Noise

    def __init__(
        self, observations: Observations, sigma: float | None, least_unit: float, *, straight: bool = False
    ) -> None:
        self.cells = cells = observations.cells()
        counts = cells.tally.counts.astype(float)
        groups = confounded_groups(observations.points, cells)
        shifts = rough_shifts(cells, groups)
        first = BlockedMeans.of(cells, cells.tally.means, counts * _trust(cells, shifts)[cells.arm])
        self.noise = _diagnosed(observations, cells, first, sigma)
        self._blocked = BlockedMeans.of(cells, cells.tally.means, counts / self.noise.ratios[cells.arm])
        self._block_spread = float(shifts.std())
        # Where a factor is constant in each block, only blocks that share its setting show how blocks differ.
        self._spare_blocks = len(shifts) - settings if (settings := len(np.unique(groups))) > 1 else None
        self._around = self._blocked.means - cells.by_arm(counts * shifts[cells.block]) / self.noise.runs
        self._least_unit = max(least_unit, np.sqrt(self.noise.known or self.noise.typical))
        self.link = Link() if straight else fitted_link(self._around, self._least_unit)

    def summary(self) -> Summary:
        blocked, noise, linked = self._blocked, self.noise, self._blocked.information > 0
        latent, slopes = self.link.forward(self._around), self.link.slope(self._around)
        spread = float(latent.std(ddof=1)) if len(latent) > 1 else 0.0
        exposure = np.vstack([slopes[:, None] * blocked.exposure, np.eye(len(linked))[linked]])
        unit = (
            max(spread * (spread > noise.resolution), self._least_unit * slopes.max())
            or self._block_spread
            or 1.0
        )
        least_block = (
            0.0 if self._spare_blocks is None else PRIORS.block[0] * unit**2 / (1 + self._spare_blocks) ** 2
        )
        return Summary(
            arms=np.arange(len(latent)),
            values=np.r_[latent + slopes * (blocked.means - self._around), blocked.contrasts[linked]],
            variances=np.r_[slopes**2 / blocked.precision, 1 / blocked.information[linked]],
            loadings=exposure @ np.linalg.cholesky(blocked.mixing),
            unit=unit,
            noise=noise.known,
            block=least_block if self._spare_blocks == 0 else None,
            least_block=least_block,
            scatter=noise.typical * noise.freedom,
            freedom=noise.freedom,
            block_spread=self._block_spread,
        )

    def relinearise(self, predict: Callable[[], tuple[Floats, Floats]]) -> bool:
        # With no blocks to take out, an arm's own mean is the right place.
        if not (isinstance(self.link, Asinh) and self._blocked.exposure.size):
            return False
        latent, variances = predict()
        around, self._around = self._around, self.link.inverse(latent)
        tangent = self.link.forward(around) + self.link.slope(around) * (self._around - around)
        return bool(((tangent - latent) ** 2 > LINEAR_ERROR**2 * variances).any())

    def own_means(self, noise: float, block: float) -> OwnMeans:
        means, loadings = self._blocked.adjusted(block / max(noise, 1e-12 * block, 1e-300))
        errors, kind = 1 / self._blocked.precision, self.noise.kind
        freedoms = np.full(len(means), np.inf if self.noise.known is not None else self.noise.freedom + 1)
        if kind == "unequal":
            freedoms = self.noise.freedoms + PRIOR_FREEDOM[0]
        variances = self.noise.squares / self.noise.runs**2 if kind == "two values" else noise * errors
        return OwnMeans(means, variances, self.noise.runs, self.noise.slopes, errors, loadings, freedoms)

    def run_variances(self, latent: Floats, arms: Ints, noise: float) -> Floats:
        ratios = np.where(arms < 0, 1, self.noise.ratios[arms])
        return noise * ratios * self.link.slope(self.link.inverse(latent)) ** 2

    def typical_gap(self, run_variance: float) -> float:
        """The noise; or where a few runs make the outcome, about its mean, which is much less."""
        return float(np.sqrt(run_variance * self.noise.event_share))


def _trust(cells: Cells, shifts: Floats) -> Floats:
    """Less than 1 for an arm whose runs diverge, or its scatter would pass for the blocks'."""
    tally, size = cells.tally, cells.arm.max() + 1
    arms = Tally.pooled(cells.arm, size, tally.counts, tally.means - shifts[cells.block], tally.scatter)
    variances = arms.scatter / np.maximum(arms.counts - 1, 1)
    wide = 100 * np.median(variances[variances > 0]) if variances.any() else 1.0
    return np.asarray(wide / np.maximum(variances, wide))


def _diagnosed(rows: Observations, cells: Cells, blocked: BlockedMeans, sigma: float | None) -> Noise:
    tally, size = cells.tally, len(rows.points)
    runs, arms = cells.by_arm(tally.counts), rows.tally(rows.point, size)
    # What the blocks cost is shared out among the arms in proportion to their repeats.
    freedom = blocked.freedom + float((tally.counts - 1.0).sum())
    squares = cells.by_arm(tally.scatter + tally.counts * blocked.residuals**2)
    stuck = (runs > 1) & (arms.scatter == 0)

    blocks, block = numbered(rows.block)
    residuals = rows.mean - (tally.means - blocked.residuals)[numbered(rows.point * len(blocks) + block)[1]]
    # A row of many runs bounds how far they reach. Those whose mean is not negative seldom are.
    reach = np.sqrt(rows.scatter * (1 - 1 / rows.count))
    extremes = np.zeros((2, size))
    for side, sign in enumerate((1, -1)):
        floored = (rows.count > 2) & (sign * rows.mean > reach / np.maximum(rows.count - 1, 1) * (1 - 1e-9))
        room = np.where(floored, np.minimum(reach, sign * rows.mean), reach)
        np.maximum.at(extremes[side], rows.point, room - sign * residuals)

    ends = float(rows.mean.min()), float(rows.mean.max())
    values = binary_bounds(tally) or (ends if ends[0] < ends[1] and on_bounds(tally, ends) else None)
    shown = arms.scatter.any() and (runs.sum() >= 2 * len(runs) + 4 or binary_bounds(tally))
    freedoms = (runs - 1) * freedom / max((runs - 1).sum(), 1)
    return Noise(
        runs,
        arms.means,
        squares,
        freedoms,
        stuck,
        cells.resolution,
        sigma,
        values if shown else None,
        extremes,
    )
