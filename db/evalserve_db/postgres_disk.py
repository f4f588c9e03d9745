"""Keeping Postgres alive on a full disk. It stops if not a byte is left, and SQL cannot ask how much is.

So a table holds some space in reserve. A write that finds the disk full drops it, which leaves room for deletes and for
Postgres's own work. Other writes go on only once there is room for a reserve again.
"""

import time
from contextlib import suppress

import psycopg
import sqlalchemy as sa

RESERVE = "disk_reserve"
_RESERVE_MB = (16, 8, 4, 2, 1)  # deletes free space within Postgres's files, and none for a reserve
_REST_SECONDS = 5
_TIGHT_SECONDS = 3600  # for this long, each delete frees its space at once
_VACUUM = "VACUUM (SKIP_LOCKED) run_chunks, dataset_chunks, run_steps, write_probe"


def is_disk_full(error: sa.exc.DBAPIError) -> bool:
    return isinstance(error.orig, psycopg.errors.DiskFull)


def _alone(connection: sa.Connection, statement: str) -> None:
    """Outside of a transaction."""
    if connection.invalidated:
        raise psycopg.OperationalError
    driver = connection.connection.driver_connection
    assert driver is not None
    driver.autocommit = True
    try:
        driver.execute(statement)
    finally:
        if driver.closed:
            connection.invalidate()
        else:
            driver.autocommit = False


class Disk:
    def __init__(self) -> None:
        self._has_reserve = False
        self._rest_until = self._tight_until = 0.0

    def before_growing(self, connection: sa.Connection) -> None:
        if not self._has_reserve and time.monotonic() >= self._rest_until:
            self._has_reserve = any(self._reserve(connection, size) for size in _RESERVE_MB)
            self._rest_until = 0 if self._has_reserve else time.monotonic() + _REST_SECONDS
        if connection.invalidated:
            self._rest_until = 0
            raise sa.exc.OperationalError(None, None, OSError("the connection was lost"))
        if not self._has_reserve:
            raise sa.exc.OperationalError(None, None, OSError("the disk is full"))

    def _reserve(self, connection: sa.Connection, size_mb: int) -> bool:
        filling = f"SELECT repeat('0', 1100) AS filling FROM generate_series(1, {size_mb * 900})"
        try:
            _alone(connection, f"CREATE TABLE IF NOT EXISTS {RESERVE} AS {filling}")
        except psycopg.Error as error:  # another process was first, or this user may make no table
            return not (isinstance(error, psycopg.errors.DiskFull) or connection.invalidated)
        return True

    def found_full(self, connection: sa.Connection) -> None:
        self._has_reserve = False
        self._rest_until, self._tight_until = time.monotonic() + _REST_SECONDS, time.monotonic() + _TIGHT_SECONDS
        with suppress(psycopg.Error):
            _alone(connection, f"DROP TABLE IF EXISTS {RESERVE}")
            _alone(connection, _VACUUM)

    def after_freeing(self, connection: sa.Connection) -> None:
        if time.monotonic() < self._tight_until:
            with suppress(psycopg.Error):
                _alone(connection, _VACUUM)
            self._rest_until = 0
