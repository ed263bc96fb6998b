"""What a policy would have earned on a log of another's choices, by importance weighting."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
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
    kinds: Ints  # numbered from 0; rows of one kind have equal contexts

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
    log: LoggedChoices,
    chances_of: Callable[[Ints], Floats],
    n_arms: int,
    method: str,
    confidence: float,
    advance: Callable[[int, int], None],
) -> OffPolicyEstimate | None:
    """`chances_of` gives the policy's chance of each arm in some rows. None if no row has any weight."""
    low, high = _reward_range(log.rewards)
    rewards = (log.rewards - low) / (high - low)
    weights, expected, predicted = np.zeros((3, len(rewards)))
    shares = np.zeros(n_arms)
    done = 0
    for scored, predict in _cross_fitted(log, rewards, n_arms, fit=method == "dr"):
        for rows, firsts, kind in _by_kind(scored, log.kinds[scored], max(BLOCK_VALUES // n_arms, 1)):
            chances, predictions, taken = chances_of(firsts), predict(firsts), (kind, log.arms[rows])
            weights[rows] = chances[taken] / log.probabilities[rows]
            expected[rows], predicted[rows] = np.vecdot(chances, predictions)[kind], predictions[taken]
            shares += np.bincount(kind) @ chances / len(rewards)
            advance(done := done + len(rows), len(rewards))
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


def _by_kind(rows: Ints, kinds: Ints, step: int) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Blocks of `step` kinds: their rows, a row of each kind, and each row's place among those."""
    order = np.argsort(kinds, kind="stable")
    rows, opens = rows[order], np.diff(kinds[order], prepend=-1) > 0
    for start, stop in pairwise([*np.flatnonzero(opens)[::step].tolist(), len(rows)]):
        yield rows[start:stop], rows[start:stop][opens[start:stop]], np.cumsum(opens[start:stop]) - 1


def _cross_fitted(
    log: LoggedChoices, rewards: Floats, n_arms: int, *, fit: bool
) -> Iterator[tuple[Ints, Callable[[Ints], Floats]]]:
    """Each fold's rows, and each arm's reward in them as predicted from the other folds."""
    order = np.random.default_rng(0).permutation(len(rewards))
    for fold in range(FOLDS):
        others = np.delete(order, np.s_[fold::FOLDS])[: MAX_FITTED if fit else 0]
        yield np.sort(order[fold::FOLDS]), _reward_model(log, rewards, others, n_arms)


def _reward_model(log: LoggedChoices, rewards: Floats, fitted: Ints, n_arms: int) -> Callable[[Ints], Floats]:
    """A regression for each arm, shrunk by a fitted prior; one level if the rewards are too few or alike."""
    if not len(fitted):
        return lambda rows: np.zeros((len(rows), n_arms))
    model = LinUCB(n_arms=n_arms, max_categories=math.isqrt(MODEL_VALUES // n_arms), rng=0)
    model.inform(rewards[fitted], arms=log.arms[fitted], contexts=log.contexts_of(fitted))
    if model._learner.posterior is None:
        return lambda rows: np.full((len(rows), n_arms), rewards[fitted].mean())
    return lambda rows: model.predict(contexts=log.contexts_of(rows)).clip(0, 1)
