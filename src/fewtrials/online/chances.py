"""The chances of choices: of being the largest of independent normals, and under a floor."""

from functools import cache

import numpy as np
from scipy.special import log_ndtr

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import InputError

# The largest value is sought from this many sds below an arm's mean to this many above, in this many cells.
BELOW, ABOVE, CELLS = 3.5, 5.5, 40
EDGES = np.linspace(0, 1, CELLS + 1)[:, None]
# log Phi is looked up, at a tenth of the cost of computing it, in steps of 1 / STEPS from -REACH to REACH.
STEPS, REACH = 2048, 8
# Arms this many times narrower than the widest count as known exactly.
SD_RANGE = 1e6


@cache
def _log_cdf() -> Floats:
    table: Floats = log_ndtr((np.arange(2 * REACH * STEPS + 1) + 0.5) / STEPS - REACH)
    table[-1] = 0.0
    return table


def chances_of_largest(means: Floats, sds: Floats, closed: Mask | None) -> Floats:
    """For each row of independent normals, each one's chance of being the largest, to within about 0.001.

    Every arm that matters has `low` within its own range, so cells that widen in proportion to their distance
    from there resolve each arm at its own scale. The chance that the largest value falls in a cell is exact,
    and is shared among the arms by their growth in log Phi, which is exact for arms that are alike.
    """
    if closed is not None:
        means, sds = np.where(closed, -np.inf, means), np.where(closed, 0.0, sds)
    means, sds = np.ascontiguousarray(means.T), np.ascontiguousarray(sds.T)  # long rows are quicker
    widest = sds.max(axis=0)
    if not widest.all():  # nothing is left to chance, and a tie goes to the first
        beaten = (widest == 0) & (np.arange(len(means))[:, None] != means.argmax(axis=0))
        means, widest = np.where(beaten, -np.inf, means), np.where(widest == 0, 1.0, widest)
    gaps, sds = means - means.max(axis=0), np.maximum(sds, widest / SD_RANGE)
    low, tops = (gaps - BELOW * sds).max(axis=0), gaps + ABOVE * sds
    scale = BELOW * sds.min(axis=0, where=tops > low, initial=np.inf)
    distances = scale * np.expm1(EDGES * np.log1p((tops.max(axis=0) - low) / scale))
    slopes = STEPS / sds
    places = distances * slopes[:, None]  # by arm, edge and row
    places += np.minimum((low - gaps) * slopes + REACH * STEPS, 2 * REACH * STEPS)[:, None]
    log_cdfs = _log_cdf().take(places.astype(np.intp), mode="clip", out=places)
    totals = log_cdfs.sum(axis=0)
    below = np.exp(totals)
    rates = (below[1:] - below[:-1]) / (totals[1:] - totals[:-1] + 1e-300)
    chances = np.einsum("aer,er->ra", log_cdfs[:, 1:] - log_cdfs[:, :-1], rates)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def require_floor_fits(floor: float, n_arms: int) -> None:
    if floor * n_arms > 1 + 1e-9:
        raise InputError(
            f"{n_arms} arms cannot each have a chance of floor={floor:g}; it can be at most 1/{n_arms}."
        )


def with_uniform(shares: Floats, available: Mask, epsilon: float | Floats) -> Floats:
    """The chances when a share `epsilon` of the choices is uniform over the available arms. Row by row."""
    part = np.asarray(epsilon)[..., None]
    return np.asarray((1 - part) * shares + part * available / available.sum(axis=-1, keepdims=True))
