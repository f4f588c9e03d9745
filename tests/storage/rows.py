"""Runs put straight into a database."""

from datetime import UTC, datetime

from evalserve_db import queue, runs
from evalserve_db.ids import new_id


def run_row(created_at=None, **columns):
    created_at = created_at or datetime.now(UTC)
    return {
        "id": new_id(created_at),
        "kind": "cross_validation",
        "status": "queued",
        "name": None,
        "created_at": created_at,
        "as_of": created_at,
        "fits_done": 0,
        "fits_total": 10,
        "tags": {},
        "request": {},
        "provenance": {"versions": {}, "data_sha256": "0" * 64},
    } | columns


def add_run(database, parts=None, **columns):
    row = run_row(**columns)
    with database.write() as connection:
        runs.insert(connection, row, parts or {})
        if row["status"] == "queued":
            queue.enqueue(connection, row["id"])
    return row["id"]
