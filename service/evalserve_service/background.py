"""What a process does besides answering requests: migrate at its start, then work, listen and keep house."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from evalserve_db import notices
from evalserve_db.database import Database, DatabaseUnavailable
from evalserve_db.migrate import migrate
from evalserve_service import monitoring
from evalserve_service.jobs.executor import Executor
from evalserve_service.jobs.local import LocalExecutor
from evalserve_service.jobs.worker import Worker
from evalserve_service.service import Service
from evalserve_service.settings import Settings
from evalserve_service.store.housekeeping import keep_house

_WAIT_FOR_DATABASE_SECONDS = 30


def _migrate_once_up(database: Database) -> None:
    """A database that was started together with the service may need a while."""
    deadline = time.monotonic() + _WAIT_FOR_DATABASE_SECONDS
    while True:
        try:
            return migrate(database)
        except DatabaseUnavailable as error:
            if time.monotonic() > deadline:
                raise
            monitoring.log("waiting_for_database", logging.WARNING, cause=str(error))
            time.sleep(1)


def _executor(settings: Settings) -> Executor:
    if settings.dask_scheduler is None:
        return LocalExecutor(settings.cores)
    from evalserve_service.jobs.dask import DaskExecutor  # needs the extra

    return DaskExecutor(settings.dask_scheduler)


@contextmanager
def running(service: Service, with_worker: bool) -> Iterator[None]:
    """Setting `service.stopping` hands the worker's runs back at once; leaving the block waits for that."""
    database, settings, stopping = service.database, service.settings, service.stopping
    _migrate_once_up(database)
    tasks = {
        "notices": partial(notices.listen, database, service.signals.send, stopping),
        "housekeeping": partial(keep_house, database, settings.retention_days, stopping),
    }
    if with_worker:
        tasks["worker"] = partial(Worker(database, service.signals, settings, _executor(settings)).run, stopping)
    threads = [threading.Thread(target=task, name=name, daemon=True) for name, task in tasks.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(timeout=5)
        database.close()
