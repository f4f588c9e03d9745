"""Projects, the time that a run stands for, text search, and datasets that grow or lie in a source.

What is there belongs to the project `default`, and stands for the time at which it was made. Large tables are stored in
several parts from here on, which changes no row.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_MOMENT = sa.DateTime(timezone=True)


def _index(name: str, table: str, *columns: str, where_set: bool = False, unique: bool = False) -> None:
    is_set = sa.text(f"{columns[0]} IS NOT NULL") if where_set else None
    op.create_index(name, table, list(columns), unique=unique, sqlite_where=is_set, postgresql_where=is_set)


def upgrade() -> None:
    for table in ("runs", "datasets"):
        op.add_column(table, sa.Column("project", sa.Text, nullable=False, server_default="default"))
        _index(f"{table}_by_project", table, "project", "id")
    for column in ("kind", "status", "name", "idempotency_key"):
        op.drop_index(f"runs_by_{column}", "runs")
    _history()
    for column in ("kind", "status", "name"):
        _index(f"runs_by_{column}", "runs", column, "project", "id", where_set=column == "name")
    _appends()
    for name in ("source", "path"):
        op.add_column("datasets", sa.Column(name, sa.Text))
    for table in ("runs", "datasets"):
        _index(f"{table}_by_idempotency_key", table, "idempotency_key", "project", where_set=True, unique=True)


def _history() -> None:
    op.add_column("runs", sa.Column("as_of", _MOMENT))
    op.add_column("runs", sa.Column("search_text", sa.Text))
    op.add_column("run_tags", sa.Column("as_of", _MOMENT))
    op.execute("UPDATE runs SET as_of = created_at")
    op.execute("UPDATE run_tags SET as_of = (SELECT created_at FROM runs WHERE runs.id = run_tags.run_id)")
    runs = sa.table("runs", sa.column("id"), sa.column("name"), sa.column("tags", sa.JSON), sa.column("search_text"))
    connection, last = op.get_bind(), ""
    batch = sa.select(runs.c.id, runs.c.name, runs.c.tags).order_by(runs.c.id).limit(5000)
    while rows := connection.execute(batch.where(runs.c.id > last)).all():
        texts = {row.id: [row.name or "", *(f"{key}:{value}" for key, value in row.tags.items())] for row in rows}
        changes = [{"run": run, "search_text": "\n".join(text).casefold()} for run, text in texts.items() if any(text)]
        if changes:
            connection.execute(runs.update().where(runs.c.id == sa.bindparam("run")), changes)
        last = rows[-1].id
    _index("runs_in_time", "runs", "project", "as_of", "id")
    _index("runs_in_time_by_kind", "runs", "kind", "project", "as_of", "id")
    _index("runs_in_time_by_name", "runs", "name", "project", "as_of", "id", where_set=True)
    _index("run_tags_in_time", "run_tags", "digest", "as_of", "run_id")


def _appends() -> None:
    for name, kind in (("idempotency_key", sa.Text()), ("request_digest", sa.Text()), ("types", sa.LargeBinary())):
        op.add_column("datasets", sa.Column(name, kind))
    op.add_column("datasets", sa.Column("n_bytes", sa.BigInteger))
    op.add_column("datasets", sa.Column("n_appends", sa.Integer, nullable=False, server_default="0"))
    op.create_table(
        "dataset_appends",
        sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_digest", sa.Text),
        sa.Column("parts", sa.JSON, nullable=False),
    )
    _index(
        "dataset_appends_by_idempotency_key",
        "dataset_appends",
        "idempotency_key",
        "dataset_id",
        where_set=True,
        unique=True,
    )
