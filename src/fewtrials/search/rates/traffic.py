"""Shares of the coming traffic, for finding the best or for earning, and the trials still needed."""

import numpy as np
from scipy.special import expit, ndtri

from fewtrials.arrays import Floats, Mask
from fewtrials.search.rates.counts import MOST_LOG_ODDS
from fewtrials.search.rates.judgement import RateJudgement
from fewtrials.search.shrinkage.chance import thompson_shares

# The share of the traffic that is split evenly. It keeps every variant comparable with the others in each
# block, and lets one that was unlucky, or has improved, come back.
EVEN_WHILE_SEARCHING = 0.1
EVEN_WHILE_EARNING = 0.02
# Variants with no trials yet get at least their even share of the rest, up to this much together.
NEW_WHILE_SEARCHING = 0.3
NEW_WHILE_EARNING = 0.1
# A lead is planned for as if it were this many of its standard deviations further from 0. More spreads the
# traffic wider; less spends it on near ties that may turn out not to matter.
PLANNING_DOUBT = 1.5
FORECAST_DOUBT = 0.7


def even_shares(available: Mask) -> Floats:
    return available / float(available.sum())


def searching_shares(judgement: RateJudgement) -> Floats:
    """Each open rival in proportion to the trials that it lacks."""
    available = judgement.question.available
    if available.sum() <= 2 or judgement.settled:
        return even_shares(available)
    lacking = _lacking(judgement, PLANNING_DOUBT)
    # The leader is in every comparison: this is the share that minimises their summed variance.
    lacking[judgement.leader] = max(lacking[judgement.leader], np.linalg.norm(lacking[judgement.rivals]))
    return _with_floors(judgement, lacking / lacking.sum(), NEW_WHILE_SEARCHING, EVEN_WHILE_SEARCHING)


def earning_shares(judgement: RateJudgement, rng: np.random.Generator) -> Floats:
    """Each variant's chance of being the best, with some traffic for all."""
    shares = thompson_shares(judgement.model.posterior, judgement.question.available, rng)
    return _with_floors(judgement, shares, NEW_WHILE_EARNING, EVEN_WHILE_EARNING)


def trials_to_go(judgement: RateJudgement, shares: Floats | None = None) -> int:
    """If the estimates held, with the traffic split as the verdict needs, or else by these shares."""
    if judgement.settled:
        return 0
    dispersion = judgement.model.dispersion
    if shares is None:
        trials = _lacking(judgement, FORECAST_DOUBT) @ dispersion / (1 - EVEN_WHILE_SEARCHING)
    else:
        lacking = _lacking(judgement, FORECAST_DOUBT, rival_part=1) * dispersion
        trials = (lacking[lacking > 0] / shares[lacking > 0]).max()
    return int(np.ceil(float(f"{trials:.2g}")))


def _lacking(judgement: RateJudgement, doubt: float, rival_part: float = 0.5) -> Floats:
    """Further trials of the leader and of each open rival that would decide between them.

    `rival_part` is the share of each difference's variance that is left to the rival.
    """
    race, duels, model = judgement.race, judgement.duels, judgement.model
    open_ = judgement.rivals[race.rivals]
    rivals, spreads, leader = race.rivals[open_], race.spreads[open_], judgement.leader
    direct = judgement.unbeaten[rivals]
    leads = np.hypot(np.maximum(race.leads + judgement.credits, 0)[open_], doubt * spreads)
    by_model = np.maximum(judgement.targets[open_], -ndtri(judgement.allowed / len(rivals)))
    targets = np.where(direct, duels.targets[rivals], by_model)
    wanted = (targets / leads) ** 2 / rival_part
    held = np.where(direct, 1 / duels.variances[rivals], 1 / (rival_part * spreads**2))
    precision = np.zeros(len(model.trials))
    # An open rival lacks something even where the model, which borrows from its neighbours, thinks not.
    precision[rivals] = np.maximum(wanted - held, 0.1 * np.minimum(wanted, held))
    precision[leader] = max(wanted.max() - 1 / duels.variances[leader], 0)
    mean = model.posterior.mean
    meeting = np.clip((mean + mean[leader]) / 2, -MOST_LOG_ODDS, MOST_LOG_ODDS)
    trials: Floats = precision / (expit(meeting) * expit(-meeting))
    return trials


def _with_floors(judgement: RateJudgement, shares: Floats, most_for_new: float, even: float) -> Floats:
    available = judgement.question.available
    new = available & (judgement.model.trials == 0)
    due = min(most_for_new, float(new.sum() / available.sum()))
    held = float(shares[new].sum())
    if held < due:
        part = (due - held) / (1 - held)
        shares = (1 - part) * shares + part * even_shares(new)
    return (1 - even) * shares + even * even_shares(available)
