"""Fits on a real Dask scheduler with two workers. The tests share the cluster, and each leaves it whole."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from evalserve_service.runs.jobs.orders import CountSteps, Report, RunInput
from harness import servers
from harness.runs import ENDLESS, ENDLESS_SEARCH, LONG, ended, once_running, queued, succeeded, without_times
from tests import in_process
from tests.jobs.children import fitting, is_gone

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.dask

# Long enough for two workers to be at it while processes are killed.
LONGER = LONG | {"cv": {"folds": 10, "repeats": 4}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with servers.DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.scheduler = cluster.start_scheduler()
        cluster.workers = [cluster.start_worker(), cluster.start_worker()]
        with servers.serve(cluster.folder, dask_scheduler=cluster.address) as cluster.api:
            yield cluster


@pytest.fixture(scope="module")
def local_result(sqlite_api):
    return without_times(succeeded(sqlite_api, "cross-validations", LONGER)["result"])


def a_fit_on_each_worker(cluster):
    return servers.eventually(lambda: all(found := [fitting(worker.pid) for worker in cluster.workers]) and found, 120)


def test_fits_spread_over_the_workers_and_cancel_stops_them(cluster):
    run_id = queued(cluster.api, ENDLESS)
    (first,), (second,) = a_fit_on_each_worker(cluster)
    assert not fitting(cluster.api.process.pid)
    cluster.api.post(f"/v1/runs/{run_id}/cancel")
    assert servers.eventually(lambda: is_gone(first) and is_gone(second), seconds=10)


def test_results_equal_local_ones_and_the_data_is_sent_once(cluster, local_result):
    def scatters(dask_scheduler):
        return sum(event.get("action") == "scatter" for _, event in dask_scheduler.get_events("all"))

    with distributed.Client(cluster.address, set_as_default=False) as client:
        before = client.run_on_scheduler(scatters)
        assert without_times(succeeded(cluster.api, "cross-validations", LONGER)["result"]) == local_result
        assert client.run_on_scheduler(scatters) == before + 2  # the input, and the outcomes at the end
        assert servers.eventually(lambda: not any(client.has_what().values()))


def test_a_report_that_is_slow_to_fetch_arrives(cluster, monkeypatch):
    from evalserve_service.runs.jobs import dask

    class SlowToUnpickle:
        def __reduce__(self):
            return time.sleep, (0.5,)

    monkeypatch.setattr(dask, "_perform_on_dask_worker", lambda *_: (Report(step_fits=[7]), SlowToUnpickle()))
    deadline = time.monotonic() + 60
    watcher = SimpleNamespace(is_stopped=lambda: time.monotonic() > deadline)
    with closing(dask.DaskExecutor(cluster.address)) as executor:
        servers.eventually(executor.slots)
        assert executor.perform(RunInput("run", "", b"", b"", "", 0), CountSteps(), watcher).step_fits == [7]


def test_a_search_shows_progress_within_a_split(cluster):
    run = once_running(cluster.api, queued(cluster.api, ENDLESS_SEARCH), fits_done=3)
    assert run["progress"]["done"] < run["progress"]["total"]
    cluster.api.delete(f"/v1/runs/{run['id']}")


def test_losing_a_worker_and_then_the_scheduler_loses_no_run(cluster, local_result):
    run_id = queued(cluster.api, LONGER)
    done = once_running(cluster.api, run_id, fits_done=1)["progress"]["done"]
    cluster.workers.pop().signal_group()
    once_running(cluster.api, run_id, fits_done=done + 3)
    for process in (cluster.scheduler, *cluster.workers):
        process.signal_group()
        process.wait()
    cluster.scheduler = cluster.start_scheduler()
    cluster.workers = [cluster.start_worker(), cluster.start_worker()]
    assert without_times(ended(cluster.api, run_id)["result"]) == local_result


def test_a_cluster_without_evalserve_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("evalserve_service.runs.jobs.held_run._OUTAGE_SECONDS", (2, 2))
    (tmp_path / "evalserve_service.py").write_text("raise ModuleNotFoundError('evalserve_service')")
    with servers.DaskCluster(tmp_path) as bare:
        bare.start_scheduler()
        bare.start_worker()
        with in_process.serve(servers.sqlite_url(tmp_path), True, dask_scheduler=bare.address) as api:
            assert ended(api, queued(api, LONG))["error"]["code"] == "cluster_unusable"
