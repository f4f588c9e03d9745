"""Predictions hold the rows without a model's output, and a model's direction.

No row changes, as the service still reads the earlier forms. The revision makes an earlier release refuse the
database, where it would otherwise misread each newer run.
"""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """Only the revision moves."""
