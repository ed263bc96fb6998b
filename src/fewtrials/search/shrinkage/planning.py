"""A batch for finding the best or for earning, and an estimate of the runs still needed."""

import numpy as np
from scipy.special import ndtri

from fewtrials.arrays import Floats, Ints
from fewtrials.search.shrinkage.analysis import Analysis
from fewtrials.search.shrinkage.batch import Bench, choose_runs
from fewtrials.search.shrinkage.chance import Race, thompson_shares
from fewtrials.search.shrinkage.judgement import Judgement
from fewtrials.search.shrinkage.scouting import AMBITION, scout

# Unasked, a batch has between these many runs, or up to half as many as were made. Smaller batches would save
# a few runs, at the price of more trips to the bench.
BATCH_SIZES = (8, 48)
# While earning, the share of runs that goes to what a verdict still waits for.
CHECK_SHARE = 0.2
# The forecast of runs to go, fitted to replays of real and generated tables. A lead ends up DRIFT standard
# deviations from where it stands. Clearing k rivals takes EFFORT / k^OVERLAP of the runs that they need
# one by one, as a run tells on many. Surprises add a share of the runs made so far.
DRIFT = 1.5
EFFORT = 2.0
OVERLAP = 0.4
SURPRISES = 0.3


def plan_runs(
    analysis: Analysis,
    judgement: Judgement | None,
    runs: int,
    pending: Ints,
    failed: Ints,
    rng: np.random.Generator,
) -> Ints:
    counts = np.zeros_like(pending)
    if judgement is not None:
        wanted = judgement.urgent()
        if len(analysis.posterior.block_effects) > 1 and runs > 1:  # one known run tells a new block's shift
            wanted[judgement.leader] = max(wanted[judgement.leader], 1)
        counts = _first_in_turn(np.maximum(wanted - pending, 0), runs)
    rest = runs - int(counts.sum())
    if not rest:
        return counts
    available, within = analysis.question.available, analysis.question.within
    posterior, noise = analysis.posterior, analysis.run_noise
    race = None if judgement is None else judgement.race
    if judgement is not None and (ranked := scout(judgement)) is not None:
        posterior, race, noise = ranked, Race(ranked, available), np.full(len(noise), ranked.noise)
        within = AMBITION * ranked.unit
    counts += choose_runs(
        posterior, race, Bench(available, noise, pending + counts, failed), within, rest, rng
    )
    return counts


def earning_shares(analysis: Analysis, judgement: Judgement | None, rng: np.random.Generator) -> Floats:
    """Thompson's shares, which alone would abandon a candidate whose rare large outcomes have yet to show."""
    shares = thompson_shares(analysis.posterior, analysis.question.available, rng)
    if judgement is not None and judgement.near_verdict and judgement.owed.any():
        return (1 - CHECK_SHARE) * shares + CHECK_SHARE * judgement.owed / int(judgement.owed.sum())
    return shares


def batch_size(analysis: Analysis, judgement: Judgement | None, pending: Ints) -> int:
    question = analysis.question
    least, most = BATCH_SIZES
    size = int(np.clip(question.kernel.terms, least, most))
    if judgement is not None:
        most = max(size, int(analysis.runs.sum()) // 2)
        size = int(np.clip(runs_to_go(judgement) // 2, least, most))
    if not analysis.run_noise.any():
        unknown = question.available & (analysis.runs + pending == 0)
        checks = 0 if judgement is None else int(judgement.owed[analysis.runs > 0].sum())
        size = min(size, max(int(unknown.sum()) + checks, 1))
    return size


def runs_to_go(judgement: Judgement) -> int:
    """From the runs that would bring each rival to its target."""
    owed = int(judgement.owed.sum())
    if judgement.sure:
        return owed
    analysis, race = judgement.analysis, judgement.race
    open_ = judgement.rivals[race.rivals]
    rivals, spreads = race.rivals[open_], race.spreads[open_]
    target = np.maximum(judgement.aims[open_], -ndtri(judgement.allowed / len(rivals)))
    lead = np.hypot(np.maximum(race.leads[open_] + analysis.question.within, 0), DRIFT * spreads)
    variance = np.maximum(analysis.posterior.variance, 1e-18 * analysis.posterior.unit**2)
    precision = 2 * (target / lead) ** 2
    each = np.maximum(analysis.run_noise[rivals] * (precision - 1 / variance[rivals]), 1)
    leader = max(analysis.run_noise[race.leader] * (precision.max() - 1 / variance[race.leader]), 0)
    runs = EFFORT * (each.sum() + leader) / len(rivals) ** OVERLAP + SURPRISES * analysis.runs.sum()
    if not analysis.run_noise.any():
        runs = min(runs, (analysis.runs[race.rivals] == 0).sum())
    return int(max(np.ceil(min(runs, judgement.runs_to_ideal)), owed, 1))


def _first_in_turn(wanted: Ints, runs: int) -> Ints:
    """At most `runs` of those wanted: one of each, then a second of each, and so on."""
    candidates = np.repeat(np.arange(len(wanted)), wanted)
    turns = np.arange(len(candidates)) - (np.cumsum(wanted) - wanted)[candidates]
    return np.bincount(candidates[np.argsort(turns, kind="stable")[:runs]], minlength=len(wanted))
