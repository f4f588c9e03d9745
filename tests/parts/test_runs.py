"""Evaluations in parts on live servers: their progress, their faults, and what they leave behind."""

import io
import json
import signal
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.runs.jobs.sweeping import ScratchSpace
from evalserve_service.runs.parts import scratch
from evalserve_service.runs.parts.accept import accept_in_parts
from evalserve_service.schemas.errors import InvalidRequest, ServiceError
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.table import Table
from harness import servers
from harness.runs import QUICK, ended, fetch, once_running, problem, succeeded
from harness.servers import eventually
from tests import in_process
from tests.jobs.children import fitting
from tests.parts.calls import PLAIN, assert_same, files_in, in_memory, in_parts, registered, rows, started, write_days

pytestmark = pytest.mark.slow

ROWS = rows(120_000).select("y", "s", "tied", "site", "k", "p0", "p1", "p2", "p3")
# Some thousand steps.
LONG = {"scores": None, "labels": "k", "class_scores": ["p0", "p1", "p2", "p3"], "curves": [], "metrics": ["hand_till"]}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_days(tmp_path_factory.mktemp("lake") / "days", ROWS).parent


def settings_for(lake, folder):
    sources = json.dumps({"lake": str(lake)})
    return {"sources": sources, "scratch": folder / "scratch", "evaluation_memory_mb": 8, "cores": 2}


@pytest.fixture(scope="module")
def api(lake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with servers.serve(folder, **settings_for(lake, folder)) as client:
        client.scratch = folder / "scratch"
        yield client
        eventually(lambda: not files_in(client.scratch), 15)


@pytest.fixture(scope="module")
def long_result(lake):
    return in_memory(lake / "days", **LONG)[0]


def test_a_run_counts_its_parts_fills_in_its_request_and_stores_no_predictions(api, lake):
    run_id, seen = started(api, registered(api, "days"), slices={"day": "day"}), []
    while not (run := fetch(api, run_id))["finished_at"]:
        seen.append(run["progress"])
    assert all(each["done"] < each["total"] or each == run["progress"] for each in seen)
    assert [each["done"] for each in seen] == sorted(each["done"] for each in seen)
    assert run["progress"]["done"] == run["progress"]["total"] > 50
    assert_same((run["result"], run["request"]), in_memory(lake / "days", **PLAIN, slices={"day": "day"}))
    problem(api.get(f"/v1/runs/{run_id}/predictions"), 404)
    assert api.get(f"/runs/{run_id}").status_code == api.get(f"/v1/runs/{run_id}/plots/roc").status_code == 200
    eventually(lambda: not files_in(api.scratch), 15)


def test_an_upload_with_appends_goes_in_parts_too(lake, tmp_path, database_url):
    settings = settings_for(lake, tmp_path) | {"scratch": str(tmp_path)}
    ROWS.head(70_000).write_parquet(file := io.BytesIO())
    with in_process.serve(database_url, with_worker=True, **settings) as api:
        path = api.post("/v1/datasets", files={"file": file.getvalue()}).headers["location"]
        api.post(f"{path}/rows", files={"file": ROWS.tail(50_000).write_csv()}).raise_for_status()
        run = succeeded(api, f"{path.removeprefix('/v1/')}/evaluations", PLAIN)
        assert "in parts" in problem(api.post(f"{path}/evaluations", json=PLAIN | {"groups": "site"}), 422)["detail"]
    assert run["progress"]["total"] > 10
    assert_same(run["result"], in_memory(lake / "days", **PLAIN)[0])


def test_an_upload_that_needs_all_its_rows_keeps_working_unless_a_bound_is_set(tmp_path, monkeypatch):
    monkeypatch.setattr("evalserve_service.schemas.limits.total_memory_mb", lambda: 4)
    with in_process.serve(servers.sqlite_url(tmp_path), max_read_memory_mb=1000) as api:
        path = api.post("/v1/datasets", files={"file": ROWS.write_csv()}).headers["location"]
        assert api.post(f"{path}/evaluations", json=PLAIN).status_code == 202
        assert api.post(f"{path}/evaluations", json=PLAIN | {"groups": "site"}).json()["status"] == "succeeded"


def test_cancel_and_the_time_limit_stop_the_work(api):
    dataset = registered(api, "days")
    once_running(api, run_id := started(api, dataset, **LONG), fits_done=30)
    assert api.post(f"/v1/runs/{run_id}/cancel").json()["status"] == "cancelled"
    assert ended(api, started(api, dataset, **LONG, timeout_seconds=0.5))["error"]["code"] == "timeout"
    eventually(lambda: not fitting(api.process.pid) and not files_in(api.scratch), 15)


def test_a_killed_child_costs_time_only(api, long_result):
    run_id = started(api, registered(api, "days"), **LONG)
    eventually(lambda: fitting(api.process.pid))[0].kill()
    assert_same(ended(api, run_id)["result"], long_result)


@pytest.mark.parametrize("keeps_scratch", [True, False])
def test_a_killed_worker_costs_time_only(lake, tmp_path, long_result, keeps_scratch):
    settings = settings_for(lake, tmp_path) | {"lease_seconds": 1}
    with servers.serve(tmp_path, **settings) as api:
        once_running(api, run_id := started(api, registered(api, "days"), **LONG), fits_done=150)
    assert files_in(tmp_path / "scratch")
    settings |= {} if keeps_scratch else {"scratch": tmp_path / "elsewhere"}
    with servers.serve(tmp_path, **settings) as api:
        assert_same(ended(api, run_id)["result"], long_result)
        eventually(lambda: not files_in(settings["scratch"]), 15)
    if not keeps_scratch:
        with in_process.running(servers.sqlite_url(tmp_path), scratch=str(tmp_path / "scratch")):
            eventually(lambda: not files_in(tmp_path / "scratch"), 15)


@pytest.mark.parametrize("code", ["source_changed", "source_damaged"])
def test_a_bad_file_fails_the_run_by_its_name(api, lake, code):
    file = write_days(lake / code, ROWS) / "day=2/0.parquet"
    if code == "source_damaged":
        file.write_bytes(file.read_bytes()[:4] + bytes(50_000) + file.read_bytes()[50_004:])
    dataset = registered(api, code)
    if code == "source_changed":
        ROWS.write_parquet(file)
    error = ended(api, started(api, dataset))["error"]
    assert (error["code"], f"'{code}/day=2/0.parquet'" in error["detail"]) == (code, True)
    assert str(lake) not in error["detail"]


def test_a_full_or_unusable_scratch_folder_is_named(lake, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(ServiceError, match="EVALSERVE_SCRATCH cannot be used"):
        in_parts(lake / "days", tmp_path / "file/run", 50_000, **PLAIN)
    monkeypatch.setattr(scratch.uuid, "uuid4", lambda: SimpleNamespace(hex="draft"))
    (tmp_path / "run/parts").mkdir(parents=True)
    (tmp_path / "run/parts/0-0.draft").symlink_to("/dev/full")
    with pytest.raises(ServiceError, match="is full") as caught:
        in_parts(lake / "days", tmp_path / "run", 50_000, **PLAIN)
    assert caught.value.code == "scratch_full"


@pytest.mark.dask
def test_the_parts_run_on_dask_and_outlive_a_worker(lake, tmp_path, long_result):
    pytest.importorskip("distributed")
    with servers.DaskCluster(tmp_path) as cluster:
        cluster.start_scheduler()
        workers = [cluster.start_worker(), cluster.start_worker()]
        with servers.serve(tmp_path, dask_scheduler=cluster.address, **settings_for(lake, tmp_path)) as api:
            run_id = started(api, registered(api, "days"), **LONG)
            eventually(lambda: fetch(api, run_id)["progress"]["done"] and fitting(workers[0].pid), 120)
            assert not fitting(api.process.pid)
            workers[0].signal_group(signal.SIGKILL)
            assert_same(ended(api, run_id)["result"], long_result)
            eventually(lambda: not files_in(tmp_path / "scratch"), 15)


def test_hundreds_of_classes_are_refused_in_parts():
    frame = pl.DataFrame(np.full((201, 201), 1 / 201))
    request = TableEvaluationRequest(labels="y", class_scores=frame.columns)
    table = Table.of(frame.with_columns(y=np.arange(201)))
    with pytest.raises(InvalidRequest, match="over 200 classes"):
        accept_in_parts(request, table, Limits(evaluation_memory_mb=1))


@pytest.mark.parametrize("row_ids", ["id", "name", ["site", "id"]])
def test_an_id_that_two_parts_hold_is_found(tmp_path, row_ids):
    def table(ids):
        frame = ROWS.head(3000).with_columns(id=pl.Series(ids), site=pl.lit("a"))
        return write_days(tmp_path / str(ids[-1]), frame.with_columns(name="n" + pl.col("id").cast(str)))

    request = PLAIN | {"row_ids": row_ids, "metrics": ["brier"], "curves": []}
    assert in_parts(table(range(3000)), tmp_path / "s" / "a", 200, **request)[0]["n"] == 3000
    with pytest.raises(InvalidRequest, match=r"7'? occurs more than once"):
        in_parts(table([*range(2999), 7]), tmp_path / "s" / "b", 200, **request)


def test_a_scratch_folder_that_another_user_could_have_made_is_not_used(tmp_path):
    space = ScratchSpace(str(tmp_path), "evalserve-1")
    (open_to_all := tmp_path / "evalserve-1").mkdir()
    open_to_all.chmod(0o777)
    (tmp_path / "evalserve-1-link").symlink_to(tmp_path)
    assert space.folder() != space.folder()
    (own := space.folder()).within("run").write("file", b"rows")
    assert space.existing() == [own] == [space.folder()]
    with pytest.raises(ServiceError, match="permission denied"):
        scratch.Scratch(str(open_to_all)).within("run").write("file", b"rows")


def test_only_parts_need_a_folder_that_can_be_written(database_url, lake, monkeypatch):
    def none_usable():
        raise FileNotFoundError

    monkeypatch.setattr("tempfile.gettempdir", none_usable)
    with in_process.serve(database_url, True, sources={"lake": str(lake)}, evaluation_memory_mb=8) as api:
        succeeded(api, "cross-validations", QUICK)
        assert "EVALSERVE_SCRATCH" in ended(api, started(api, registered(api, "days")))["error"]["detail"]
