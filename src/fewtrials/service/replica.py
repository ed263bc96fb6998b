"""One worker's policy for one bandit: a function of the log alone, so that all workers hold the same."""

import logging
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.online.chances import with_uniform
from fewtrials.online.inputs import State
from fewtrials.online.linucb import LinUCB
from fewtrials.online.thompson import Thompson
from fewtrials.service.settings import POLICIES, BanditSettings
from fewtrials.store.decision_log import STEP_CHOICES, BanditHead, DecisionLog
from fewtrials.store.log_database import LogDatabase

# A snapshot is due after this many steps or choices, which a restart then has to follow.
SNAPSHOT_STEPS, SNAPSHOT_CHOICES = 500, 40_000
Contexts = Sequence[Mapping[str, Any]]

logger = logging.getLogger(__name__)


class Replica:
    def __init__(self, database: LogDatabase, head: BanditHead) -> None:
        """From the snapshot, or else from the start."""
        self._database, self._origin = database, head.origin
        self.lock = threading.Lock()  # of whoever follows the log; choosing does not wait for it
        self.step = self.learned = 0
        self.policy: LinUCB | Thompson | None = None
        self._serving: LinUCB | Thompson | None = None  # a copy, so that no choice waits for a fit
        self._settings = BanditSettings()
        with database.reading() as connection:
            snapshot = DecisionLog(database, connection).snapshot(head)
        self._relearned = False  # since the latest snapshot, which a restart would have to do again
        self._saved = (0, 0)  # the step and the choices of the latest snapshot known
        if snapshot is not None:
            with suppress(InputError, orjson.JSONDecodeError):  # it is damaged, or of a later release
                settings = BanditSettings.parse(snapshot.settings)
                self._take(POLICIES[settings.policy].from_dict(orjson.loads(snapshot.policy)))
                self._settings, self.step, self.learned = settings, snapshot.step, snapshot.closed
                self._saved = self.step, self.learned
        self._publish()

    def _publish(self) -> None:
        self._serving = self.policy and self.policy._frozen()

    def _take(self, policy: LinUCB | Thompson) -> None:
        policy._learner.history.claim(self._origin)
        self.policy = policy

    def follow(self, head: BanditHead, *, patient: bool) -> None:
        """As far as the head goes, or a snapshot's worth. The caller holds the lock.

        One that is not `patient` stops short of new settings under which a long log must be read again.
        """
        if self.step < head.steps:
            self._take_steps(head, patient)
            self._publish()

    def _take_steps(self, head: BanditHead, patient: bool) -> None:
        enough = self.learned + SNAPSHOT_CHOICES
        with self._database.reading() as connection:
            log = DecisionLog(self._database, connection)
            for step, closed, settings in log.steps(
                head, self.step, min(head.steps, self.step + SNAPSHOT_STEPS)
            ):
                if settings is not None:
                    new = BanditSettings.parse(settings)
                    if not patient and closed > SNAPSHOT_CHOICES and not new.learns_like(self._settings):
                        return
                    self._change(log, head, new)
                elif self.policy is not None:
                    _learn(self.policy, log.run(head, self.learned, closed), self._settings.default_reward)
                self.step, self.learned = step, closed
                if closed >= enough:
                    return

    def _change(self, log: DecisionLog, head: BanditHead, settings: BanditSettings) -> None:
        if self.policy is None or not settings.learns_like(self._settings):
            policy = settings.new_policy()  # the old one goes on choosing until this has read the log
            for after, last, default in runs_with_defaults(log, head, self.learned):
                _learn(policy, log.run(head, after, last), default)
            self._take(policy)
            self._relearned = self.learned > SNAPSHOT_CHOICES
        elif new := settings.all_arms[len(self.policy.arms) :]:
            self.policy.add_arms(new)
        self._settings = settings

    def save_if_due(self, head: BanditHead) -> None:
        """Unless another worker has done so. The caller holds the lock."""
        if not self._is_due() or head.name is None:
            return
        with self._database.reading() as connection:
            self._saved = DecisionLog(self._database, connection).snapshot_position(head)
        if not self._is_due():
            return
        policy = orjson.dumps(self.state())
        with self._database.writing() as connection:
            log = DecisionLog(self._database, connection)
            now = log.named([head.name], lock=True).get(head.name)
            if now is not None and now.key == head.key and log.snapshot_position(head)[0] < self.step:
                log.replace_snapshot(head, self.step, self.learned, self._settings.to_json(), policy)
        self._saved, self._relearned = (self.step, self.learned), False

    def _is_due(self) -> bool:
        steps, choices = self.step - self._saved[0], self.learned - self._saved[1]
        return self._relearned or steps >= SNAPSHOT_STEPS or choices >= SNAPSHOT_CHOICES

    def state(self) -> State:
        """The caller holds the lock."""
        assert self.policy is not None
        state = self.policy.to_dict()
        self._take(self.policy)
        return state

    def chances(self, settings: BanditSettings, contexts: Contexts, available: Mask) -> Floats:
        """Under the settings as they stand, which the policy may be a moment behind or ahead of.

        An arm that it has yet to hear of has an even share.
        """
        counts, policy = available.sum(axis=1, keepdims=True), self._serving
        shares = available / counts
        if policy is not None:
            width = len(policy.arms)
            known = np.zeros((len(available), width), dtype=bool)
            known[:, : available.shape[1]] = available[:, :width]
            share = known.sum(axis=1, keepdims=True) / counts
            chances = policy.probabilities(contexts=contexts, available=known | (share == 0))
            shares[:, :width] = (share * chances)[:, : available.shape[1]]
        return with_uniform(shares, available, np.minimum(settings.least_chance * counts[:, 0], 1))

    def estimates(self, contexts: Contexts) -> dict[str, float]:
        """None until the rewards have a scale."""
        if (policy := self._serving) is not None:
            with suppress(FewtrialsError):
                return dict(
                    zip(policy.arms, policy.predict(contexts=contexts).mean(axis=0).tolist(), strict=True)
                )
        return {}


def runs_with_defaults(log: DecisionLog, head: BanditHead, last: int) -> list[tuple[int, int, float]]:
    """The choices up to `last` in short runs, each with the default reward that held when it closed."""
    history = log.settings_history(head)
    ends = [min(closed, last) for closed, _ in history[1:]] + [last]
    return [
        (after, min(after + STEP_CHOICES, end), BanditSettings.parse(settings).default_reward)
        for (start, settings), end in zip(history, ends, strict=True)
        for after in range(start, end, STEP_CHOICES)
    ]


def _learn(policy: LinUCB | Thompson, rows: Sequence[Any], default: float) -> None:
    if not rows:  # the bandit is being purged
        return
    *_, arms, _, rewards, contexts = zip(*rows, strict=True)
    try:
        policy.inform(
            [default if reward is None else reward for reward in rewards],
            arms=arms,
            contexts=list(map(orjson.loads, contexts)),
        )
    except (FewtrialsError, np.linalg.LinAlgError):
        # It would fail for every worker and at every restart, and so end all learning.
        logger.exception("A fit failed, so %d choices stay in the log without being learned from.", len(rows))
