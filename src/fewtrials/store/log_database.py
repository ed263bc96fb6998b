"""The database that holds the decision log. All that differs between SQLite and PostgreSQL is here."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, inspect, make_url, select

from fewtrials.errors import FewtrialsError, InputError
from fewtrials.store.folder_lock import folder_lock
from fewtrials.store.log_tables import FORMAT, METADATA, VERSION

# Seconds to wait for a connection or a lock; and for a worker that has stalled while it holds one.
PATIENCE, STALLED = 2, 10
# Values in one statement, within the limit of any SQLite.
SQLITE_VALUES = 8000
# Any number that other programs in the same PostgreSQL database are unlikely to lock.
ADVISORY_KEY = int.from_bytes(b"FEWT")


class DatabaseUnavailableError(FewtrialsError):
    """It cannot be reached, read or written now."""


class LogDatabase(ABC):
    def __init__(self, engine: Engine, label: str) -> None:
        self._engine, self.label = engine, label
        event.listen(engine, "connect", self._configure)

    @staticmethod
    def connect(folder: Path, url: str | None) -> "LogDatabase":
        """Nothing is asked of it yet, so a worker can start while the database is lost."""
        return _SQLiteLog(folder / "bandits.db") if url is None else _PostgresLog(url)

    @staticmethod
    def open(folder: Path, url: str | None) -> "LogDatabase":
        """With its tables made, or checked to be of a version that this release reads."""
        database = LogDatabase.connect(folder, url)
        try:
            database._prepare()
        except FewtrialsError:
            database.close()
            raise
        return database

    def _prepare(self) -> None:
        with self.writing() as connection:
            self.lock_names(connection)
            if not inspect(connection).has_table(FORMAT.name):
                METADATA.create_all(connection)
                connection.execute(FORMAT.insert().values(version=VERSION))
            elif (version := connection.scalar(select(FORMAT.c.version))) != VERSION:
                raise FewtrialsError(
                    f"The tables in {self.label} are of version {version}, and this release reads {VERSION}; "
                    "upgrade fewtrials."
                )

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Each statement sees all that is committed by then."""
        with self._connected() as connection:
            yield connection.execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, self._engine.dialect.loaded_dbapi.Error) as error:
            reason = " ".join(str(getattr(error, "orig", error)).split())
            raise DatabaseUnavailableError(f"Cannot use {self.label}: {reason}") from None

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction, which is on disk once the block has ended."""

    @abstractmethod
    def _configure(self, connection: Any, _: object) -> None: ...

    @abstractmethod
    def lock_names(self, connection: Connection) -> None:
        """Keeps others from making a table or a bandit until this transaction ends."""

    @abstractmethod
    def now(self, connection: Connection) -> float:
        """By the one clock that all workers share."""

    @abstractmethod
    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        """Whole rows, at a third of the cost of a statement for each."""


class _SQLiteLog(LogDatabase):
    def __init__(self, path: Path) -> None:
        options = {"timeout": PATIENCE}
        url = URL.create("sqlite", database=str(path))
        super().__init__(create_engine(url, connect_args=options, pool_size=8), str(path))
        self._writer, self._folder = threading.Lock(), path.parent

    def _configure(self, connection: Any, _: object) -> None:
        for setting in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "wal_autocheckpoint=4000"):
            connection.execute(f"PRAGMA {setting}").close()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        # These only hand SQLite's own lock on sooner, since it waits by sleeping for up to 100 ms.
        with self._writer, folder_lock(self._folder), self._connected() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def lock_names(self, connection: Connection) -> None:
        """A writer has the whole database."""

    def now(self, connection: Connection) -> float:
        return time.time()

    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        marks, start = f"({','.join('?' * len(table.columns))})", 0
        while left := min(len(rows) - start, SQLITE_VALUES // len(table.columns)):
            count = 1 << (left.bit_length() - 1)  # few sizes, so that their statements stay prepared
            statement = f"INSERT INTO {table.name} VALUES {','.join([marks] * count)}"
            connection.exec_driver_sql(statement, tuple(chain.from_iterable(rows[start : start + count])))
            start += count


class _PostgresLog(LogDatabase):
    def __init__(self, address: str) -> None:
        try:
            url = make_url(address)
        except (exc.ArgumentError, ValueError):
            url = URL.create("")
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise InputError("The database must be given as postgresql://USER:PASSWORD@HOST/NAME.")
        limits = {"connect_timeout": PATIENCE, "tcp_user_timeout": 1000 * STALLED, "keepalives_idle": STALLED}
        options = {name: value for name, value in limits.items() if name not in url.query}
        try:
            engine = create_engine(
                url.set(drivername="postgresql+psycopg"),
                # A plan that was prepared while the tables were small would go on scanning them.
                connect_args={**options, "client_encoding": "utf8", "prepare_threshold": None},
                isolation_level="READ COMMITTED",
                pool_timeout=PATIENCE,
            )
        except ImportError:
            raise FewtrialsError(
                "PostgreSQL needs psycopg. Install the postgres extra: in a clone, pip install '.[postgres]'."
            ) from None
        super().__init__(engine, f"the PostgreSQL database {url.database or ''}".strip())

    def _configure(self, connection: Any, _: object) -> None:
        connection.execute(
            f"SET lock_timeout = '{PATIENCE}s'; SET idle_in_transaction_session_timeout = '{STALLED}s'; "
            "SELECT set_config('synchronous_commit', 'on', false) "
            "WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._connected() as connection:
            yield connection
            connection.commit()

    def lock_names(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({ADVISORY_KEY})")

    def now(self, connection: Connection) -> float:
        return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())

    def append(self, connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
        if rows:
            driver: Any = connection.connection.driver_connection
            with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
