"""Named byte strings of any size that belong to a run or a dataset. Both databases limit one value to 1 GB."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import sqlalchemy as sa

from evalserve_db.tables import dataset_chunks, run_chunks

CHUNK_BYTES = 4 * 2**20


class Parts:
    def __init__(self, table: sa.Table) -> None:
        named = (table.c.owner_id == sa.bindparam("owner"), table.c.part == sa.bindparam("name"))
        self._insert = table.insert()
        self._select = sa.select(table.c.content).where(*named).order_by(table.c.position)
        several = (
            table.c.owner_id.in_(sa.bindparam("owners", expanding=True)),
            table.c.part.in_(sa.bindparam("names", expanding=True)),
        )
        self._select_several = sa.select(table).where(*several).order_by(*table.primary_key)
        self._size = sa.select(sa.func.sum(sa.func.length(table.c.content))).where(*named)
        pieces = sa.or_(named[1], table.c.part.startswith(sa.bindparam("name") + "."))
        self._delete = table.delete().where(named[0], pieces)

    def write(self, connection: sa.Connection, owner: str, parts: Mapping[str, bytes]) -> None:
        views = {name: memoryview(content) for name, content in parts.items()}
        rows = [
            {"owner_id": owner, "part": name, "position": position, "content": view[start : start + CHUNK_BYTES]}
            for name, view in views.items()
            for position, start in enumerate(range(0, len(view), CHUNK_BYTES))
        ]
        if rows:
            connection.execute(self._insert, rows)

    def read(self, connection: sa.Connection, owner: str, name: str) -> bytes | None:
        return b"".join(connection.scalars(self._select, {"owner": owner, "name": name})) or None

    def read_several(
        self, connection: sa.Connection, owners: Sequence[str], names: Sequence[str]
    ) -> dict[tuple[str, str], bytes]:
        """Those that exist, by owner and name."""
        rows = connection.execute(self._select_several, {"owners": owners, "names": names})
        by_part = groupby(rows, key=lambda row: (row.owner_id, row.part))
        return {part: b"".join(row.content for row in chunks) for part, chunks in by_part}

    def size(self, connection: sa.Connection, owner: str, name: str) -> int:
        return connection.scalar(self._size, {"owner": owner, "name": name}) or 0

    def delete(self, connection: sa.Connection, owner: str, name: str) -> None:
        """Also those named `name.something`."""
        connection.execute(self._delete, {"owner": owner, "name": name})


run_parts = Parts(run_chunks)
dataset_parts = Parts(dataset_chunks)
