"""Datasets as callers see them: uploaded files, paths in sources, and the built-in ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial

import msgspec
import polars as pl

from evalserve_db.ids import new_id
from evalserve_service.runs.sources.listing import Listing, list_path
from evalserve_service.runs.sources.roots import Root
from evalserve_service.runs.sources.table import SourceTable
from evalserve_service.runs.store.datasets import DatasetStore, Source, State
from evalserve_service.runs.store.idempotency import Idempotency
from evalserve_service.runs.uploads import InlineRows, PackedRows, Upload
from evalserve_service.schemas.datasets import ColumnInfo, Dataset, DatasetPage, SourceDataset
from evalserve_service.schemas.errors import Conflict, InvalidRequest, listed, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.appending import Types, refuse_lost_digits, widened
from evalserve_service.tables.builtin import BUILT_IN, load_builtin
from evalserve_service.tables.columns import as_plain_text, column_type
from evalserve_service.tables.describe import describe_columns
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.table import Table


@cache
def _built_in(dataset_id: str) -> Dataset:
    frame = load_builtin(dataset_id)
    return Dataset(id=dataset_id, name=dataset_id, n_rows=frame.height, columns=describe_columns(frame), built_in=True)


def _types(state: State) -> Types:
    """Later rows need not keep to an ordered category, which so becomes text."""
    n_rows, types = (
        state.dataset.n_rows,
        {column.name: as_plain_text(column).dtype for column in state.types.to_frame()},
    )
    return {each.name: types[each.name] if each.n_missing < n_rows else None for each in state.dataset.columns}


class Datasets:
    def __init__(self, store: DatasetStore, limits: Limits, sources: Mapping[str, str]) -> None:
        """`sources` are the roots that the project may use."""
        self._store = store
        self._limits = limits
        self.sources = sources

    def _root(self, name: str, pointer: str | None) -> Root:
        if name not in self.sources:
            known = (
                f"There are {listed(self.sources)}."
                if self.sources
                else "The operator names them in EVALSERVE_SOURCES."
            )
            raise InvalidRequest(f"There is no source {quoted(name)}. {known}", pointer)
        return Root(name, self.sources[name])

    def _register(self, asked: SourceDataset, idempotency: Idempotency | None) -> Dataset:
        listing, columns = list_path(self._root(asked.source, "/source"), asked.path, self._limits)
        dataset = Dataset(
            id=new_id(now := datetime.now(UTC)),
            name=asked.name or f"{asked.source}/{asked.path}"[-200:],
            n_rows=sum(sum(file.row_groups) for file in listing.files),
            columns=columns,
            source=asked.source,
            path=asked.path,
            created_at=now,
        )
        return self._store.add(dataset, msgspec.msgpack.encode(listing), None, idempotency)

    def add(self, given: Upload | InlineRows, name: str | None, idempotency: Idempotency | None = None) -> Dataset:
        if idempotency and (made := self._store.made_with_key(idempotency)):
            return made
        if isinstance(given, InlineRows) and (asked := given.as_source(self._limits)):
            return self._register(asked, idempotency)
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
            raise Conflict(f"{quoted(dataset_id)} is built in, so rows cannot be added to it.")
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
        rows = given.packed(types := _types(before), self._limits)
        # Whole numbers that become fractions are rare, and only then are the stored rows read.
        wider = widened(types, rows.types, rows.pointer)
        if changed := [name for name, old in types.items() if old and old.is_integer() and wider[name] == pl.Float64]:
            for column in self.table(dataset_id)[0].read(changed):
                refuse_lost_digits(column, rows.pointer)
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
            frame = load_builtin(dataset_id).clone()  # threads must not share one
            return Table.of(frame), Source(dataset_id, name=dataset_id, n_rows=frame.height)
        table, source = self._store.table(dataset_id)
        if isinstance(table, bytes):
            listing = msgspec.msgpack.decode(table, type=Listing)
            table = SourceTable.listed(self._root(listing.source, None), listing, self._limits)
        return table, source

    def page(self, limit: int, cursor: str | None, words: Sequence[str] = ()) -> DatasetPage:
        """Uploads, newest first, and then the built-in datasets; of those whose names hold all `words`."""
        later = BUILT_IN[BUILT_IN.index(cursor) + 1 :] if cursor in BUILT_IN else BUILT_IN
        items = [] if cursor in BUILT_IN else self._store.newest(limit + 1, cursor, words)
        items += [_built_in(name) for name in later if all(word.casefold() in name for word in words)]
        return DatasetPage(items=items[:limit], next=items[limit - 1].id if len(items) > limit else None)

    def delete(self, dataset_id: str) -> None:
        if dataset_id in BUILT_IN:
            raise Conflict(f"{quoted(dataset_id)} is built in, and cannot be deleted.")
        self._store.delete(dataset_id)
