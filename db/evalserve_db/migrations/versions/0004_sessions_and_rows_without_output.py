"""Sessions are stored, the queue is read by project, and what formats 0001 and 0002 stored is listed for conversion.

Predictions also gain the rows without a model's output, and a model's direction.
"""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    is_due = sa.text("due_at IS NOT NULL")
    op.create_index("runs_due_by_project", "runs", ["project", "due_at"], sqlite_where=is_due, postgresql_where=is_due)
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
    )
    table = op.create_table("cookie_secret", sa.Column("secret", sa.Text, primary_key=True))
    op.bulk_insert(table, [{"secret": secrets.token_hex(32)}])
    op.create_table("unconverted", sa.Column("id", sa.Text, primary_key=True))
    lacks = "NOT EXISTS (SELECT 1 FROM {} WHERE owner_id = id AND part = '{}')"
    has_old_table = (
        f"NOT {lacks.format('run_chunks', 'predictions')} AND {lacks.format('run_chunks', 'predictions.index')}"
    )
    op.execute(
        "INSERT INTO unconverted SELECT id FROM runs WHERE finished_at IS NULL OR status = 'succeeded' "
        f"AND ({lacks.format('run_chunks', 'summary')} OR {has_old_table})"
    )
    op.execute(f"INSERT INTO unconverted SELECT id FROM datasets WHERE {lacks.format('dataset_chunks', 'table.index')}")
