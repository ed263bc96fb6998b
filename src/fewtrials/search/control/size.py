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
        cells, scatter = np.arange(counts.size).reshape(2, -1), (counts - 1) * deviations[:, None] ** 2
        columns = np.repeat(means, logs.size)[None], scatter.reshape(1, 1, -1), np.zeros(counts.size)
        moments = Moments(
            cells.ravel(), 0 * cells.ravel(), counts.ravel(), *columns, int(np.sign(means).sum() / 2)
        )
        found = Contrast.between(moments, outcome, cells, cells[0], logs.size)
        needed = found.reach(boundary(found.runs, risk), bool(gap < 0))
        needed += ndtri(power) * np.sqrt(found.own.variance + found.base.variance)
        return np.asarray(abs(gap) < needed).reshape(logs.shape)

    return float(np.exp(crossing(short, np.ones(1), MOST, rounds=4)[0]))
