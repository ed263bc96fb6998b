"""How many visitors a test will need, before it has any."""

import numpy as np
from scipy.special import ndtri

from fewtrials.arrays import Floats, Mask
from fewtrials.models.outcomes import Outcome
from fewtrials.search.control.boundary import boundary, crossing
from fewtrials.search.control.contrast import Contrast
from fewtrials.search.control.moments import Moments

# The log of more visitors than any test will have.
MOST = 36.0


def visitors_needed(
    outcome: Outcome, means: Floats, deviations: Floats, shares: Floats, risk: float, power: float
) -> float:
    """For a variant and the control, in that order, to be told apart at one look with this power.

    An earlier look may already have done it, so the chance by then is somewhat greater.
    """
    gap = means[0] - means[1]

    def short(logs: Floats) -> Mask:
        counts = np.ceil(np.outer(shares, np.exp(logs.ravel()))).astype(np.int64) + 1
        arms, cells = np.arange(counts.size), np.arange(counts.size).reshape(2, -1)
        moments = Moments(
            arms,
            block=np.zeros_like(arms),
            count=counts.ravel(),
            means=np.repeat(means, logs.size)[None],
            scatter=((counts - 1) * deviations[:, None] ** 2).reshape(1, 1, -1),
            third=np.zeros(counts.size),
            sign=int(np.sign(means).sum() / 2),
        )
        found = Contrast.between(moments, outcome, cells, cells[0], logs.size)
        needed = found.reach(boundary(found.runs, risk), bool(gap < 0))
        needed += ndtri(power) * np.sqrt(found.own.variance + found.base.variance)
        return np.asarray(abs(gap) < needed).reshape(logs.shape)

    return float(np.exp(crossing(short, np.ones(1), MOST, rounds=4)[0]))
