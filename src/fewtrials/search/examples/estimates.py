"""Each variant's mean over the examples, with an ordinary interval that is no part of the proof."""

import numpy as np
from scipy.special import ndtri, stdtrit

from fewtrials.arrays import Floats, Mask
from fewtrials.search.examples.scores import Scores


def estimates(scores: Scores, asked: Mask, guesses: Floats, delta: float) -> Floats:
    """Means, lows and highs. Only the scores that were `asked` for are a random sample of those unseen.

    `guesses` are the means of the variants that have no other scores, or none of those.
    """
    asked = asked.take(scores.used, axis=1)
    sizes, sample = np.count_nonzero(asked, axis=1), scores.filled * asked
    sums, squares = sample.sum(axis=1), np.vecdot(sample, sample)
    seen, unseen = scores.sums / scores.examples, 1 - scores.counts / scores.examples
    means = np.where((sizes > 0) & (sizes < scores.counts), seen + unseen * sums / sizes.clip(1), guesses)

    if scores.bounded:
        # Agresti and Coull's scores at each bound, as a few alike do not show that the rest are.
        quantiles = np.full(len(sizes), -ndtri(delta / 2))
        sums, squares, weights = sums + quantiles**2 / 2, squares + quantiles**2 / 2, sizes + quantiles**2
        freedom = weights
    else:
        weights, freedom = sizes.clip(1), (sizes - 1).clip(1)
        quantiles = -stdtrit(freedom, delta / 2)
    centres = seen + unseen * sums / weights
    variances = (squares - sums**2 / weights).clip(0) / freedom
    radii = quantiles * np.sqrt(variances * (unseen**2 / weights + unseen / scores.examples))
    if not scores.bounded:
        radii[(sizes < 2) | (variances == 0)] = np.inf
    ends = np.fmin(centres - radii, means), np.fmax(centres + radii, means)
    return np.array([means, *np.clip(ends, scores.least, scores.most)])
