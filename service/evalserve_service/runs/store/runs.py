"""Reading, listing, cancelling and deleting runs."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from evalserve_db import notices, queue, runs
from evalserve_db.chunks import run_parts
from evalserve_db.database import Database
from evalserve_db.ids import ID_PATTERN
from evalserve_service.evaluation.run_schemas import Provenance, RunBase
from evalserve_service.evaluation.used_thresholds import thresholds_of
from evalserve_service.evaluation.work import PredictionTable, StoredRun, UsedThreshold
from evalserve_service.runs import monitoring
from evalserve_service.runs.queries import RunChoice, RunPatch, RunQuery
from evalserve_service.runs.signals import Signals
from evalserve_service.runs.store.idempotency import Idempotency
from evalserve_service.runs.store.packed_tables import TableIndex, by_part_name, index_name, stored_table
from evalserve_service.runs.store.packing import LAYOUT, PLAN, PREDICTIONS, REQUEST, RESULT
from evalserve_service.schemas.base import MOST_TAGS
from evalserve_service.schemas.errors import Changed, Conflict, InvalidRequest, NotFound, quoted
from evalserve_service.schemas.predictions import Layout
from evalserve_service.tables.large_requests import charge

Row = Mapping[Any, Any]

_LONGEST_LISTED_FIELD_BYTES = 2**16
_ABRIDGED = "abridged"


@dataclass(frozen=True)
class RunDocument:
    id: str
    status: str
    body: bytes  # the run as JSON
    version: str  # it changes with the body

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
    body = b"".join((opening, b',"result":', result or b"null", b"}"))
    return RunDocument(row["id"], row["status"], body, hashlib.sha256(opening).hexdigest()[:32])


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


def wanted_runs(project: str, choice: RunChoice) -> runs.Wanted:
    equal = choice.model_dump(include={"kind", "status", "name"}, exclude_none=True)
    times = choice.created_after, choice.created_before, choice.as_of_after, choice.as_of_before
    return runs.Wanted(project, equal, choice.tag, choice.terms(), *times)


def _patched(row: Row, patch: RunPatch) -> dict[str, Any]:
    changes = patch.model_dump(exclude_unset=True)
    if "tags" in changes:
        merged = {} if patch.tags is None else row["tags"] | patch.tags
        changes["tags"] = {key: value for key, value in merged.items() if value is not None}
        if len(changes["tags"]) > MOST_TAGS:
            raise InvalidRequest(f"A run has at most {MOST_TAGS} tags. To remove one, send null for it.", "/tags")
    changed = {**row, **changes}
    return changed | {"as_of": changed["as_of"] or row["created_at"]}


class RunStore:
    """The runs of one project."""

    def __init__(self, database: Database, signals: Signals, project: str) -> None:
        self._database = database
        self._signals = signals
        self.project = project

    def _row(self, connection: sa.Connection, run_id: str, lock: bool = False) -> Row:
        row = runs.get(connection, self.project, run_id, lock) if re.fullmatch(ID_PATTERN, run_id) else None
        if row is None:
            raise _missing(run_id)
        return row

    def _row_to_change(self, connection: sa.Connection, run_id: str, versions: Sequence[str] | None) -> Row:
        """It must be one of these `versions`, if any are given."""
        row = self._row(connection, run_id, lock=True)
        if versions is not None and _document(connection, row).version not in versions:
            raise Changed(f"Run {run_id} has changed since you read it. Get it again, and repeat your change.")
        return row

    def get(self, run_id: str) -> RunDocument:
        with self._database.read() as connection:
            return _document(connection, self._row(connection, run_id))

    def made_with_key(self, idempotency: Idempotency) -> RunDocument | None:
        """The run that an earlier request with this idempotency key made."""
        with self._database.read() as connection:
            row = runs.with_idempotency_key(connection, self.project, idempotency.key)
            if row is not None:
                idempotency.check(row["request_digest"], f"made run {row['id']}")
            try:
                return None if row is None else _document(connection, row)
            except NotFound:  # deleted just now, which frees the key
                return None

    def page(self, wanted: RunQuery) -> dict[str, Any]:
        """The runs as `items`, each with its headline, and the cursor of the `next` page."""
        with self._database.read() as connection:
            rows = runs.newest(connection, wanted_runs(self.project, wanted), wanted.limit + 1, wanted.cursor)
        items = [_fields(row) for row in rows[: wanted.limit]]
        return {"items": items, "next": items[-1]["id"] if len(rows) > wanted.limit else None}

    def patch(self, run_id: str, patch: RunPatch, versions: Sequence[str] | None = None) -> RunDocument:
        with self._database.write() as connection:
            runs.relabel(connection, row := _patched(self._row_to_change(connection, run_id, versions), patch))
            return _document(connection, row)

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

    def delete(self, run_id: str, versions: Sequence[str] | None = None) -> None:
        with self._database.write(freeing=True) as connection:
            runs.delete(connection, self._row_to_change(connection, run_id, versions)["id"])
            notices.send(connection, run_id)
        self._signals.send(run_id)

    def with_predictions(self, run_id: str) -> StoredRun:
        """They stay in the database until they are read."""
        with self._database.read() as connection:
            row = self._row(connection, run_id)
            if row["status"] != "succeeded":
                raise Conflict(f"The status of run {run_id} is {row['status']}; only a succeeded run has predictions.")
            index, layout = (run_parts.read(connection, run_id, name) for name in (index_name(PREDICTIONS), LAYOUT))
        if not (index and layout):
            raise _no_predictions(run_id)
        listed = TableIndex.model_validate_json(index)
        table = stored_table(listed.columns, by_part_name(PREDICTIONS, listed.parts), partial(self._blobs, run_id))
        predictions = PredictionTable(Layout.model_validate_json(layout), table)
        return StoredRun(
            run_id, row["name"], predictions, row["request"], row["as_of"], Provenance(**row["provenance"])
        )

    def thresholds(self, run_id: str) -> dict[str, UsedThreshold]:
        """They come from the result, so the run need not have kept its predictions."""
        if (run := self.get(run_id)).status != "succeeded":
            raise Conflict(f"The status of run {run_id} is {run.status}; only a succeeded run has thresholds.")
        return thresholds_of(run.body)

    def listed(self, run_ids: Sequence[str]) -> list[dict[str, Any]]:
        """Those that exist, as a page has them."""
        with self._database.read() as connection:
            rows = (runs.get(connection, self.project, each) for each in run_ids if re.fullmatch(ID_PATTERN, each))
            return [_fields(row) for row in rows if row]

    def plan(self, run_id: str) -> bytes | None:
        """Only a run that was queued has one."""
        with self._database.read() as connection:
            return run_parts.read(connection, self._row(connection, run_id)["id"], PLAN)

    def has_predictions(self, run_id: str) -> bool:
        with self._database.read() as connection:
            return run_parts.size(connection, self._row(connection, run_id)["id"], PREDICTIONS) > 0

    def _blobs(self, run_id: str, names: list[str]) -> list[bytes]:
        with self._database.read() as connection:
            charge(run_parts.size(connection, run_id, names[0]))
            found = run_parts.read_several(connection, [run_id], names)
        if len(found) < len(names):
            raise _no_predictions(run_id)
        return [found[run_id, name] for name in names]

    def delete_predictions(self, run_id: str) -> None:
        with self._database.write(freeing=True) as connection:
            if self._row(connection, run_id)["finished_at"] is None:
                raise Conflict(f"Run {run_id} has not ended. Wait for it, or cancel it.")
            run_parts.delete(connection, run_id, PREDICTIONS)
