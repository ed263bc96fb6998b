"""What a policy would have earned on a log of another's choices, by importance weighting."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from fewtrials.arrays import Floats, Ints
from fewtrials.online.likelihood_interval import WeightedScores
from fewtrials.online.linucb import LinUCB
from fewtrials.online.named import NamedColumns

METHODS = ("dr", "ipw", "snipw")
# A row is scored by a model of the other folds, fitted to at most this many rows.
FOLDS, MAX_FITTED = 3, 100_000
# Chances held at once; and arms x categories^2 in that model, which bounds its time.
BLOCK_VALUES, MODEL_VALUES = 500_000, 200_000
# A row that was not logged may weigh this many times the heaviest that was. At 1, the interval covered only
# 88% for an arm that Thompson sampling had all but dropped.
UNSEEN_WEIGHT = 4
# The weights are taken not to average 1 when that has this p-value.
MISFIT_LEVEL = 0.001
# A share of the policy's choices that is too small to matter.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class LoggedChoices:
    arms: Ints
    rewards: Floats
    probabilities: Floats
    contexts: NamedColumns = field(repr=False)

    def contexts_of(self, rows: Ints) -> NamedColumns | Floats:
        return {name: column[rows] for name, column in self.contexts.items()} or np.zeros((len(rows), 0))


class OffPolicyEstimate(NamedTuple):
    value: float
    interval: tuple[float, float]
    effective_size: float
    mean_weight: float
    weights_misfit: bool  # they cannot have a mean of 1
    unlogged: Floats  # the policy's share of each arm that the log lacks, and 0 for the others


def off_policy_value(
    log: LoggedChoices, chances_of: Callable[[Ints], Floats], n_arms: int, method: str, confidence: float
) -> OffPolicyEstimate | None:
    """`chances_of` gives the policy's chance of each arm in those rows. None if no row has any weight."""
    low, high = _reward_range(log.rewards)
    rewards = (log.rewards - low) / (high - low)
    weights, expected, predicted = np.zeros((3, len(rewards)))
    shares = np.zeros(n_arms)
    for rows, predictions in _cross_fitted(log, rewards, n_arms, fit=method == "dr"):
        chances, taken = chances_of(rows), (np.arange(len(rows)), log.arms[rows])
        weights[rows] = chances[taken] / log.probabilities[rows]
        expected[rows], predicted[rows] = np.vecdot(chances, predictions), predictions[taken]
        shares += chances.sum(axis=0) / len(rewards)
    if not weights.any():
        return None
    scores = expected + weights * (rewards - predicted)
    unlogged = np.where(np.bincount(log.arms, minlength=n_arms) == 0, shares, 0.0)
    pooled, largest = WeightedScores.of(weights, scores), UNSEEN_WEIGHT * max(weights.max(), 1)
    misfit = 2 * pooled.misfit(largest) > chdtri(1, MISFIT_LEVEL)
    if misfit or unlogged.sum() > NEGLIGIBLE:  # some choices may have had no chance at all
        largest = max(largest, 100 * len(rewards))
    least, most = pooled.interval(float(expected.mean()), largest, confidence)
    value = {
        "dr": low + (high - low) * np.clip(scores.mean(), 0, 1),
        "ipw": np.mean(weights * log.rewards),
        "snipw": weights @ log.rewards / weights.sum(),
    }[method]
    interval = float(min(low + (high - low) * least, value)), float(max(low + (high - low) * most, value))
    size = float(weights.sum() ** 2 / (weights @ weights))
    return OffPolicyEstimate(float(value), interval, size, float(weights.mean()), bool(misfit), unlogged)


def _reward_range(rewards: Floats) -> tuple[float, float]:
    """As logged. Rewards that are all equal are taken to be one end of a range that reaches 0, or 1."""
    low, high = float(rewards.min()), float(rewards.max())
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0)) if low else (0.0, 1.0)


def _cross_fitted(
    log: LoggedChoices, rewards: Floats, n_arms: int, *, fit: bool
) -> Iterator[tuple[Ints, Floats]]:
    """Blocks of rows, with each arm's reward as predicted by a model that has seen none of those rows."""
    order, step = np.random.default_rng(0).permutation(len(rewards)), max(BLOCK_VALUES // n_arms, 1)
    for fold in range(FOLDS):
        scored, others = np.sort(order[fold::FOLDS]), np.delete(order, np.s_[fold::FOLDS])[:MAX_FITTED]
        model, level = None, 0.0
        if fit and len(others):
            model, level = _reward_model(log, rewards, others, n_arms), rewards[others].mean()
        for start in range(0, len(scored), step):
            rows = scored[start : start + step]
            if model is None:
                yield rows, np.full((len(rows), n_arms), level)
            else:
                yield rows, model.predict(contexts=log.contexts_of(rows)).clip(0, 1)


def _reward_model(log: LoggedChoices, rewards: Floats, rows: Ints, n_arms: int) -> LinUCB | None:
    """A regression for each arm, shrunk by a fitted prior. None if the rewards are too few or too alike."""
    model = LinUCB(n_arms=n_arms, max_categories=math.isqrt(MODEL_VALUES // n_arms), rng=0)
    model.inform(rewards[rows], arms=log.arms[rows], contexts=log.contexts_of(rows))
    return None if model._learner.posterior is None else model
