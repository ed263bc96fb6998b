"""An online policy's state: how it starts, grows, is saved and is merged. Choosing is in `policy`."""

import threading
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Ints, Seed
from fewtrials.checks import as_generator, as_whole
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.online.arms import Arms, with_ones
from fewtrials.online.inputs import State, as_rewards
from fewtrials.online.learner import Learner
from fewtrials.online.pending import Pending
from fewtrials.online.posterior import Belief, Posterior
from fewtrials.online.settings import Settings
from fewtrials.online.spread import Spread

FORMAT, VERSION = "fewtrials.policy", 1
# Ids start at random below this, so that a worker knows another's choices, and stay exact in any JSON reader.
ID_RANGE = 2**52


class Learning:
    def __init__(
        self,
        arms: ArrayLike | int | None = None,
        *,
        n_arms: int | None = None,
        model: str = "linear",
        sigma: float | None = None,
        prior: tuple[ArrayLike, ArrayLike] | None = None,
        half_life: float | None = None,
        expiry: int = 100_000,
        rng: Seed = None,
    ) -> None:
        self._settings = Settings.of(model, sigma, prior, half_life)
        self._expiry = as_whole(expiry, "expiry")
        self._arms = Arms(arms, n_arms, self._settings.n_features)
        self._lock = threading.RLock()
        self._seed(rng)
        self._begin()

    def _seed(self, rng: Seed, *history: int) -> None:
        # A stream of its own can be saved, whatever kind of generator the caller gave and goes on using.
        self._rng = np.random.default_rng([*as_generator(rng).integers(2**63, size=4), *history])
        self._pending = Pending(
            int(self._rng.integers(ID_RANGE)), self._expiry, (self._arms.n_features or 0) + 1
        )
        self._next_look = 0  # the choice at which features on offer are next added to the spread

    def _begin(self) -> None:
        """Runs again if the number of features becomes known only later, before anything is learned."""
        arms = self._arms
        spread = Spread.empty(arms.n_features or 0) if arms.rows is None else Spread.of(arms.rows[:, 1:])
        self._learner = Learner(self._settings, arms.count if arms.own else None, spread)
        self._pending = Pending(self._pending.first, self._expiry, self._learner.width)
        if arms.n_features is not None:
            self._learner.refit()

    def _fix_width(self, n_features: int) -> None:
        if self._arms.n_features is None:
            self._arms.fix_width(n_features)
            self._begin()

    @property
    def samples(self) -> int:
        """The number of rewards learned from."""
        return self._learner.evidence.count

    @property
    def pending(self) -> int:
        """The number of choices that can still be rewarded."""
        with self._lock:
            return len(self._pending)

    def estimate(self) -> Belief:
        """A fresh fit to all rewards so far. It leaves later choices as they would have been."""
        with self._lock:
            posterior = self._required(None if self._arms.n_features is None else self._learner.fitted())
            return Belief.of(posterior, own=self._arms.own, logistic=self._settings.logistic)

    def _required(self, posterior: Posterior | None) -> Posterior:
        if posterior is None:
            raise FewtrialsError(
                f"There is no estimate yet: the {self.samples} rewards so far are too few, or all equal. "
                "Add rewards, or give a prior."
            )
        return posterior

    def inform(
        self,
        rewards: ArrayLike,
        *,
        arms: ArrayLike | None = None,
        features: ArrayLike | None = None,
        contexts: ArrayLike | None = None,
    ) -> None:
        """Learn from rewards that no open choice stands for, oldest first, such as an old log."""
        with self._lock:
            values = as_rewards(rewards, None, self._settings.logistic)
            if not len(values):
                return
            groups, rows = self._arms.past(arms, features, contexts, len(values))
            self._fix_width(rows.shape[1])
            if features is not None or contexts is not None:
                self._learner.spread += Spread.of(rows)
            self._learner.observe_many(groups, with_ones(rows), values)

    def add_arms(self, arms: ArrayLike | int) -> Ints:
        """Add rows of features, or a number of arms where each has its own parameter. Gives their indices."""
        with self._lock:
            added = self._arms.add(arms)
            if self._arms.rows is None:
                self._learner.n_groups = self._arms.count
            elif self._arms.rows.shape[1] != self._learner.width:
                self._begin()
            else:
                self._learner.spread += Spread.of(self._arms.rows[added, 1:])
            if self._arms.n_features is not None:
                self._learner.refit()
            return added

    def remove_arms(self, arms: ArrayLike) -> None:
        """They are not chosen again. Other arms keep their indices, and late rewards still count."""
        with self._lock:
            self._arms.remove(arms)

    def spawn(self, rng: Seed = None) -> Self:
        """A worker: a copy that knows the same, with random numbers of its own and no open choices."""
        worker = self.from_dict(self.to_dict())
        # With the seed alone, a worker would reuse the ids of its parent, or of its own earlier life.
        worker._seed(rng, worker._pending.next, worker.samples)
        if worker._learner.posterior is not None:
            worker._learner.posterior.stock.clear()
        return worker

    def merge(self, *others: "Learning") -> None:
        """Learn what the others have learned. A reward counts once, however many know of it."""
        for other in others:
            self._require_alike(other)
        lineages, spreads = [], []
        for other in others:
            with other._lock:
                if other.samples:
                    lineages.append(other._learner.evidence.lineage())
                    spreads.append(other._learner.spread)
        if not lineages:
            return
        with self._lock:
            self._fix_width(len(spreads[0].center))
            if not self._learner.spread.count:
                self._learner.spread = spreads[0]
            self._learner.evidence.merge(lineages, self._learner.refit)

    def _require_alike(self, other: object) -> None:
        if not isinstance(other, Learning):
            raise InputError(f"merge takes policies, as in merge(*workers); not {type(other).__name__}.")
        if self._settings.half_life or other._settings.half_life:
            raise InputError(
                "Policies with a half_life cannot be merged, since their rewards have no common order. "
                "Send all rewards to one policy."
            )
        ours, theirs = self._arms, other._arms
        if self._settings.logistic != other._settings.logistic:
            raise InputError("A linear and a logistic policy cannot be merged.")
        if ours.own != theirs.own or (ours.own and ours.count != theirs.count):
            raise InputError(
                "Policies can be merged only if they have the same n_arms; add the same arms to each."
            )
        if None not in (ours.n_features, theirs.n_features) and ours.n_features != theirs.n_features:
            raise InputError(
                f"A policy of {ours.n_features} features cannot merge one of {theirs.n_features}."
            )

    def _options(self) -> State:
        return {**self._settings.to_dict(), "expiry": self._expiry}

    def to_dict(self) -> State:
        """The whole state as dicts, lists, strings and numbers, ready for JSON."""
        with self._lock:
            stream = self._rng.bit_generator.state["state"]
            return {
                "format": FORMAT,
                "version": VERSION,
                "policy": type(self).__name__,
                "options": self._options(),
                **self._arms.to_dict(),
                "rng": {key: hex(number) for key, number in stream.items()},
                "next_look": self._next_look,
                "learner": self._learner.to_dict(),
                "pending": self._pending.to_dict(),
            }

    @classmethod
    def from_dict(cls, state: State) -> Self:
        """The policy that gave `state`, which goes on with the choices that it would have made."""
        if (name := policy_name(state)) != cls.__name__:
            raise InputError(f"This is the state of a {name} policy, not of a {cls.__name__}.")
        try:
            policy = cls(state["arms"], n_arms=state["n_arms"], **state["options"])
            if state["removed"]:
                policy._arms.remove(state["removed"])
            stream = {key: int(digits, 16) for key, digits in state["rng"].items()}
            policy._rng.bit_generator.state = {**policy._rng.bit_generator.state, "state": stream}
            policy._next_look = as_whole(state["next_look"], "next_look", at_least=0)
            policy._learner.restore(state["learner"])
            policy._pending.restore(state["pending"])
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise InputError(
                f"The policy's state is damaged ({error!r}); go back to an earlier copy."
            ) from None
        return policy

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        arms = f"{self._arms.count} arms, " if self._arms.count else ""
        features = "" if self._arms.n_features is None else f"{self._arms.n_features} features, "
        return f"{type(self).__name__}({arms}{features}{self.samples} rewards, {self.pending} pending)"


def policy_name(state: object) -> str:
    """Of the class that wrote `state`, if this release can read it."""
    if not isinstance(state, dict) or state.get("format") != FORMAT or type(state.get("version")) is not int:
        raise InputError("This is not a saved policy; expected what save_policy or to_dict wrote.")
    if state["version"] > VERSION:
        raise InputError(
            f"This policy was saved in format {state['version']}, and this release reads up to {VERSION}; "
            "upgrade fewtrials."
        )
    return str(state.get("policy"))
