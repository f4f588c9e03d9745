"""Storing, finding and deleting runs. A run can be found only within its project."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from evalserve_db.chunks import run_parts
from evalserve_db.ids import id_prefix
from evalserve_db.keys import key_free
from evalserve_db.tables import run_tags, runs

_INSERT = runs.insert()
_IN_PROJECT = sa.select(runs).where(runs.c.project == sa.bindparam("project"))
_BY_ID = _IN_PROJECT.where(runs.c.id == sa.bindparam("id"))
_BY_KEY = _IN_PROJECT.where(runs.c.idempotency_key == sa.bindparam("key"))


def tag_digest(tag: str) -> str:
    return hashlib.sha256(tag.encode()).hexdigest()[:32]


def _search_text(row: Mapping[str, Any]) -> str | None:
    return "\n".join([row["name"] or "", *(f"{key}:{value}" for key, value in row["tags"].items())]).casefold() or None


def _insert_tags(connection: sa.Connection, row: Mapping[str, Any]) -> None:
    if digests := {tag_digest(f"{key}:{value}") for key, value in row["tags"].items()}:
        connection.execute(
            run_tags.insert(), [{"run_id": row["id"], "digest": each, "as_of": row["as_of"]} for each in digests]
        )


def insert(connection: sa.Connection, row: Mapping[str, Any], parts: Mapping[str, bytes]) -> None:
    with key_free():
        connection.execute(_INSERT, {**row, "search_text": _search_text(row)})
    _insert_tags(connection, row)
    run_parts.write(connection, row["id"], parts)


def relabel(connection: sa.Connection, row: Mapping[str, Any]) -> None:
    """Store the row's name, tags and as_of."""
    changed = {name: row[name] for name in ("name", "tags", "as_of")}
    connection.execute(runs.update().where(runs.c.id == row["id"]).values(**changed, search_text=_search_text(row)))
    connection.execute(run_tags.delete().where(run_tags.c.run_id == row["id"]))
    _insert_tags(connection, row)


def get(connection: sa.Connection, project: str, run_id: str, lock: bool = False) -> sa.RowMapping | None:
    query = _BY_ID.with_for_update() if lock else _BY_ID
    return connection.execute(query, {"project": project, "id": run_id}).mappings().first()


def with_idempotency_key(connection: sa.Connection, project: str, key: str) -> sa.RowMapping | None:
    return connection.execute(_BY_KEY, {"project": project, "key": key}).mappings().first()


@dataclass(frozen=True)
class Wanted:
    """Runs of a project whose columns hold the values in `equal`, and that have all `tags`, written as key:value.

    Each of the `terms` is in a run's name or tags, or else lists the run's kind.
    """

    project: str
    equal: Mapping[str, str]
    tags: Sequence[str] = ()
    terms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    created_after: datetime | None = None
    created_before: datetime | None = None
    as_of_after: datetime | None = None
    as_of_before: datetime | None = None

    def among(self, query: sa.Select[Any]) -> tuple[sa.Select[Any], sa.ColumnElement[str], sa.ColumnElement[datetime]]:
        """Also the id and the as_of to order by, so that a common tag's index is walked in order, and not sorted."""
        # SQLite would walk the whole project's index rather than a tag's; an expression has no index.
        project = runs.c.project.concat("") if self.tags else runs.c.project
        query = query.where(project == self.project, *(runs.c[name] == each for name, each in self.equal.items()))
        run_id, as_of = runs.c.id, runs.c.as_of
        for tag in self.tags:
            tagged = run_tags.alias()
            query = query.join(tagged, tagged.c.run_id == runs.c.id).where(tagged.c.digest == tag_digest(tag))
            run_id, as_of = tagged.c.run_id, tagged.c.as_of
        for term, kinds in self.terms.items():
            spellings = {term.casefold(), term.casefold().replace(": ", ":", 1)}  # pages show key: value
            matches = [runs.c.search_text.contains(each, autoescape=True) for each in spellings]
            query = query.where(sa.or_(*matches, *(runs.c.kind == kind for kind in kinds)))
        if self.created_after:
            query = query.where(run_id > id_prefix(self.created_after, offset=1))
        if self.created_before:
            query = query.where(run_id < id_prefix(self.created_before))
        if self.as_of_after:
            query = query.where(as_of > self.as_of_after)
        if self.as_of_before:
            query = query.where(as_of < self.as_of_before)
        return query, run_id, as_of


def newest(connection: sa.Connection, wanted: Wanted, limit: int, before_id: str | None) -> Sequence[sa.RowMapping]:
    query, run_id, _ = wanted.among(sa.select(runs))
    query = query.where(run_id < before_id) if before_id else query
    return connection.execute(query.order_by(run_id.desc()).limit(limit)).mappings().all()


def in_time(
    connection: sa.Connection, wanted: Wanted, limit: int, place: tuple[datetime, str] | None, backwards: bool = False
) -> Sequence[sa.Row[Any]]:
    """The runs that have succeeded, by as_of and id: those after `place`, or `backwards` from it, itself included."""
    # An index on the status would be chosen over those in order of time, so the headline stands for it.
    query, run_id, as_of = wanted.among(
        sa.select(runs.c.id, runs.c.name, runs.c.as_of, runs.c.headline).where(runs.c.headline.is_not(None))
    )
    if place:
        own, given = sa.tuple_(as_of, run_id), sa.tuple_(sa.literal(place[0], as_of.type), sa.literal(place[1]))
        query = query.where(own <= given if backwards else own > given)
    order = (as_of.desc(), run_id.desc()) if backwards else (as_of, run_id)
    return connection.execute(query.order_by(*order).limit(limit)).all()


def delete(connection: sa.Connection, run_id: str) -> bool:
    return connection.execute(runs.delete().where(runs.c.id == run_id)).rowcount == 1


def delete_finished_before(connection: sa.Connection, moment: datetime, most: int) -> int:
    old = sa.select(runs.c.id).where(runs.c.id < id_prefix(moment), runs.c.finished_at < moment).limit(most)
    return connection.execute(runs.delete().where(runs.c.id.in_(old))).rowcount
