"""Choosing and rewarding, as both online policies do it. A subclass says only how arms are scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import as_whole
from fewtrials.errors import InputError
from fewtrials.online.arms import with_ones
from fewtrials.online.base import Learning
from fewtrials.online.choice import Choice, Choices
from fewtrials.online.inputs import SHORT, as_choices, as_reward, as_rewards, as_rows
from fewtrials.online.posterior import THREADED_WORK, Posterior
from fewtrials.online.spread import Spread
from fewtrials.threads import one_blas_thread

# Scores in one block of a batch: small enough to stay in cache, large enough to hide Python's overhead.
BATCH_VALUES = 60_000
# Features on offer are added to the spread each time the choices grow by this share, this many rows at most.
LOOK_GROWTH, LOOK_ROWS = 1 / 16, 256
# Draws behind the probability that comes with a choice, which leave it a standard error of at most 0.016.
CHOICE_DRAWS = 1000


class OnlinePolicy(Learning, ABC):
    @abstractmethod
    def _scores(self, posterior: Posterior, offer: Floats) -> Floats:
        """A new array, largest at the arm to choose."""

    @abstractmethod
    def _own_scores(self, posterior: Posterior, means: Floats, variances: Floats) -> Floats:
        """The same for arms with a parameter each, in a row for each context."""

    @abstractmethod
    def _picks(self, posterior: Posterior, offer: Floats, closed: Mask | None, count: int) -> Ints:
        """A batch of choices from one offer."""

    @abstractmethod
    def _hits(self, posterior: Posterior, offer: Floats, closed: Mask | None, draws: int) -> Ints:
        """How often each arm would be the next choice in `draws` tries. Leaves later choices as they were."""

    def choose(
        self,
        features: ArrayLike | None = None,
        *,
        context: ArrayLike | None = None,
        available: Any = None,
        probability: bool = False,
    ) -> Choice:
        """Choose among the fixed arms, among the rows of `features`, or for a `context`.

        `available` holds indices, or a True or False for each arm. `probability` fills that field of the
        choice.
        """
        with self._lock:
            offer, closed = self._offer(features, context, available)
            posterior = self._learner.posterior
            if posterior is None or (posterior.doubt and self._rng.random() < posterior.doubt):
                arm = int(self._at_random(offer, closed, 1)[0])
            else:
                if posterior.small and offer.size < THREADED_WORK and len(offer) <= SHORT:
                    scores = self._scores(posterior, offer)
                else:
                    with one_blas_thread:
                        scores = self._scores(posterior, offer)
                arm = int(scores.argmax() if closed is None else best_open(scores, closed))
            chance = float(self._chances(offer, closed, CHOICE_DRAWS, arm)[arm]) if probability else None
            row = offer if offer.ndim == 1 else self._arms.row_of(offer, arm)
            return self._pending.open(arm, row, chance)

    def update(self, choice: Choice, reward: float) -> None:
        """Credit a reward to the choice that earned it, however late and in any order."""
        reward = as_reward(reward, self._settings.logistic)
        with self._lock:
            arm, row = self._pending.close(choice)
            if self._learner.observe(arm if self._arms.own else 0, row, reward):
                self._pending.stop_waiting()

    @one_blas_thread
    def choose_many(
        self,
        n: int | None = None,
        features: ArrayLike | None = None,
        *,
        contexts: ArrayLike | None = None,
        available: Any = None,
    ) -> Choices:
        """Make n choices from one offer, or one for each row of `contexts`."""
        with self._lock:
            if contexts is not None:
                if features is not None or n is not None:
                    raise InputError(
                        "With contexts there is one choice for each row; leave n and features out."
                    )
                return self._choose_for(contexts, available)
            if n is None:
                raise InputError("Say how many choices to make: give n, or a row of contexts for each.")
            count = self._batch_size(n)
            offer, closed = self._offer(features, None, available)
            arms = self._batch(
                offer, closed, count, lambda posterior: self._picks(posterior, offer, closed, count)
            )
            rows = self._arms.features_of(offer)
            return self._pending.open_many(arms, rows if self._arms.own else rows[arms])

    def update_many(self, choices: Choices | Iterable[Choice], rewards: ArrayLike) -> None:
        """Credit all of these rewards or, if one is refused, none."""
        batch = as_choices(choices)
        values = as_rewards(rewards, len(batch), self._settings.logistic)
        with self._lock:
            rows = self._pending.close_many(batch)
            if len(rows) and self._learner.observe_many(batch.arms * self._arms.own, rows, values):
                self._pending.stop_waiting()

    @one_blas_thread
    def probabilities(
        self,
        features: ArrayLike | None = None,
        *,
        context: ArrayLike | None = None,
        available: Any = None,
        draws: int = 10_000,
    ) -> Floats:
        """Each arm's chance of being the next choice. Asking changes no later choice."""
        draws = as_whole(draws, "draws", at_most=10**7)
        with self._lock:
            offer, closed = self._offer(features, context, available, look=False)
            return self._chances(offer, closed, draws)

    @one_blas_thread
    def predict(self, features: ArrayLike | None = None, *, context: ArrayLike | None = None) -> Floats:
        """Each arm's estimated mean reward, by the posterior that the next choice would use."""
        with self._lock:
            offer, _ = self._offer(features, context, None, look=False)
            coefficients = self._required(self._learner.posterior).means
            means = coefficients[:, 0] + self._arms.features_of(offer) @ coefficients[:, 1:].T
            return np.asarray(expit(means) if self._settings.logistic else means).ravel()

    def _offer(
        self, features: Any, context: Any, available: Any, look: bool = True
    ) -> tuple[Floats, Mask | None]:
        if self._pending.held:
            self._pending.file()
        arms = self._arms
        offer = arms.offer(features, context)
        closed = None if available is None and arms.removed is None else arms.closed(offer, available)
        if offer is not arms.rows:
            if arms.n_features is None:
                self._fix_width(arms.features_of(offer).shape[1])
            if look and self._pending.next >= self._next_look:
                self._look_at(arms.features_of(offer))
        return offer, closed

    def _look_at(self, features: Floats) -> None:
        self._learner.spread += Spread.of(features[:: len(features) // LOOK_ROWS + 1])
        self._next_look = self._pending.next + int(LOOK_GROWTH * (self._pending.next - self._pending.first))

    def _batch_size(self, n: Any) -> int:
        count = as_whole(n, "n")
        if count > self._expiry:
            raise InputError(
                f"A batch of {count} is past expiry={self._expiry}, so some would expire at once. "
                "Set expiry higher, or take smaller batches."
            )
        return count

    def _choose_for(self, contexts: ArrayLike, available: Any) -> Choices:
        self._arms.require_own("contexts")
        values = as_rows(contexts, "contexts", self._arms.n_features)
        count = self._batch_size(len(values))
        offer, closed = self._offer(None, values[0], available, look=False)
        if self._pending.next + count > self._next_look:
            self._look_at(values)
        arms = self._batch(offer, closed, count, lambda posterior: self._picks_for(posterior, values, closed))
        return self._pending.open_many(arms, values)

    def _picks_for(self, posterior: Posterior, contexts: Floats, closed: Mask | None) -> Ints:
        step = max(16, BATCH_VALUES // posterior.blocks[:, :, 0].size)
        arms = np.empty(len(contexts), dtype=np.int64)
        for start in range(0, len(contexts), step):
            moments = posterior.of_groups(with_ones(contexts[start : start + step]))
            arms[start : start + step] = best_open(self._own_scores(posterior, *moments), closed)
        return arms

    def _batch(
        self, offer: Floats, closed: Mask | None, count: int, picks: Callable[[Posterior], Ints]
    ) -> Ints:
        posterior = self._learner.posterior
        if posterior is None:
            return self._at_random(offer, closed, count)
        arms = picks(posterior)
        if posterior.doubt:
            checks = np.flatnonzero(self._rng.random(count) < posterior.doubt)
            arms[checks] = self._at_random(offer, closed, len(checks))
        return arms

    def _open_arms(self, offer: Floats, closed: Mask | None) -> Ints:
        return np.arange(self._arms.size_of(offer)) if closed is None else np.flatnonzero(~closed)

    def _at_random(self, offer: Floats, closed: Mask | None, count: int) -> Ints:
        """For spot checks, and for the opening: until rewards have a scale, no arm looks better."""
        arms = self._open_arms(offer, closed)
        return arms[(self._rng.random(count) * len(arms)).astype(np.int64)]

    @one_blas_thread
    def _chances(self, offer: Floats, closed: Mask | None, draws: int, chosen: int | None = None) -> Floats:
        even = np.bincount(self._open_arms(offer, closed), minlength=self._arms.size_of(offer))
        posterior = self._learner.posterior
        if posterior is None:
            return np.asarray(even / even.sum())
        hits = self._hits(posterior, offer, closed, draws)
        if chosen is not None and not hits[chosen] and not posterior.doubt:
            hits[chosen] = 1  # the draw that chose it, so that a logged probability is never 0
        return np.asarray((1 - posterior.doubt) * hits / hits.sum() + posterior.doubt * even / even.sum())


def best_open(scores: Floats, closed: Mask | None) -> Any:
    """The best arm in each row of scores, which are overwritten."""
    if closed is not None:
        np.copyto(scores, -np.inf, where=closed)
    return scores.argmax(-1)
