"""A bandit's settings, as the log keeps them."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import orjson

from fewtrials.arrays import Mask
from fewtrials.errors import InputError
from fewtrials.online.chances import require_floor_fits
from fewtrials.online.linucb import LinUCB
from fewtrials.online.thompson import Thompson
from fewtrials.service import limits
from fewtrials.tables.cells import as_text

POLICIES: dict[str, type[LinUCB | Thompson]] = {"thompson": Thompson, "linucb": LinUCB}
# The default floor is the first, unless that would make more than the second of all choices uniform.
USUAL_FLOOR, UNIFORM_SHARE = 0.02, 0.1


@dataclass(frozen=True)
class BanditSettings:
    arms: tuple[str, ...] = ()
    all_arms: tuple[str, ...] = ()  # retired ones too, in the policy's order
    numeric_arms: tuple[str, ...] = ()  # given as numbers, and so given back
    policy: str = "thompson"
    model: str = "linear"
    floor: float | None = None
    half_life: float | None = None
    wait: float = 600.0
    default_reward: float = 0.0

    @staticmethod
    @lru_cache(2 * limits.BANDITS)
    def parse(text: str) -> "BanditSettings":
        return BanditSettings()._with(orjson.loads(text))

    def _with(self, fields: dict[str, Any]) -> "BanditSettings":
        tuples: dict[str, Any] = {
            name: tuple(fields[name]) for name in ("arms", "all_arms", "numeric_arms") if name in fields
        }
        return replace(self, **fields | tuples)

    def to_json(self) -> str:
        return orjson.dumps(asdict(self)).decode()

    def changed(self, given: dict[str, Any]) -> "BanditSettings":
        """What is not given stays as it was."""
        listed = given.get("arms") or list(map(self.as_given, self.arms))
        typed = {arm: self.as_given(arm) for arm in self.all_arms} | {str(arm): arm for arm in listed}
        numeric = [arm for arm in typed if isinstance(typed[arm], int)]
        new = self._with({**given, "arms": map(str, listed), "all_arms": typed, "numeric_arms": numeric})
        if not new.arms:
            raise InputError('A new bandit needs its arms, as in {"arms": ["plain", "offer"]}.')
        spellings = set(map(as_text, new.all_arms)) - {""}
        if len(set(new.arms)) < len(new.arms) or len(spellings) < len(new.all_arms):
            raise InputError("Each arm needs a name of its own, which differs by more than spaces.")
        if len(new.all_arms) > limits.ARMS:
            raise InputError(f"A bandit can have {limits.ARMS} arms, retired ones included. Start another.")
        require_floor_fits(new.least_chance, len(new.arms))
        new.require_reward(new.default_reward)
        return new

    def as_given(self, arm: str) -> str | int:
        return int(arm) if arm in self.numeric_arms else arm

    def require_reward(self, reward: float) -> None:
        if self.model == "logistic" and not 0 <= reward <= 1:
            raise InputError(f"A logistic model takes rewards from 0 to 1, not {reward:g}.")

    @property
    def least_chance(self) -> float:
        return min(USUAL_FLOOR, UNIFORM_SHARE / len(self.arms)) if self.floor is None else self.floor

    @cached_property
    def places(self) -> dict[str, int]:
        return {arm: place for place, arm in enumerate(self.all_arms)}

    @cached_property
    def active(self) -> Mask:
        return np.array([arm in self.arms for arm in self.all_arms])

    def learns_like(self, other: "BanditSettings") -> bool:
        return (self.policy, self.model, self.half_life) == (other.policy, other.model, other.half_life)

    def new_policy(self) -> LinUCB | Thompson:
        """With all arms and no floor, since those are applied as they stand at each choice."""
        policy = POLICIES[self.policy](
            self.all_arms, model=self.model, half_life=self.half_life, max_categories=limits.CATEGORIES, rng=0
        )
        policy.probabilities()  # a first call without a context, after which only rewards add to its coding
        return policy
