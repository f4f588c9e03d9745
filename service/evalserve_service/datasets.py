"""Datasets as callers see them: uploaded files, and the built-in ones."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial

import polars as pl

from evalserve_db.ids import new_id
from evalserve_service.errors import Conflict, quoted
from evalserve_service.limits import Limits
from evalserve_service.schemas.datasets import ColumnInfo, Dataset
from evalserve_service.schemas.listings import DatasetPage
from evalserve_service.store.datasets import DatasetStore, Source, State
from evalserve_service.store.idempotency import Idempotency
from evalserve_service.table import Table
from evalserve_service.tables.appending import Types, widened
from evalserve_service.tables.builtin import BUILT_IN, load_builtin
from evalserve_service.tables.columns import column_type
from evalserve_service.tables.describe import describe_columns
from evalserve_service.tables.found import check_unpacked
from evalserve_service.uploads import InlineRows, PackedRows, Upload


@cache
def _built_in(dataset_id: str) -> Dataset:
    frame = load_builtin(dataset_id)
    return Dataset(id=dataset_id, name=dataset_id, n_rows=frame.height, columns=describe_columns(frame), built_in=True)


def _types(state: State) -> Types:
    n_rows = state.dataset.n_rows
    return {each.name: state.types[each.name] if each.n_missing < n_rows else None for each in state.dataset.columns}


class Datasets:
    def __init__(self, store: DatasetStore, limits: Limits) -> None:
        self._store = store
        self._limits = limits

    def add(self, given: Upload | InlineRows, name: str | None, idempotency: Idempotency | None = None) -> Dataset:
        if idempotency and (made := self._store.made_with_key(idempotency)):
            return made
        rows, now = given.packed(None, self._limits), datetime.now(UTC)
        dataset = Dataset(
            id=new_id(now),
            name=name or rows.name,
            n_rows=rows.table.n_rows,
            columns=rows.columns,
            read_as=rows.read_as,
            created_at=now,
        )
        return self._store.add(dataset, rows.table, given.sha256() if isinstance(given, Upload) else None, idempotency)

    def append(self, dataset_id: str, given: Upload | InlineRows, idempotency: Idempotency | None = None) -> Dataset:
        if dataset_id in BUILT_IN:
            raise Conflict(f"{quoted(dataset_id)} is built in, and takes no rows.")
        if idempotency and self._store.has_appended(dataset_id, idempotency):
            return self._store.get(dataset_id)
        before = self._store.state(dataset_id)
        if isinstance(given, Upload) and (first := before.dataset.read_as):
            # What meant a gap in the first file, and its way of writing dates, hold for later ones.
            kept = {
                name: getattr(first, name)
                for name in ("missing", "day_first")
                if getattr(given.options, name) in (None, [])
            }
            given = replace(given, options=given.options.model_copy(update=kept))
        rows = given.packed(_types(before), self._limits)
        return self._store.append(before, rows.table, partial(self._grown, rows), idempotency)

    def _grown(self, rows: PackedRows, before: State) -> State:
        n_rows, n_bytes = before.dataset.n_rows + rows.table.n_rows, before.n_bytes + rows.table.index.n_bytes
        self._limits.check("max_rows", n_rows, "rows in all", rows.pointer)
        check_unpacked(n_bytes, self._limits, rows.pointer)
        wider = widened(_types(before), rows.types, rows.pointer)
        types = pl.Schema({name: wider[name] or dtype for name, dtype in before.types.items()})
        columns = [
            ColumnInfo(
                name=old.name, type=column_type(types[old.name]), n_missing=old.n_missing + new.n_missing, note=old.note
            )
            for old, new in zip(before.dataset.columns, rows.columns, strict=True)
        ]
        return State(before.dataset.model_copy(update={"n_rows": n_rows, "columns": columns}), types, n_bytes)

    def get(self, dataset_id: str) -> Dataset:
        return _built_in(dataset_id) if dataset_id in BUILT_IN else self._store.get(dataset_id)

    def table(self, dataset_id: str) -> tuple[Table, Source]:
        if dataset_id in BUILT_IN:
            return Table.of(load_builtin(dataset_id).clone()), Source(dataset_id)  # threads must not share one frame
        return self._store.table(dataset_id)

    def page(self, limit: int, cursor: str | None) -> DatasetPage:
        """Uploads, newest first, and then the built-in datasets."""
        if cursor in BUILT_IN:
            items = [_built_in(name) for name in BUILT_IN[BUILT_IN.index(cursor) + 1 :]]
        else:
            items = self._store.newest(limit + 1, cursor) + [_built_in(name) for name in BUILT_IN]
        return DatasetPage(items=items[:limit], next=items[limit - 1].id if len(items) > limit else None)

    def delete(self, dataset_id: str) -> None:
        if dataset_id in BUILT_IN:
            raise Conflict(f"{quoted(dataset_id)} is built in, and cannot be deleted.")
        self._store.delete(dataset_id)
