"""Storing, finding and deleting runs. A run can be found only within its project."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from evalserve_db.chunks import run_parts
from evalserve_db.ids import id_prefix
from evalserve_db.tables import run_tags, runs

_INSERT = runs.insert()
_IN_PROJECT = sa.select(runs).where(runs.c.project == sa.bindparam("project"))
_BY_ID = _IN_PROJECT.where(runs.c.id == sa.bindparam("id"))
_BY_KEY = _IN_PROJECT.where(runs.c.idempotency_key == sa.bindparam("key"))


class KeyTaken(Exception):
    """Another run of the project has this idempotency key."""


def tag_digest(tag: str) -> str:
    return hashlib.sha256(tag.encode()).hexdigest()[:32]


def insert(connection: sa.Connection, row: Mapping[str, Any], parts: Mapping[str, bytes]) -> None:
    try:
        connection.execute(_INSERT, row)
    except sa.exc.IntegrityError as error:
        if "idempotency_key" in str(error.orig):
            raise KeyTaken from error
        raise
    if digests := {tag_digest(f"{key}:{value}") for key, value in row["tags"].items()}:
        connection.execute(run_tags.insert(), [{"run_id": row["id"], "digest": digest} for digest in digests])
    run_parts.write(connection, row["id"], parts)


def get(connection: sa.Connection, project: str, run_id: str) -> sa.RowMapping | None:
    return connection.execute(_BY_ID, {"project": project, "id": run_id}).mappings().first()


def with_idempotency_key(connection: sa.Connection, project: str, key: str) -> sa.RowMapping | None:
    return connection.execute(_BY_KEY, {"project": project, "key": key}).mappings().first()


def newest(
    connection: sa.Connection,
    project: str,
    limit: int,
    *,
    equal: Mapping[str, str],
    tags: Sequence[str] = (),
    created_after: datetime | None = None,
    created_before: datetime | None = None,
    before_id: str | None = None,
) -> Sequence[sa.RowMapping]:
    """Runs whose columns hold the values in `equal`, and that have all `tags`, each written as key:value."""
    query = _IN_PROJECT.where(*(runs.c[column] == value for column, value in equal.items()))
    order = runs.c.id
    for tag in tags:
        tagged = run_tags.alias()
        query = query.join(tagged, tagged.c.run_id == runs.c.id).where(tagged.c.digest == tag_digest(tag))
        order = tagged.c.run_id  # so that a common tag's index is walked in order, not sorted
    if created_after:
        query = query.where(order > id_prefix(created_after, offset=1))
    if created_before:
        query = query.where(order < id_prefix(created_before))
    if before_id:
        query = query.where(order < before_id)
    return connection.execute(query.order_by(order.desc()).limit(limit), {"project": project}).mappings().all()


def delete(connection: sa.Connection, run_id: str) -> bool:
    return connection.execute(runs.delete().where(runs.c.id == run_id)).rowcount == 1


def delete_finished_before(connection: sa.Connection, moment: datetime, most: int) -> int:
    old = sa.select(runs.c.id).where(runs.c.id < id_prefix(moment), runs.c.finished_at < moment).limit(most)
    return connection.execute(runs.delete().where(runs.c.id.in_(old))).rowcount
