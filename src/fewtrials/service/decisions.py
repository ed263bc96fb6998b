"""Choices and rewards for one bandit, made while its head is locked.

Each request is carried out whole or refused whole, and a refusal leaves the others in its commit alone.
"""

import secrets
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, TypeAlias

import numpy as np
import orjson

from fewtrials.arrays import Mask
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.service import limits
from fewtrials.service.export import COLUMNS
from fewtrials.service.refusals import RequestError
from fewtrials.service.replica import Replica
from fewtrials.service.schemas import ChooseBody, RewardBody
from fewtrials.service.settings import BanditSettings
from fewtrials.store.decision_log import BanditHead, DecisionLog, LoggedChoice
from fewtrials.tables.cells import fold

Outcome: TypeAlias = list[dict[str, Any]] | FewtrialsError


class Chooser:
    def __init__(self, log: DecisionLog, head: BanditHead, requests: Sequence[list[ChooseBody]]) -> None:
        self._log, self._head, self._requests = log, head, requests
        self._settings = BanditSettings.parse(head.settings)
        self._names: dict[str, None] = dict.fromkeys(orjson.loads(head.context_names))
        items = [item for request in requests for item in request]
        self._by_id = log.by_id(head, {str(item.id) for item in items if item.id is not None})
        self._by_user = log.by_user(head, {str(item.user) for item in items if item.user is not None})
        self._new: list[tuple[LoggedChoice, str | None, str]] = []
        self._aliases: dict[str, int] = {}
        # Ids sort by time, which keeps their index quick, and never recur, even in a restored database.
        self._prefix = f"c{int(head.latest * 1000):011x}{secrets.token_hex(4)}"

    def choose(self, replica: Replica, rng: np.random.Generator) -> list[Outcome]:
        refusals: dict[int, FewtrialsError] = {}
        fresh: list[tuple[ChooseBody, Mask]] = []
        for place, request in enumerate(self._requests):
            try:
                fresh += self._checked(request)
            except FewtrialsError as refusal:
                refusals[place] = refusal
        made = self._made(fresh, replica, rng) if fresh else {}
        self._log.add_choices(self._head, self._new)
        self._log.add_aliases(self._head, self._aliases)
        self._head.context_names = orjson.dumps(list(self._names)).decode()
        return [
            refusals.get(place)
            or [self._reply(item, made.get(id(item)) or self._by_id[str(item.id)]) for item in request]
            for place, request in enumerate(self._requests)
        ]

    def _checked(self, request: list[ChooseBody]) -> list[tuple[ChooseBody, Mask]]:
        """The items that are no repeats, each with its available arms."""
        items = [item for item in request if item.id is None or str(item.id) not in self._by_id]
        if items and self._head.retired:
            raise RequestError(
                HTTPStatus.GONE, f"The bandit {self._head.name!r} is retired. PUT brings it back."
            )
        fresh, known = [(item, self._available(item.available)) for item in items], self._names.keys()
        if new := [item.context for item in items if item.context and not item.context.keys() <= known]:
            self._names = _with_names(self._names, dict.fromkeys(name for context in new for name in context))
        return fresh

    def _available(self, arms: list[str | int] | None) -> Mask:
        settings = self._settings
        if arms is None:
            return settings.active
        mask = np.zeros(len(settings.all_arms), dtype=bool)
        for arm in arms:
            if str(arm) not in settings.places:
                raise InputError(f"There is no arm {arm!r}. Add it with PUT, or leave it out of 'available'.")
            mask[settings.places[str(arm)]] = True
        if not (mask := mask & settings.active).any():
            raise InputError("No arm is available; name one that is not retired.")
        return mask

    def _made(
        self, fresh: list[tuple[ChooseBody, Mask]], replica: Replica, rng: np.random.Generator
    ) -> dict[int, LoggedChoice]:
        """By each item's identity. An arm is drawn from the very chances that are logged."""
        contexts = [item.context or {} for item, _ in fresh]
        chances = replica.chances(self._settings, contexts, np.array([mask for _, mask in fresh]))
        totals = chances.cumsum(axis=1)
        arms = (totals > rng.random((len(fresh), 1)) * totals[:, -1:]).argmax(axis=1)
        drawn = zip(arms.tolist(), chances[np.arange(len(arms)), arms].clip(max=1).tolist(), strict=True)
        return {
            id(item): self._choice(item, mask, *draw) for (item, mask), draw in zip(fresh, drawn, strict=True)
        }

    def _choice(self, item: ChooseBody, available: Mask, arm: int, chance: float) -> LoggedChoice:
        key, user = None if item.id is None else str(item.id), None if item.user is None else str(item.user)
        if key in self._by_id:  # twice in this commit
            return self._by_id[key]
        if user is not None and (choice := self._open_choice(user, available)):
            if key is not None:
                self._aliases[key] = choice.number
        else:
            head, count = self._head, len(self._new)
            name, arm_name = key or f"{self._prefix}{count:04x}", self._settings.all_arms[arm]
            choice = LoggedChoice(head.choices + count + 1, name, head.latest, arm_name, chance)
            self._new.append((choice, user, orjson.dumps(item.context or {}).decode()))
            if user is not None:
                self._by_user.setdefault(user, []).append(choice)
        if key is not None:
            self._by_id[key] = choice
        return choice

    def _open_choice(self, user: str, available: Mask) -> LoggedChoice | None:
        for choice in reversed(self._by_user.get(user, ())):
            if _is_open(choice, self._head, self._settings) and available[self._settings.places[choice.arm]]:
                return choice
        return None

    def _reply(self, item: ChooseBody, choice: LoggedChoice) -> dict[str, Any]:
        given = item.id is not None and str(item.id) == choice.id
        key = item.id if given else choice.id  # a number stays one
        return {"id": key, "arm": self._settings.as_given(choice.arm), "probability": choice.probability}


def _is_open(choice: LoggedChoice, head: BanditHead, settings: BanditSettings) -> bool:
    return choice.number > head.closed and choice.time + settings.wait > head.latest


def _with_names(known: dict[str, None], given: dict[str, None]) -> dict[str, None]:
    """Each becomes a column of the log, whose headings are read without regard to case."""
    names = known | given
    if len(names) > limits.CONTEXT_NAMES:
        raise InputError(
            f"This bandit's contexts would have {len(names)} names, past the limit of "
            f"{limits.CONTEXT_NAMES}. An id belongs in a value, not in a name."
        )
    taken = {fold(name): name for name in ("", *COLUMNS, *known)}
    for name in given:
        if name in known:
            continue
        if fold(name) in taken:
            raise InputError(
                f"A context cannot have {name!r}, since the log has a column {taken[fold(name)]!r}. "
                "Rename it."
            )
        taken[fold(name)] = name
    return names


def reward(log: DecisionLog, head: BanditHead, requests: Sequence[list[RewardBody]]) -> list[Outcome]:
    choices = log.by_id(head, {str(item.id) for request in requests for item in request})
    accepted: dict[int, float] = {}
    outcomes: list[Outcome] = []
    for request in requests:
        try:
            accepted |= _new_rewards(request, choices, accepted, head)
        except FewtrialsError as refusal:
            outcomes.append(refusal)
        else:
            outcomes.append([{"id": item.id, "reward": float(item.reward)} for item in request])
    log.add_rewards(head, accepted)
    return outcomes


def _new_rewards(
    request: list[RewardBody], choices: dict[str, LoggedChoice], accepted: dict[int, float], head: BanditHead
) -> dict[int, float]:
    settings, new = BanditSettings.parse(head.settings), dict[int, float]()
    rest = " No reward in the list was counted." if len(request) > 1 else ""
    for item in request:
        settings.require_reward(item.reward)
        if (choice := choices.get(str(item.id))) is None:
            raise RequestError(HTTPStatus.NOT_FOUND, f"This bandit has made no choice {item.id!r}.{rest}")
        earlier = new.get(choice.number, accepted.get(choice.number, choice.reward))
        if earlier is not None and earlier != item.reward:
            raise RequestError(
                HTTPStatus.CONFLICT,
                f"Choice {item.id!r} has the reward {earlier:g} already, and takes only one.{rest}",
            )
        if earlier is None and not _is_open(choice, head, settings):
            raise RequestError(
                HTTPStatus.CONFLICT,
                f"Choice {item.id!r} is closed, with the default reward. Set a longer wait than "
                f"{settings.wait:g} seconds for rewards this late.{rest}",
            )
        if earlier is None:
            new[choice.number] = float(item.reward)
    return new
