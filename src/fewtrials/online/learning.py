"""An online policy's arms and what it has learned: how they start and grow. Choosing is in `policy`."""

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Seed
from fewtrials.checks import as_floats, as_generator, as_number, as_whole
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.online.arm_names import ArmNames, listed_names
from fewtrials.online.arms import ArmSet, with_ones
from fewtrials.online.chances import require_floor_fits
from fewtrials.online.codings import Codings
from fewtrials.online.inputs import as_rewards
from fewtrials.online.learner import Learner
from fewtrials.online.moments import FeatureMoments
from fewtrials.online.named import Named, many_named, row_names
from fewtrials.online.open_choices import OpenChoices
from fewtrials.online.posterior import OnlinePosterior, PolicyEstimate
from fewtrials.online.reward_model import RewardModel
from fewtrials.threads import one_blas_thread


class LearningPolicy:
    def __init__(
        self,
        arms: Any = None,
        *,
        n_arms: int | None = None,
        model: str = "linear",
        sigma: float | None = None,
        prior: tuple[ArrayLike, ArrayLike] | None = None,
        half_life: float | None = None,
        floor: float = 0,
        expiry: int = 100_000,
        max_categories: int = 400,
        rng: Seed = None,
    ) -> None:
        self._model = RewardModel.of(model, sigma, prior, half_life)
        self._floor = as_number(floor, "floor", at_least=0)
        self._expiry = as_whole(expiry, "expiry")
        self._codings = Codings.empty(as_whole(max_categories, "max_categories", at_least=0))
        self._lock = threading.RLock()
        self._files: list[str] = []  # digests of the saved files that this policy descends from
        self._first_arms(arms, n_arms)
        require_floor_fits(self._floor, max(self._arms.count, 1))
        self._seed(rng)
        self._begin()

    def _first_arms(self, arms: Any, n_arms: Any) -> None:
        width, names = self._model.n_features, listed_names(arms)
        if isinstance(arms, int | np.integer):
            stated = as_whole(arms, "The number of features", at_least=1 if n_arms is None else 0)
            if width not in (None, stated):
                raise InputError(f"The prior is for {width} features, not {stated}.")
            arms, width = None, stated
        if arms is not None and n_arms is not None:
            raise InputError("Give either arms, as names or features, or n_arms, which numbers them.")
        self._arms = ArmSet(n_arms if names is None else len(names), width)
        if names is None and arms is not None:
            names, named = row_names(arms), many_named(arms)
            if named is None and len(shape := as_floats(arms, "arms").shape) == 1 and shape != (width,):
                raise InputError(
                    "A flat list of numbers could be the arms' names or a feature of theirs. Give names as "
                    "text, such as '10', or features as a 2-D array with a row for each arm."
                )
            if named is not None:
                arms, self._codings = self._codings.read(
                    named, "features", self._arms, grow=True, in_use=False
                )
            self._arms.add_rows(arms)
        self._arms.names = None if names is None else ArmNames(names)

    def _seed(self, rng: Seed, *history: int) -> None:
        # A stream of its own can be saved, whatever kind of generator the caller gave and goes on using.
        self._rng = np.random.default_rng([*as_generator(rng).integers(2**63, size=4), *history])
        self._query_seed = int(self._rng.integers(2**52))  # for draws that must change no later choice

    def _begin(self) -> None:
        """Runs again if the number of features becomes known only later, before anything is learned."""
        arms, indicators = self._arms, self._codings.indicators(self._arms)
        moments = FeatureMoments.empty(indicators)
        if arms.rows is not None and not arms.n_crossed:
            moments += FeatureMoments.of(arms.rows[:, 1:])
        self._learner = Learner(self._model, arms.count if arms.own else None, moments)
        self._forget_choices()
        if arms.n_features is not None:
            self._learner.refit()

    def _forget_choices(self) -> None:
        self._pending = OpenChoices(self._arms, self._expiry, self._learner.width)
        self._next_look = 0  # the choice at which features on offer are next added to their moments

    def _fix_width(self, n_features: int) -> None:
        if self._arms.n_features is None:
            self._arms.fix_width(n_features)
            self._begin()

    def _read(self, rows: Named, side: str, *, grow: bool) -> tuple[Floats, Codings]:
        """Changes nothing. Once the rest of the call is known to be good, `_adopt` the codings."""
        arms = self._arms
        if side == "context" and not arms.count:
            raise arms.takes_no("a context")
        in_use = bool(self._pending.next or self.samples or (side == "features" and arms.count))
        return self._codings.read(rows, side, arms, grow=grow, in_use=in_use)

    def _adopt(self, codings: Codings) -> None:
        """Bring all that is held under grown codings."""
        if codings is self._codings:
            return
        arms = self._arms
        matrix, of_features = self._codings.maps_to(codings, arms)
        width = matrix.shape[1] - 1
        if self._model.n_features not in (None, width):
            raise InputError(
                f"The prior is for {self._model.n_features} features, and new columns, categories or missing "
                f"values would make {width}. Give the prior's mean and variance as single numbers."
            )
        started, before = arms.n_features is not None, arms.n_features
        self._pending.file()
        arms.fix_width(width)
        self._codings = codings
        if not started:
            self._begin()
        elif width != before:
            with one_blas_thread:
                if arms.rows is not None:
                    arms.rows = np.asfortranarray(arms.rows @ of_features)
                    arms.n_crossed = len(codings.context)
                self._pending.recode(matrix)
                self._learner.recode(matrix, codings.indicators(arms))

    @property
    def arms(self) -> list[Any]:
        """The arms' names, or else their indices, in the order of `probabilities` and `predict`."""
        return list(self._arms.labels(np.arange(self._arms.count)).tolist())

    @property
    def context_columns(self) -> list[str]:
        """The names that contexts have had so far."""
        return self._codings.context.columns

    @property
    def samples(self) -> int:
        """The number of rewards learned from."""
        return self._learner.history.count

    @property
    def pending(self) -> int:
        """The number of choices that can still be rewarded."""
        with self._lock:
            return len(self._pending)

    def estimate(self) -> PolicyEstimate:
        """A fresh fit to all rewards so far. It leaves later choices as they would have been."""
        with self._lock:
            posterior = self._required(None if self._arms.n_features is None else self._learner.fitted())
            labels = self._codings.labels(self._arms)
            return PolicyEstimate.of(posterior, labels, own=self._arms.own, logistic=self._model.logistic)

    def _required(self, posterior: OnlinePosterior | None) -> OnlinePosterior:
        if posterior is None:
            raise FewtrialsError(
                f"There is no estimate yet: the {self.samples} rewards so far are too few, or all equal. "
                "Add rewards, or give a prior."
            )
        return posterior

    def inform(
        self, rewards: ArrayLike, *, arms: Any = None, features: Any = None, contexts: Any = None
    ) -> None:
        """Learn from rewards that no open choice stands for, oldest first, such as an old log."""
        with self._lock:
            values = as_rewards(rewards, None, self._model.logistic)
            if not len(values):
                return
            indices = self._arms.indices(arms) if arms is not None and self._arms.count else None
            codings, well_formed = self._codings, (arms is None) != (features is None)
            if well_formed and arms is not None and (named := many_named(contexts)) is not None:
                contexts, codings = self._read(named, "context", grow=True)
            elif well_formed and not self._arms.own and (named := many_named(features)) is not None:
                features, codings = self._read(named, "features", grow=True)
            if any(np.shape(part)[:1] != values.shape for part in _arrays(indices, features, contexts)):
                raise InputError(
                    f"There are {len(values)} rewards, and each needs exactly one arm, row or context."
                )
            self._adopt(codings)
            groups, rows = self._arms.past(indices, features, contexts if well_formed else None, len(values))
            self._fix_width(rows.shape[1])
            if features is not None or contexts is not None:
                self._learner.moments += FeatureMoments.of(rows)
            self._learner.observe_many(groups, with_ones(rows), values)

    def add_arms(self, arms: Any) -> Any:
        """Add names, rows of features, or a number of arms, as at the start. Gives their names or indices."""
        with self._lock:
            arm_set, before = self._arms, self._arms.count
            if arm_set.own:
                added = self._add_own(arms)
                self._learner.n_groups = arm_set.count
            else:
                self._add_rows(arms)
                added = arm_set.labels(np.arange(before, arm_set.count))
            if arm_set.n_features is not None:
                self._learner.refit()
            return added

    def _require_floor_fits(self, more: int) -> None:
        removed = 0 if self._arms.removed is None else int(self._arms.removed.sum())
        require_floor_fits(self._floor, self._arms.count - removed + more)

    def _add_own(self, arms: Any) -> Any:
        arm_set, before = self._arms, self._arms.count
        if arm_set.names is None:
            self._require_floor_fits(as_whole(arms, "The number of new arms"))
            arm_set.add_own(arms)
            return np.arange(before, arm_set.count)
        if (given := listed_names([arms] if isinstance(arms, str) else arms)) is None:
            raise InputError(f"This policy's arms have names; add a list of names, not {arms!r}.")
        given, removed = ArmNames(given).names, arm_set.removed
        gone = set() if removed is None else set(arm_set.labels(np.flatnonzero(removed)))
        back = [name for name in given if name in gone]
        names = ArmNames([*arm_set.names.names, *(name for name in given if name not in back)])
        self._require_floor_fits(len(given))
        if len(given) > len(back):
            arm_set.add_own(len(given) - len(back))
        arm_set.names = names
        if arm_set.removed is not None:
            arm_set.set_removed(arm_set.removed & ~arm_set.mask(back))
        return np.array(given, dtype=object)

    def _add_rows(self, arms: Any) -> None:
        arm_set, before, given = self._arms, self._arms.count, row_names(arms)
        names, codings = None, self._codings
        if arm_set.names is not None and given is None:
            raise InputError("This policy's arms have names; add a data frame of features indexed by name.")
        if given is not None and (arm_set.names is not None or not (before or self._pending.next)):
            names = ArmNames([*(arm_set.names.names if arm_set.names else ()), *given])
        if (named := many_named(arms)) is not None:
            arms, codings = self._read(named, "features", grow=True)
        self._require_floor_fits(len(arms) if np.ndim(arms) == 2 else 1)
        self._adopt(codings)
        arm_set.add_rows(arms)
        arm_set.names = names
        assert arm_set.rows is not None
        if arm_set.n_features != self._learner.width - 1:
            self._begin()
        elif not arm_set.n_crossed:
            self._learner.moments += FeatureMoments.of(arm_set.rows[before:, 1:])

    def remove_arms(self, arms: Any) -> None:
        """They are not chosen again. Other arms keep their indices, and late rewards still count."""
        with self._lock:
            self._arms.remove(arms)

    def __repr__(self) -> str:
        arms = f"{self._arms.count} arms, " if self._arms.count else ""
        features = "" if self._arms.n_features is None else f"{self._arms.n_features} features, "
        return f"{type(self).__name__}({arms}{features}{self.samples} rewards, {self.pending} pending)"


def _arrays(*parts: Any) -> list[Floats]:
    return [as_floats(part, "Each row") for part in parts if part is not None]
