"""The default prior, fitted to the rewards so that nothing depends on their units or the features'."""

import math
from typing import NamedTuple

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.online.moments import ROUNDING, FeatureMoments
from fewtrials.online.prior import OnlinePrior
from fewtrials.online.variances import RidgeLikelihood, common_level

# Rewards needed before the default model is trusted with a choice. Fewer would often understate the noise.
WARM_UP = 8
# The prior sd of a shared intercept, in sds of the rewards: flat for all purposes.
FLAT = 1e4
# Arms' own slopes get this many times the fitted prior sd. Shrunk in full, an arm with few rewards would look
# middling for every context, and so be chosen for none.
WIDENED = 3.0
# An arm whose rewards have faded to this share of the whole counts as never tried.
LEAST_WEIGHT = 1e-20
# Rewards closer than this count as equal, since powers of their differences would underflow.
LEAST_SPREAD = 1e-100


class FittedPrior(NamedTuple):
    prior: OnlinePrior
    signal: float  # the variance of the arms' mean rewards
    noise: float
    indicator_sd: float  # of the coefficient of a category


def counts_of(triangles: Floats) -> Floats:
    """Each group's rewards, by weight."""
    return triangles[:, 0, 0] ** 2


def has_scale(triangles: Floats) -> bool:
    """Whether the rewards are enough, and unequal enough, to learn their noise from."""
    whole = np.asarray(np.linalg.qr(triangles[:, :, [0, -1]].reshape(-1, 2), mode="r"))
    enough = whole[0, 0] ** 2 > WARM_UP - 0.5 and _freedom(triangles) > 1.5
    return bool(enough and abs(whole[1, 1]) > ROUNDING * abs(whole[0, 1]) + LEAST_SPREAD)


def feature_scales(triangles: Floats, moments: FeatureMoments) -> tuple[Floats, float]:
    # Below its first row, a triangle is that of the deviations from the group's means.
    return moments.scales((triangles[:, 1:, 1:-1] ** 2).sum(axis=(0, 1)) / counts_of(triangles).sum())


def learned_prior(
    triangles: Floats, moments: FeatureMoments, noise: float | None, flat: float = FLAT
) -> FittedPrior:
    """The slopes' variance comes from deviations within groups; the intercepts' is then fitted given it."""
    (scales, indicator_scale), counts = feature_scales(triangles, moments), counts_of(triangles)
    # Groups may differ while the rewards within each are all equal. The noise is then as good as none.
    residual = max((triangles[:, -1, -1] ** 2).sum(), ROUNDING**2 * (triangles[:, :, -1] ** 2).sum())
    ridge = RidgeLikelihood(triangles[:, 1:-1, 1:-1] / scales, triangles[:, 1:-1, -1])
    signal, noise = ridge.likeliest(float(residual), _freedom(triangles), signal=None, noise=noise)
    seen = counts > LEAST_WEIGHT * counts.sum()
    means = triangles[:, 0, 1:] / np.where(seen, triangles[:, 0, 0], 1.0)[:, None]  # features, then reward
    if len(triangles) == 1:
        level, between, variances = float(means[0, -1]), 0.0, np.array([flat**2 * (signal + noise)])
    else:
        explained, errors = ridge.at((means[:, :-1] - moments.center) / scales, signal, noise)
        levels, errors = (means[:, -1] - explained)[seen], errors[seen] + noise / counts[seen]
        level, between = common_level(levels, errors, noise)
        # An arm with few rewards may be unlike all the others, and gets a few tries to show it.
        variances = between + (noise + levels.var()) / (1 + counts) ** 2
    slope_sd = math.sqrt(signal) * (WIDENED if len(triangles) > 1 else 1)
    prior = OnlinePrior.centered(moments.center, slope_sd / scales, level, np.sqrt(variances))
    return FittedPrior(prior, signal + between, noise, slope_sd / indicator_scale)


def _freedom(triangles: Floats) -> float:
    """What is left of the rewards' number once each group has its intercept."""
    return float(np.maximum(counts_of(triangles) - 1, 0).sum())
