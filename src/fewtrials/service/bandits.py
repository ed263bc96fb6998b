"""What the service does with bandits, apart from HTTP. Every method may wait for the database."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.random import default_rng

from fewtrials.errors import InputError
from fewtrials.online.inputs import State
from fewtrials.service import limits
from fewtrials.service.decisions import Chooser, Outcome, reward
from fewtrials.service.export import csv_rows
from fewtrials.service.follower import Follower
from fewtrials.service.refusals import RequestError, no_such_bandit, unavailable
from fewtrials.service.replica import Replica, runs_with_defaults
from fewtrials.service.schemas import BanditReply
from fewtrials.service.settings import BanditSettings
from fewtrials.store.decision_log import BanditHead, DecisionLog
from fewtrials.store.log_database import LogDatabase

# Shares and estimates are averaged over the contexts of this many of the latest choices.
RECENT_CONTEXTS, RECENT_CHOICES = 200, 2000
# Seconds that a question waits for a worker that is far behind the log, before it takes what there is.
CATCH_UP = 1.0


class BanditCall(NamedTuple):
    bandit: str
    verb: str  # choose or reward
    items: list[Any]


class Bandits:
    def __init__(self, database: LogDatabase) -> None:
        self._database, self._rng = database, default_rng()
        self.follower = Follower(database)

    @contextmanager
    def _log(self, *, write: bool) -> Iterator[DecisionLog]:
        with self._database.writing() if write else self._database.reading() as connection:
            yield DecisionLog(self._database, connection)

    def commit(self, calls: list[BanditCall]) -> list[Outcome]:
        """In one transaction."""
        groups: dict[tuple[str, str], list[int]] = {}
        for place, call in enumerate(calls):
            groups.setdefault((call.verb, call.bandit), []).append(place)
        outcomes: dict[int, Outcome] = {}
        with self._log(write=True) as log:
            heads = log.named({call.bandit for call in calls}, lock=True)
            for (verb, name), places in sorted(groups.items()):  # choices come before their rewards
                requests, head = [calls[place].items for place in places], heads.get(name)
                if head is None:
                    found: list[Outcome] = [no_such_bandit(name) for _ in places]
                elif verb == "choose":
                    found = Chooser(log, head, requests).choose(self.follower.replica(head), self._rng)
                else:
                    found = reward(log, head, requests)
                outcomes.update(zip(places, found, strict=True))
            for head in heads.values():
                log.save(head)
        return [outcomes[place] for place in range(len(calls))]

    def put(self, name: str, given: dict[str, Any]) -> None:
        with self._log(write=True) as log:
            count = log.count_under_lock()
            if (head := log.named([name], lock=True).get(name)) is None:
                if count >= limits.BANDITS:
                    raise RequestError(
                        HTTPStatus.CONFLICT,
                        f"There are {count} bandits, which is the limit. "
                        "Purge one with DELETE ...?purge=true.",
                    )
                log.create(head := BanditHead(0, name, secrets.token_hex(8), BanditSettings().to_json()))
            old = BanditSettings.parse(head.settings)
            new = old.changed(given)
            if new.model == "logistic" and not head.only_rates:
                raise InputError(
                    "This bandit has had rewards outside 0 to 1, so its model cannot be logistic."
                )
            if new != old:
                while log.close_some(head, old.wait):  # so that a longer wait reopens nothing
                    pass
                head.settings = new.to_json()
                log.add_step(head, new_settings=True)
            head.retired, head.only_rates = False, head.only_rates and 0 <= new.default_reward <= 1
            log.save(head)

    def retire(self, name: str, purge: bool) -> int:
        """Gives its key. To be purged it loses its name, after which any worker will finish the job."""
        with self._log(write=True) as log:
            if (head := log.named([name], lock=True).get(name)) is None:
                raise no_such_bandit(name)
            head.retired, head.name = True, None if purge else name
            log.save(head)
        return head.key

    def ping(self) -> None:
        with self._log(write=False) as log:
            log.named([""], lock=False)

    def heads(self) -> list[BanditHead]:
        with self._log(write=False) as log:
            return [head for head in log.heads() if head.name]

    def current(self, name: str) -> BanditHead:
        """With the choices closed whose wait has ended."""
        with self._log(write=False) as log:
            head, now = log.named([name], lock=False).get(name), log.now()
        if head is None:
            raise no_such_bandit(name)
        return self.follower.close_due(head, now)

    @contextmanager
    def _caught_up(self, head: BanditHead) -> Iterator[tuple[Replica, bool]]:
        """And whether its lock is held."""
        replica = self.follower.replica(head)
        if not replica.lock.acquire(timeout=CATCH_UP):
            yield replica, False
            return
        try:
            replica.follow(head, patient=False)
            yield replica, True
        finally:
            replica.lock.release()

    def describe(self, name: str) -> BanditReply:
        head = self.current(name)
        settings = BanditSettings.parse(head.settings)
        with self._log(write=False) as log:
            rows = log.run(head, head.choices - RECENT_CONTEXTS, head.choices)
        contexts = [orjson.loads(row.context) for row in rows] or [{}]
        with self._caught_up(head) as (replica, _):
            chances = replica.chances(settings, contexts, np.tile(settings.active, (len(contexts), 1)))
            estimates, learned = replica.estimates(contexts), replica.learned
        return BanditReply(
            name=name,
            arms=list(map(settings.as_given, settings.arms)),
            retired_arms=[settings.as_given(arm) for arm in settings.all_arms if arm not in settings.arms],
            floor=settings.least_chance,
            **{
                key: getattr(settings, key)
                for key in ("policy", "model", "half_life", "wait", "default_reward")
            },
            retired=head.retired,
            choices=head.choices,
            rewards=head.rewards,
            open=head.choices - head.closed,
            learned=learned,
            shares={arm: chances[:, settings.places[arm]].mean() for arm in settings.arms},
            estimates={arm: estimates.get(arm) for arm in settings.arms},
        )

    def recent(self, name: str) -> dict[str, list[float]]:
        """For each arm, the reward that was sent for each of its choices among the latest, or else 0."""
        head, rewards = self.current(name), dict[str, list[float]]()
        with self._log(write=False) as log:
            for row in log.run(head, head.choices - RECENT_CHOICES, head.choices):
                rewards.setdefault(row.arm, []).append(row.reward or 0.0)
        return rewards

    def saved_policy(self, name: str) -> State:
        """As `load_policy` reads it, with the floor and the retired arms that choices are made under."""
        head = self.current(name)
        settings = BanditSettings.parse(head.settings)
        with self._caught_up(head) as (replica, locked):
            if not locked or replica.step < head.steps:
                raise unavailable("This worker is still reading the bandit's log.")
            state = replica.state()
        state["options"]["floor"] = settings.least_chance
        state["removed"] = [place for place, arm in enumerate(state["names"]) if arm not in settings.arms]
        return state

    def runs(self, head: BanditHead) -> list[tuple[int, int, float]]:
        with self._log(write=False) as log:
            return runs_with_defaults(log, head, head.choices)

    def csv_run(self, head: BanditHead, after: int, last: int, default: float) -> str:
        with self._log(write=False) as log:
            rows = log.run(head, after, last)
        if len(rows) < last - after:
            raise RequestError(
                HTTPStatus.GONE, f"The bandit {head.name!r} was purged while its log was being sent."
            )
        return csv_rows(head, rows, default)
