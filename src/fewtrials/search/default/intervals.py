"""Estimates with their intervals, in the outcome's units."""

import numpy as np
from scipy.special import stdtrit

from fewtrials.arrays import Floats
from fewtrials.models.gp.belief import Belief
from fewtrials.rules import VERDICT
from fewtrials.search.strategy import Goal


def intervals(posterior: Belief, goal: Goal, points: Floats, mean: Floats, variance: Floats) -> Floats:
    """Rows of estimates, lows and highs, from the posterior's means and variances at the points."""
    likelihood, (low, high) = posterior.likelihood, goal.outcome.ends
    if posterior.exact:
        return np.tile(mean, (3, 1))
    if likelihood is None:
        return np.tile([[np.nan], [low], [high]], len(points))
    measured = (arms := posterior.arms(points)) >= 0
    # One variant alone says nothing of how variants differ, and one run nothing of the noise.
    others, tail, noise = len(posterior.measured) - 1, 1 - goal.delta / 2, likelihood.noise
    own = stdtrit(posterior.freedom, tail) if others or posterior.freedom >= 2 else np.inf
    reach = np.where(measured, own, stdtrit(others, tail) if others else np.inf)
    if noise and noise.alike and noise.kind != "stated":
        reach[:] = np.inf
    reach[np.isfinite(reach)] *= np.sqrt(variance[np.isfinite(reach)])
    values = np.array([mean, mean - reach, mean + reach])
    values = np.where(np.isinf(values), values, posterior.link.inverse(values))
    if (limits := likelihood.limits(goal.delta)) is not None:
        limits = limits[:, arms[measured]]
        # Among many variants, neighbours may speak for one with few results, but not against a 0.
        kept = (others < VERDICT.few) | (limits == [[low], [high]])
        limits = np.where(kept, limits, np.nan)
        values[1:, measured] = (
            np.fmin(values[1, measured], limits[0]),
            np.fmax(values[2, measured], limits[1]),
        )
    return np.clip(values, low, goal.ceiling)
