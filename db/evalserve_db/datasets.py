"""Storing, finding and deleting uploaded datasets. A dataset can be found only within its project."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from evalserve_db.chunks import dataset_parts
from evalserve_db.keys import key_free
from evalserve_db.tables import dataset_appends, datasets


def insert(connection: sa.Connection, row: Mapping[str, Any], parts: Mapping[str, bytes]) -> None:
    with key_free():
        connection.execute(datasets.insert(), row)
    dataset_parts.write(connection, row["id"], parts)


def _in_project(project: str) -> sa.Select[Any]:
    return sa.select(datasets).where(datasets.c.project == project)


def get(connection: sa.Connection, project: str, dataset_id: str, lock: bool = False) -> sa.RowMapping | None:
    query = _in_project(project).where(datasets.c.id == dataset_id)
    return connection.execute(query.with_for_update() if lock else query).mappings().first()


def with_idempotency_key(connection: sa.Connection, project: str, key: str) -> sa.RowMapping | None:
    return connection.execute(_in_project(project).where(datasets.c.idempotency_key == key)).mappings().first()


def append(
    connection: sa.Connection, row: Mapping[str, Any], changes: Mapping[str, Any], parts: Mapping[str, bytes]
) -> None:
    """`row` is the append's, and `changes` are to the dataset's, which the caller has locked."""
    connection.execute(dataset_appends.insert(), row)
    connection.execute(datasets.update().where(datasets.c.id == row["dataset_id"]).values(**changes))
    dataset_parts.write(connection, row["dataset_id"], parts)


def appends(connection: sa.Connection, dataset_id: str, count: int) -> Sequence[sa.Row[Any, Any]]:
    """The first so many, in order."""
    own = sa.select(dataset_appends.c.number, dataset_appends.c.parts).where(dataset_appends.c.dataset_id == dataset_id)
    return connection.execute(own.order_by(dataset_appends.c.number).limit(count)).all()


def digest_of_append(connection: sa.Connection, dataset_id: str, key: str) -> str | None:
    own = (dataset_appends.c.dataset_id == dataset_id, dataset_appends.c.idempotency_key == key)
    digest: str | None = connection.scalar(sa.select(dataset_appends.c.request_digest).where(*own))
    return digest


def newest(
    connection: sa.Connection, project: str, limit: int, before_id: str | None, words: Sequence[str]
) -> Sequence[sa.RowMapping]:
    """Those whose names hold all `words`."""
    query = _in_project(project).order_by(datasets.c.id.desc()).limit(limit)
    query = query.where(*(datasets.c.name.icontains(word, autoescape=True) for word in words))
    if before_id:
        query = query.where(datasets.c.id < before_id)
    return connection.execute(query).mappings().all()


def delete(connection: sa.Connection, dataset_id: str) -> bool:
    return connection.execute(datasets.delete().where(datasets.c.id == dataset_id)).rowcount == 1
