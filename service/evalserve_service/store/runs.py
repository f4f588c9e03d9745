"""Reading, listing, cancelling and deleting runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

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
from evalserve_service.store.packed_tables import TableIndex, index_name, stored_table, unpack_table
from evalserve_service.store.packing import LAYOUT, PLAN, PREDICTIONS, REQUEST, RESULT
from evalserve_service.table import Table
from evalserve_service.work import StoredRun

Row = Mapping[Any, Any]

_LONGEST_LISTED_FIELD_BYTES = 2**16
_ABRIDGED = "abridged"


@dataclass(frozen=True)
class RunDocument:
    id: str
    status: str
    body: bytes  # the run as JSON

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


def abridged(request: dict[str, Any]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the run's row holds of its request, and so a list shows; and a part with the whole, if that is more."""
    if len(whole := to_json(request)) <= _LONGEST_LISTED_FIELD_BYTES:
        return request, {}
    long = [name for name, value in request.items() if len(to_json(value)) > _LONGEST_LISTED_FIELD_BYTES]
    return (request | dict.fromkeys(long) | {_ABRIDGED: long}, {REQUEST: whole}) if long else (request, {})


def _fields(row: Row) -> dict[str, Any]:
    return {**row, "progress": {"done": row["fits_done"], "total": row["fits_total"]}}


def document(row: Row, result: bytes | None) -> RunDocument:
    """The result is JSON already, and is spliced in without being parsed."""
    opening = RunBase.model_validate(_fields(row)).model_dump_json().encode().removesuffix(b"}")
    return RunDocument(row["id"], row["status"], b"".join((opening, b',"result":', result or b"null", b"}")))


def _missing(run_id: str) -> NotFound:
    return NotFound(f"There is no run {quoted(run_id)}. GET /v1/runs lists them.")


def _document(connection: sa.Connection, row: Row) -> RunDocument:
    result = None
    if row["status"] == "succeeded":
        if (result := run_parts.read(connection, row["id"], RESULT)) is None:  # deleted since its row was read
            raise _missing(row["id"])
        charge(len(result))
    if _ABRIDGED in row["request"] and (whole := run_parts.read(connection, row["id"], REQUEST)):
        row = {**row, "request": from_json(whole)}
    return document(row, result)


def _no_predictions(run_id: str) -> NotFound:
    return NotFound(
        f"Run {run_id} holds no predictions: they were deleted, store_predictions was false, or the run is a curve.",
        code="no_predictions",
    )


class RunStore:
    """The runs of one project."""

    def __init__(self, database: Database, signals: Signals, project: str) -> None:
        self._database = database
        self._signals = signals
        self.project = project

    def _row(self, connection: sa.Connection, run_id: str) -> Row:
        row = runs.get(connection, self.project, run_id) if re.fullmatch(ID_PATTERN, run_id) else None
        if row is None:
            raise _missing(run_id)
        return row

    def get(self, run_id: str) -> RunDocument:
        with self._database.read() as connection:
            return _document(connection, self._row(connection, run_id))

    def made_with_key(self, key: str, request_digest: str) -> RunDocument | None:
        """The run that an earlier request with this idempotency key made."""
        with self._database.read() as connection:
            row = runs.with_idempotency_key(connection, self.project, key)
            if row is not None and row["request_digest"] != request_digest:
                raise InvalidRequest(
                    f"This Idempotency-Key made run {row['id']} from a different request. Use a new key.",
                    code="idempotency_key_reused",
                )
            try:
                return None if row is None else _document(connection, row)
            except NotFound:  # deleted just now, which frees the key
                return None

    def page(self, wanted: RunQuery) -> dict[str, Any]:
        """The runs as `items`, each with its headline, and the cursor of the `next` page."""
        with self._database.read() as connection:
            rows = runs.newest(
                connection,
                self.project,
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
        with self._database.write(freeing=True) as connection:
            cancelled_now = queue.cancel(connection, self._row(connection, run_id)["id"])
            row = self._row(connection, run_id)
            if row["status"] != "cancelled":
                raise Conflict(f"Run {run_id} has already {row['status']}, so it cannot be cancelled.")
            notices.send(connection, run_id)
            cancelled = _document(connection, row)
        self._signals.send(run_id)
        if cancelled_now:
            monitoring.run_ended(row)
        return cancelled

    def delete(self, run_id: str) -> None:
        with self._database.write(freeing=True) as connection:
            runs.delete(connection, self._row(connection, run_id)["id"])
            notices.send(connection, run_id)
        self._signals.send(run_id)

    def with_predictions(self, run_id: str) -> StoredRun:
        """They stay in the database until they are read, unless they are of a format without an index."""
        with self._database.read() as connection:
            row = self._row(connection, run_id)
            if row["status"] != "succeeded":
                raise Conflict(f"The status of run {run_id} is {row['status']}; only a succeeded run has predictions.")
            index, layout = (run_parts.read(connection, run_id, name) for name in (index_name(PREDICTIONS), LAYOUT))
            plan = None if layout else run_parts.read(connection, run_id, PLAN)
        if index:
            table = stored_table(PREDICTIONS, TableIndex.model_validate_json(index), partial(self._blob, run_id))
        else:
            table = Table.of(frame := unpack_table(self._blob(run_id, PREDICTIONS)))
            charge(int(frame.estimated_size()))
        if layout:
            return StoredRun(run_id, row["name"], PredictionTable(Layout.model_validate_json(layout), table))
        if plan is None:  # deleted since its row was read
            raise _missing(run_id)
        return StoredRun(run_id, row["name"], format_0001.current_predictions(plan, table.read()))

    def _blob(self, run_id: str, name: str) -> bytes:
        with self._database.read() as connection:
            charge(run_parts.size(connection, run_id, name))
            content = run_parts.read(connection, run_id, name)
        if content is None:
            raise _no_predictions(run_id)
        return content

    def delete_predictions(self, run_id: str) -> None:
        with self._database.write(freeing=True) as connection:
            if self._row(connection, run_id)["finished_at"] is None:
                raise Conflict(f"Run {run_id} has not ended. Wait for it, or cancel it.")
            run_parts.delete(connection, run_id, PREDICTIONS)
