"""What is particular to SQLite: its settings, its one writer, and a disk that can fill up."""

import resource
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

_PRAGMAS = (
    "page_size = 16384",
    "journal_mode = WAL",
    "synchronous = FULL",  # an answered run survives a power cut
    "foreign_keys = ON",
    # `checkpoint` does this work away from any request; at 256 MB a commit does it anyway.
    "wal_autocheckpoint = 16384",
    f"journal_size_limit = {64 * 2**20}",
)
_OLDEST = (3, 35)  # for RETURNING
_RESERVE_BYTES = 16 * 2**20


def checked_url(url: sa.URL) -> sa.URL:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise ValueError(f"needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}. Use Postgres")
    return url


def _pages(connection: sa.Connection) -> int:
    return int(connection.exec_driver_sql("PRAGMA page_count").scalar_one())


class OnSqlite:
    def __init__(self) -> None:
        self.engine_options: dict[str, Any] = {"connect_args": {"timeout": 30}}
        # SQLite's writers wait for each other by sleeping; those of one process can queue instead.
        self.turn: AbstractContextManager[object] = threading.Lock()
        self._checkpointing = threading.Lock()

    def set_up(self, connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = None  # `transaction` begins them
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        self._file = Path(connection.execute("PRAGMA database_list").fetchone()[2])
        (self._page_size,) = connection.execute("PRAGMA page_size").fetchone()
        (self._erases,) = connection.execute("PRAGMA secure_delete").fetchone()

    def _room(self) -> int:
        """The bytes that the file may grow by. A delete writes to the log too, so some are kept back for that."""
        disk, (quota, _) = shutil.disk_usage(self._file), resource.getrlimit(resource.RLIMIT_FSIZE)
        room = disk.free - min(_RESERVE_BYTES, disk.total // 10)
        return room if quota == resource.RLIM_INFINITY else min(room, quota - self._file.stat().st_size)

    @contextmanager
    def transaction(self, connection: sa.Connection, is_freeing: bool, is_slow: bool) -> Iterator[None]:
        is_tight = is_freeing and self._room() < self._file.stat().st_size
        if is_tight:
            self.checkpoint(connection, "RESTART")  # so that the log starts over, in the space that it has
            connection.exec_driver_sql("PRAGMA secure_delete = FAST")  # zeros over all freed pages would not fit
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            pages = _pages(connection)
            yield
            if not is_freeing and (now := _pages(connection)) > pages:
                self._check_room(now * self._page_size)
            connection.commit()
        except sa.exc.OperationalError:
            connection.rollback()
            self._shorten_log(connection)
            raise
        finally:
            if is_tight:
                connection.exec_driver_sql(f"PRAGMA secure_delete = {self._erases}")

    def _check_room(self, size: int) -> None:
        """A commit that fits in the log but not in the file would stay in the log, and block all later ones."""
        if size - self._file.stat().st_size > self._room():
            raise sa.exc.OperationalError(None, None, OSError("the disk is full"))

    def _shorten_log(self, connection: sa.Connection) -> None:
        """A write that failed may have left the log with all the room there was."""
        log = Path(f"{self._file}-wal")
        if log.exists() and log.stat().st_size > max(self._room(), 2**20):
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def checkpoint(self, connection: sa.Connection, mode: str = "PASSIVE") -> None:
        with self._checkpointing:  # SQLite skips one while another is under way
            connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})")
