"""Reading, listing, cancelling and deleting runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from evalserve_db import notices, queue, runs
from evalserve_db.chunks import run_parts
from evalserve_db.database import Database
from evalserve_db.ids import ID_PATTERN
from evalserve_service import monitoring
from evalserve_service.errors import Conflict, InvalidRequest, NotFound, quoted
from evalserve_service.schemas.predictions import Layout, PredictionTable
from evalserve_service.schemas.runs import RunBase, RunQuery
from evalserve_service.signals import Signals
from evalserve_service.store import format_0001
from evalserve_service.store.large_requests import charge
from evalserve_service.store.packing import LAYOUT, PLAN, PREDICTIONS, RESULT, unpack_table
from evalserve_service.table import Table
from evalserve_service.work import StoredRun

Row = Mapping[Any, Any]


@dataclass(frozen=True)
class RunDocument:
    id: str
    status: str
    body: bytes  # the run as JSON

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


def _fields(row: Row) -> dict[str, Any]:
    return {**row, "progress": {"done": row["fits_done"], "total": row["fits_total"]}}


def document(row: Row, result: bytes | None) -> RunDocument:
    """The result is JSON already, and is spliced in without being parsed."""
    opening = RunBase.model_validate(_fields(row)).model_dump_json().encode().removesuffix(b"}")
    return RunDocument(row["id"], row["status"], b"".join((opening, b',"result":', result or b"null", b"}")))


def _missing(run_id: str) -> NotFound:
    return NotFound(f"There is no run {quoted(run_id)}. GET /v1/runs lists them.")


def _row(connection: sa.Connection, run_id: str) -> Row:
    row = runs.get(connection, run_id) if re.fullmatch(ID_PATTERN, run_id) else None
    if row is None:
        raise _missing(run_id)
    return row


def _part(connection: sa.Connection, run_id: str, name: str) -> bytes:
    content = run_parts.read(connection, run_id, name)
    if content is None:  # deleted since its row was read
        raise _missing(run_id)
    return content


def _document(connection: sa.Connection, row: Row) -> RunDocument:
    return document(row, _part(connection, row["id"], RESULT) if row["status"] == "succeeded" else None)


def _predictions(connection: sa.Connection, row: Row) -> bytes:
    if row["status"] != "succeeded":
        raise Conflict(f"The status of run {row['id']} is {row['status']}; only a succeeded run has predictions.")
    charge(run_parts.size(connection, row["id"], PREDICTIONS))
    content = run_parts.read(connection, row["id"], PREDICTIONS)
    if content is None:
        raise NotFound(
            f"Run {row['id']} holds no predictions: they were deleted, store_predictions was false, "
            "or the run is a curve.",
            code="no_predictions",
        )
    return content


class RunStore:
    def __init__(self, database: Database, signals: Signals) -> None:
        self._database = database
        self._signals = signals

    def get(self, run_id: str) -> RunDocument:
        with self._database.read() as connection:
            return _document(connection, _row(connection, run_id))

    def made_with_key(self, key: str, request_digest: str) -> RunDocument | None:
        """The run that an earlier request with this idempotency key made."""
        with self._database.read() as connection:
            row = runs.with_idempotency_key(connection, key)
            if row is not None and row["request_digest"] != request_digest:
                raise InvalidRequest(
                    f"This Idempotency-Key made run {row['id']} from a different request. Use a new key.",
                    code="idempotency_key_reused",
                )
            return None if row is None else _document(connection, row)

    def page(self, wanted: RunQuery) -> dict[str, Any]:
        """The runs as `items`, each with its headline, and the cursor of the `next` page."""
        with self._database.read() as connection:
            rows = runs.newest(
                connection,
                wanted.limit + 1,
                equal=wanted.model_dump(include={"kind", "status", "name"}, exclude_none=True),
                tags=wanted.tag,
                created_after=wanted.created_after,
                created_before=wanted.created_before,
                before_id=wanted.cursor,
            )
        items = [_fields(row) for row in rows[: wanted.limit]]
        return {"items": items, "next": items[-1]["id"] if len(rows) > wanted.limit else None}

    def cancel(self, run_id: str) -> RunDocument:
        with self._database.write() as connection:
            cancelled_now = queue.cancel(connection, _row(connection, run_id)["id"])
            row = _row(connection, run_id)
            if row["status"] != "cancelled":
                raise Conflict(f"Run {run_id} has already {row['status']}, so it cannot be cancelled.")
            notices.send(connection, run_id)
        self._signals.send(run_id)
        if cancelled_now:
            monitoring.run_ended(row)
        return document(row, None)

    def delete(self, run_id: str) -> None:
        with self._database.write() as connection:
            runs.delete(connection, _row(connection, run_id)["id"])
            notices.send(connection, run_id)
        self._signals.send(run_id)

    def with_predictions(self, run_id: str) -> StoredRun:
        with self._database.read() as connection:
            row = _row(connection, run_id)
            content, layout = _predictions(connection, row), run_parts.read(connection, run_id, LAYOUT)
            plan = b"" if layout else _part(connection, run_id, PLAN)
        frame = unpack_table(content)
        if layout:
            return StoredRun(run_id, row["name"], PredictionTable(Layout.model_validate_json(layout), Table.of(frame)))
        return StoredRun(run_id, row["name"], format_0001.current_predictions(plan, frame))

    def delete_predictions(self, run_id: str) -> None:
        with self._database.write() as connection:
            if _row(connection, run_id)["finished_at"] is None:
                raise Conflict(f"Run {run_id} has not ended. Wait for it, or cancel it.")
            run_parts.delete(connection, run_id, PREDICTIONS)

    def queue_depth(self) -> dict[str, int]:
        with self._database.read() as connection:
            return queue.depth(connection)
