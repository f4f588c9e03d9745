"""No request, row or project stops the others."""

import tracemalloc

import numpy as np
import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from evalserve_db import queue, tables
from evalserve_service.evaluation import work
from evalserve_service.statistics.budget import OverBudget, budget
from harness import servers
from harness.engine import evaluate
from harness.runs import ENDLESS, QUICK, SMALL, ended, fetch, problem, queued, succeeded
from tests import in_process

pytestmark = pytest.mark.slow

PROJECTS = {name: {"keys": [name]} for name in ("busy", "calm", "third")}


def act_as(api, project):
    api.headers["Authorization"] = f"Bearer {project}"
    return api


def test_times_at_the_edge_are_kept_in_any_zone_of_the_database(database_url, monkeypatch):
    monkeypatch.setenv("PGTZ", "America/New_York")
    with in_process.serve(database_url, with_worker=True) as api:
        for as_of in (edges := ["9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z"]):
            succeeded(api, "cross-validations", QUICK | {"as_of": as_of})
        assert [run["as_of"] for run in api.get("/v1/runs").json()["items"]] == edges[::-1]


def test_a_row_that_cannot_be_read_does_not_stop_the_queue(database_url):
    with in_process.serve(database_url) as api:
        broken = queued(api, QUICK)
        with api.service.database.write() as connection:
            connection.execute(sa.text("UPDATE runs SET as_of = 'infinity'"))
        sound = queued(api, QUICK)
        with in_process.running(database_url):
            assert ended(api, sound)["status"] == "succeeded"

            def has_failed():
                with api.service.database.read() as connection:
                    return connection.scalar(sa.select(tables.runs.c.status).filter_by(id=broken)) == "failed"

            servers.eventually(has_failed)


def test_each_project_has_its_own_limit_and_counts_and_they_take_turns(database_url):
    with in_process.serve(database_url, projects=PROJECTS, max_queued_runs=3) as api:
        for project, count in (("busy", 3), ("third", 2), ("calm", 1)):
            for _ in range(count):
                queued(act_as(api, project), QUICK)
        problem(act_as(api, "busy").post("/v1/cross-validations", json=QUICK), 429, "queue_full")
        families = text_string_to_metric_families(act_as(api, "calm").get("/metrics").text)
        samples = [each for family in families for each in family.samples]
        assert [each.value for each in samples if each.name == "evalserve_queue_depth"] == [1, 0]
        assert "429" not in {each.labels.get("status") for each in samples}
        served = [""]
        with api.service.database.write() as connection:
            while row := queue.claim(connection, 60, queue.Wanted(after_project=served[-1])):
                served.append(row["project"])
    assert served[1:] == ["busy", "calm", "third", "busy", "third", "busy"]


def test_a_short_run_does_not_wait_behind_another_projects_long_ones(tmp_path):
    with in_process.serve(servers.sqlite_url(tmp_path), with_worker=True, projects=PROJECTS) as api:
        long_runs = [queued(act_as(api, "busy"), ENDLESS) for _ in range(30)]
        succeeded(act_as(api, "calm"), "cross-validations", QUICK)
        assert sum(fetch(act_as(api, "busy"), each)["status"] == "queued" for each in long_runs) > 15


def test_work_that_overruns_its_estimate_moves_to_the_queue(tmp_path, monkeypatch):
    monkeypatch.setattr("evalserve_service.evaluation.accept.cost_of", lambda *_: work.Cost(0.3))
    rng = np.random.default_rng(0)
    request = {"task": "ranking", "queries": [i // 20 for i in range(400)], "labels": [0, 1, 2, 0] * 100}
    request |= {"models": [{"name": str(i), "scores": rng.random(400).tolist()} for i in range(25)]}
    request |= {"metrics": [f"ndcg@{k}" for k in range(1, 101)], "timeout_seconds": 0.5}
    with in_process.serve(servers.sqlite_url(tmp_path), with_worker=True) as api:
        response = api.post("/v1/evaluations", json=request)
        assert response.status_code == 202
        assert ended(api, response.json()["id"])["error"]["code"] == "timeout"


@pytest.mark.parametrize(("seconds", "n_bytes"), [(0.01, 2**40), (600, -1)])
def test_a_budget_stops_a_bootstrap(seconds, n_bytes):
    table = {"y": np.arange(20_000) % 2, "s": np.random.default_rng(0).random(20_000)}
    with pytest.raises(OverBudget), budget(seconds, n_bytes):
        evaluate(table, {"labels": "y", "scores": "s", "bootstrap": 100_000})


def test_contrasts_do_not_keep_the_rows_of_each_value():
    table = {"y": np.arange(20_000) % 2, "s": np.random.default_rng(0).random(20_000), "g": np.arange(20_000) // 400}
    request = {"labels": "y", "scores": "s", "slices": {"g": "g"}, "metrics": ["roc_auc"]}
    tracemalloc.start()
    evaluate(table, request | {"contrasts": [{"by": "g", "metric": "roc_auc"}]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 20_000


@pytest.mark.parametrize(
    "fields",
    [
        lambda name: {"labels": ["a", name] * 2, "positive_label": name},
        lambda name: {"labels": ["a"] * 4, "classes": ["a", name], "positive_label": "a"},
        lambda name: {"slices": {"by": ["a", name] * 2}},
        lambda name: {"task": "multilabel", "labels": [[name]] * 4, "predictions": [["a"]] * 4, "scores": None},
    ],
)
def test_a_name_has_a_limit(sqlite_api, fields):
    succeeded(sqlite_api, "evaluations", SMALL | fields("x" * 500))
    assert "500" in problem(sqlite_api.post("/v1/evaluations", json=SMALL | fields("x" * 501)), 422)["detail"]


def test_a_join_does_not_multiply_long_text(sqlite_api):
    def stored(**columns):
        return sqlite_api.post("/v1/datasets", json={"data": columns}).json()["id"]

    rows = stored(key=[1, 2] * 5000, y=[0, 0, 1, 1] * 2500, s=[0.1, 0.5, 0.4, 0.9] * 2500)
    join = {"dataset": stored(key=[1, 2], long=["x" * 500_000, "y"], short=["x" * 400, "y"]), "on": "key"}
    route, request = f"datasets/{rows}/evaluations", {"labels": "y", "scores": "s", "join": join}
    succeeded(sqlite_api, route, request | {"groups": "short"})
    problem(sqlite_api.post(f"/v1/{route}", json=request | {"groups": "long"}), 422, "over_limit")


@pytest.mark.parametrize("request_", ["{}", '{"task": "per_row"}', '{"task": "ranking"}'])
def test_a_request_that_names_no_column_is_refused(sqlite_api, request_):
    problem(sqlite_api.post("/v1/datasets/iris/evaluations", content=request_), 422)
    problem(sqlite_api.post("/v1/evaluations/file", files={"file": "y\n1\n"}, data={"request": request_}), 422)


def test_the_smallest_float_and_control_characters(sqlite_api):
    name = "a\x1b[2J\x07\x9b\u202eb"
    run = succeeded(sqlite_api, "evaluations", {"task": "per_row", "models": [{"name": name, "scores": [5e-324, 0]}]})
    report = sqlite_api.get(f"/v1/runs/{run['id']}/report", params={"format": "markdown"}).text
    assert "2J" in report
    assert report.replace("\n", "").replace("\N{WORD JOINER}", "").isprintable()


def test_an_edit_of_a_run_that_has_changed_is_refused(api):
    path = f"/v1/runs/{succeeded(api, 'evaluations', SMALL)['id']}"
    read = {"If-Match": api.get(path).headers["etag"]}
    first = api.patch(path, json={"tags": {"a": "1"}}, headers=read)
    problem(api.patch(path, json={"tags": None}, headers=read), 412, "changed")
    problem(api.delete(path, headers=read), 412)
    assert api.get(path).json()["tags"] == {"a": "1"}
    assert api.delete(path, headers={"If-Match": first.headers["etag"]}).status_code == 204


def test_a_full_postgres_gives_up_its_reserve_and_goes_on_after_a_delete(postgres_server):
    fill = """CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER is_full BEFORE INSERT ON run_chunks EXECUTE FUNCTION no_space()"""
    with servers.scratch_postgres(postgres_server) as url, in_process.serve(url) as api:

        def has_reserve():
            return sa.inspect(api.service.database.engine).has_table("disk_reserve")

        run_id = succeeded(api, "evaluations", SMALL)["id"]
        assert has_reserve()
        with api.service.database.write() as connection:
            connection.exec_driver_sql(fill)
        problem(api.post("/v1/evaluations", json=SMALL), 503)
        assert not has_reserve()
        assert [api.get(path).status_code for path in ("/readyz", "/v1/runs")] == [503, 200]
        with api.service.database.write(freeing=True) as connection:
            connection.exec_driver_sql("DROP TRIGGER is_full ON run_chunks")
        assert api.delete(f"/v1/runs/{run_id}").status_code == 204
        succeeded(api, "evaluations", SMALL)
        assert has_reserve()
