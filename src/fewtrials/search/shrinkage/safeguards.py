"""Runs that a verdict waits for however sure the model is, since they test what it takes for granted."""

import numpy as np
from scipy.special import chdtri

from fewtrials.arrays import Floats, Ints
from fewtrials.search.shrinkage.analysis import Analysis
from fewtrials.search.shrinkage.chance import ROUNDING
from fewtrials.search.shrinkage.noise import Noise

# Unless sigma is stated, the leader and its nearest rivals, this many in all, are repeated to test the noise.
WATCHED = 8
# Repeats for two candidates, and fewer for more: enough to show skew or unequal variances between them,
# or, while all repeats have agreed exactly, to tell exact outcomes from rounded ones.
REPEATS = 18
IDENTICAL_REPEATS = 8
# No more runs are needed once the lead would survive one more that is this many standard deviations off.
# A few repeats may agree by luck, so the deviation is taken at this tail of its confidence interval.
WILD_RUN = 25
LUCK = 0.05
# A candidate that always gave one value while others vary, or whose outcomes crowd against an edge, may hide
# a rare outcome this many standard deviations away: of the others' noise, and of its own.
STUCK_OUTCOME = 80
TAIL_OUTCOME = 30
# It is run until such an outcome would have shown with chance 0.99 (4.6 is log 100), were it common enough to
# matter, or until one with a chance of 5% would have.
RARE_SIGHTINGS = 4.6
RARE_RUNS = 90
# Skewness g shifts a score z from n runs by g (2 z^2 + 1) / (6 sqrt n) (Johnson 1978). At z = 3, and with g
# twice the ratio of standard deviation to mean, as for gamma outcomes, that is this x the ratio / sqrt n.
SKEW_SCORE = 6.3
# Distinct candidates to try: twice the main effects, within these limits. The upper one also holds while no
# results differ by much more than `within`: after 60 random tries, at most 5% are likely to be unlike them.
TRIED = (12, 60)


def repeats_owed(analysis: Analysis, noise: Noise, watched: Ints, slack: Floats) -> Ints:
    """For `watched`, the leader and then measured rivals, given how far each is from changing the verdict."""
    runs = analysis.runs[watched]
    owed = np.zeros(len(watched))
    if noise.kind == "identical":
        owed = _shared_out(IDENTICAL_REPEATS, noise, runs, np.inf)
    elif noise.kind in ("equal", "unequal"):
        spread = np.sqrt(analysis.run_noise[watched].max())
        slack = np.maximum(slack, 1e-6 * spread)
        freedom = max(noise.evidence.freedom, 1)
        enough = np.ceil(WILD_RUN * spread * np.sqrt(freedom / chdtri(freedom, 1 - LUCK)) / slack)
        enough[:2] = np.maximum(enough[:2], 2)
        sightings = _sightings(_rare_outcomes(noise, watched, spread), analysis, watched, slack)
        owed = np.maximum(_shared_out(REPEATS, noise, runs, enough), sightings - runs)
    if awaits_rare_outcome(noise):
        zero = noise.evidence.means[np.searchsorted(noise.evidence.candidates, watched)] == 0
        owed = np.maximum(owed, _sightings(np.where(zero, np.inf, 0), analysis, watched, slack) - runs)
    if noise.kind != "stated" or noise.variance:
        owed[0] = max(owed[0], 2 - runs[0])
    return owed.astype(np.int64)


def awaits_rare_outcome(noise: Noise) -> bool:
    """Nothing has varied yet, and one of a few candidates has only given 0, as revenue does until a sale."""
    zero = noise.evidence.means == 0
    still = noise.kind == "identical" or (noise.kind == "binary" and zero.all())
    return bool(still and zero.any() and len(zero) <= WATCHED)


def trials_owed(analysis: Analysis, noise: Noise) -> Ints:
    """Untried candidates, at random. A few results that happen to agree make the model sure that all do."""
    question = analysis.question
    noise_level = np.sqrt(analysis.posterior.noise)
    flat = np.ptp(noise.evidence.means) <= 2 * question.within + 4 * noise_level
    needed = TRIED[1] if flat else np.clip(2 * question.kernel.terms, *TRIED)
    untried = np.flatnonzero(question.available & (analysis.runs == 0))
    missing = max(int(needed) - len(noise.runs), 0)
    return np.random.default_rng(question.seed).permutation(untried)[:missing]


def skew_allowance(noise: Noise, leader: int, rivals: Ints) -> Floats:
    """What to add to each measured rival's score, as a long upper tail usually shows too low a mean."""
    if noise.kind not in ("equal", "unequal"):
        return np.zeros(len(rivals))
    skews = SKEW_SCORE * noise.skews / np.sqrt(noise.runs)
    places = np.searchsorted(noise.evidence.candidates, np.append(leader, rivals))
    allowance: Floats = np.maximum(skews[places[1:]], 0) + max(-skews[places[0]], 0)
    return allowance


def _rare_outcomes(noise: Noise, watched: Ints, spread: float) -> Floats:
    """How far the leader might now and then fall, and each rival rise, where its runs so far hint at that."""
    places = np.searchsorted(noise.evidence.candidates, watched)
    tails = (np.sign(noise.skews) * noise.spreads)[places]
    harmful = np.maximum(np.r_[-tails[0], tails[1:]], 0)
    return np.where(noise.stuck[places], STUCK_OUTCOME * spread, TAIL_OUTCOME * harmful)


def _sightings(feared: Floats, analysis: Analysis, watched: Ints, slack: Floats) -> Floats:
    """Runs in which outcomes that far off would have shown, were they common enough to use up the slack."""
    (low, high), means = analysis.question.bounds, analysis.posterior.mean[watched]
    feared = np.minimum(feared, np.r_[means[0] - low, high - means[1:]])
    feared[np.isinf(slack)] = 0  # a leader with no measured rival has no lead to lose
    slack = np.maximum(slack, ROUNDING * analysis.posterior.unit)
    runs: Floats = np.minimum(np.ceil(RARE_SIGHTINGS * feared / slack), RARE_RUNS)
    return runs


def _shared_out(repeats: int, noise: Noise, runs: Ints, enough: Floats | float) -> Floats:
    measured = len(noise.runs)
    owed: Floats = np.maximum(np.minimum(enough, max(2, (repeats + 2) // measured)) - runs, 0)
    if measured <= WATCHED:
        return owed
    # In a wide screen the nearest rivals change with every batch, so repeats of any candidate count.
    missing = max(repeats - int((noise.runs - 1).sum()), 0)
    return np.diff(np.minimum(np.cumsum(owed), missing), prepend=0)
