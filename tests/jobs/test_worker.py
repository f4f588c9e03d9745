"""A worker with real children: stopping, crashing, sharing and resuming."""

import os
import signal
from contextlib import suppress

import psutil
import pytest
import sqlalchemy as sa

from evalserve_db import queue, runs, tables
from evalserve_service.runs.jobs import held_run, worker
from evalserve_service.runs.jobs.local import LocalExecutor
from evalserve_service.runs.jobs.orders import RunSteps
from harness.runs import (
    ENDLESS,
    ENDLESS_MODEL,
    ENDLESS_SEARCH,
    LONG,
    QUICK,
    SMALL,
    ended,
    fetch,
    once_running,
    queued,
    succeeded,
    without_times,
)
from harness.servers import eventually, sqlite_url
from tests import in_process
from tests.jobs.children import fitting, is_gone

pytestmark = pytest.mark.slow


@pytest.fixture
def one_core(tmp_path):
    with in_process.serve(sqlite_url(tmp_path), with_worker=True) as api:
        yield api


def own_fitting():
    """Other tests' servers are also descendants of this process."""
    found = []
    for child in fitting():
        with suppress(psutil.NoSuchProcess):  # it has just been killed
            found += [child] * ((parent := child.parent()) is not None and parent.ppid() == os.getpid())
    return found


@pytest.mark.parametrize(("method", "suffix"), [("POST", "/cancel"), ("DELETE", "")])
def test_stopping_a_run_from_another_replica_kills_its_fit(database_url, method, suffix):
    with in_process.serve(database_url) as api, in_process.running(database_url):
        run_id = queued(api, ENDLESS)
        eventually(lambda: [child for child in own_fitting() if sum(child.cpu_times()[:2]) > 0.7])
        assert api.request(method, f"/v1/runs/{run_id}{suffix}").is_success
        assert eventually(lambda: not own_fitting(), seconds=10)
        succeeded(api, "cross-validations", QUICK)


def test_a_run_past_its_time_fails(one_core):
    run = ended(one_core, queued(one_core, ENDLESS | {"timeout_seconds": 0.3}))
    assert (run["status"], run["error"]["errors"][0]["pointer"]) == ("failed", "/timeout_seconds")
    assert eventually(lambda: not own_fitting(), seconds=10)


def test_a_crash_fails_only_its_own_model(one_core):
    request = ENDLESS | {"models": [ENDLESS_MODEL, {"type": "lda"}], "cv": {"scheme": "holdout"}}
    run_id = queued(one_core, request)
    while fetch(one_core, run_id)["finished_at"] is None:
        for child in own_fitting():
            if sum(child.cpu_times()[:2]) > 1:
                child.send_signal(signal.SIGKILL)
    mlp, lda = fetch(one_core, run_id)["result"]["models"]
    assert (mlp["error"]["code"], lda["error"]) == ("fit_crashed", None)
    assert lda["metrics"]["accuracy"]["value"] > 0.9


def test_too_much_memory_fails_only_its_own_model(tmp_path):
    hungry = {"type": "mlp", "params": {"hidden_layer_sizes": [2000, 2000], "max_iter": 1000}}
    request = QUICK | {"models": [hungry, {"type": "lda"}], "cv": {"folds": 2}}
    with in_process.serve(sqlite_url(tmp_path), with_worker=True, max_fit_memory_mb=100) as api:
        mlp, lda = succeeded(api, "cross-validations", request)["result"]["models"]
    assert "EVALSERVE_MAX_FIT_MEMORY_MB" in mlp["error"]["detail"]
    assert lda["metrics"]["accuracy"]["value"] > 0.9


def test_short_runs_pass_any_number_of_endless_ones(one_core, monkeypatch):
    for name, seconds in {
        "_PATIENCE_SECONDS": 0.1,
        "_TRIAL_SECONDS": 1,
        "_TURN_SECONDS": 3600,
    }.items():
        monkeypatch.setattr(worker, name, seconds)
    endless = [queued(one_core, ENDLESS) for _ in range(6)]
    succeeded(one_core, "cross-validations", QUICK | {"cv": {"folds": 2}})
    assert {fetch(one_core, run_id)["status"] for run_id in endless} == {"running"}
    eventually(lambda: len(own_fitting()) <= 2)


def test_a_run_that_finds_no_core_is_handed_back_and_ends_later(one_core, monkeypatch):
    for name in ("_PATIENCE_SECONDS", "_TRIAL_SECONDS", "_TURN_SECONDS"):
        monkeypatch.setattr(worker, name, 0.2)
    endless = [queued(one_core, ENDLESS) for _ in range(3)]
    run_id = queued(one_core, LONG)

    def attempts():
        with one_core.service.database.read() as connection:
            return connection.scalar(sa.select(sa.func.max(tables.runs.c.attempt)))

    eventually(lambda: attempts() > 1)
    for other in endless:
        one_core.post(f"/v1/runs/{other}/cancel")
    assert ended(one_core, run_id)["status"] == "succeeded"


def test_the_next_worker_does_only_what_is_left(database_url, sqlite_api, monkeypatch):
    done = []
    perform = LocalExecutor.perform

    def recording(self, run, order, stopped):
        report = perform(self, run, order, stopped)
        done.extend(report.outcomes if isinstance(order, RunSteps) else ())
        return report

    monkeypatch.setattr(LocalExecutor, "perform", recording)
    with in_process.serve(database_url) as api:
        run_id = queued(api, LONG)
        with in_process.running(database_url, lease_seconds=600):
            once_running(api, run_id, fits_done=3)
        assert fetch(api, run_id)["status"] == "running"
        with in_process.running(database_url, cores=2):
            run = ended(api, run_id)
        with api.service.database.read() as connection:
            assert connection.scalar(sa.select(sa.func.count()).select_from(tables.run_steps)) == 0
    assert sorted(done) == list(range(len(done)))
    assert without_times(run["result"]) == without_times(succeeded(sqlite_api, "cross-validations", LONG)["result"])


def test_a_run_that_outlives_its_workers_fails(database_url):
    with in_process.serve(database_url) as api:
        run_id = queued(api, QUICK)
        for _ in range(3):
            with api.service.database.write() as connection:
                queue.claim(connection, seconds=-1, wanted=queue.Wanted())
        with in_process.running(database_url, max_attempts=3):
            run = ended(api, run_id)
        with api.service.database.read() as connection:
            assert runs.get(connection, "default", run_id)["due_at"] is None
    assert (run["status"], run["error"]["code"]) == ("failed", "workers_lost")


def test_a_queued_evaluation_equals_one_computed_at_once(one_core, monkeypatch):
    request = SMALL | {"bootstrap": 50}
    at_once = succeeded(one_core, "evaluations", request)
    monkeypatch.setattr("evalserve_service.evaluation.work._QUICK_SECONDS", 0)
    response = one_core.post("/v1/evaluations", json=request)
    assert response.status_code == 202
    later = ended(one_core, response.json()["id"])
    assert later["result"] == at_once["result"]
    first, second = (one_core.get(f"/v1/runs/{run['id']}/predictions").json() for run in (at_once, later))
    assert first == second


def test_outcomes_are_read_back_from_the_database(database_url, sqlite_api, monkeypatch):
    monkeypatch.setattr(held_run, "_MOST_KEPT_BYTES", 0)
    read, outcome = [], queue.outcome
    monkeypatch.setattr(queue, "outcome", lambda *given: read.append(given[2]) or outcome(*given))
    with in_process.serve(database_url, with_worker=True) as api:
        result = succeeded(api, "cross-validations", QUICK)["result"]
    assert read == list(range(len(read))) != []
    assert without_times(result) == without_times(succeeded(sqlite_api, "cross-validations", QUICK)["result"])


def test_a_search_shows_progress_within_a_split(one_core):
    run = once_running(one_core, queued(one_core, ENDLESS_SEARCH), fits_done=3)
    assert run["progress"]["done"] < run["progress"]["total"]


def test_fits_go_on_when_the_fork_server_has_died(one_core):
    run_id = queued(one_core, ENDLESS)
    child = eventually(own_fitting)[0]
    child.parent().kill()
    one_core.delete(f"/v1/runs/{run_id}")
    eventually(lambda: is_gone(child), seconds=10)
    succeeded(one_core, "cross-validations", QUICK)
