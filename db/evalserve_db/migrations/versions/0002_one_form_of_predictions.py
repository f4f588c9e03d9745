"""Plans and predictions are stored in a new form, in the same tables.

No row changes, as the service still reads the form of 0001. The revision makes a release that knows only that form
refuse the database, where it would otherwise fail on each newer run.
"""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Only the revision moves."""
