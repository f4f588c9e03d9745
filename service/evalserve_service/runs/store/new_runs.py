"""Storing a new run, finished or queued, in one transaction."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from evalserve_db import notices, queue, runs
from evalserve_db.database import Database
from evalserve_db.ids import new_id
from evalserve_db.keys import KeyTaken
from evalserve_service.evaluation.provenance import VERSIONS
from evalserve_service.evaluation.work import Checked
from evalserve_service.runs import monitoring
from evalserve_service.runs.signals import QUEUE, Signals
from evalserve_service.runs.store.datasets import Source
from evalserve_service.runs.store.idempotency import Idempotency, key_columns
from evalserve_service.runs.store.packing import PLAN, RESULT, PackedResult
from evalserve_service.runs.store.runs import RunDocument, RunStore, abridged, document
from evalserve_service.schemas.errors import Busy


@dataclass(frozen=True)
class Submission:
    """What is known of a request before it is read."""

    idempotency: Idempotency | None = None
    created_at: datetime = field(default_factory=partial(datetime.now, UTC))


@dataclass(frozen=True)
class NewRun:
    kind: str
    accepted: Checked
    source: Source
    data_sha256: str
    submission: Submission

    def row(self) -> dict[str, Any]:
        accepted, source, created_at = self.accepted, self.source, self.submission.created_at
        return {
            "id": new_id(created_at),
            "kind": self.kind,
            "status": "queued",
            "name": accepted.plan.options.name,
            "tags": accepted.plan.options.tags,
            "created_at": created_at,
            "as_of": accepted.plan.options.as_of or created_at,
            "started_at": None,
            "finished_at": None,
            "fits_done": 0,
            "fits_total": accepted.fits,
            "dataset_id": source.dataset_id,
            **key_columns(self.submission.idempotency),
            "timeout_seconds": accepted.timeout_seconds,
            "request": accepted.request,
            "provenance": {
                "versions": VERSIONS,
                "data_sha256": self.data_sha256,
                "file_sha256": source.file_sha256,
                "dataset": source.dataset_id,
                "data_name": source.name,
                "dataset_rows": source.n_rows,
            },
            "error": None,
        }


class NewRuns:
    def __init__(self, database: Database, signals: Signals, run_store: RunStore, max_queued_runs: int) -> None:
        self._database = database
        self._signals = signals
        self._runs = run_store
        self._max_queued_runs = max_queued_runs

    def add_finished(self, run: NewRun, packed: PackedResult) -> RunDocument:
        ended = {
            "status": "succeeded",
            "started_at": run.submission.created_at,
            "finished_at": datetime.now(UTC),
            "fits_done": run.accepted.fits,
            "headline": packed.headline,
        }
        return self._store(run.row() | ended, packed.parts, run.submission)

    def enqueue(self, run: NewRun, packed_input: bytes) -> RunDocument:
        parts = {PLAN: run.accepted.plan.model_dump_json().encode(), queue.INPUT: packed_input}
        return self._store(run.row(), parts, run.submission)

    def _store(self, row: dict[str, Any], parts: dict[str, bytes], submission: Submission) -> RunDocument:
        run = document(row, parts.get(RESULT))
        request, apart = abridged(row["request"])
        while True:
            try:
                self._insert(row | {"request": request}, parts | apart)
            except KeyTaken:
                # A twin of this request was stored first. Its run is the answer, unless that is already deleted.
                if submission.idempotency and (twin := self._runs.made_with_key(submission.idempotency)):
                    return twin
            else:
                return run

    def _insert(self, row: dict[str, Any], parts: dict[str, bytes]) -> None:
        queued = row["status"] == "queued"
        with self._database.write() as connection:
            runs.insert(connection, row | {"project": self._runs.project}, parts)
            if queued:
                if sum(queue.depth(connection, self._runs.project).values()) > self._max_queued_runs:
                    raise Busy(
                        f"The project has reached its limit of {self._max_queued_runs:,} unfinished runs. Try again "
                        "later, add workers, or raise EVALSERVE_MAX_QUEUED_RUNS.",
                        code="queue_full",
                    )
                queue.enqueue(connection, row["id"])
                notices.send(connection, QUEUE)
        if queued:
            self._signals.send(QUEUE)
        else:
            monitoring.run_ended(row | {"project": self._runs.project})
