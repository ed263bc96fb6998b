"""Choosing and rewarding, as both online policies do it. A subclass says only how arms are scored.

A choice is the subclass's pick, or with a chance epsilon a uniformly random arm, which is how a floor is
kept. An arm's share is its chance of being the pick.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import as_whole
from fewtrials.errors import InputError
from fewtrials.online.arms import with_ones
from fewtrials.online.chances import with_uniform
from fewtrials.online.choice import Choice, Choices
from fewtrials.online.inputs import SHORT, as_choices, as_reward, as_rewards
from fewtrials.online.offers import OfferReader
from fewtrials.online.posterior import THREADED_WORK, OnlinePosterior
from fewtrials.threads import one_blas_thread

# Draws behind the probability that comes with a choice, where arms share a parameter.
CHOICE_DRAWS = 1000
# An arm that was chosen had some chance, however far out in the tail its draw was.
LEAST_CHANCE = 1e-9
NO_PICKS = np.zeros(0, dtype=np.int64)


class OnlinePolicy(OfferReader, ABC):
    @abstractmethod
    def _scores(self, posterior: OnlinePosterior, offer: Floats) -> Floats:
        """A new array, largest at the arm to pick."""

    @abstractmethod
    def _own_scores(self, posterior: OnlinePosterior, means: Floats, variances: Floats) -> Floats:
        """The same for arms with a parameter each, in a row for each context."""

    @abstractmethod
    def _picks(self, posterior: OnlinePosterior, offer: Floats, closed: Mask | None, count: int) -> Ints:
        """A batch of picks from one offer."""

    @abstractmethod
    def _shares(
        self, posterior: OnlinePosterior, offer: Floats, closed: Mask | None, draws: int, picks: Ints
    ) -> Floats:
        """Of each arm. `picks` are those just made from this offer. Leaves later choices as they were."""

    @abstractmethod
    def _own_shares(
        self, posterior: OnlinePosterior, means: Floats, variances: Floats, closed: Mask | None
    ) -> Floats:
        """The same for arms with a parameter each, in a row for each context."""

    def _batch_shares(
        self, posterior: OnlinePosterior, offer: Floats, closed: Mask | None, picks: Ints, arms: Ints
    ) -> Floats:
        """Of each of `arms`, at its place in a batch."""
        return self._shares(posterior, offer, closed, CHOICE_DRAWS, picks)[arms]

    def choose(
        self, features: Any = None, *, context: Any = None, available: Any = None, probability: bool = False
    ) -> Choice:
        """Choose among the fixed arms, among the rows of `features`, or for a `context`.

        `available` holds names or indices, or a True or False for each arm. `probability` fills that field of
        the choice.
        """
        with self._lock:
            offer, closed = self._offer(features, context, available)
            return self._choose(offer, closed, probability)

    def _choose(self, offer: Floats, closed: Mask | None, probability: bool) -> Choice:
        posterior = self._learner.posterior
        explores = posterior is None or (
            (posterior.epsilon or self._floor)
            and self._rng.random() < self._epsilon(self._open(offer, closed))
        )
        if explores or posterior is None:
            arm = int(self._at_random(self._open(offer, closed), 1)[0])
        else:
            if posterior.small and offer.size < THREADED_WORK and len(offer) <= SHORT:
                scores = self._scores(posterior, offer)
            else:
                with one_blas_thread:
                    scores = self._scores(posterior, offer)
            arm = int(scores.argmax() if closed is None else best_open(scores, closed))
        chance = None
        if probability:
            with nullcontext() if posterior and posterior.small and offer.ndim == 1 else one_blas_thread:
                chances = self._chances(
                    offer, closed, CHOICE_DRAWS, NO_PICKS if explores else np.array([arm])
                )
            chance = max(chances.item(arm), LEAST_CHANCE)
        return self._pending.open(arm, offer if offer.ndim == 1 else self._arms.row_of(offer, arm), chance)

    def update(self, choice: Choice, reward: float) -> None:
        """Credit a reward to the choice that earned it, however late and in any order."""
        reward = as_reward(reward, self._model.logistic)
        with self._lock:
            arm, row = self._pending.close(choice)
            if self._learner.observe(arm if self._arms.own else 0, row, reward):
                self._pending.stop_waiting()

    @one_blas_thread
    def choose_many(
        self,
        n: int | None = None,
        features: Any = None,
        *,
        contexts: Any = None,
        available: Any = None,
        probability: bool = False,
    ) -> Choices:
        """Make n choices from one offer, or one for each row of `contexts`."""
        with self._lock:
            if contexts is not None:
                if features is not None or n is not None:
                    raise InputError(
                        "With contexts there is one choice for each row; leave n and features out."
                    )
                return self._choose_for(*self._contexts(contexts, available, True), probability)
            if n is None:
                raise InputError("Say how many choices to make: give n, or a row of contexts for each.")
            count = self._batch_size(n)
            offer, closed = self._offer(features, None, available)
            posterior, open_arms = self._learner.posterior, self._open(offer, closed)
            picks = (
                np.zeros(count, np.int64)
                if posterior is None
                else self._picks(posterior, offer, closed, count)
            )
            arms, chances = self._explored(picks, open_arms), None
            if probability:
                shares = (
                    0.0 if posterior is None else self._batch_shares(posterior, offer, closed, picks, arms)
                )
                epsilon = self._epsilon(open_arms)
                chances = np.maximum(
                    (1 - epsilon) * shares + np.full(count, epsilon / open_arms.sum()), LEAST_CHANCE
                )
            rows = self._arms.features_of(offer)
            return self._pending.open_many(arms, rows if self._arms.own else rows[arms], chances)

    def _choose_for(self, contexts: Floats, closed: Mask | None, probability: bool) -> Choices:
        if not self._arms.own:
            made = [self._choose(*offer, probability) for offer in self._crossed(contexts, closed, True)]
            ids, labels, chances = zip(*made, strict=True)
            return Choices(
                ids,
                np.array(labels, dtype=self._arms.labels(NO_PICKS).dtype),
                chances if probability else None,
            )
        picks, shares = np.zeros(len(contexts), dtype=np.int64), []
        if (posterior := self._learner.posterior) is not None:
            for rows, means, variances in posterior.of_contexts(contexts):
                barred = None if closed is None else closed[rows]
                picks[rows] = best_open(self._own_scores(posterior, means, variances), barred)
                if probability:
                    shares.append(self._own_shares(posterior, means, variances, barred))
        open_arms = np.ones(self._arms.count, dtype=bool) if closed is None else ~closed
        arms, chosen = self._explored(picks, open_arms), None
        if probability:
            chances = self._with_exploration(shares, open_arms, len(arms))
            chosen = np.maximum(chances[np.arange(len(arms)), arms], LEAST_CHANCE)
        return self._pending.open_many(arms, contexts, chosen)

    def update_many(self, choices: Choices | Iterable[Choice], rewards: ArrayLike) -> None:
        """Credit all of these rewards or, if one is refused, none."""
        batch = as_choices(choices)
        values = as_rewards(rewards, len(batch), self._model.logistic)
        with self._lock:
            arms, rows = self._pending.close_many(batch)
            groups = arms if self._arms.own else np.zeros_like(arms)
            if len(rows) and self._learner.observe_many(groups, rows, values):
                self._pending.stop_waiting()

    @one_blas_thread
    def probabilities(
        self,
        features: Any = None,
        *,
        context: Any = None,
        contexts: Any = None,
        available: Any = None,
        draws: int = 10_000,
    ) -> Floats:
        """Each arm's chance of being the next choice, in a row for each of `contexts` if they are given."""
        draws = as_whole(draws, "draws", at_most=10**7)
        with self._lock:
            if contexts is None:
                return self._chances(*self._offer(features, context, available, False), draws, NO_PICKS)
            _require_only_contexts(features, context)
            return self._chances_for(*self._contexts(contexts, available, False), draws)

    @one_blas_thread
    def predict(self, features: Any = None, *, context: Any = None, contexts: Any = None) -> Floats:
        """Each arm's estimated mean reward, by the posterior that the next choice would use."""
        with self._lock:
            arms = self._arms
            if contexts is None:
                offer, _ = self._offer(features, context, None, False)
                coefficients = self._required(self._learner.posterior).means
                means = (coefficients[:, 0] + arms.features_of(offer) @ coefficients[:, 1:].T).ravel()
            else:
                _require_only_contexts(features, context)
                rows = with_ones(self._contexts(contexts, None, False)[0])
                coefficients = self._required(self._learner.posterior).means
                if arms.rows is not None:
                    coefficients = arms.rows @ coefficients.reshape(rows.shape[1], -1).T
                means = rows @ coefficients.T
            return np.asarray(expit(means) if self._model.logistic else means)

    def _crossed(
        self, contexts: Floats, closed: Mask | None, choosing: bool
    ) -> Iterator[tuple[Floats, Mask | None]]:
        for row, context in enumerate(contexts):
            yield self._offer(None, context, None if closed is None else ~closed[row], choosing)

    def _open(self, offer: Floats, closed: Mask | None) -> Mask:
        return np.ones(self._arms.size_of(offer), dtype=bool) if closed is None else ~closed

    def _epsilon(self, open_arms: Mask) -> Any:
        """For each row of `open_arms`. Until rewards have a scale, no arm looks better, and it is 1."""
        posterior = self._learner.posterior
        least = 1.0 if posterior is None else posterior.epsilon
        return np.minimum(np.maximum(least, self._floor * open_arms.sum(axis=-1)), 1.0)

    def _explored(self, picks: Ints, open_arms: Mask) -> Ints:
        """The picks, with a share epsilon replaced. `open_arms` is one row for all, or a row for each."""
        if not np.any(epsilon := self._epsilon(open_arms)):
            return picks
        if np.all(epsilon == 1):
            return self._at_random(open_arms, len(picks))
        arms, places = picks.copy(), np.flatnonzero(self._rng.random(len(picks)) < epsilon)
        arms[places] = self._at_random(open_arms[places] if open_arms.ndim == 2 else open_arms, len(places))
        return arms

    def _at_random(self, open_arms: Mask, count: int) -> Ints:
        ranks = (self._rng.random(count) * open_arms.sum(axis=-1)).astype(np.int64)
        if open_arms.ndim == 1:
            return np.asarray(np.flatnonzero(open_arms)[ranks])
        return np.asarray((open_arms.cumsum(axis=1) > ranks[:, None]).argmax(axis=1))

    def _chances(self, offer: Floats, closed: Mask | None, draws: int, picks: Ints) -> Floats:
        posterior, open_arms = self._learner.posterior, self._open(offer, closed)
        shares = (
            np.zeros(len(open_arms))
            if posterior is None
            else self._shares(posterior, offer, closed, draws, picks)
        )
        return with_uniform(shares, open_arms, self._epsilon(open_arms))

    def _chances_for(self, contexts: Floats, closed: Mask | None, draws: int) -> Floats:
        if not self._arms.own:
            return np.array(
                [self._chances(*offer, draws, NO_PICKS) for offer in self._crossed(contexts, closed, False)]
            )
        shares = []
        if (posterior := self._learner.posterior) is not None:
            for rows, means, variances in posterior.of_contexts(contexts):
                barred = None if closed is None else closed[rows]
                shares.append(self._own_shares(posterior, means, variances, barred))
        open_arms = np.ones(self._arms.count, dtype=bool) if closed is None else ~closed
        return self._with_exploration(shares, open_arms, len(contexts))

    def _with_exploration(self, shares: list[Floats], open_arms: Mask, contexts: int) -> Floats:
        """The arms' chances, from their shares in blocks of contexts. Without a posterior there are none."""
        joined = np.vstack(shares) if shares else np.zeros((contexts, self._arms.count))
        return with_uniform(joined, open_arms, self._epsilon(open_arms))


def _require_only_contexts(features: Any, context: Any) -> None:
    if features is not None or context is not None:
        raise InputError("With contexts there is one answer for each row; leave features and context out.")


def best_open(scores: Floats, closed: Mask | None) -> Any:
    """The best arm in each row of scores, which are overwritten."""
    if closed is not None:
        np.copyto(scores, -np.inf, where=closed)
    return scores.argmax(-1)
