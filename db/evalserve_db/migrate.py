"""Bring a database to the current schema. Any number of processes may do so at once."""

import logging
import time
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from psycopg.errors import InsufficientPrivilege

from evalserve_db.database import Database, DatabaseUnavailable

_MIGRATION_LOCK = int.from_bytes(b"evalserv")


class CannotMigrate(Exception):
    """Its message tells the operator why."""


class UnknownSchema(CannotMigrate):
    """The database was migrated by a later release, or by another program."""


def migrate(database: Database, revision: str = "head") -> None:
    # Postgres may be starting too. SQLite refuses at once while another process turns a new file's log on.
    patience, pause = (2, 0.25) if database.is_sqlite else (30, 1)
    deadline = time.monotonic() + patience
    while True:
        try:
            return _upgrade(database, revision)
        except DatabaseUnavailable as error:
            if time.monotonic() > deadline:
                raise
            logging.getLogger(__name__).warning("Waiting for the database: %s", error)
            time.sleep(pause)


def _upgrade(database: Database, revision: str) -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    # Without waiting for room on Postgres, as the service must start for anyone to delete runs.
    with database.write(slow=True, freeing=not database.is_sqlite) as connection:
        if not database.is_sqlite:  # where a writer is alone anyway
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, revision)
        except sa.exc.ProgrammingError as error:
            if not isinstance(error.orig, InsufficientPrivilege):
                raise
            raise CannotMigrate(
                f"The database's user may not create or change its tables ({str(error.orig).splitlines()[0]}). "
                "Make it the database's owner, or GRANT CREATE ON SCHEMA public to it."
            ) from error
        except CommandError as error:
            raise UnknownSchema(
                f"The database has a schema that this release does not know ({error}). "
                "Upgrade evalserve, or give it a database of its own."
            ) from error
