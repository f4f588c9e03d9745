"""Each write fails in turn, a migration is killed, the disk is full, and Postgres freezes."""

import json
import lzma
import random
import resource
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress
from itertools import count

import psutil
import pytest
import sqlalchemy as sa

from evalserve_db import on_postgres, runs, tables
from evalserve_db.database import Database
from evalserve_service.runs.jobs import worker
from harness import servers
from harness.runs import QUICK, SMALL, ended, problem, succeeded, without_times
from tests import in_process
from tests.storage.record_release import RELEASED
from tests.storage.test_released import copy_rows

pytestmark = pytest.mark.slow

TAGGED = {"tags": {"a": "b"}}


class Saboteur:
    """Fails one write or commit, as SQLite's own tests do. Renewals come by the clock, so they do not count."""

    def __init__(self, database):
        self.left = 0
        sa.event.listen(database.engine, "after_cursor_execute", self._after_statement)
        sa.event.listen(database.engine, "commit", lambda _: self._count())

    def _after_statement(self, _connection, _cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            self._count()

    def _count(self):
        if threading.current_thread().name != "leases":
            self.left -= 1
            if self.left == 0:
                raise sa.exc.OperationalError(None, None, OSError("an I/O error"))

    def each_write(self):
        for number in count(1):
            self.left = number
            yield number
            if self.left > 0:
                assert number > 2
                return


def contents(database):
    with database.read() as connection:
        return {table.name: connection.execute(sa.select(table)).all() for table in tables.metadata.sorted_tables}


@pytest.mark.parametrize(
    "change",
    [
        lambda api: api.post("/v1/evaluations", json=SMALL | TAGGED, headers={"Idempotency-Key": "k"}),
        lambda api: api.post("/v1/cross-validations", json=QUICK | TAGGED),
        lambda api: api.post("/v1/datasets", files={"file": ("a.csv", "a,b\n1,2\n")}),
        lambda api: api.post(f"{api.waiting}/cancel"),
        lambda api: api.patch(api.waiting, json=TAGGED),
        lambda api: api.post(f"{api.dataset}/rows", json={"data": {"a": [0.5]}}, headers={"Idempotency-Key": "k"}),
    ],
    ids=["evaluate", "queue", "upload", "cancel", "patch", "append"],
)
def test_a_request_whose_write_fails_leaves_nothing(database_url, change):
    with in_process.serve(database_url) as api:
        api.waiting = api.post("/v1/cross-validations", json=QUICK).headers["location"]
        api.dataset = api.post("/v1/datasets", json={"data": {"a": [1]}}).headers["location"]
        saboteur, before = Saboteur(api.service.database), contents(api.service.database)
        for _ in saboteur.each_write():
            answer = change(api)
            if saboteur.left <= 0:
                problem(answer, 503)
                assert contents(api.service.database) == before
        assert answer.is_success


def test_a_run_is_whole_or_absent_whichever_write_fails(database_url, monkeypatch):
    monkeypatch.setattr(worker, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(worker, "_RETRY_SECONDS", 0.01)
    request = QUICK | TAGGED | {"cv": {"scheme": "holdout"}}
    with in_process.serve(database_url, with_worker=True) as api:

        def whole(run):
            return without_times(run["result"]), api.get(f"/v1/runs/{run['id']}/predictions").json()

        expected, made = whole(succeeded(api, "cross-validations", request)), 1
        for last in Saboteur(api.service.database).each_write():  # noqa: B007
            if (answer := api.post("/v1/cross-validations", json=request)).status_code != 503:
                assert whole(ended(api, answer.json()["id"])) == expected
                made += 1
            stored = contents(api.service.database)
            assert (len(stored["runs"]), len(stored["run_tags"]), stored["run_steps"]) == (made, made, [])
        assert last > 12


_DIE_AT = """
import os, sys, itertools, sqlalchemy as sa
from evalserve_db import database, migrate
opened = database.Database(sys.argv[1])
for last in itertools.count(1):
    if not os.fork():
        changes = itertools.count(1)
        @sa.event.listens_for(opened.engine, "after_cursor_execute")
        def die(_connection, _cursor, statement, *_):
            if statement.split()[0] in ("ALTER", "CREATE", "DROP", "INSERT", "UPDATE") and next(changes) == last:
                os.kill(os.getpid(), 9)
        migrate.migrate(opened)
        os._exit(0)
    if not os.wait()[1]:
        break
    print(flush=True)
    input()
"""


def test_a_migration_that_is_killed_at_any_step_changes_nothing(database_url, tmp_path):
    """On data that the first release wrote."""
    folder = tmp_path if database_url.startswith("sqlite") else tmp_path / "source"
    folder.mkdir(exist_ok=True)
    (folder / "evalserve.db").write_bytes(lzma.decompress((RELEASED / "0001-all-queued.sqlite.xz").read_bytes()))
    if folder != tmp_path:
        copy_rows(servers.sqlite_url(folder), database_url, "0001")

    def everything():
        with closing(Database(database_url)) as database, database.read() as connection:
            (found := sa.MetaData()).reflect(connection)
            return {
                table.name: (sorted(index.name for index in table.indexes), connection.execute(sa.select(table)).all())
                for table in found.sorted_tables
            }

    before, kills = everything(), 0
    command = [sys.executable, "-c", _DIE_AT, database_url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as migrator:
        while migrator.stdout.readline():
            assert everything() == before
            kills += 1
            migrator.stdin.write(b"\n")
    assert (migrator.returncode, kills > 10) == (0, True)
    projects = {"other": {"keys": ["other"]}}
    with in_process.serve(database_url, api_keys="first", projects=projects) as api:
        assert len(api.get("/v1/runs", auth=("", "first")).json()["items"]) == len(before["runs"][1])
        assert api.get("/v1/runs", auth=("", "other")).json()["items"] == []
        downloads = json.loads(lzma.decompress((RELEASED / "0001-all-queued.downloads.json.xz").read_bytes()))
        for run_id, rows in downloads.items():
            assert api.get(f"/v1/runs/{run_id}/predictions", auth=("", "first")).json() == rows


def test_deleting_is_the_way_out_of_a_full_disk(tmp_path):
    rng = random.Random(0)
    request = {"labels": [0, 1] * 40_000, "scores": [rng.random() for _ in range(80_000)]}
    with servers.serve(tmp_path, "--no-worker") as api:
        psutil.Process(api.process.pid).rlimit(resource.RLIMIT_FSIZE, (6 * 2**20, 6 * 2**20))
        made, refusals = [], 0
        while refusals < 5:
            answer = api.post("/v1/evaluations", json=request)
            made += [answer.headers["location"]] if answer.is_success else []
            refusals += answer.status_code == 503
        assert len(made) > 3
        assert [api.delete(path).status_code for path in made] == [204] * len(made)
        servers.eventually(lambda: api.post("/v1/evaluations", json=request).is_success, seconds=20)


def test_a_retry_that_races_a_delete_makes_a_new_run(database_url, monkeypatch):
    with in_process.serve(database_url) as api:
        first, find = (
            api.post("/v1/evaluations", json=SMALL, headers={"Idempotency-Key": "k"}),
            runs.with_idempotency_key,
        )

        def find_and_lose(*given):
            row = find(*given)
            api.service.projects["default"].runs.delete(first.json()["id"])
            return row

        monkeypatch.setattr(runs, "with_idempotency_key", find_and_lose)
        again = api.post("/v1/evaluations", json=SMALL, headers={"Idempotency-Key": "k"})
        assert again.status_code == 201
        assert api.get(again.headers["location"]).json()["result"] == first.json()["result"]


class Relay:
    """Passes connections on to a server while it is `awake`, and keeps them open while it is not."""

    def __init__(self, host, port):
        self.awake, self._target = threading.Event(), (host, port)
        self._sockets = [listener := socket.create_server(("127.0.0.1", 0))]
        self.port = listener.getsockname()[1]
        self.awake.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets += (pair := [self._sockets[0].accept()[0], socket.create_connection(self._target)])
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(2**16)) and self.awake.wait():
                sink.sendall(data)

    def close(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


def test_a_frozen_postgres_gives_503(postgres_server, monkeypatch):
    with servers.scratch_postgres(postgres_server) as text:
        url = sa.make_url(text).update_query_dict({"connect_timeout": "2"})
        with (
            closing(Relay(url.host, url.port or 5432)) as relay,
            in_process.serve(url.set(host="127.0.0.1", port=relay.port).render_as_string(hide_password=False)) as api,
        ):
            run = succeeded(api, "evaluations", SMALL)
            with monkeypatch.context() as patch:
                patch.setattr(on_postgres, "_SILENCE_SECONDS", 0.3)
                relay.awake.clear()
                problem(api.post("/v1/evaluations", json=SMALL), 503)
                relay.awake.set()
            assert [each["id"] for each in api.get("/v1/runs").json()["items"]] == [run["id"]]
