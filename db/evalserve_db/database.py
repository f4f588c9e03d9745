"""Connections and transactions, on SQLite and on Postgres."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from evalserve_db import on_postgres, on_sqlite
from evalserve_db.tables import write_probe

_SEVERAL_HOSTS = re.compile(r"postgres[\w+]*://([^/]*@)?[^/@?]*,[^/@?]*([/?][^@]*)?")
_PROBE_BYTES = 2**20  # random ones, as Postgres would compress others to nothing
# The second includes a Postgres that has become read-only, and the third an SQLite file that is no database.
_OUTAGES = (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.DatabaseError)


class DatabaseUnavailable(Exception):
    """The database is down, locked or out of space. The transaction left nothing behind."""


def parse_url(text: str) -> sa.URL:
    """Raises ValueError unless `text` names an SQLite file or a Postgres database."""
    try:
        url = on_postgres.url_with_hosts(text) if _SEVERAL_HOSTS.fullmatch(text) else sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):  # whose message may quote the password
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return on_postgres.checked_url(url)
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return on_sqlite.checked_url(url)
    raise ValueError(
        "must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE, with several hosts as ONE:5432,TWO:5432. "
        "In a password, write @ as %40 and / as %2F"
    )


class Database:
    def __init__(self, url: str) -> None:
        parsed = parse_url(url)
        self.is_sqlite = parsed.drivername == "sqlite"
        self._kind = on_sqlite.OnSqlite() if self.is_sqlite else on_postgres.OnPostgres()
        self.engine = sa.create_engine(
            parsed,
            pool_size=8,
            max_overflow=8,
            pool_use_lifo=True,
            hide_parameters=True,  # keeps callers' data out of logs
            **self._kind.engine_options,
        )
        sa.event.listen(self.engine, "connect", self._kind.set_up)
        if isinstance(self._kind, on_postgres.OnPostgres):
            sa.event.listen(self.engine, "do_connect", self._kind.connect)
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
    def write(self, freeing: bool = False, slow: bool = False) -> Iterator[sa.Connection]:
        """One transaction, on disk when the block ends.

        One that is `freeing` space works on a full disk too. That, or a `slow` one, may have statements of minutes.
        """
        try:
            with self._kind.turn, self.read() as connection, self._kind.transaction(connection, freeing, slow):
                yield connection
        except DatabaseUnavailable:
            self._last_write_failed = True
            raise

    def check(self) -> None:
        """Raises unless the database answers and, after a failed write, takes writes again."""
        with self.read() as connection:
            connection.execute(sa.select(write_probe).limit(1))
        if self._last_write_failed:
            with self.write() as connection:
                connection.execute(write_probe.insert(), {"content": os.urandom(_PROBE_BYTES)})
            with self.write(freeing=True) as connection:
                connection.execute(write_probe.delete())
            self._last_write_failed = False

    def checkpoint(self) -> None:
        """Move SQLite's log into the main file, without making a reader or a writer wait."""
        if isinstance(self._kind, on_sqlite.OnSqlite):
            with self.read() as connection:
                self._kind.checkpoint(connection)

    def close(self) -> None:
        self.engine.dispose()
