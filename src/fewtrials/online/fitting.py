"""From a summary of the rewards to a posterior, with the prior and the noise fitted where none were given."""

import math

import numpy as np
from scipy.special import logit

from fewtrials.arrays import Floats
from fewtrials.models.logistic import logistic_mode
from fewtrials.online.clicks import linearized
from fewtrials.online.learned_prior import counts_of, feature_scales, has_scale, learned_prior
from fewtrials.online.moments import FeatureMoments
from fewtrials.online.posterior import OnlinePosterior
from fewtrials.online.prior import OnlinePrior
from fewtrials.online.reward_model import RewardModel
from fewtrials.online.summary import RewardSummary
from fewtrials.online.variances import RidgeLikelihood, balanced_noise

# A logistic fit first finds the mode under these prior sds, in log odds, of the signal and of an intercept.
FIRST_SIGNAL_SD, FIRST_LEVEL_SD = 0.7, 2.0
# Varied contexts explore for free, so an arm with its even share of the rewards needs only this share of its
# sd. The share rises by SD_SCALE_GROWTH for each factor of e that the arm falls behind, so none is starved.
LEAST_SD_SCALE, SD_SCALE_GROWTH = 0.25, 0.2
# A gamble that has not yet paid looks like an arm with no noise. So while the signal seems HIGH_SIGNAL times
# the noise or more, a choice is random with chance EPSILON_RATE / rewards: about 20 in the first 10,000.
HIGH_SIGNAL, EPSILON_RATE, MAX_EPSILON = 20, 2.5, 0.1


def fit(
    summary: RewardSummary, n_groups: int, moments: FeatureMoments, model: RewardModel
) -> OnlinePosterior | None:
    """None while the rewards are too few, or too alike, to have a scale."""
    given = None if model.prior is None else OnlinePrior.given(*model.prior, n_groups, len(moments.center))
    if given is None and not len(summary):
        return None
    if model.logistic:
        return _fit_logistic(summary, n_groups, moments, given)
    triangles = summary.triangles(n_groups)
    known = None if model.sigma is None else model.sigma**2
    if given is not None:
        prior, signal, indicator_sd = given, 0.0, 0.0
        pooled = known or _noise_under(given, triangles, moments)
    elif known or has_scale(triangles):
        prior, signal, pooled, indicator_sd = learned_prior(triangles, moments, known)
    else:
        return None
    noise = known or balanced_noise(pooled, summary, triangles)
    noiseless = known is None and signal > HIGH_SIGNAL * pooled
    epsilon = min(MAX_EPSILON, EPSILON_RATE / float(counts_of(triangles).sum())) if noiseless else 0.0
    blocks, information_gains = _solved(prior, triangles, noise)
    return OnlinePosterior(
        blocks,
        noise,
        information_gains,
        _sd_scales(counts_of(triangles), moments, given),
        epsilon,
        indicator_sd,
        logistic=False,
    )


def _solved(prior: OnlinePrior, triangles: Floats, noise: float) -> tuple[Floats, Floats]:
    information, shifts = prior.updated(triangles, noise)
    roots = prior.roots @ np.linalg.inv(information)
    information_gains = 2 * np.log(information.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return np.concatenate([roots, roots @ shifts[:, :, None]], axis=2).mT, information_gains


def _sd_scales(counts: Floats, moments: FeatureMoments, given: OnlinePrior | None) -> Floats:
    has_context = len(counts) > 1 and len(moments.center) > 0
    if given is not None or not has_context:
        return np.ones(len(counts))
    behind = np.maximum(np.log((counts.mean() + 1) / (counts + 1)), 0)
    return np.asarray(np.maximum(LEAST_SD_SCALE, 1 / (counts + 1)) + SD_SCALE_GROWTH * behind)


def _noise_under(prior: OnlinePrior, triangles: Floats, moments: FeatureMoments) -> float:
    signal = prior.signal(moments)
    design = triangles[:, :-1, :-1] @ prior.roots
    ridge = RidgeLikelihood(design / math.sqrt(signal), triangles[:, :-1, -1] - design @ prior.centers[0])
    residual, count = float((triangles[:, -1, -1] ** 2).sum()), float(counts_of(triangles).sum())
    return ridge.likeliest(residual, count, signal=signal, noise=None)[1]


def _fit_logistic(
    summary: RewardSummary, n_groups: int, moments: FeatureMoments, given: OnlinePrior | None
) -> OnlinePosterior:
    """Laplace's approximation: the Gaussian that has the posterior's mode and its curvature there."""
    pulled, folded = summary[~summary.folded], summary[summary.folded].triangles(n_groups)
    rate = float((pulled.weights @ pulled.means + 0.5) / (pulled.weights.sum() + 1))

    def at_mode(prior: OnlinePrior) -> Floats:
        return linearized(summary, _modes(pulled, folded, prior)).triangles(n_groups)

    prior, indicator_sd = given, 0.0
    if prior is None:
        slope_sds = FIRST_SIGNAL_SD / feature_scales(summary.triangles(n_groups), moments)[0]
        first = OnlinePrior.centered(
            moments.center, slope_sds, logit(rate), np.full(n_groups, FIRST_LEVEL_SD)
        )
        # A flat intercept would leave no mode while all rewards are 0.
        prior, _, _, indicator_sd = learned_prior(at_mode(first), moments, 1.0, flat=FIRST_LEVEL_SD)
    triangles = at_mode(prior)
    blocks, information_gains = _solved(prior, triangles, 1.0)
    # These triangles weigh a reward by its variance, so an arm that is predicted well would seem neglected.
    counts = np.bincount(pulled.groups, pulled.weights, n_groups) + counts_of(folded) / (rate * (1 - rate))
    return OnlinePosterior(
        blocks,
        1 / (rate * (1 - rate)),
        information_gains,
        _sd_scales(counts, moments, given),
        0.0,
        indicator_sd,
        logistic=True,
    )


def _modes(pulled: RewardSummary, folded: Floats, prior: OnlinePrior) -> Floats:
    information, shifts = prior.updated(folded, 1.0)
    # In these coordinates, the prior and the folded rewards together are N(shift, I).
    roots = prior.roots @ np.linalg.inv(information)
    modes, identity = shifts.copy(), np.eye(shifts.shape[1])
    for group, lines in pulled.by_group():
        rows, counts, rates = pulled.rows[lines] @ roots[group], pulled.weights[lines], pulled.means[lines]
        modes[group] = logistic_mode(rows, counts, rates.clip(0, 1), precision=identity, center=shifts[group])
    return (roots @ modes[:, :, None])[:, :, 0]
