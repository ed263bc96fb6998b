"""Risks that hold however often one looks: one over a normal mixture's likelihood ratio against a tie.

That ratio is a martingale, so a tie ever brings it to 1 / delta with chance at most delta (Robbins 1970).
"""

import numpy as np
from scipy.special import log_ndtr

from fewtrials.arrays import Floats, Ints
from fewtrials.models.likelihood import OwnMeans
from fewtrials.rules import VERDICT

# Doubt that is only a matter of caution stops at even odds, which no confidence accepts.
EVEN_ODDS = 0.501


def duel_scores(own: OwnMeans, leader: int, rivals: Ints, within: float) -> Floats:
    """How far each rival's own results are from beating the leader's by `within`, in standard errors.

    The variance is the one that the two would have if it did, as in Wilson's (1927) interval for a rate. So
    a rival whose rare large values have yet to show is not taken to be steady.
    """
    gaps = np.maximum(own.means[leader] - own.means[rivals] + within, 0)
    rises = gaps * own.slopes[0, rivals] / own.runs[rivals]
    fall = gaps * own.slopes[1, leader] / own.runs[leader]
    # The gap would be made up by the two in proportion to their freedom to move.
    theirs, leaders = own.variances[rivals] + rises.clip(0), own.variances[leader] + fall.clip(0)
    share = theirs / np.maximum(theirs + leaders, 1e-300)
    variances = np.maximum(own.variances[rivals] + share * rises, 0)
    variances += np.maximum(own.variances[leader] + (1 - share) * fall, 0)
    scores = gaps / np.sqrt(np.maximum(variances * own.inflation(leader)[rivals], 1e-30 * gaps**2 + 1e-300))
    return as_normal(scores, np.minimum(own.freedoms[rivals], own.freedoms[leader]))


def duel_risks(
    scores: Floats,
    information: Floats,
    widths: tuple[float, ...] = VERDICT.widths,
    shares: tuple[float, ...] = VERDICT.width_shares,
) -> Floats:
    """For one side. `information` is the typical gap's square over each gap's variance."""
    ratios = np.square(widths)[:, None] * information
    shrunk = scores * np.sqrt(ratios / (1 + ratios))
    logs = (shrunk**2 - np.log1p(ratios)) / 2 + np.log(2) + log_ndtr(shrunk)
    risks: Floats = np.exp(-np.logaddexp.reduce(logs + np.log(shares)[:, None]))
    return risks


def posterior_risks(scores: Floats, information: Floats | float) -> Floats:
    """Likewise for scores that a prior has already shrunk."""
    risks: Floats = np.sqrt(1 + information) * np.exp(-(np.maximum(scores, 0) ** 2) / 2) / 2
    return risks


def as_normal(scores: Floats, freedom: Floats | float) -> Floats:
    """The normal scores with the same tails as these of Student's t (Wallace 1959)."""
    freedom = np.clip(freedom, 1, 1e30)
    normal: Floats = np.sign(scores) * np.sqrt(
        (freedom - 0.5) * np.log1p(scores.clip(-1e15, 1e15) ** 2 / freedom)
    )
    return normal
