"""The chance that a variant which was never run beats the leader.

A Gaussian posterior is too sure of this in both directions, so what it expects is only one feature of a
logistic layer that was fitted to real experiments. None depends on units, or on the order of the results.
"""

import numpy as np
from scipy.special import expit, log_ndtr

from fewtrials.arrays import Floats, Mask
from fewtrials.rules import VERDICT
from fewtrials.search.default.race import Race


def features(race: Race, scores: Floats, within: float) -> Floats:
    """`scores` are those of the rivals that were never run."""
    field = race.field
    near = field.means[race.leader] - field.means[race.rivals[race.measured]] <= within
    expected = np.logaddexp.reduce(log_ndtr(-scores))  # the log of how many would beat the leader
    plateau = np.log(near.sum() + 1)  # which is seldom beaten
    surprise = field.posterior.surprises[field.arms[race.leader]]  # a leader that was one suggests others
    return np.array([1.0, _squeezed(expected), plateau, np.arcsinh(np.clip(surprise, 0, 10))])


def untried_risk(features: Floats) -> float:
    return float(expit(features @ VERDICT.untried))


def threats(features: Floats, scores: Floats, risk: float) -> Mask:
    """The likeliest, until the rest together would hold no more than this risk."""
    order = np.argsort(-scores, kind="stable")
    expected = _squeezed(np.logaddexp.accumulate(log_ndtr(-scores[order])))
    threats = np.empty(len(order), bool)
    threats[order] = expit(features @ VERDICT.untried + VERDICT.untried[1] * (expected - features[1])) > risk
    return threats


def _squeezed(logs: Floats | float) -> Floats:
    squeezed: Floats = np.arcsinh(np.maximum(logs, -1e4) / 5)
    return squeezed
