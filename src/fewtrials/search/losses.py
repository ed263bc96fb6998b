"""Whether runs fail more often for some variants, so that their other results may mislead."""

import numpy as np
from scipy.special import gammaln, logsumexp

from fewtrials.arrays import Floats, Ints

# The leader's losses flatter it, so they hold the verdict back sooner than a rival's.
LOSS_LEVELS = (0.15, 0.05)


def uneven_losses(lost: Floats, kept: Floats, leader: int) -> int | None:
    """An arm that loses more of its runs than chance explains, and so holds a proof back."""
    for arm in sorted(np.flatnonzero(lost).tolist(), key=lambda arm: arm != leader):
        level = LOSS_LEVELS[0] if arm == leader else LOSS_LEVELS[1] / np.count_nonzero(lost + kept)
        if chance_of_losses(lost, kept, arm) < level:
            return int(arm)
    return None


def chance_of_losses(lost: Floats | Ints, kept: Floats, arm: int) -> float:
    """That this arm would lose as many runs, by Fisher's exact test against the rest."""
    runs, total = lost + kept, float(lost.sum())
    as_many = np.arange(lost[arm], min(runs[arm], total) + 1)
    ways = _log_choose(runs[arm], as_many) + _log_choose(runs.sum() - runs[arm], total - as_many)
    return float(np.exp(logsumexp(ways) - _log_choose(runs.sum(), total)))


def _log_choose(n: float, k: Floats | float) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))
