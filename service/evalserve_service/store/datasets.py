"""Uploaded and built-in datasets."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

import polars as pl
import sqlalchemy as sa

from evalserve_db import datasets, queue
from evalserve_db.chunks import dataset_parts
from evalserve_db.database import Database
from evalserve_db.ids import ID_PATTERN, new_id
from evalserve_service.errors import Conflict, NotFound, listed, quoted
from evalserve_service.limits import Limits
from evalserve_service.schemas.datasets import Dataset, ReadOptions
from evalserve_service.schemas.listings import DatasetPage
from evalserve_service.store.large_requests import charge
from evalserve_service.store.packing import pack_table, unpack_table
from evalserve_service.tables.builtin import BUILT_IN, load_builtin
from evalserve_service.tables.describe import describe_columns
from evalserve_service.tables.reading import read_table

_TABLE = "table"


@dataclass(frozen=True)
class Upload:
    content: bytes
    filename: str
    options: ReadOptions

    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class Source:
    """Where a run's data came from, if not from the request itself."""

    dataset_id: str | None = None
    file_sha256: str | None = None


@cache
def _built_in(dataset_id: str) -> Dataset:
    table = load_builtin(dataset_id)
    return Dataset(id=dataset_id, name=dataset_id, n_rows=table.height, columns=describe_columns(table), built_in=True)


def _missing(dataset_id: str) -> NotFound:
    return NotFound(
        f"There is no dataset {quoted(dataset_id)}. GET /v1/datasets lists them; built in are {listed(BUILT_IN)}."
    )


def _row(connection: sa.Connection, dataset_id: str) -> Mapping[Any, Any]:
    row = datasets.get(connection, dataset_id) if re.fullmatch(ID_PATTERN, dataset_id) else None
    if row is None:
        raise _missing(dataset_id)
    return row


class DatasetStore:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database = database
        self._limits = limits

    def add(self, upload: Upload, name: str | None) -> Dataset:
        table, read_as = read_table(upload.content, upload.filename, upload.options, self._limits)
        now = datetime.now(UTC)
        dataset = Dataset(
            id=new_id(now),
            name=name or upload.filename.replace("\0", "")[:200] or None,
            n_rows=table.height,
            columns=describe_columns(table),
            read_as=read_as,
            created_at=now,
        )
        row = dataset.model_dump(exclude={"built_in"}) | {"file_sha256": upload.sha256()}
        parts = {_TABLE: pack_table(table)}
        with self._database.write() as connection:
            datasets.insert(connection, row, parts)
        return dataset

    def get(self, dataset_id: str) -> Dataset:
        if dataset_id in BUILT_IN:
            return _built_in(dataset_id)
        with self._database.read() as connection:
            return Dataset.model_validate(dict(_row(connection, dataset_id)))

    def load(self, dataset_id: str) -> tuple[pl.DataFrame, Source]:
        if dataset_id in BUILT_IN:
            return load_builtin(dataset_id).clone(), Source(dataset_id)  # threads must not share one frame
        with self._database.read() as connection:
            row = _row(connection, dataset_id)
            charge(dataset_parts.size(connection, dataset_id, _TABLE))
            content = dataset_parts.read(connection, dataset_id, _TABLE)
        if content is None:  # deleted since its row was read
            raise _missing(dataset_id)
        return unpack_table(content), Source(dataset_id, row["file_sha256"])

    def page(self, limit: int, cursor: str | None) -> DatasetPage:
        """Uploads, newest first, and then the built-in datasets."""
        if cursor in BUILT_IN:
            items = [_built_in(name) for name in BUILT_IN[BUILT_IN.index(cursor) + 1 :]]
        else:
            with self._database.read() as connection:
                rows = datasets.newest(connection, limit + 1, cursor)
            items = [Dataset.model_validate(dict(row)) for row in rows] + [_built_in(name) for name in BUILT_IN]
        return DatasetPage(items=items[:limit], next=items[limit - 1].id if len(items) > limit else None)

    def delete(self, dataset_id: str) -> None:
        if dataset_id in BUILT_IN:
            raise Conflict(f"{quoted(dataset_id)} is built in, and cannot be deleted.")
        with self._database.write() as connection:
            _row(connection, dataset_id)
            if run_id := queue.unfinished_run_on(connection, dataset_id):
                raise Conflict(f"Run {run_id} uses this dataset and has not ended. Wait for it, or cancel it.")
            datasets.delete(connection, dataset_id)
