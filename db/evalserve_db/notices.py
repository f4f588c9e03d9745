"""Postgres tells other processes at once that a run has changed. On SQLite they find out when they next look."""

import threading
from collections.abc import Callable

import psycopg
import sqlalchemy as sa

from evalserve_db.database import Database

_CHANNEL = "evalserve"


def send(connection: sa.Connection, topic: str) -> None:
    """Listeners hear of it when the transaction commits."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, topic)))


def listen(database: Database, hear: Callable[[str], None], stopping: threading.Event) -> None:
    """Call `hear` with each topic until `stopping` is set. Topics sent during an outage are missed."""
    if database.is_sqlite:
        return
    _, options = database.engine.dialect.create_connect_args(database.engine.url)
    while not stopping.is_set():
        try:
            with psycopg.connect(**options, autocommit=True) as connection:
                connection.execute(f"LISTEN {_CHANNEL}")
                while not stopping.is_set():
                    for notice in connection.notifies(timeout=0.5):
                        hear(notice.payload)
        except psycopg.Error:
            stopping.wait(1)
