"""Connections and transactions, on SQLite and on Postgres."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa

from evalserve_db.tables import write_probe

_SQLITE_PRAGMAS = (
    "page_size = 16384",
    "journal_mode = WAL",
    "synchronous = FULL",  # an answered run survives a power cut
    "foreign_keys = ON",
    # `checkpoint` does this work away from any request; at 256 MB a commit does it anyway.
    "wal_autocheckpoint = 16384",
    f"journal_size_limit = {64 * 2**20}",
)
# Without these a connection to a host that has vanished would hang for many minutes.
_POSTGRES_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
    "client_encoding": "utf8",
    "application_name": "evalserve",
}
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_PROBE_BYTES = 2**20
# The second includes a Postgres that has become read-only, and the third an SQLite file that is no database.
_OUTAGES = (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.DatabaseError)


class DatabaseUnavailable(Exception):
    """The database is down, locked or out of space. The transaction left nothing behind."""


def parse_url(text: str) -> sa.URL:
    """Raises ValueError unless `text` names an SQLite file or a Postgres database."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):  # whose message may quote the password
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise ValueError(f"needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}. Use Postgres")
        return url
    raise ValueError(
        "must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE. "
        "Give several hosts as postgresql://USER:PASSWORD@/DATABASE?host=ONE:5432&host=TWO:5432"
    )


def _set_up_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _set_up_postgres(connection: Any, _: Any) -> None:
    # A frozen process must not keep a run's row locked.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.execute("SET DateStyle = 'ISO'")  # the only style in which psycopg reads a time with its zone
    connection.commit()


class Database:
    def __init__(self, url: str) -> None:
        parsed = parse_url(url)
        self.is_sqlite = parsed.drivername == "sqlite"
        self.engine = sa.create_engine(
            parsed,
            connect_args={"timeout": 30} if self.is_sqlite else {},
            pool_size=8,
            max_overflow=8,
            pool_use_lifo=True,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,  # keeps callers' data out of logs
        )
        sa.event.listen(self.engine, "connect", _set_up_sqlite if self.is_sqlite else _set_up_postgres)
        # SQLite's writers wait for each other by sleeping; those of one process can queue instead.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()
        self._last_write_failed = False

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.TimeoutError as error:
            raise DatabaseUnavailable("all connections are busy") from error
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated or type(error) in _OUTAGES:
                raise DatabaseUnavailable(str(error.orig).partition("\n")[0]) from error
            raise

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction, on disk when the block ends."""
        try:
            with self._writer, self.read() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                connection.commit()
        except DatabaseUnavailable:
            self._last_write_failed = True
            raise

    def check(self) -> None:
        """Raises unless the database answers and, after a failed write, takes writes again."""
        with self.read() as connection:
            connection.execute(sa.select(write_probe).limit(1))
        if self._last_write_failed:
            with self.write() as connection:
                connection.execute(write_probe.insert(), {"content": b"\x01" * _PROBE_BYTES})
            with self.write() as connection:
                connection.execute(write_probe.delete())
            self._last_write_failed = False

    def checkpoint(self) -> None:
        """Move SQLite's log into the main file, without making a reader or a writer wait."""
        if self.is_sqlite:
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        self.engine.dispose()
