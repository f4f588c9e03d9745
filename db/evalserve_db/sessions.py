"""The browsers that are signed in."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from evalserve_db.database import Database
from evalserve_db.tables import cookie_secret, sessions


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def secret(self) -> str:
        with self._database.read() as connection:
            return str(connection.execute(sa.select(cookie_secret.c.secret)).scalar_one())

    def begin(self, digest: str, seconds: float) -> None:
        """It works on a full disk too, as someone must be able to sign in and delete runs."""
        now = datetime.now(UTC)
        with self._database.write(freeing=True) as connection:
            connection.execute(sessions.delete().where(sessions.c.ends_at < now))
            connection.execute(sessions.insert(), {"digest": digest, "ends_at": now + timedelta(seconds=seconds)})

    def open_among(self, digests: Collection[str]) -> str | None:
        wanted = sessions.c.digest.in_(digests), sessions.c.ends_at > datetime.now(UTC)
        with self._database.read() as connection:
            found: str | None = connection.scalar(sa.select(sessions.c.digest).where(*wanted))
        return found

    def end(self, digests: Collection[str]) -> None:
        with self._database.write(freeing=True) as connection:
            connection.execute(sessions.delete().where(sessions.c.digest.in_(digests)))
