"""Datasets as callers see them: uploaded files, and the built-in ones."""

from datetime import UTC, datetime
from functools import cache

from evalserve_db.ids import new_id
from evalserve_service.errors import Conflict, quoted
from evalserve_service.limits import Limits
from evalserve_service.schemas.datasets import Dataset
from evalserve_service.schemas.listings import DatasetPage
from evalserve_service.store.datasets import DatasetStore, Source
from evalserve_service.table import Table
from evalserve_service.tables.builtin import BUILT_IN, load_builtin
from evalserve_service.tables.describe import describe_columns
from evalserve_service.uploads import Upload


@cache
def _built_in(dataset_id: str) -> Dataset:
    frame = load_builtin(dataset_id)
    return Dataset(id=dataset_id, name=dataset_id, n_rows=frame.height, columns=describe_columns(frame), built_in=True)


class Datasets:
    def __init__(self, store: DatasetStore, limits: Limits) -> None:
        self._store = store
        self._limits = limits

    def add(self, upload: Upload, name: str | None) -> Dataset:
        table, columns, read_as = upload.pack(self._limits)
        now = datetime.now(UTC)
        dataset = Dataset(
            id=new_id(now),
            name=name or upload.filename.replace("\0", "")[:200] or None,
            n_rows=sum(part.n_rows for part in table.index.parts),
            columns=columns,
            read_as=read_as,
            created_at=now,
        )
        self._store.add(dataset, table, upload.sha256())
        return dataset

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
