"""Stored datasets."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy as sa

from evalserve_db import datasets, queue
from evalserve_db.chunks import dataset_parts
from evalserve_db.database import Database
from evalserve_db.ids import ID_PATTERN
from evalserve_db.keys import KeyTaken
from evalserve_service.runs.store.idempotency import Idempotency, key_columns
from evalserve_service.runs.store.packed_tables import (
    PackedTable,
    PartEntry,
    TableIndex,
    by_part_name,
    index_name,
    pack_table,
    stored_table,
    unpack_table,
)
from evalserve_service.schemas.datasets import Dataset
from evalserve_service.schemas.errors import Conflict, NotFound, did_you_mean, listed, quoted
from evalserve_service.tables.large_requests import charge
from evalserve_service.tables.table import Table

TABLE, _LISTING = "table", "listing"

Row = Mapping[Any, Any]


@dataclass(frozen=True)
class Source:
    """Where a run's data came from, if not from the request itself."""

    dataset_id: str | None = None
    file_sha256: str | None = None
    name: str | None = None  # of the dataset or the file
    n_rows: int | None = None  # of the dataset, which may grow


@dataclass(frozen=True)
class State:
    """What an append must fit, and changes."""

    dataset: Dataset
    types: pl.Schema
    n_bytes: int


def _appended(number: int) -> str:
    return f"append {number}"


def _described(row: Row) -> Dataset:
    return Dataset.model_validate({**row, "read_as": row["read_as"] or None})


def _state(row: Row) -> State:
    return State(_described(row), unpack_table(row["types"]).schema, row["n_bytes"])


def _has_appended(connection: sa.Connection, row: Row, idempotency: Idempotency) -> bool:
    if digest := datasets.digest_of_append(connection, row["id"], idempotency.key):
        idempotency.check(digest, "added rows to this dataset")
    return digest is not None


class DatasetStore:
    """The datasets of one project."""

    def __init__(self, database: Database, project: str, built_in: Sequence[str]) -> None:
        """`built_in` are ids to offer to a caller who names an unknown one."""
        self._database = database
        self._project = project
        self._built_in = built_in

    def _missing(self, dataset_id: str) -> NotFound:
        return NotFound(
            f"There is no dataset {quoted(dataset_id)}.{did_you_mean(dataset_id, self._built_in)} "
            f"GET /v1/datasets lists them; built in are {listed(self._built_in)}."
        )

    def _row(self, connection: sa.Connection, dataset_id: str, lock: bool = False) -> Row:
        row = (
            datasets.get(connection, self._project, dataset_id, lock) if re.fullmatch(ID_PATTERN, dataset_id) else None
        )
        if row is None:
            raise self._missing(dataset_id)
        return row

    def add(
        self, dataset: Dataset, content: PackedTable | bytes, file_sha256: str | None, idempotency: Idempotency | None
    ) -> Dataset:
        """With its rows, or the listing of its files. Gives a twin that was stored first under the same key."""
        blobs = {_LISTING: content} if isinstance(content, bytes) else content.blobs(TABLE)
        row = dataset.model_dump(exclude={"built_in"}) | key_columns(idempotency) | {"project": self._project}
        # These columns take no null.
        row |= {"file_sha256": file_sha256 or "", "read_as": row["read_as"] or {}}
        while True:
            try:
                with self._database.write() as connection:
                    datasets.insert(connection, row, blobs)
            except KeyTaken:
                if idempotency and (twin := self.made_with_key(idempotency)):
                    return twin
            else:
                return dataset

    def made_with_key(self, idempotency: Idempotency) -> Dataset | None:
        with self._database.read() as connection:
            if (row := datasets.with_idempotency_key(connection, self._project, idempotency.key)) is None:
                return None
        idempotency.check(row["request_digest"], f"made dataset {row['id']}")
        return _described(row)

    def get(self, dataset_id: str) -> Dataset:
        with self._database.read() as connection:
            return _described(self._row(connection, dataset_id))

    def _index(self, connection: sa.Connection, row: Row) -> TableIndex:
        """Of the rows that the dataset was made with."""
        if (stored := dataset_parts.read(connection, row["id"], index_name(TABLE))) is None:  # deleted just now
            raise self._missing(row["id"])
        return TableIndex.model_validate_json(stored)

    def table(self, dataset_id: str) -> tuple[Table | bytes, Source]:
        """The rows that are there now, which stay in the database until they are read; or the listing of its files."""
        with self._database.read() as connection:
            row = self._row(connection, dataset_id)
            if row["source"] and (listing := dataset_parts.read(connection, dataset_id, _LISTING)):
                return listing, Source(dataset_id, name=row["name"], n_rows=row["n_rows"])
            index = self._index(connection, row)
            appends = datasets.appends(connection, dataset_id, row["n_appends"]) if row["n_appends"] else ()
        entries = by_part_name(TABLE, index.parts)
        for each in appends:
            entries |= by_part_name(_appended(each.number), [PartEntry(**part) for part in each.parts])
        types = unpack_table(row["types"]).schema if appends else None
        file_sha256 = None if appends else row["file_sha256"] or None
        source = Source(dataset_id, file_sha256, row["name"], row["n_rows"])
        return stored_table(index.columns, entries, partial(self._blobs, dataset_id), types), source

    def _blobs(self, dataset_id: str, names: list[str]) -> list[bytes]:
        with self._database.read() as connection:
            charge(dataset_parts.size(connection, dataset_id, names[0]))
            found = dataset_parts.read_several(connection, [dataset_id], names)
        if len(found) < len(names):  # deleted since its row was read
            raise self._missing(dataset_id)
        return [found[dataset_id, name] for name in names]

    def state(self, dataset_id: str) -> State:
        """Until the first append, this reads the dataset's first part."""
        with self._database.read() as connection:
            if (row := self._row(connection, dataset_id))["types"]:
                return _state(row)
            if row["source"]:
                raise Conflict(
                    "This dataset is in a source, so rows cannot be appended. Add files to the source, and register "
                    "the dataset again."
                )
            index = self._index(connection, row)
        entries = by_part_name(TABLE, index.parts[:1])
        first = stored_table(index.columns, entries, partial(self._blobs, dataset_id)).read(limit=0)
        return State(_described(row), first.schema, index.n_bytes)

    def has_appended(self, dataset_id: str, idempotency: Idempotency) -> bool:
        with self._database.read() as connection:
            return _has_appended(connection, self._row(connection, dataset_id), idempotency)

    def append(
        self, before: State, table: PackedTable, grown: Callable[[State], State], idempotency: Idempotency | None
    ) -> Dataset:
        """`grown` gives the state with these rows from the state that the dataset then has, or refuses them."""
        with self._database.write() as connection:
            row = self._row(connection, before.dataset.id, lock=True)
            if idempotency and _has_appended(connection, row, idempotency):
                return _described(row)
            after, number = grown(_state(row) if row["types"] else before), row["n_appends"] + 1
            changes = after.dataset.model_dump(include={"n_rows", "columns"}) | {
                "n_appends": number,
                "n_bytes": after.n_bytes,
            }
            changes["types"] = pack_table(pl.DataFrame(schema=after.types))
            own = {
                "dataset_id": row["id"],
                "number": number,
                "parts": [part.model_dump() for part in table.index.parts],
            }
            datasets.append(
                connection, own | key_columns(idempotency), changes, by_part_name(_appended(number), table.contents)
            )
        return after.dataset

    def newest(self, limit: int, before_id: str | None, words: Sequence[str]) -> list[Dataset]:
        with self._database.read() as connection:
            rows = datasets.newest(connection, self._project, limit, before_id, words)
        return list(map(_described, rows))

    def delete(self, dataset_id: str) -> None:
        with self._database.write(freeing=True) as connection:
            self._row(connection, dataset_id)
            if run_id := queue.unfinished_run_on(connection, dataset_id):
                raise Conflict(f"Run {run_id} uses this dataset and has not ended. Wait for it, or cancel it.")
            datasets.delete(connection, dataset_id)
