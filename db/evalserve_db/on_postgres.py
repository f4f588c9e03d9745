"""What is particular to Postgres: its URLs, its settings, and a server that stops answering."""

import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

from evalserve_db.postgres_disk import Disk, is_disk_full

# Without these a connection to a host that has vanished would hang for many minutes.
_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
    "client_encoding": "utf8",
    "application_name": "evalserve",
}
_SILENCE_SECONDS = 20
_SILENCE_SECONDS_IF_SLOW = 900


def checked_url(url: sa.URL) -> sa.URL:
    return url.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **url.query})


def url_with_hosts(text: str) -> sa.URL:
    """libpq's form for several hosts, which SQLAlchemy reads only as options."""
    try:
        options = {name: str(value) for name, value in conninfo_to_dict(f"postgresql:{text.partition(':')[2]}").items()}
    except psycopg.Error:
        raise ValueError from None
    if not options.get("port", "").replace(",", "0").isdecimal():
        raise ValueError
    user, password, database = (options.pop(name, None) for name in ("user", "password", "dbname"))
    return sa.URL.create("postgresql", user, password, database=database, query=options)


class _Connection(psycopg.Connection[Any]):
    """A frozen server keeps its connections open and acknowledges packets, so only its silence can tell."""

    is_slow = False

    def wait(self, gen: Generator[Any, Any, Any], *arguments: Any, **named: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **named)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        ready, heard_at = None, time.monotonic()
        while True:
            try:
                wanted = steps.send(ready)
            except StopIteration as stop:
                return stop.value
            if ready := (yield wanted):
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > (_SILENCE_SECONDS_IF_SLOW if self.is_slow else _SILENCE_SECONDS):
                self.pgconn.finish()
                raise psycopg.OperationalError("the server has stopped answering")


class OnPostgres:
    def __init__(self) -> None:
        self.engine_options: dict[str, Any] = {"pool_pre_ping": True}
        self.turn: AbstractContextManager[object] = nullcontext()
        self._disk = Disk()

    def set_up(self, connection: Any, _: Any) -> None:
        # A frozen process must not keep a run's row locked.
        connection.execute("SET idle_in_transaction_session_timeout = '10s'")
        connection.execute("SET DateStyle = 'ISO'")  # the only style in which psycopg reads a time with its zone
        connection.execute("SET TimeZone = 'UTC'")  # in another, the years 1 and 9999 would leave Python's range
        connection.commit()

    def connect(self, _dialect: Any, _record: Any, arguments: Any, options: Any) -> _Connection:
        return _Connection.connect(*arguments, **options)

    @contextmanager
    def transaction(self, connection: sa.Connection, is_freeing: bool, is_slow: bool) -> Iterator[None]:
        if not is_freeing:
            self._disk.before_growing(connection)
        driver: Any = connection.connection.driver_connection
        driver.is_slow = is_slow or is_freeing
        try:
            yield
            connection.commit()
            if is_freeing:
                self._disk.after_freeing(connection)
        except sa.exc.OperationalError as error:
            connection.rollback()  # which SQLAlchemy leaves out after a failed commit
            if is_disk_full(error):
                self._disk.found_full(connection)
            raise
        finally:
            driver.is_slow = False
