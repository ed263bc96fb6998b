"""Chances that follow from a posterior alone: that a leader is beaten, and that each is the best."""

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr, ndtri

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.shrinkage.posterior import Posterior

# Real tables have heavier tails than the model, so a study settles at this share of the risk allowed.
RISK_SHARE = 0.2
# Rivals drawn jointly, and draws of them. More of either costs time and makes the estimate steadier.
RIVALS = 256
DRAWS = 1000
CONTENDERS = 512
THOMPSON_DRAWS = 4000
# Rivals that together hold less than this share of the risk are added to it, not drawn.
NEGLIGIBLE = 1e-3
# Differences below this share of the posterior's unit are rounding error.
ROUNDING = 1e-9


class Race:
    """A leader against every other available candidate. By default the best measured candidate leads."""

    def __init__(self, posterior: Posterior, available: Mask, leader: int | None = None) -> None:
        if leader is None:
            measured = posterior.measured[available[posterior.measured]]
            leader = int(measured[posterior.mean[measured].argmax()])
        self.posterior, self.leader = posterior, leader
        self.rivals = np.flatnonzero(available & (np.arange(len(available)) != leader))
        self.with_leader = posterior.covariance_with(leader)
        variances = posterior.variance[leader] + (posterior.variance - 2 * self.with_leader)[self.rivals]
        rounding = ROUNDING * posterior.unit
        self.spreads: Floats = np.sqrt(np.maximum(variances, (rounding / 10) ** 2))
        self.leads: Floats = posterior.mean[leader] - posterior.mean[self.rivals] + rounding

    def scores(self, within: Floats | float) -> Floats:
        """Standard deviations by which each rival falls short of beating the leader by `within`."""
        return (self.leads + within) / self.spreads

    def risk(self, within: Floats | float, rng: np.random.Generator) -> float:
        """The chance that any rival beats the leader by more than `within`.

        That is the sum of each rival's chance, times the mean of 1 / (the number that beat the leader) over
        draws in which one rival, picked by its chance, is made to (Owen, Maximov and Chertkov 2019). Its
        relative error stays small however rare the event. A sample of the rivals errs towards more risk.
        """
        scores = self.scores(within)
        risks = ndtr(-scores)
        total, largest = float(risks.sum()), float(risks.max(initial=0))
        if total - largest <= NEGLIGIBLE * total:
            return min(total, 1.0)
        drawn, weights = _priority_sample(risks, rng)
        correlation = self._correlation(drawn)
        draws = _draw(correlation, DRAWS, rng)
        picked = rng.choice(len(drawn), DRAWS, p=(risks[drawn] * weights) / (risks[drawn] @ weights))
        rows, forced = np.arange(DRAWS), -ndtri((1 - rng.random(DRAWS)) * risks[drawn][picked])
        beats = draws + correlation[picked] * (forced - draws[rows, picked])[:, None] > scores[drawn]
        beats[rows, picked] = False
        risk = total * float(np.mean(1 / (1 + beats @ weights)))
        if total > 1:  # no longer rare, so plain counting is the more precise
            plain = float((draws > scores[drawn]).any(axis=1).mean() + total - risks[drawn].sum())
            risk = plain if (weights == 1).all() else min(risk, plain)
        return float(np.clip(risk, largest, 1))

    def margin(self, risk: float) -> float:
        """The least `within` at which the rivals' chances sum to `risk`."""
        low = float((-ndtri(risk) * self.spreads - self.leads).max(initial=0))
        reach = -ndtri(risk / max(len(self.rivals), 1)) * self.spreads - self.leads
        high = float(reach.max(initial=0))
        for _ in range(12):
            middle = (low + high) / 2
            low, high = (middle, high) if ndtr(-self.scores(middle)).sum() > risk else (low, middle)
        return high

    def _correlation(self, positions: Ints) -> Floats:
        rivals, spreads = self.rivals[positions], self.spreads[positions]
        shared = self.with_leader[rivals] - self.posterior.variance[self.leader] / 2
        covariance = self.posterior.covariance(rivals) - shared - shared[:, None]
        correlation: Floats = np.clip(covariance / np.outer(spreads, spreads), -1, 1)
        np.fill_diagonal(correlation, 1)
        return correlation


def sequential_score(information: Floats | float, delta: float) -> Floats:
    """The posterior score that a tie reaches with chance about `delta`, however often it is looked at.

    `information` is the prior variance of the difference over its sampling variance. The score is where the
    Bayes factor of a normal mixture against a tie is 1 / delta (Robbins 1970).
    """
    score: Floats = np.sqrt(2 * np.log(1 / delta) + np.log1p(information))
    return score


def thompson_shares(posterior: Posterior, available: Mask, rng: np.random.Generator) -> Floats:
    """Each candidate's chance of being the best."""
    if not available[posterior.measured].any():
        return available / float(available.sum())
    race = Race(posterior, available)
    drawn = race.rivals[_priority_sample(ndtr(-race.scores(0)), rng, CONTENDERS)[0]]
    contenders = np.r_[race.leader, drawn]
    draws = _draw(posterior.covariance(contenders), THOMPSON_DRAWS // 2, rng)
    means = posterior.mean[contenders] - posterior.mean[race.leader]
    winners = np.r_[(means + draws).argmax(axis=1), (means - draws).argmax(axis=1)]
    shares = np.zeros(len(available))
    shares[contenders] = np.bincount(winners, minlength=len(contenders)) / len(winners)
    return shares


def _priority_sample(chances: Floats, rng: np.random.Generator, size: int = RIVALS) -> tuple[Ints, Floats]:
    """Positions, sure to include the likeliest, and how many each stands for (Duffield et al. 2007)."""
    notable = np.flatnonzero(chances > NEGLIGIBLE * chances.sum() / max(len(chances), 1))
    if len(notable) <= size:
        return notable, np.ones(len(notable))
    priorities = chances[notable] / (1 - rng.random(len(notable)))
    order = np.argpartition(-priorities, size)
    drawn = notable[order[:size]]
    return drawn, np.maximum(1, priorities[order[size]] / chances[drawn])


def _draw(covariance: Floats, count: int, rng: np.random.Generator) -> Floats:
    root, pivots, rank, _ = lapack.dpstrf(covariance, lower=True)
    draws: Floats = rng.standard_normal((count, rank)) @ np.tril(root)[np.argsort(pivots), :rank].T
    return draws
