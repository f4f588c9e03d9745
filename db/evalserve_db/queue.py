"""Unfinished runs as a queue: a worker claims a row for a lease, and every later write is fenced by that claim."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from evalserve_db.chunks import run_parts
from evalserve_db.tables import run_steps, runs

# The part that holds the table to work on. It is dropped when the run ends.
INPUT = "input"
# A larger outcome would not fit in one value. It is not stored, and a worker that takes over does its step again.
LARGEST_OUTCOME_BYTES = 400 * 2**20
_UNFINISHED = runs.c.due_at.is_not(None)


class _Clock(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, the only one that all workers share."""

    type = sa.Double()
    inherit_cache = True


@compiles(_Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(_Clock, "postgresql")
def _postgres_clock(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


class Lease(NamedTuple):
    run_id: str
    attempt: int


class Wanted(NamedTuple):
    """Which runs a worker would take."""

    waited: float = 0  # seconds that the run has been due, at least
    skip: Collection[str] = ()
    only_new: bool = False
    after_project: str = ""  # projects take turns, in the order of their names
    skip_projects: Collection[str] = ()


def _still_held(lease: Lease) -> sa.ColumnElement[bool]:
    return sa.and_(runs.c.id == lease.run_id, runs.c.attempt == lease.attempt, runs.c.held)


_NEXT: sa.Select[str] = (
    sa.select(runs.c.id)
    .where(runs.c.due_at <= _Clock() - sa.bindparam("waited"), runs.c.id.not_in(sa.bindparam("skip", expanding=True)))
    .where(sa.or_(~sa.bindparam("only_new", type_=sa.Boolean), runs.c.attempt == 0))
    .where(runs.c.project > sa.bindparam("after_project"))
    .where(runs.c.project.not_in(sa.bindparam("skip_projects", expanding=True)))
    .order_by(runs.c.project, runs.c.due_at)
    .limit(1)
)


# Nothing that a caller wrote: a row that cannot be read must still be claimed, so that it can fail.
_CLAIMED = (
    *("id", "kind", "project", "attempt", "lapses", "started_at"),
    *("dataset_id", "fits_total", "seconds_worked", "timeout_seconds"),
)


def enqueue(connection: sa.Connection, run_id: str) -> None:
    connection.execute(runs.update().where(runs.c.id == run_id).values(due_at=_Clock()))


def any_due(connection: sa.Connection, wanted: Wanted) -> bool:
    """Whether `claim` would find a run. An idle worker asks this, so that it takes no write lock."""
    return connection.scalar(_NEXT, wanted._replace(after_project="")._asdict()) is not None


def claim(connection: sa.Connection, seconds: float, wanted: Wanted) -> sa.RowMapping | None:
    """Lease for `seconds` the next project's wanted run that has been due longest."""
    chosen = _NEXT.with_for_update(skip_locked=True).scalar_subquery()
    update = runs.update().where(runs.c.id == chosen)
    update = update.values(
        status="running",
        started_at=sa.func.coalesce(runs.c.started_at, sa.literal(datetime.now(UTC), runs.c.started_at.type)),
        due_at=_Clock() + seconds,
        held=True,
        attempt=runs.c.attempt + 1,
        lapses=runs.c.lapses + sa.case((runs.c.held, 1), else_=0),
    )
    claiming = update.returning(*(runs.c[name] for name in _CLAIMED))
    for after in dict.fromkeys((wanted.after_project, "")):
        if row := connection.execute(claiming, wanted._replace(after_project=after)._asdict()).mappings().first():
            return row
    return None


def _never_back(fits_done: int) -> sa.ColumnElement[int]:
    return sa.case((runs.c.fits_done > fits_done, runs.c.fits_done), else_=fits_done)


def renew(connection: sa.Connection, lease: Lease, seconds: float, seconds_worked: float, fits_done: int = 0) -> bool:
    """False if the run has ended, is deleted or has gone to another worker."""
    update = runs.update().where(_still_held(lease)).values(due_at=_Clock() + seconds, seconds_worked=seconds_worked)
    return connection.execute(update.values(fits_done=_never_back(fits_done))).rowcount == 1


def count_parts(connection: sa.Connection, lease: Lease, done: int, total: int) -> None:
    """For a run that learns its size as it goes, and stores no steps."""
    update = runs.update().where(_still_held(lease), runs.c.fits_done < done)
    connection.execute(update.values(fits_done=done, fits_total=total, lapses=0))


def hand_back(connection: sa.Connection, lease: Lease, seconds_worked: float) -> None:
    update = runs.update().where(_still_held(lease))
    connection.execute(update.values(due_at=_Clock(), held=False, seconds_worked=seconds_worked))


def resume_steps(connection: sa.Connection, lease: Lease, code_version: str) -> set[int]:
    """The steps whose outcomes earlier attempts stored. Those of other code are dropped, to be done again."""
    if connection.scalar(sa.select(runs.c.id).where(_still_held(lease)).with_for_update()) is None:
        return set()
    own = run_steps.c.run_id == lease.run_id
    connection.execute(run_steps.delete().where(own, run_steps.c.code_version != code_version))
    return set(connection.scalars(sa.select(run_steps.c.step).where(own)))


def outcome(connection: sa.Connection, run_id: str, step: int, code_version: str) -> bytes | None:
    wanted = (run_steps.c.run_id == run_id, run_steps.c.step == step, run_steps.c.code_version == code_version)
    found: bytes | None = connection.scalar(sa.select(run_steps.c.outcome).where(*wanted))
    return found


def save_steps(
    connection: sa.Connection, lease: Lease, outcomes: Mapping[int, bytes], code_version: str, fits_done: int
) -> bool:
    update = runs.update().where(_still_held(lease)).values(fits_done=_never_back(fits_done), lapses=0)
    if not connection.execute(update).rowcount:
        return False
    rows = [
        {"run_id": lease.run_id, "step": step, "code_version": code_version, "outcome": outcome}
        for step, outcome in outcomes.items()
        if len(outcome) <= LARGEST_OUTCOME_BYTES
    ]
    if rows:
        # A commit whose answer was lost is tried again, so some of these may be there already.
        insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
        connection.execute(insert(run_steps).on_conflict_do_nothing(), rows)
    return True


def _end(connection: sa.Connection, run_id: str, only_if: sa.ColumnElement[bool], values: Mapping[str, Any]) -> bool:
    update = runs.update().where(only_if).values(**values, due_at=None, held=False)
    if not connection.execute(update).rowcount:
        return False
    connection.execute(run_steps.delete().where(run_steps.c.run_id == run_id))
    run_parts.delete(connection, run_id, INPUT)
    return True


def finish(connection: sa.Connection, lease: Lease, values: Mapping[str, Any], parts: Mapping[str, bytes]) -> bool:
    ended = _end(connection, lease.run_id, _still_held(lease), values)
    if ended:
        run_parts.write(connection, lease.run_id, parts)
    return ended


def cancel(connection: sa.Connection, run_id: str) -> bool:
    values = {"status": "cancelled", "finished_at": datetime.now(UTC)}
    return _end(connection, run_id, sa.and_(runs.c.id == run_id, _UNFINISHED), values)


def depth(connection: sa.Connection, project: str | None) -> dict[str, int]:
    """How many runs are queued, and how many running: of one project, or of all."""
    counts = sa.select(runs.c.status, sa.func.count()).where(runs.c.status.in_(("queued", "running")))
    counts = counts if project is None else counts.where(runs.c.project == project)
    return {"queued": 0, "running": 0} | {row[0]: row[1] for row in connection.execute(counts.group_by(runs.c.status))}


def unfinished_among(connection: sa.Connection, run_ids: Collection[str]) -> set[str]:
    return set(connection.scalars(sa.select(runs.c.id).where(_UNFINISHED, runs.c.id.in_(run_ids))))


def unfinished_run_on(connection: sa.Connection, dataset_id: str) -> str | None:
    users: sa.Select[str] = sa.select(runs.c.id).where(_UNFINISHED, runs.c.dataset_id == dataset_id)
    return connection.scalar(users.limit(1))
