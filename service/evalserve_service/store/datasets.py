"""Stored datasets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from evalserve_db import datasets, queue
from evalserve_db.chunks import dataset_parts
from evalserve_db.database import Database
from evalserve_db.ids import ID_PATTERN
from evalserve_service.errors import Conflict, NotFound, did_you_mean, listed, quoted
from evalserve_service.schemas.datasets import Dataset
from evalserve_service.store.large_requests import charge
from evalserve_service.store.packed_tables import PackedTable, PartEntry, TableIndex, index_name, stored_table
from evalserve_service.table import Table

_TABLE = "table"


@dataclass(frozen=True)
class Source:
    """Where a run's data came from, if not from the request itself."""

    dataset_id: str | None = None
    file_sha256: str | None = None


def _index_of_one_part(row: Mapping[Any, Any]) -> TableIndex:
    part = PartEntry(n_rows=row["n_rows"], column_bytes=[8 * row["n_rows"]] * len(row["columns"]))
    return TableIndex(columns=[column["name"] for column in row["columns"]], parts=[part])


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

    def _row(self, connection: sa.Connection, dataset_id: str) -> Mapping[Any, Any]:
        row = datasets.get(connection, self._project, dataset_id) if re.fullmatch(ID_PATTERN, dataset_id) else None
        if row is None:
            raise self._missing(dataset_id)
        return row

    def add(self, dataset: Dataset, table: PackedTable, file_sha256: str) -> None:
        row = dataset.model_dump(exclude={"built_in"}) | {"file_sha256": file_sha256, "project": self._project}
        with self._database.write() as connection:
            datasets.insert(connection, row, table.blobs(_TABLE))

    def get(self, dataset_id: str) -> Dataset:
        with self._database.read() as connection:
            return Dataset.model_validate(dict(self._row(connection, dataset_id)))

    def table(self, dataset_id: str) -> tuple[Table, Source]:
        """Its rows stay in the database until they are read."""
        with self._database.read() as connection:
            row = self._row(connection, dataset_id)
            stored = dataset_parts.read(connection, dataset_id, index_name(_TABLE))
        index = TableIndex.model_validate_json(stored) if stored else _index_of_one_part(row)
        return stored_table(_TABLE, index, partial(self._blob, dataset_id)), Source(dataset_id, row["file_sha256"])

    def _blob(self, dataset_id: str, name: str) -> bytes:
        with self._database.read() as connection:
            charge(dataset_parts.size(connection, dataset_id, name))
            content = dataset_parts.read(connection, dataset_id, name)
        if content is None:  # deleted since its row was read
            raise self._missing(dataset_id)
        return content

    def newest(self, limit: int, before_id: str | None) -> list[Dataset]:
        with self._database.read() as connection:
            rows = datasets.newest(connection, self._project, limit, before_id)
        return [Dataset.model_validate(dict(row)) for row in rows]

    def delete(self, dataset_id: str) -> None:
        with self._database.write(freeing=True) as connection:
            self._row(connection, dataset_id)
            if run_id := queue.unfinished_run_on(connection, dataset_id):
                raise Conflict(f"Run {run_id} uses this dataset and has not ended. Wait for it, or cancel it.")
            datasets.delete(connection, dataset_id)
