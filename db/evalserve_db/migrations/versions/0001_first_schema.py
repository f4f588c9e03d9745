"""Runs with their tags, steps and data; datasets."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _owner(table: str, name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    moment = sa.DateTime(timezone=True)
    op.create_table(
        "runs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("created_at", moment, nullable=False),
        sa.Column("started_at", moment),
        sa.Column("finished_at", moment),
        sa.Column("fits_done", sa.Integer, nullable=False),
        sa.Column("fits_total", sa.Integer, nullable=False),
        sa.Column("dataset_id", sa.Text),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_digest", sa.Text),
        sa.Column("due_at", sa.Double),
        sa.Column("held", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("attempt", sa.Integer, nullable=False, server_default="0"),
        sa.Column("lapses", sa.Integer, nullable=False, server_default="0"),
        sa.Column("seconds_worked", sa.Double, nullable=False, server_default="0"),
        sa.Column("timeout_seconds", sa.Double),
        sa.Column("tags", sa.JSON, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("provenance", sa.JSON, nullable=False),
        sa.Column("error", sa.JSON),
        sa.Column("headline", sa.JSON),
    )
    op.create_index("runs_by_kind", "runs", ["kind", "id"])
    op.create_index("runs_by_status", "runs", ["status", "id"])
    for columns in (["name", "id"], ["due_at"], ["idempotency_key"]):
        is_set = sa.text(f"{columns[0]} IS NOT NULL")
        unique = columns == ["idempotency_key"]
        op.create_index(
            f"runs_by_{columns[0]}", "runs", columns, unique=unique, sqlite_where=is_set, postgresql_where=is_set
        )

    op.create_table("run_tags", _owner("runs", "run_id"), sa.Column("digest", sa.Text, primary_key=True))
    op.create_index("run_tags_by_digest", "run_tags", ["digest", "run_id"])
    op.create_table(
        "run_steps",
        _owner("runs", "run_id"),
        sa.Column("step", sa.Integer, primary_key=True),
        sa.Column("code_version", sa.Text, nullable=False),
        sa.Column("outcome", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text),
        sa.Column("created_at", moment, nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("columns", sa.JSON, nullable=False),
        sa.Column("read_as", sa.JSON, nullable=False),
        sa.Column("file_sha256", sa.Text, nullable=False),
    )
    for name, owner in (("run_chunks", "runs"), ("dataset_chunks", "datasets")):
        op.create_table(
            name,
            _owner(owner, "owner_id"),
            sa.Column("part", sa.Text, primary_key=True),
            sa.Column("position", sa.Integer, primary_key=True),
            sa.Column("content", sa.LargeBinary, nullable=False),
        )
    op.create_table("write_probe", sa.Column("content", sa.LargeBinary, nullable=False))

    if op.get_bind().dialect.name == "postgresql":
        # Postgres would try to compress each value, which is slow and gains little on floats.
        for table, column in (("run_chunks", "content"), ("dataset_chunks", "content"), ("run_steps", "outcome")):
            op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} SET STORAGE EXTERNAL")
