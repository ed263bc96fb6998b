"""A worker's background thread: it closes the choices whose wait has ended, and learns from the log."""

import logging
import threading

from fewtrials.service.replica import Replica
from fewtrials.service.settings import BanditSettings
from fewtrials.store.decision_log import BanditHead, DecisionLog
from fewtrials.store.log_database import DatabaseUnavailableError, LogDatabase

# Seconds between looks at the log, and the most steps made in one transaction.
INTERVAL, STEPS_AT_ONCE = 0.2, 50

logger = logging.getLogger(__name__)


class Follower:
    def __init__(self, database: LogDatabase) -> None:
        self._database = database
        self._replicas: dict[str, Replica] = {}
        self._loading, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="follower", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)

    def replica(self, head: BanditHead) -> Replica:
        """At its first use it follows the log on from its snapshot, so that a restart is not seen."""
        if (replica := self._replicas.get(head.origin)) is None:
            with self._loading:
                if (replica := self._replicas.get(head.origin)) is None:
                    replica = Replica(self._database, head)
                    replica.follow(head, patient=False)
                    self._replicas[head.origin] = replica
        return replica

    def close_due(self, head: BanditHead, now: float) -> BanditHead:
        """The head as it then is."""
        if head.name is None or not _has_due(head, now):
            return head
        with self._database.writing() as connection:
            log = DecisionLog(self._database, connection)
            if (locked := log.named([head.name], lock=True).get(head.name)) is None:
                return head
            for _ in range(STEPS_AT_ONCE):
                if not log.close_some(locked, BanditSettings.parse(locked.settings).wait):
                    break
            log.save(locked)
        return locked

    def purge_some(self, key: int) -> bool:
        with self._database.writing() as connection:
            return DecisionLog(self._database, connection).purge_some(key)

    def _run(self) -> None:
        failing, behind = False, True
        while not self._stopping.wait(0.01 if behind else INTERVAL):
            try:
                behind = self._look()
            except Exception as error:
                if not failing:  # once, and not five times a second
                    logger.error("%s", error, exc_info=not isinstance(error, DatabaseUnavailableError))
                failing, behind = True, False
            else:
                if failing:
                    logger.warning("Following the log again.")
                failing = False

    def _look(self) -> bool:
        """True if there is more to do at once."""
        known = set(self._replicas)
        with self._database.reading() as connection:
            log = DecisionLog(self._database, connection)
            heads, now = log.heads(), log.now()
        for origin in known - {head.origin for head in heads if head.name and not head.retired}:
            del self._replicas[origin]
        behind = False
        for head in heads:
            if head.name is None:
                behind |= self.purge_some(head.key)
                continue
            head = self.close_due(head, now)
            if not head.retired:
                replica = self.replica(head)
                with replica.lock:
                    replica.follow(head, patient=True)
                    replica.save_if_due(head)
                behind |= replica.step < head.steps or _has_due(head, now)
        return behind


def _has_due(head: BanditHead, now: float) -> bool:
    wait = BanditSettings.parse(head.settings).wait
    return head.oldest_open is not None and head.oldest_open + wait <= max(now, head.latest)
