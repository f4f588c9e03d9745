"""Whole processes that are killed, frozen and asked to stop."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalserve_db import runs
from harness import servers
from harness.runs import ENDLESS, LONG, SMALL, ended, fetch, once_running, queued, succeeded
from tests import in_process
from tests.jobs.children import fitting, is_gone

pytestmark = pytest.mark.slow


def test_answered_runs_survive_a_kill_and_children_do_not(tmp_path):
    with servers.serve(tmp_path, cores=1, lease_seconds=1) as api:
        run_id = queued(api, LONG)
        once_running(api, run_id, fits_done=1)
        (child,) = servers.eventually(lambda: fitting(api.process.pid))
        answered = succeeded(api, "evaluations", SMALL)
        api.process.kill()
        assert servers.eventually(lambda: is_gone(child), seconds=10)
    with in_process.serve(servers.sqlite_url(tmp_path), with_worker=True, cores=2) as api:
        assert fetch(api, answered["id"]) == answered
        assert ended(api, run_id)["status"] == "succeeded"


def test_sigterm_to_the_group_hands_the_run_back_and_answers_its_waiter(tmp_path):
    with servers.serve(tmp_path, cores=1, lease_seconds=600) as api, ThreadPoolExecutor() as pool:
        waiter = pool.submit(api.post, "/v1/cross-validations", json=ENDLESS, headers=servers.WAIT)
        (child,) = servers.eventually(lambda: fitting(api.process.pid))
        api.process.signal_group(signal.SIGTERM)
        assert (waiter.result().status_code, api.process.wait(30)) == (202, 0)
        assert is_gone(child)
    with (
        in_process.running(servers.sqlite_url(tmp_path), with_worker=False) as service,
        service.database.read() as connection,
    ):
        row = runs.get(connection, "default", waiter.result().json()["id"])
    assert (row["status"], row["held"], row["fits_done"]) == ("running", False, 0)


def test_a_frozen_worker_changes_nothing_when_it_wakes(postgres_server, tmp_path):
    with (
        servers.scratch_postgres(postgres_server) as url,
        in_process.serve(url) as api,
        servers.evalserve(tmp_path, "worker", database_url=url, cores=1, lease_seconds=1) as frozen,
    ):
        run_id = queued(api, LONG)
        once_running(api, run_id, fits_done=1)
        frozen.signal_group(signal.SIGSTOP)
        with in_process.running(url, cores=2):
            run = ended(api, run_id)
        frozen.signal_group(signal.SIGCONT)
        succeeded(api, "cross-validations", LONG | {"cv": {"folds": 2}})
        assert (run["status"], fetch(api, run_id)) == ("succeeded", run)
        frozen.terminate()
        assert frozen.wait(30) == 0
