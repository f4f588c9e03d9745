"""From a request to a stored run: computed at once, or queued for a worker."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

import polars as pl

from evalserve_db import notices, queue, runs
from evalserve_db.database import Database
from evalserve_db.ids import new_id
from evalserve_service import monitoring
from evalserve_service.errors import Busy, InvalidRequest, NotFound, pointer_to
from evalserve_service.evaluation.accept import from_arrays, from_runs, from_table
from evalserve_service.evaluation.job import evaluate, is_heavy
from evalserve_service.schemas.base import RunRequest
from evalserve_service.schemas.evaluation import EvaluationOptions, EvaluationRequest, TableEvaluationRequest
from evalserve_service.schemas.runs import Kind
from evalserve_service.schemas.validation import FitRequest
from evalserve_service.settings import Settings
from evalserve_service.signals import QUEUE, Signals
from evalserve_service.store.datasets import DatasetStore, Source, Upload
from evalserve_service.store.packing import PLAN, RESULT, VERSIONS, pack_result, pack_table, table_sha256
from evalserve_service.store.runs import RunDocument, RunStore, document
from evalserve_service.tables.reading import read_table
from evalserve_service.validation.accept import accept
from evalserve_service.work import Accepted

Value = TypeVar("Value")

# Below this a second thread costs more than it saves.
_ROWS_WORTH_A_THREAD = 50_000
_helpers = ThreadPoolExecutor(thread_name_prefix="packing")


class Idempotency(NamedTuple):
    key: str
    request_digest: str


@dataclass(frozen=True)
class Submission:
    """What is known of a request before it is read."""

    idempotency: Idempotency | None = None
    created_at: datetime = field(default_factory=partial(datetime.now, UTC))


def _beside(compute: Callable[[pl.DataFrame], Value], table: pl.DataFrame) -> Callable[[], Value]:
    """Start `compute` on another core if the table is large. Call what is returned for its value."""
    if table.height < _ROWS_WORTH_A_THREAD:
        return partial(compute, table)
    # Two threads on one frame can deadlock between its lock and the GIL. A clone shares the data but not the lock.
    return _helpers.submit(compute, table.clone()).result


def _new_row(kind: Kind, request: RunRequest, accepted: Accepted, source: Source, digest: str) -> dict[str, Any]:
    return {
        "kind": kind,
        "status": "queued",
        "name": request.name,
        "tags": request.tags,
        "started_at": None,
        "finished_at": None,
        "fits_done": 0,
        "fits_total": accepted.fits,
        "dataset_id": source.dataset_id,
        "request": accepted.request,
        "provenance": {"versions": VERSIONS, "data_sha256": digest, "file_sha256": source.file_sha256},
        "error": None,
    }


class Submissions:
    def __init__(
        self, database: Database, signals: Signals, settings: Settings, run_store: RunStore, datasets: DatasetStore
    ) -> None:
        self._database = database
        self._signals = signals
        self._settings = settings
        self._runs = run_store
        self._datasets = datasets

    def evaluate_arrays(self, request: EvaluationRequest, submission: Submission) -> RunDocument:
        if request.runs is None:
            accepted = from_arrays(request, self._settings)
        else:
            self._settings.check("max_models", len(request.runs), "runs", "/runs")
            stored = [self._runs.stored(run_id, pointer_to("runs", i)) for i, run_id in enumerate(request.runs)]
            accepted = from_runs(request, stored, self._settings)
        return self._evaluate(request, accepted, Source(), submission)

    def evaluate_dataset(self, dataset_id: str, request: TableEvaluationRequest, submission: Submission) -> RunDocument:
        table, source = self._datasets.load(dataset_id)
        accepted = from_table(request, table, self._settings)
        del table  # the columns that the run does not use
        return self._evaluate(request, accepted, source, submission)

    def evaluate_file(self, upload: Upload, request: TableEvaluationRequest, submission: Submission) -> RunDocument:
        file_sha256 = _helpers.submit(upload.sha256)
        table, _ = read_table(upload.content, upload.filename, upload.options, self._settings)
        accepted = from_table(request, table, self._settings)
        del table
        return self._evaluate(request, accepted, Source(file_sha256=file_sha256.result()), submission)

    def validate(self, kind: Kind, request: FitRequest, submission: Submission) -> RunDocument:
        try:
            table, source = self._datasets.load(request.dataset) if request.dataset else (None, Source())
        except NotFound as error:
            raise InvalidRequest(error.detail, "/dataset") from None
        accepted = accept(request, table, self._settings)
        return self._enqueue(kind, request, accepted, source, submission, request.timeout_seconds)

    def _evaluate(
        self, request: EvaluationOptions, accepted: Accepted, source: Source, submission: Submission
    ) -> RunDocument:
        if is_heavy(accepted):
            return self._enqueue("evaluation", request, accepted, source, submission, timeout_seconds=None)
        digest = _beside(table_sha256, accepted.table)
        packed_table = _beside(pack_table, accepted.table) if request.store_predictions else None
        finished = evaluate(accepted)
        packed = pack_result(
            finished, packed_table() if packed_table and finished.predictions is accepted.table else None
        )
        row = _new_row("evaluation", request, accepted, source, digest()) | {
            "status": "succeeded",
            "started_at": submission.created_at,
            "finished_at": datetime.now(UTC),
            "fits_done": accepted.fits,
            "headline": packed.headline,
        }
        return self._store(row, accepted, packed.parts, submission)

    def _enqueue(
        self,
        kind: Kind,
        request: RunRequest,
        accepted: Accepted,
        source: Source,
        submission: Submission,
        timeout_seconds: float | None,
    ) -> RunDocument:
        digest = _beside(table_sha256, accepted.table)
        parts = {queue.INPUT: pack_table(accepted.table)}
        row = _new_row(kind, request, accepted, source, digest()) | {"timeout_seconds": timeout_seconds}
        return self._store(row, accepted, parts, submission)

    def _store(
        self, row: dict[str, Any], accepted: Accepted, parts: dict[str, bytes], submission: Submission
    ) -> RunDocument:
        key, digest = submission.idempotency or (None, None)
        row |= {"id": new_id(submission.created_at), "created_at": submission.created_at}
        row |= {"idempotency_key": key, "request_digest": digest}
        run = document(row, parts.get(RESULT))
        parts = parts | {PLAN: json.dumps(accepted.plan).encode()}
        while True:
            try:
                self._insert(row, parts)
            except runs.KeyTaken:
                # A twin of this request was stored first. Its run is the answer, unless that is already deleted.
                if submission.idempotency and (twin := self._runs.made_with_key(*submission.idempotency)):
                    return twin
            else:
                return run

    def _insert(self, row: dict[str, Any], parts: dict[str, bytes]) -> None:
        queued = row["status"] == "queued"
        with self._database.write() as connection:
            runs.insert(connection, row, parts)
            if queued:
                if sum(queue.depth(connection).values()) > self._settings.max_queued_runs:
                    raise Busy(
                        f"The queue holds its limit of {self._settings.max_queued_runs:,} unfinished runs. "
                        "Try again later, add workers, or raise EVALSERVE_MAX_QUEUED_RUNS.",
                        code="queue_full",
                    )
                queue.enqueue(connection, row["id"])
                notices.send(connection, QUEUE)
        if queued:
            self._signals.send(QUEUE)
        else:
            monitoring.run_ended(row)
