"""The schema. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime

import sqlalchemy as sa


class UtcDateTime(sa.TypeDecorator[datetime]):
    """SQLite keeps no time zone, and Postgres answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


Json = sa.JSON(none_as_null=True)
metadata = sa.MetaData()

DEFAULT_PROJECT = "default"

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("started_at", UtcDateTime),
    sa.Column("finished_at", UtcDateTime),
    sa.Column("fits_done", sa.Integer, nullable=False),
    sa.Column("fits_total", sa.Integer, nullable=False),
    sa.Column("dataset_id", sa.Text),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("request_digest", sa.Text),
    # When a worker may next claim the run, in seconds on the database's clock: now for a queued run, the end of
    # the lease for a held one, and null once it has ended.
    sa.Column("due_at", sa.Double),
    sa.Column("held", sa.Boolean, nullable=False, server_default=sa.false()),
    # Counts claims. A worker's write names its attempt, so a worker that has been replaced writes nothing.
    sa.Column("attempt", sa.Integer, nullable=False, server_default="0"),
    # Leases that ran out since the run last made progress.
    sa.Column("lapses", sa.Integer, nullable=False, server_default="0"),
    sa.Column("seconds_worked", sa.Double, nullable=False, server_default="0"),
    sa.Column("timeout_seconds", sa.Double),
    sa.Column("tags", Json, nullable=False),
    sa.Column("request", Json, nullable=False),
    sa.Column("provenance", Json, nullable=False),
    sa.Column("error", Json),
    sa.Column("headline", Json),
    sa.Column("project", sa.Text, nullable=False, server_default=DEFAULT_PROJECT),
    sa.Column("as_of", UtcDateTime),
    # The name and the tags in one letter case, as neither database folds all of Unicode.
    sa.Column("search_text", sa.Text),
    sa.Index("runs_in_time", "project", "as_of", "id"),
    sa.Index("runs_in_time_by_kind", "kind", "project", "as_of", "id"),
    sa.Index("runs_by_project", "project", "id"),
    sa.Index("runs_by_kind", "kind", "project", "id"),
    sa.Index("runs_by_status", "status", "project", "id"),
)


def _index_where_set(name: str, first: sa.Column[object], *others: sa.Column[object], unique: bool = False) -> None:
    is_set = first.is_not(None)
    sa.Index(name, first, *others, unique=unique, sqlite_where=is_set, postgresql_where=is_set)


_index_where_set("runs_by_name", runs.c.name, runs.c.project, runs.c.id)
_index_where_set("runs_in_time_by_name", runs.c.name, runs.c.project, runs.c.as_of, runs.c.id)
_index_where_set("runs_by_due_at", runs.c.due_at)
_IS_DUE = runs.c.due_at.is_not(None)
sa.Index("runs_due_by_project", runs.c.project, runs.c.due_at, sqlite_where=_IS_DUE, postgresql_where=_IS_DUE)
_index_where_set("runs_by_idempotency_key", runs.c.idempotency_key, runs.c.project, unique=True)


def _owner(table: sa.Table, name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, sa.ForeignKey(table.c.id, ondelete="CASCADE"), primary_key=True)


# A tag is indexed by its digest, as Postgres limits the size of an index entry.
run_tags = sa.Table(
    "run_tags",
    metadata,
    _owner(runs, "run_id"),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("as_of", UtcDateTime),  # the run's, so that a tag's history needs no sort
    sa.Index("run_tags_by_digest", "digest", "run_id"),
    sa.Index("run_tags_in_time", "digest", "as_of", "run_id"),
)

run_steps = sa.Table(
    "run_steps",
    metadata,
    _owner(runs, "run_id"),
    sa.Column("step", sa.Integer, primary_key=True),
    sa.Column("code_version", sa.Text, nullable=False),
    sa.Column("outcome", sa.LargeBinary, nullable=False),
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("n_rows", sa.BigInteger, nullable=False),
    sa.Column("columns", Json, nullable=False),
    sa.Column("read_as", Json, nullable=False),
    sa.Column("file_sha256", sa.Text, nullable=False),
    sa.Column("project", sa.Text, nullable=False, server_default=DEFAULT_PROJECT),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("request_digest", sa.Text),
    # The columns' types as a table without rows, and the unpacked size. Both are null until the first append.
    sa.Column("types", sa.LargeBinary),
    sa.Column("n_bytes", sa.BigInteger),
    sa.Column("n_appends", sa.Integer, nullable=False, server_default="0"),
    sa.Column("source", sa.Text),
    sa.Column("path", sa.Text),
    sa.Index("datasets_by_project", "project", "id"),
)
_index_where_set("datasets_by_idempotency_key", datasets.c.idempotency_key, datasets.c.project, unique=True)

dataset_appends = sa.Table(
    "dataset_appends",
    metadata,
    _owner(datasets, "dataset_id"),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("request_digest", sa.Text),
    sa.Column("parts", Json, nullable=False),
)
_index_where_set(
    "dataset_appends_by_idempotency_key", dataset_appends.c.idempotency_key, dataset_appends.c.dataset_id, unique=True
)


def _chunks(name: str, owner: sa.Table) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        _owner(owner, "owner_id"),
        sa.Column("part", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )


run_chunks = _chunks("run_chunks", runs)
dataset_chunks = _chunks("dataset_chunks", datasets)

# The ids of runs and datasets that an earlier format stored, until they have been converted.
unconverted = sa.Table("unconverted", metadata, sa.Column("id", sa.Text, primary_key=True))

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("ends_at", UtcDateTime, nullable=False),
)

# Its one row holds the random text that signs the cookies.
cookie_secret = sa.Table("cookie_secret", metadata, sa.Column("secret", sa.Text, primary_key=True))

# Always empty between transactions: a readiness check writes here to learn whether the database takes writes again.
write_probe = sa.Table("write_probe", metadata, sa.Column("content", sa.LargeBinary, nullable=False))
