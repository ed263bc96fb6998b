"""Rewards of 0 and 1 as the Gaussian ones that carry the same slope and curvature of the log likelihood."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from fewtrials.arrays import Floats
from fewtrials.online.summary import RewardSummary

# Past these log odds a rate is held at 1e-13 from 0 or 1, so that its variance is never 0.
MAX_ODDS = 30.0
# Newton's steps for one reward stop at this change in log odds, or this many; the next refit is exact anyway.
LAST_STEP, MAX_STEPS = 1e-3, 100


def linearized(summary: RewardSummary, coefficients: Floats) -> RewardSummary:
    """Lines of unit noise that match these about each group's coefficients. Folded lines are such already."""
    odds = np.vecdot(summary.rows, coefficients[summary.groups])
    rates = expit(odds.clip(-MAX_ODDS, MAX_ODDS))
    variances = np.where(summary.folded, 1.0, rates * (1 - rates))
    means = np.where(summary.folded, summary.means, odds + (summary.means - rates) / variances)
    return replace(summary, weights=summary.weights * variances, means=means, scatter=np.zeros(len(summary)))


def mode_after(mean: float, variance: float, reward: float) -> tuple[float, float]:
    """One reward's pull on log odds of N(mean, variance): the mode moves by variance x slope.

    Gives that slope, and the variance of the reward's Gaussian stand-in at the new mode.
    """
    low, high, slope = reward - 1, reward, 0.0  # slope = reward - rate, and a rate lies between 0 and 1
    for _ in range(MAX_STEPS):
        rate = 1 / (1 + math.exp(-min(max(mean + variance * slope, -MAX_ODDS), MAX_ODDS)))
        step = (reward - rate - slope) / (1 + variance * rate * (1 - rate))
        if variance * abs(step) < LAST_STEP:
            slope += step
            break
        low, high = (slope, high) if step > 0 else (low, slope)
        # Left to themselves, Newton's steps can swing between the two flat ends of the curve.
        slope += math.copysign(min(abs(step), (high - low) / 2), step)
    return slope, 1 / (rate * (1 - rate))
