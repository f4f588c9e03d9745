"""Deletes the scratch files of runs that have ended, however they did."""

import hashlib
import logging
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalserve_db import queue
from evalserve_db.database import Database, DatabaseUnavailable, parse_url
from evalserve_service.runs import monitoring
from evalserve_service.runs.parts.scratch import Scratch, is_private
from evalserve_service.runs.signals import SCRATCH, Signals
from evalserve_service.runs.sources.filesystems import is_on_disk
from evalserve_service.schemas.errors import ServiceError
from evalserve_service.settings import Settings

_TICK_SECONDS = 0.2
# After a run's end, or the worker's start. Later sweeps find what a step wrote just before it was stopped.
_SWEEP_AFTER_SECONDS = (0, 2, 10)
_SWEEP_SECONDS = 60


@dataclass(frozen=True)
class ScratchSpace:
    """The folders of one database. On disk their names end in a random text, so no other user can take one first."""

    location: str | None  # by default the temporary folder
    name: str

    def existing(self) -> list[Scratch]:
        if self.location and not is_on_disk(self.location):
            return [Scratch(f"{self.location}/{self.name}")]
        with suppress(OSError):
            found = sorted(Path(self.location or tempfile.gettempdir()).glob(f"{self.name}*"))
            return [Scratch(str(folder)) for folder in found if is_private(folder)]
        return []

    def folder(self) -> Scratch:
        """It is made at its first write."""
        if existing := self.existing():
            return existing[0]
        try:
            return Scratch(f"{self.location or tempfile.gettempdir()}/{self.name}-{uuid.uuid4().hex[:12]}")
        except FileNotFoundError:
            detail = "An evaluation in parts needs a folder that can be written. Name one in EVALSERVE_SCRATCH."
            raise ServiceError(detail, code="scratch_unavailable") from None

    @classmethod
    def of(cls, settings: Settings) -> "ScratchSpace":
        """Each database has its own, as what belongs to none of its runs is deleted from there."""
        url = parse_url(settings.database_url.get_secret_value())
        name = str(Path(url.database or "").resolve() if url.get_backend_name() == "sqlite" else url)
        return cls(settings.scratch, f"evalserve-{hashlib.sha256(name.encode()).hexdigest()[:12]}")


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
