"""A study's history: numbered JSON entries, only ever appended, in one SQLite file or in memory."""

import errno
import json
import os
import sqlite3
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any, TypeAlias

from fewtrials.atomic import (
    APPLICATION_ID,
    FilePath,
    as_path,
    creating,
    explaining_writes,
    refuse_read_only,
)
from fewtrials.errors import FewtrialsError
from fewtrials.store.entry import END_OF_JSON, START, Bookmark, Entry

FORMAT_VERSION = 2
# A write holds the lock for milliseconds, so a wait this long means that another process has hung.
WAIT_SECONDS = 60.0

_TABLE = """CREATE TABLE entries (
    sequence INTEGER PRIMARY KEY, kind TEXT NOT NULL, time TEXT, body TEXT NOT NULL, checksum TEXT NOT NULL
)"""

# From the kinds and bodies of a format-1 study's entries to their bodies now, one for one.
Upgrade: TypeAlias = Callable[[list[tuple[str, Any]]], Iterable[Any]]


class Journal(ABC):
    """No connection is held between calls, so a journal can be copied, or shared among processes."""

    path: Path | None = None

    @staticmethod
    def create(path: FilePath | None, first: Entry, upgrade: Upgrade) -> "Journal":
        """The file must not exist yet."""
        if path is None:
            return _MemoryJournal(first)
        with (
            creating(path) as temporary,
            _explaining(as_path(path), writing=True),
            closing(sqlite3.connect(temporary, isolation_level=None)) as connection,
        ):
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
            _start(connection, [first])
        return Journal.open(path, upgrade)

    @staticmethod
    def open(path: FilePath, upgrade: Upgrade) -> "Journal":
        return _FileJournal(as_path(path), upgrade)

    @abstractmethod
    def read(self, after: Bookmark = START) -> list[Entry]:
        """The entries that follow that one, in order."""

    @abstractmethod
    def append(self, after: Bookmark, entry: Entry) -> bool:
        """Adds an entry, unless that one is no longer the last. True means it is on disk."""


class _MemoryJournal(Journal):
    _lock = threading.Lock()  # on the class, because a lock cannot be copied

    def __init__(self, first: Entry) -> None:
        self._entries = [first]

    def read(self, after: Bookmark = START) -> list[Entry]:
        return self._entries[after.sequence :]

    def append(self, after: Bookmark, entry: Entry) -> bool:
        with self._lock:
            if len(self._entries) != after.sequence:
                return False
            self._entries.append(entry)
            return True


class _FileJournal(Journal):
    """A format-1 file is upgraded in memory as it is read, and on disk by the first entry that is added."""

    path: Path

    def __init__(self, path: Path, upgrade: Upgrade) -> None:
        self.path, self._upgrade = path, upgrade
        self._location = path.absolute()  # the working directory may change
        self._upgraded: tuple[object, list[Entry]] = (None, [])
        with self._transaction(writing=False) as connection:
            if not connection.execute("SELECT 1 FROM entries WHERE sequence = 1").fetchone():
                raise _damaged(path, "its first entry is missing")

    def read(self, after: Bookmark = START) -> list[Entry]:
        with self._transaction(writing=False) as connection:
            return self._following(connection, after)

    def append(self, after: Bookmark, entry: Entry) -> bool:
        with explaining_writes(self.path), self._transaction(writing=True) as connection:
            if self._following(connection, after):
                return False
            refuse_read_only(self._location)
            if _version(connection) == 1:  # in the same transaction, so a kill leaves one format or the other
                entries = self._format_1(connection)
                connection.execute("ALTER TABLE entries RENAME TO entries_format_1")
                _start(connection, entries)
            _insert(connection, [entry])
            connection.execute("COMMIT")
        return True

    def _following(self, connection: sqlite3.Connection, after: Bookmark) -> list[Entry]:
        if _version(connection) == 1:
            entries = self._format_1(connection)
            marks = [entry.checksum for entry in entries[after.sequence - 1 : after.sequence]]
            entries = entries[after.sequence :]
        else:
            query = "SELECT checksum FROM entries WHERE sequence = ?"
            marks = [checksum for (checksum,) in connection.execute(query, (after.sequence,))]
            entries = list(_select(connection, after.sequence))
        if after != START and marks != [after.checksum]:
            raise FewtrialsError(f"{self.path} was replaced after it was opened. Open it again.")
        # SQLite checks its own structure, but would hand back a changed digit without a word.
        for entry in entries:
            if not entry.follows(after):
                raise _damaged(self.path, f"entry {after.sequence + 1} is not as it was written")
            after = entry.mark
        return entries

    def _format_1(self, connection: sqlite3.Connection) -> list[Entry]:
        query = (
            "SELECT sequence, CAST(kind AS BLOB), CAST(body AS BLOB), checksum FROM entries ORDER BY sequence"
        )
        rows = connection.execute(query).fetchall()
        for expected, (sequence, kind, body, checksum) in enumerate(rows, 1):
            if sequence != expected or checksum != zlib.crc32(body or b"", zlib.crc32(kind or b"")):
                raise _damaged(self.path, f"entry {expected} is not as it was written")
        if (checksums := [row[3] for row in rows]) != self._upgraded[0]:
            old = [(kind.decode(), json.loads(body)) for _, kind, body, _ in rows]
            entries: list[Entry] = []
            for (kind, _), body in zip(old, self._upgrade(old), strict=True):
                entries.append(Entry.of(entries[-1].mark if entries else START, kind, body, timed=False))
            self._upgraded = checksums, entries
        return self._upgraded[1]

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[sqlite3.Connection]:
        if not os.path.isfile(self._location):
            raise FewtrialsError(
                f"There is no study at {self.path}. Check the path, or create the study first."
            )
        with (
            _explaining(self.path, writing=writing),
            closing(
                sqlite3.connect(address(self._location), timeout=WAIT_SECONDS, uri=True, isolation_level=None)
            ) as connection,
        ):
            # A commit is the removal of SQLite's rollback file; EXTRA flushes that too.
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("PRAGMA fullfsync = ON")
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            if connection.execute("PRAGMA application_id").fetchone()[0] != int.from_bytes(APPLICATION_ID):
                raise _not_a_study(self.path)
            if (version := _version(connection)) > FORMAT_VERSION:
                raise FewtrialsError(
                    f"{self.path} was written by a newer release of fewtrials (format version {version}; "
                    f"this release reads {FORMAT_VERSION}). Upgrade fewtrials to open it."
                )
            yield connection


def address(path: PurePath) -> str:
    """SQLite takes no host in a URI, so a network share's goes into the path.

    "rw" never creates a file, and falls back to reading where writing is not allowed.
    """
    uri = path.as_uri()
    return f"{uri if uri.startswith('file:///') else uri.replace('file://', 'file:////', 1)}?mode=rw"


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _start(connection: sqlite3.Connection, entries: list[Entry]) -> None:
    connection.execute(_TABLE)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    _insert(connection, entries)


def _select(connection: sqlite3.Connection, after: int) -> Iterator[Entry]:
    query = (
        "SELECT sequence, CAST(kind AS TEXT), time, typeof(body) = 'blob', "
        "CASE typeof(body) WHEN 'blob' THEN NULL ELSE CAST(body AS BLOB) END, checksum "
        "FROM entries WHERE sequence > ? ORDER BY sequence"
    )
    for sequence, kind, time, large, text, checksum in connection.execute(query, (after,)):
        if large:  # a query would hold a second copy of it
            with connection.blobopen("entries", "body", sequence, readonly=True) as blob:
                text = blob.read()
        yield Entry(sequence, kind, time, text, checksum)


def _insert(connection: sqlite3.Connection, entries: list[Entry]) -> None:
    rows = (
        entry if END_OF_JSON in entry.text else (*entry[:3], entry.text.decode(), entry.checksum)
        for entry in entries
    )
    connection.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", rows)


@contextmanager
def _explaining(path: Path, *, writing: bool) -> Iterator[None]:
    """SQLite's failures in the user's terms. A failed write becomes the OSError that lies behind it."""
    try:
        yield
    except sqlite3.Error as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_NOTADB:
                raise _not_a_study(path) from None
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                problem = "another program has locked it. Close that program and try again"
            case sqlite3.SQLITE_TOOBIG:
                problem = "one table of results may take at most 1 GB in it. Add the table in parts"
            case sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, str(error)) from None
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM if writing:
                raise OSError(errno.EACCES, str(error)) from None
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                problem = f"{error}. Check its permissions and those of its folder"
            case sqlite3.SQLITE_IOERR:
                problem = "the disk is full or failing. Free some space or check the drive, and try again"
            case _:
                raise _damaged(path, str(error)) from None
        raise FewtrialsError(f"Cannot {'write' if writing else 'read'} {path}: {problem}.") from None


def _not_a_study(path: Path) -> FewtrialsError:
    return FewtrialsError(f"{path} is not a fewtrials study. Name the file that the study was created in.")


def _damaged(path: Path, detail: str) -> FewtrialsError:
    return FewtrialsError(
        f"{path} is damaged ({detail}). Restore a copy, or start a new study and add your sheets to it."
    )
