"""Migrations, chunks, retention, and a database that is full or gone."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from subprocess import PIPE, Popen

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from evalserve_db import runs, tables
from evalserve_db.chunks import CHUNK_BYTES, run_parts
from evalserve_db.database import Database, parse_url
from evalserve_db.migrate import CannotMigrate, UnknownSchema, migrate
from harness import servers
from harness.runs import LONG, SMALL, ended, fetch, once_running, problem, queued, succeeded
from tests import in_process
from tests.storage.rows import add_run

pytestmark = pytest.mark.slow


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


def test_an_sqlite_without_returning_is_refused(monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(ValueError, match="or newer"):
        parse_url("sqlite:///evalserve.db")


@pytest.mark.parametrize("url", ["postgresql://me:secret@one:x,two:5432/db", "postgresql://me:x@y:secret@host/db"])
def test_a_bad_url_never_shows_the_password(url):
    with pytest.raises(ValueError, match="several hosts") as caught:
        parse_url(url)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("hosts", ["/{name}?host=127.0.0.1:{dead}&host={live}", "127.0.0.1:{dead},{live}/{name}"])
def test_postgres_with_several_hosts_and_another_date_style(postgres_server, hosts):
    with servers.scratch_postgres(postgres_server) as text:
        url = sa.make_url(text)
        with psycopg.connect(text, autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE {url.database} SET DateStyle = 'German'")
        hosts = hosts.format(name=url.database, dead=servers.free_port(), live=f"{url.host}:{url.port or 5432}")
        with in_process.serve(f"{text.rpartition('@')[0]}@{hosts}") as api:
            run = succeeded(api, "evaluations", SMALL)
            assert api.get("/v1/runs").json()["items"][0]["created_at"] == run["created_at"]


def test_a_user_who_may_not_create_tables_is_told_so(postgres_server):
    with servers.scratch_postgres(postgres_server) as text:
        as_reader = sa.make_url(text).update_query_dict({"options": "-c role=pg_read_all_data"})
        with (
            closing(Database(as_reader.render_as_string(hide_password=False))) as database,
            pytest.raises(CannotMigrate, match="GRANT CREATE"),
        ):
            migrate(database)
