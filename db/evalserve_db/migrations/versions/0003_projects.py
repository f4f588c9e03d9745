"""Runs and datasets belong to a project; those that are there belong to `default`.

Large tables are stored in several parts from here on, which changes no row.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("runs", "datasets"):
        op.add_column(table, sa.Column("project", sa.Text, nullable=False, server_default="default"))
        op.create_index(f"{table}_by_project", table, ["project", "id"])
    for column in ("kind", "status", "name", "idempotency_key"):
        op.drop_index(f"runs_by_{column}", "runs")
        is_set = sa.text(f"{column} IS NOT NULL") if column in ("name", "idempotency_key") else None
        is_key = column == "idempotency_key"
        columns = [column, "project"] if is_key else [column, "project", "id"]
        op.create_index(
            f"runs_by_{column}", "runs", columns, unique=is_key, sqlite_where=is_set, postgresql_where=is_set
        )
