"""Migrations, chunks, retention, and a database that is full or gone."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from subprocess import PIPE, Popen

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from evalserve_db import runs, tables
from evalserve_db.chunks import CHUNK_BYTES, run_parts
from evalserve_db.database import parse_url
from evalserve_db.migrate import UnknownSchema, migrate
from tests import in_process, servers
from tests.runs import LONG, SMALL, ended, fetch, once_running, problem, queued, succeeded
from tests.storage.rows import add_run


def count(database, table):
    with database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_the_migrations_build_the_declared_schema(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_processes_may_migrate_at_once(database_url):
    script = (
        "import sys; from evalserve_db import database, migrate; "
        "print(flush=True); input(); migrate.migrate(database.Database(sys.argv[1]))"
    )
    command = [sys.executable, "-c", script, database_url]
    with ExitStack() as stack:
        racers = [stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0)) for _ in range(3)]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.write(b"\n")
    assert [racer.returncode for racer in racers] == [0, 0, 0]


def test_a_later_releases_database_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnknownSchema, match="Upgrade evalserve"):
        migrate(database)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2"])
def test_postgres_urls_work_as_typed(scheme):
    url = parse_url(f"{scheme}://me:p%40ss@127.0.0.1/runs?connect_timeout=9")
    assert (url.drivername, url.password, url.query["connect_timeout"]) == ("postgresql+psycopg", "p@ss", "9")


def test_parts_of_any_size_come_back_and_go_with_their_run(database):
    parts = {str(size): random.Random(size).randbytes(size) for size in (1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1)}
    run_id = add_run(database, parts, tags={"a": "b"})
    with database.write() as connection:
        for name, content in parts.items():
            assert run_parts.read(connection, run_id, name) == content
            assert run_parts.size(connection, run_id, name) == len(content)
        runs.delete(connection, run_id)
    assert count(database, tables.run_chunks) == count(database, tables.run_tags) == 0


def test_retention_deletes_only_runs_that_ended_long_ago(database, database_url):
    now = datetime.now(UTC)
    long_ago = now - timedelta(days=3)
    kept = {
        add_run(database, created_at=long_ago),
        add_run(database, created_at=long_ago, status="failed", finished_at=now),
    }
    for _ in range(60):
        add_run(database, created_at=long_ago, status="succeeded", finished_at=long_ago)
    with in_process.running(database_url, with_worker=False, retention_days=2):
        servers.eventually(lambda: count(database, tables.runs) == 2)
    with database.read() as connection:
        assert set(connection.scalars(sa.select(tables.runs.c.id))) == kept


def test_a_full_database_gives_503_and_no_half_written_run(tmp_path):
    large = {"labels": [0, 1] * 100_000, "scores": [random.Random(i).random() for i in range(1000)] * 200}
    with in_process.serve(servers.sqlite_url(tmp_path)) as api:
        database, most_pages = api.service.database, 2**20

        @sa.event.listens_for(database.engine, "checkout")
        def cap_the_file(connection, *_):
            connection.execute(f"PRAGMA max_page_count = {most_pages}")

        before = succeeded(api, "evaluations", SMALL)
        chunks, most_pages = count(database, tables.run_chunks), 1
        refused = api.post("/v1/evaluations", json=large)
        problem(refused, 503, "database_unavailable")
        assert "retry-after" in refused.headers
        problem(api.get("/readyz"), 503)
        assert (count(database, tables.runs), count(database, tables.run_chunks)) == (1, chunks)
        assert (fetch(api, before["id"]), api.get("/healthz").status_code) == (before, 200)
        most_pages = 2**20
        assert api.get("/readyz").status_code == 200
        succeeded(api, "evaluations", large)


def test_a_run_outlasts_an_outage_of_postgres(postgres_server):
    with (
        servers.scratch_postgres(postgres_server) as url,
        in_process.serve(url, with_worker=True, lease_seconds=1) as api,
        psycopg.connect(postgres_server, autocommit=True) as admin,
        ThreadPoolExecutor() as pool,
    ):
        name, run_id = sa.make_url(url).database, queued(api, LONG)
        waiter = pool.submit(ended, api, run_id)
        once_running(api, run_id, fits_done=1)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
        problem(api.get("/readyz"), 503)
        problem(api.post("/v1/evaluations", json=SMALL), 503)
        assert "evalserve_database_up 0.0" in api.get("/metrics").text
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert waiter.result()["status"] == "succeeded"
        assert api.get("/readyz").status_code == 200
