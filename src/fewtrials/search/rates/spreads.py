"""How far variants lie apart, and how much each one moves from block to block, both in log odds."""

import numpy as np
from scipy.special import softmax

from fewtrials.arrays import Floats, Ints
from fewtrials.search.rates.comparison import Comparison
from fewtrials.search.rates.counts import Counts

SPREADS = np.geomspace(1e-4, 20, 80)
# Priors are log-normal: (median, standard deviation of the log). A larger median for the variation makes the
# first days safer where variants do vary, and every study longer where they do not.
DIFFERENCE_PRIOR = (0.3, 0.8)
VARIATION_PRIOR = (0.025, 1.25)
# The verdict allows for the variation at this quantile of its posterior; estimates use the median.
CAUTION = 0.9
# One block cannot show any variation, so the verdict allows for this many binomial standard errors of it,
# within these limits. The lower one lets a block of very many trials settle a lift of about 20%.
UNSEEN_ERRORS = 3.0
UNSEEN_VARIATION = (0.04, 0.1)
# Spreads are judged on at most this many values; more would hardly move them.
MOST_VALUES = 4000


def spread_of_variants(counts: Counts, comparison: Comparison) -> float:
    """The posterior root mean square, which stays wide while few variants or few successes speak."""
    kept = _largest(counts.pooled.trials)
    values, variances = comparison.log_odds[kept], comparison.variances[kept] + SPREADS[:, None] ** 2
    totals = (1 / variances).sum(axis=1)
    deviations = values - ((values / variances).sum(axis=1) / totals)[:, None]
    deviance = (np.log(variances) + deviations**2 / variances).sum(axis=1) + np.log(totals)
    return float(np.sqrt(_posterior(deviance, *DIFFERENCE_PRIOR) @ SPREADS**2))


def variation_between_blocks(counts: Counts, comparison: Comparison) -> tuple[float, float]:
    """Of one variant against the others: a likely value, and a cautious one."""
    if not comparison.freedom.any():
        error = np.sqrt(np.mean(1 / comparison.cell_precision))
        return 0.0, float(np.clip(UNSEEN_ERRORS * error, *UNSEEN_VARIATION))
    kept = _largest(counts.trials * comparison.freedom)
    precision = comparison.cell_precision[kept]
    variances = 1 / precision + SPREADS[:, None] ** 2
    terms = comparison.freedom[kept] * np.log(variances) + comparison.residuals[kept] ** 2 / variances
    # A small count's squared residual has variance 2 + 1 / precision, where a normal one's has 2.
    deviance = terms @ (2 / (2 + 1 / precision))
    chances = _posterior(deviance, *VARIATION_PRIOR)
    likely, cautious = np.interp([0.5, CAUTION], np.cumsum(chances) - chances / 2, SPREADS)
    return float(likely), float(cautious)


def _posterior(deviance: Floats, median: float, width: float) -> Floats:
    return softmax(-(deviance + (np.log(SPREADS / median) / width) ** 2) / 2)


def _largest(trials: Floats) -> Ints:
    """By trials, not by precision, which grows with the successes and so would pick the lucky."""
    return np.argsort(-trials, kind="stable")[:MOST_VALUES]
