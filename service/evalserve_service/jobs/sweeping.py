"""Deletes the scratch files of runs that have ended, however they did."""

import logging
import threading
import time

from evalserve_db import queue
from evalserve_db.database import Database, DatabaseUnavailable
from evalserve_service import monitoring
from evalserve_service.errors import ServiceError
from evalserve_service.scratch import Scratch, ScratchSpace
from evalserve_service.signals import SCRATCH, Signals

_TICK_SECONDS = 0.2
# After a run's end, or the worker's start. Later sweeps find what a step wrote just before it was stopped.
_SWEEP_AFTER_SECONDS = (0, 2, 10)
_SWEEP_SECONDS = 60


def _sweep(database: Database, scratch: Scratch) -> None:
    if folders := {name: name.partition(".")[0] for name in scratch.names()}:
        with database.read() as connection:
            wanted = queue.unfinished_among(connection, set(folders.values()))
        for name in (name for name, run_id in folders.items() if run_id not in wanted):
            scratch.remove(name)


def keep_sweeping(database: Database, signals: Signals, space: ScratchSpace, stopping: threading.Event) -> None:
    (woken := threading.Event()).set()
    due: list[float] = []
    with signals.listening(SCRATCH, woken.set):
        while not stopping.wait(_TICK_SECONDS):
            now = time.monotonic()
            if woken.is_set():
                woken.clear()
                due = [now + seconds for seconds in _SWEEP_AFTER_SECONDS]
            if due[0] <= now:
                due = due[1:] or [now + _SWEEP_SECONDS]
                try:
                    for scratch in space.existing():
                        _sweep(database, scratch)
                except (ServiceError, DatabaseUnavailable) as error:
                    monitoring.log("scratch_not_swept", logging.WARNING, cause=str(error))
