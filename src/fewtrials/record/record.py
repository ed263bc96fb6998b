"""Keeps a ledger in step with its journal, which other processes and threads may be writing to."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from fewtrials.atomic import FilePath
from fewtrials.errors import InputError
from fewtrials.record.format_1 import upgraded
from fewtrials.record.ledger import Body, Ledger
from fewtrials.store.entry import START, Entry
from fewtrials.store.journal import Journal

Reply = TypeVar("Reply")


class Record:
    def __init__(self, journal: Journal, ledger: Ledger | None = None) -> None:
        self.journal = journal
        self._ledger = ledger
        self._written: list[Entry] = []  # by this record, and not yet in its ledger
        self._lock = threading.RLock()

    @classmethod
    def create(cls, path: FilePath | None, definition: Body, check: Callable[[Ledger], None]) -> "Record":
        ledger = Ledger(first := Entry.of(START, "define", definition))
        check(ledger)
        return cls(Journal.create(path, first, upgraded), ledger)

    @classmethod
    def open(cls, path: FilePath) -> "Record":
        return cls(Journal.open(path, upgraded))

    def __reduce__(self) -> tuple[type["Record"], tuple[Journal]]:
        """A copy needs only the journal."""
        return Record, (self.journal,)

    @contextmanager
    def current(self) -> Iterator[Ledger]:
        with self._lock:
            # Reading on from the last entry seen shows whether the file still holds it.
            seen = self._written[-1].mark if self._written else self._ledger.mark if self._ledger else START
            entries, self._written = [*self._written, *self.journal.read(seen)], []
            # An entry cut short by Ctrl-C leaves a ledger half changed, so it is kept only once it has all.
            ledger, self._ledger = self._ledger or Ledger(entries.pop(0)), None
            entries.reverse()
            while entries:  # each is let go once applied, as it may hold millions of results
                ledger.apply(entries.pop())
            self._ledger = ledger
            yield ledger

    def append(
        self, kind: str, build: Callable[[Ledger], tuple[Body | None, Reply]], key: str | None = None
    ) -> Reply:
        """`build` works outside any transaction, and again if another process wrote first.

        Its reply is ready before the entry is written, so nothing can fail once that has been. The
        entry keeps the `key`, which `build` can then find among the ledger's.
        """
        if not isinstance(key, str | None):
            raise InputError(f"key must be text, not {key!r}.")
        while True:
            with self.current() as ledger:
                body, reply = build(ledger)
                if body is None:
                    return reply
                body = body if key is None else body | {"key": key}
                if self.journal.append(ledger.mark, entry := Entry.of(ledger.mark, kind, body)):
                    self._written = [entry]
                    return reply
