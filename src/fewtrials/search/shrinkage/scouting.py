"""Early batches are planned on the outcomes' ranks, which no failed run or lucky outlier can dominate.

Ranks find good candidates sooner. They never enter a verdict, since `within` is in the outcome's own units.
"""

import numpy as np
from scipy.special import ndtri

from fewtrials.arrays import Floats
from fewtrials.search.shrinkage.evidence import Evidence
from fewtrials.search.shrinkage.judgement import Judgement
from fewtrials.search.shrinkage.posterior import Posterior

# Scouting starts once ranks mean something, and lasts for so many candidates for each main effect, or
# LEAST_RESULTS if that is more. Longer would put off the runs that a verdict needs.
FIRST_RESULTS = 6
RESULTS_PER_TERM = 5
LEAST_RESULTS = 100
# The gain that a scouting run aims for, in standard deviations of the scores. More would explore more.
AMBITION = 0.25
# Normal scores alone stretch the gaps among the few best; this much of the plain rank evens them out.
PLAIN_RANK = 3.0


def scout(judgement: Judgement) -> Posterior | None:
    """A posterior of the candidates' scores, or None where the outcomes themselves should steer."""
    analysis, evidence = judgement.analysis, judgement.noise.evidence
    kernel, measured = judgement.question.kernel, len(evidence.candidates)
    most = min(max(RESULTS_PER_TERM * kernel.terms, LEAST_RESULTS), judgement.question.available.sum() / 2)
    if not FIRST_RESULTS <= measured < most or judgement.near_verdict:
        return None
    scores = _scores(evidence.means - evidence.shares @ analysis.posterior.block_effects)
    ranked = Evidence.of(
        evidence.candidates, np.zeros(measured, np.int64), scores, evidence.variances[:measured]
    )
    return Posterior(kernel, ranked, None if analysis.posterior.noise else 0.0)


def _scores(means: Floats) -> Floats:
    ordered = np.sort(means)
    ranks = (np.searchsorted(ordered, means, "left") + np.searchsorted(ordered, means, "right")) / (
        2 * len(means)
    )
    scores: Floats = ndtri(ranks) + PLAIN_RANK * ranks
    return scores
