"""Upkeep of the database that no request should wait for."""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from evalserve_db import runs
from evalserve_db.database import Database, DatabaseUnavailable
from evalserve_service.runs import monitoring

_CHECKPOINT_SECONDS = 1
_EXPIRY_SECONDS = 60
_RUNS_PER_TRANSACTION = 50


def delete_expired(database: Database, retention: timedelta) -> bool:
    """Delete some of the runs that ended over `retention` ago. True if more may be left."""
    with database.write(freeing=True) as connection:
        deleted = runs.delete_finished_before(connection, datetime.now(UTC) - retention, _RUNS_PER_TRANSACTION)
    if deleted:
        monitoring.log("expired", runs=deleted)
    return deleted == _RUNS_PER_TRANSACTION


def keep_house(database: Database, retention_days: float | None, stopping: threading.Event) -> None:
    next_expiry = 0.0
    while not stopping.wait(_CHECKPOINT_SECONDS):
        with suppress(DatabaseUnavailable):
            if retention_days and time.monotonic() >= next_expiry:
                retention = timedelta(days=retention_days)
                # The pause lets other writers in.
                while delete_expired(database, retention) and not stopping.wait(0.05):
                    database.checkpoint()
                next_expiry = time.monotonic() + min(_EXPIRY_SECONDS, retention.total_seconds())
            database.checkpoint()
