"""Storing, finding and deleting uploaded datasets."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from evalserve_db.chunks import dataset_parts
from evalserve_db.tables import datasets


def insert(connection: sa.Connection, row: Mapping[str, Any], parts: Mapping[str, bytes]) -> None:
    connection.execute(datasets.insert(), row)
    dataset_parts.write(connection, row["id"], parts)


def get(connection: sa.Connection, dataset_id: str) -> sa.RowMapping | None:
    return connection.execute(sa.select(datasets).where(datasets.c.id == dataset_id)).mappings().first()


def newest(connection: sa.Connection, limit: int, before_id: str | None) -> Sequence[sa.RowMapping]:
    query = sa.select(datasets).order_by(datasets.c.id.desc()).limit(limit)
    if before_id:
        query = query.where(datasets.c.id < before_id)
    return connection.execute(query).mappings().all()


def delete(connection: sa.Connection, dataset_id: str) -> bool:
    return connection.execute(datasets.delete().where(datasets.c.id == dataset_id)).rowcount == 1
