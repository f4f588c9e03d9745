"""Storing, finding and deleting uploaded datasets. A dataset can be found only within its project."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from evalserve_db.chunks import dataset_parts
from evalserve_db.tables import datasets


def insert(connection: sa.Connection, row: Mapping[str, Any], parts: Mapping[str, bytes]) -> None:
    connection.execute(datasets.insert(), row)
    dataset_parts.write(connection, row["id"], parts)


def _in_project(project: str) -> sa.Select[Any]:
    return sa.select(datasets).where(datasets.c.project == project)


def get(connection: sa.Connection, project: str, dataset_id: str) -> sa.RowMapping | None:
    return connection.execute(_in_project(project).where(datasets.c.id == dataset_id)).mappings().first()


def newest(connection: sa.Connection, project: str, limit: int, before_id: str | None) -> Sequence[sa.RowMapping]:
    query = _in_project(project).order_by(datasets.c.id.desc()).limit(limit)
    if before_id:
        query = query.where(datasets.c.id < before_id)
    return connection.execute(query).mappings().all()


def delete(connection: sa.Connection, dataset_id: str) -> bool:
    return connection.execute(datasets.delete().where(datasets.c.id == dataset_id)).rowcount == 1
