"""Logistic regression from a tally, with a finite answer when the data separate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri

from fewtrials.arrays import Floats
from fewtrials.checks import as_matrix
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.linalg import quadratic_forms, triangle_of
from fewtrials.models.estimate import Estimate, covariance_of
from fewtrials.models.fit import Fit, span_among
from fewtrials.models.separation import separated
from fewtrials.models.tally import Tally, as_tally
from fewtrials.threads import one_blas_thread

# A step this short, in standard errors, is the last; Newton's method leaves its square as the error.
LAST_STEP = 1e-6
# Far more than any fit should take: Newton's method needs tens of steps, and Firth's at most hundreds.
MAX_STEPS = 5000
# Keeps the information invertible where a fitted rate rounds to 0 or 1.
LEAST_VARIANCE = 1e-100
NO_CONVERGENCE = "The logistic fit did not converge; look for arms that are far larger than the rest."


@dataclass(frozen=True, eq=False)
class Logistic(Estimate):
    rank: int
    separated: bool  # the likelihood has no maximum, and theta is Firth's estimate

    def _intervals(self, rows: Floats, delta: float) -> tuple[Floats, Floats]:
        return self._around_theta(rows, -float(ndtri(delta / 2)))


@one_blas_thread
def logistic(arms: ArrayLike, tally: Tally) -> Logistic:
    """Fit P(y = 1) = expit(x'theta) by maximum likelihood, where each arm's mean is its share of 1s.

    `covariance` is the inverse Fisher information, and intervals are Wald's, for the log odds. Both are
    large-sample approximations.
    """
    rows = as_matrix(arms, "arms")
    rates = as_tally(tally, len(rows)).means
    outside = np.flatnonzero((rates < 0) | (rates > 1))
    if len(outside):
        raise InputError(
            f"A logistic fit needs outcomes of 0 and 1, but arm {outside[0]} has mean {rates[outside[0]]:g}; "
            "for other outcomes use least_squares."
        )
    pulled = tally.counts > 0
    whitener = span_among(rows[pulled], rows).whitener
    spanned, trials = (whitener.T @ rows[pulled].T).T, tally.counts[pulled].astype(float)
    apart = separated(spanned, rates[pulled])
    theta = whitener @ (_firth if apart else logistic_mode)(spanned, trials, rates[pulled])
    fit = Fit.of(rows, tally, _variance(rows @ theta))
    return Logistic(theta, covariance_of(fit, 1.0), fit, fit.rank, apart)


def logistic_mode(
    rows: Floats,
    counts: Floats,
    means: Floats,
    *,
    precision: Floats | None = None,
    center: Floats | None = None,
) -> Floats:
    """The likeliest theta, which must exist, under the prior N(center, precision^-1) if one is given."""
    prior: Floats = np.zeros((0, rows.shape[1]))
    if precision is not None:
        prior = np.linalg.cholesky(precision).T.astype(np.float64)
    theta = center = np.zeros(rows.shape[1]) if center is None else center
    for _ in range(MAX_STEPS):
        step, last = _newton_step(rows, counts * means, counts * (1 - means), theta, prior, center)
        theta = theta + step
        if last:
            return theta
    raise FewtrialsError(NO_CONVERGENCE)


def _firth(rows: Floats, counts: Floats, means: Floats) -> Floats:
    """Maximise the likelihood times sqrt(det information), which is always finite (Firth, 1993).

    log det is convex in the arms' log variances, and its tangent is the log likelihood of half an arm's
    leverage in extra successes and as much in failures. So each step with those added is an ascent.
    """
    theta, flat = np.zeros(rows.shape[1]), np.zeros((0, rows.shape[1]))
    for _ in range(MAX_STEPS):
        mass = counts * _variance(rows @ theta)
        extra = mass * quadratic_forms(rows, _inverse_root(rows, mass, flat)) / 2
        step, last = _newton_step(
            rows, counts * means + extra, counts * (1 - means) + extra, theta, flat, theta
        )
        theta = theta + step
        if last:
            return theta
    raise FewtrialsError(NO_CONVERGENCE)


def _newton_step(
    rows: Floats, successes: Floats, failures: Floats, theta: Floats, prior: Floats, center: Floats
) -> tuple[Floats, bool]:
    """A step up the log likelihood less |prior (theta - center)|^2 / 2, and whether it is the last."""
    odds = rows @ theta

    def slope(step: Floats) -> tuple[Floats, Floats]:
        moved = odds + rows @ step
        excess = successes * expit(-moved) - failures * expit(moved)
        return excess @ rows - prior @ (theta + step - center) @ prior, excess

    root = _inverse_root(rows, (successes + failures) * _variance(odds), prior)
    gradient, excess = slope(np.zeros(len(theta)))
    score = gradient @ root
    step = root @ score
    if not np.isfinite(step).all():
        raise FewtrialsError(NO_CONVERGENCE)
    rounding = 8 * np.finfo(float).eps * np.abs(excess) @ np.abs(rows) @ np.abs(root)
    # A step is an ascent if it moves no log odds by more than 1, or if it ends on an upward slope.
    while np.abs(rows @ step).max(initial=0) > 1 and slope(step)[0] @ step < 0:
        step = step / 2
    return step, bool((np.abs(score) <= LAST_STEP + rounding).all())


def _variance(odds: Floats) -> Floats:
    variance: Floats = np.maximum(expit(odds) * expit(-odds), LEAST_VARIANCE)
    return variance


def _inverse_root(rows: Floats, mass: Floats, prior: Floats) -> Floats:
    """A root of the inverse information. It only steers steps, so QR need not take the rows in order."""
    columns = np.hstack([rows.T * np.sqrt(mass), prior.T])
    return np.asarray(np.linalg.inv(triangle_of(columns.T)), dtype=np.float64)
