"""From a summary of the rewards to a posterior, with the prior and the noise fitted where none were given."""

import math

import numpy as np
from scipy.special import logit

from fewtrials.arrays import Floats
from fewtrials.models.logistic import logistic_mode
from fewtrials.online.clicks import linearized
from fewtrials.online.learned_prior import counts_of, feature_scales, has_scale, learned_prior
from fewtrials.online.posterior import Posterior
from fewtrials.online.prior import Prior
from fewtrials.online.settings import Settings
from fewtrials.online.spread import Spread
from fewtrials.online.summary import Summary
from fewtrials.online.variances import Ridge, balanced_noise

# A logistic fit first finds the mode under these prior sds, in log odds, of the signal and of an intercept.
FIRST_SIGNAL_SD, FIRST_LEVEL_SD = 0.7, 2.0
# Varied contexts explore for free, so an arm with its even share of the rewards needs only this share of its
# sd. The share rises by REVIVAL for each factor of e that the arm falls behind, so that none is starved.
TEMPERED, REVIVAL = 0.25, 0.2
# A gamble that has not yet paid looks like an arm with no noise. So while the signal seems QUIET times the
# noise or more, a choice is made at random with chance SPOT_CHECKS / rewards: about 20 in the first 10,000.
QUIET, SPOT_CHECKS, MOST_DOUBT = 20, 2.5, 0.1


def fit(summary: Summary, n_groups: int, spread: Spread, settings: Settings) -> Posterior | None:
    """None while the rewards are too few, or too alike, to have a scale."""
    given = None if settings.prior is None else Prior.given(*settings.prior, n_groups, len(spread.center))
    if given is None and not len(summary):
        return None
    if settings.logistic:
        return _fit_logistic(summary, n_groups, spread, given)
    triangles = summary.triangles(n_groups)
    known = None if settings.sigma is None else settings.sigma**2
    if given is not None:
        prior, signal, pooled = given, 0.0, known or _noise_under(given, triangles, spread)
    elif known or has_scale(triangles):
        prior, signal, pooled = learned_prior(triangles, spread, known)
    else:
        return None
    noise = known or balanced_noise(pooled, summary, triangles)
    quiet = known is None and signal > QUIET * pooled
    doubt = min(MOST_DOUBT, SPOT_CHECKS / float(counts_of(triangles).sum())) if quiet else 0.0
    blocks, gains = _solved(prior, triangles, noise)
    return Posterior(blocks, noise, gains, _tempers(triangles, given), doubt, logistic=False)


def _solved(prior: Prior, triangles: Floats, noise: float) -> tuple[Floats, Floats]:
    information, shifts = prior.updated(triangles, noise)
    roots = prior.roots @ np.linalg.inv(information)
    gains = 2 * np.log(information.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return np.concatenate([roots, roots @ shifts[:, :, None]], axis=2).mT, gains


def _tempers(triangles: Floats, given: Prior | None) -> Floats:
    has_context = len(triangles) > 1 and triangles.shape[1] > 2
    if given is not None or not has_context:
        return np.ones(len(triangles))
    counts = counts_of(triangles) + 1
    behind = np.maximum(np.log(counts.mean() / counts), 0)
    return np.asarray(np.maximum(TEMPERED, 1 / counts) + REVIVAL * behind)


def _noise_under(prior: Prior, triangles: Floats, spread: Spread) -> float:
    signal = prior.signal(spread)
    design = triangles[:, :-1, :-1] @ prior.roots
    ridge = Ridge(design / math.sqrt(signal), triangles[:, :-1, -1] - design @ prior.centers[0])
    residual, count = float((triangles[:, -1, -1] ** 2).sum()), float(counts_of(triangles).sum())
    return ridge.likeliest(residual, count, signal=signal, noise=None)[1]


def _fit_logistic(summary: Summary, n_groups: int, spread: Spread, given: Prior | None) -> Posterior:
    """Laplace's approximation: the Gaussian that has the posterior's mode and its curvature there."""
    pulled, folded = summary[~summary.folded], summary[summary.folded].triangles(n_groups)
    rate = float((pulled.weights @ pulled.means + 0.5) / (pulled.weights.sum() + 1))

    def at_mode(prior: Prior) -> Floats:
        return linearized(summary, _modes(pulled, folded, prior)).triangles(n_groups)

    prior = given
    if prior is None:
        slope_sds = FIRST_SIGNAL_SD / feature_scales(summary.triangles(n_groups), spread)
        first = Prior.centered(spread.center, slope_sds, logit(rate), np.full(n_groups, FIRST_LEVEL_SD))
        # A flat intercept would leave no mode while all rewards are 0.
        prior = learned_prior(at_mode(first), spread, 1.0, flat=FIRST_LEVEL_SD).prior
    triangles = at_mode(prior)
    blocks, gains = _solved(prior, triangles, 1.0)
    return Posterior(blocks, 1 / (rate * (1 - rate)), gains, _tempers(triangles, given), 0.0, logistic=True)


def _modes(pulled: Summary, folded: Floats, prior: Prior) -> Floats:
    information, shifts = prior.updated(folded, 1.0)
    # In these coordinates, the prior and the folded rewards together are N(shift, I).
    roots = prior.roots @ np.linalg.inv(information)
    modes, identity = shifts.copy(), np.eye(shifts.shape[1])
    for group, lines in pulled.by_group():
        rows, counts, rates = pulled.rows[lines] @ roots[group], pulled.weights[lines], pulled.means[lines]
        modes[group] = logistic_mode(rows, counts, rates.clip(0, 1), precision=identity, center=shifts[group])
    return (roots @ modes[:, :, None])[:, :, 0]
