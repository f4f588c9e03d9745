"""The database transactions of a worker."""

import zlib
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec

from evalserve_db import notices, queue, runs
from evalserve_db.chunks import run_parts
from evalserve_db.database import Database
from evalserve_service.evaluation.provenance import VERSIONS
from evalserve_service.runs import monitoring
from evalserve_service.runs.jobs.held_run import HeldRun
from evalserve_service.runs.jobs.orders import RunInput
from evalserve_service.runs.jobs.passes import Passes
from evalserve_service.runs.jobs.sweeping import ScratchSpace
from evalserve_service.runs.parts.passes import Workspace
from evalserve_service.runs.signals import QUEUE, Signals
from evalserve_service.runs.store.packing import CODE_VERSION, PLAN, REQUEST, PackedResult
from evalserve_service.runs.store.runs import abridged
from evalserve_service.schemas.base import Problem
from evalserve_service.settings import Settings


class RunGone(Exception):
    """It was cancelled, deleted or ended by another worker, which the next renewal of its lease will tell."""


class _Marked(msgspec.Struct):
    in_parts: bool = False


class Ledger:
    def __init__(self, database: Database, signals: Signals, settings: Settings) -> None:
        self._database = database
        self._signals = signals
        self._settings = settings

    def claim(self, wanted: queue.Wanted) -> HeldRun | None:
        with self._database.read() as connection:
            if not queue.any_due(connection, wanted):
                return None
        with self._database.write() as connection:
            row = queue.claim(connection, self._settings.lease_seconds, wanted)
        return None if row is None else HeldRun(row, partial(self._outcome, row["id"]))

    def _outcome(self, run_id: str, step: int) -> bytes:
        with self._database.read() as connection:
            if (outcome := queue.outcome(connection, run_id, step, CODE_VERSION)) is None:
                raise RunGone
        return outcome

    def load(self, run: HeldRun) -> None:
        """Kept apart from the claim, so that an input that kills the worker still counts as an attempt."""
        run_id, attempt = run.lease
        if attempt > 1:
            with self._database.write() as connection:
                run.steps_done = queue.resume_steps(connection, run.lease, CODE_VERSION)
            monitoring.log("run_resumed", run_id=run_id, attempt=attempt, steps_kept=len(run.steps_done))
        with self._database.read() as connection:
            plan, table = (run_parts.read(connection, run_id, part) for part in (PLAN, queue.INPUT))
        if plan is None or table is None:
            run.lost = True
        else:
            workspace = self._workspace(run_id) if msgspec.json.decode(plan, type=_Marked).in_parts else None
            run.passes = Passes() if workspace else None
            limit_mb = self._settings.max_fit_memory_mb
            run.input = RunInput(run_id, run.row["kind"], plan, table, CODE_VERSION, limit_mb, workspace)

    def _workspace(self, run_id: str) -> Workspace:
        """A folder for each version of the code, as one cannot go on from the files of another."""
        settings, version = self._settings, f"{zlib.crc32(CODE_VERSION.encode()):x}"
        step_bytes = settings.evaluation_memory_mb * 2**20 // settings.cores
        return Workspace(ScratchSpace.of(settings).folder().within(f"{run_id}.{version}"), settings.sources, step_bytes)

    def renew(self, held: Collection[HeldRun]) -> None:
        for run in held:
            with self._database.write() as connection:
                done = run.fits_done  # once, as another thread moves it and the total
                if run.passes:
                    queue.count_parts(connection, run.lease, done, run.fits_total)
                if not queue.renew(connection, run.lease, self._settings.lease_seconds, run.seconds_worked, done):
                    run.lost = True

    def save_steps(self, run: HeldRun) -> None:
        with self._database.write() as connection:
            if not queue.save_steps(connection, run.lease, run.unsaved, CODE_VERSION, run.fits_done):
                run.lost = True
        run.unsaved = {}

    def hand_back(self, run: HeldRun) -> None:
        if run.unsaved:
            self.save_steps(run)
        with self._database.write() as connection:
            queue.hand_back(connection, run.lease, run.seconds_worked)
            notices.send(connection, QUEUE)

    def end(self, run: HeldRun, ending: PackedResult | Problem) -> None:
        values: dict[str, Any] = {"finished_at": datetime.now(UTC), "seconds_worked": run.seconds_worked}
        apart: dict[str, bytes] = {}
        if isinstance(ending, Problem):
            parts = {}
            values |= {"status": "failed", "error": ending.model_dump(mode="json")}
        else:
            parts = ending.parts
            values |= {"status": "succeeded", "headline": ending.headline}
            values |= dict.fromkeys(("fits_done", "fits_total"), run.fits_total)
            if ending.request:
                values["request"], apart = abridged(ending.request)
        with self._database.write() as connection:
            if parts and (row := runs.get(connection, run.row["project"], run.lease.run_id)):
                values["provenance"] = row["provenance"] | {"versions": VERSIONS}
            if not queue.finish(connection, run.lease, values, parts):
                return
            if apart:
                run_parts.delete(connection, run.lease.run_id, REQUEST)
                run_parts.write(connection, run.lease.run_id, apart)
            notices.send(connection, run.lease.run_id)
        self._signals.send(run.lease.run_id)
        monitoring.run_ended({"error": None, **run.row, **values})
