"""Making, reading, listing and deleting runs, on each database."""

import hashlib
import io
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from pydantic import TypeAdapter

from evalserve_api.run_types import Run
from harness.runs import ENDLESS, QUICK, SMALL, ended, fetch, problem, queued, succeeded
from harness.servers import WAIT

pytestmark = pytest.mark.slow

CSV = b"y,s\n0,0.1\n1,0.8\n0,0.5\n1,0.4\n"
COLUMNS = {"labels": "y", "scores": "s"}


def listed(api, **query):
    return [run["id"] for run in api.get("/v1/runs", params=query).json()["items"]]


def post_file(api, content=CSV, headers=None):
    form = {"request": json.dumps(COLUMNS)}
    return api.post("/v1/evaluations/file", files={"file": ("a.csv", content)}, data=form, headers=headers)


def test_the_stored_run_is_the_answered_one(api):
    made = api.post("/v1/evaluations", json=SMALL | {"name": "naïve 😀", "tags": {"a": "b"}})
    assert made.status_code == 201
    assert api.get(made.headers["location"]).content == made.content
    run = TypeAdapter(Run).validate_json(made.content)
    assert (run.name, run.tags, run.progress.done) == ("naïve 😀", {"a": "b"}, run.progress.total)
    assert run.created_at <= run.started_at <= run.finished_at
    assert run.result.models[0].metrics["roc_auc"].value == 0.75


def test_a_queued_run_is_202_and_can_be_waited_for(api):
    response = api.post("/v1/cross-validations", json=QUICK)
    assert (response.status_code, response.json()["status"], response.json()["result"]) == (202, "queued", None)
    run = api.get(response.headers["location"], headers={"Prefer": "respond-async, wait=100"}).json()
    assert run["status"] == "succeeded"
    assert run["progress"]["done"] == run["progress"]["total"] >= 5


def test_a_wait_that_runs_out_is_202_and_cancel_ends_the_run(api):
    response = api.post("/v1/cross-validations", json=ENDLESS, headers={"Prefer": "wait=0.2"})
    assert response.status_code == 202
    path = response.headers["location"]
    assert "etag" not in api.get(path).headers
    problem(api.get(f"{path}/predictions"), 409)
    problem(api.delete(f"{path}/predictions"), 409)
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(ended, api, response.json()["id"])
        cancelled = api.post(f"{path}/cancel").json()
        assert cancelled["status"] == "cancelled"
        assert waiter.result() == cancelled == api.post(f"{path}/cancel").json()


def test_a_finished_run_cannot_be_cancelled(api):
    problem(api.post(f"/v1/runs/{succeeded(api, 'evaluations', SMALL)['id']}/cancel"), 409)


def test_filters_and_cursors(api):
    batch = uuid.uuid4().hex
    tag = f"batch:of:{batch}"
    runs = [
        succeeded(
            api, "evaluations", SMALL | {"name": f"{batch}{i % 2}", "tags": {"batch": f"of:{batch}", "i": str(i)}}
        )
        for i in range(4)
    ]
    runs.append(succeeded(api, "cross-validations", QUICK | {"tags": {"batch": f"of:{batch}"}}))
    ids = [run["id"] for run in runs]
    pages, query = [], {"tag": tag, "limit": 2}
    while not pages or pages[-1]["next"]:
        pages.append(api.get("/v1/runs", params=query).json())
        query["cursor"] = pages[-1]["next"]
    assert [[run["id"] for run in page["items"]] for page in pages] == [ids[4:2:-1], ids[2:0:-1], ids[:1]]
    assert listed(api, name=f"{batch}1") == [ids[3], ids[1]]
    assert listed(api, tag=[tag, "i:2"]) == [ids[2]]
    assert listed(api, tag=tag, kind="cross_validation", status="succeeded") == [ids[4]]
    assert listed(api, tag=tag, status="failed") == []
    between = {"created_after": runs[0]["created_at"], "created_before": runs[3]["created_at"]}
    assert listed(api, tag=tag, **between) == [ids[2], ids[1]]
    assert listed(api, tag=tag, created_after="0001-01-01T00:00:00+14:00", created_before="9999-12-31") == ids[::-1]
    assert listed(api, tag=tag, created_before="99991231") == ids[::-1]
    assert "more than once" in api.get("/v1/runs?status=failed&status=queued").json()["detail"]


def test_a_list_shows_headlines(api):
    name = uuid.uuid4().hex
    run = succeeded(api, "evaluations", SMALL | {"name": name, "gates": [{"metric": "roc_auc", "at_least": 0.7}]})
    (item,) = api.get("/v1/runs", params={"name": name}).json()["items"]
    headline, result = item.pop("headline"), run.pop("result")
    assert item == run
    assert headline["verdict"] == result["verdict"] == "inconclusive"
    assert headline["models"][0]["metrics"]["roc_auc"] == result["models"][0]["metrics"]["roc_auc"]


def test_the_longest_tag_and_name_are_stored(api):
    text = "".join(chr(0x20000 + i * 7919 % 40_000) for i in range(700))
    run = succeeded(api, "evaluations", SMALL | {"name": text[:200], "tags": {text[:200]: text[200:]}})
    assert listed(api, tag=f"{text[:200]}:{text[200:]}", name=text[:200]) == [run["id"]]


def test_deleting_a_run(api):
    path = f"/v1/runs/{succeeded(api, 'evaluations', SMALL)['id']}"
    assert api.delete(path).status_code == 204
    for response in (api.get(path), api.delete(path), api.get(f"{path}/predictions"), api.post(f"{path}/cancel")):
        problem(response, 404)


def test_predictions_in_each_format(api):
    n = 300_000  # several pieces of a streamed answer
    run = succeeded(api, "evaluations", {"labels": [0, 1] * (n // 2), "scores": [i / n for i in range(n)]})
    path = f"/v1/runs/{run['id']}/predictions"
    exact = pl.read_parquet(api.get(path, params={"format": "parquet"}).content)
    assert exact["score"].to_list() == [i / n for i in range(n)]
    assert pl.read_csv(api.get(path, params={"format": "csv"}).content, schema=exact.schema).equals(exact)
    assert pl.read_json(io.BytesIO(api.get(path).content), schema=exact.schema).equals(exact)
    assert api.get(path, params={"offset": 5, "limit": 2}).json() == exact[5:7].to_dicts()
    assert api.get(path, params={"offset": n}).json() == []


def test_deleting_predictions_keeps_the_result(api):
    run = succeeded(api, "evaluations", SMALL)
    again = succeeded(api, "evaluations", {"runs": [run["id"]]})
    assert again["result"]["models"][0]["metrics"] == run["result"]["models"][0]["metrics"]
    assert api.delete(f"/v1/runs/{run['id']}/predictions").status_code == 204
    assert fetch(api, run["id"]) == run
    problem(api.get(f"/v1/runs/{run['id']}/predictions"), 404, "no_predictions")
    refusal = problem(api.post("/v1/evaluations", json={"runs": [again["id"], run["id"]]}), 422)
    assert refusal["errors"][0]["pointer"] == "/runs/1"


def test_provenance_names_the_data_whatever_its_form(api):
    inline, file = succeeded(api, "evaluations", SMALL)["provenance"], post_file(api).json()["provenance"]
    other = succeeded(api, "evaluations", SMALL | {"scores": [0.1, 0.8, 0.5, 0.41]})["provenance"]
    assert inline["data_sha256"] == file["data_sha256"] != other["data_sha256"]
    assert (inline["file_sha256"], file["file_sha256"]) == (None, hashlib.sha256(CSV).hexdigest())
    assert inline["versions"]["polars"] == pl.__version__


def test_etag_and_gzip(api):
    path = f"/v1/runs/{succeeded(api, 'evaluations', SMALL)['id']}"
    packed, plain = api.get(path), api.get(path, headers={"Accept-Encoding": "identity"})
    assert (packed.headers["content-encoding"], plain.headers.get("content-encoding")) == ("gzip", None)
    assert packed.content == plain.content
    assert api.get(path, headers={"If-None-Match": packed.headers["etag"]}).status_code == 304
    assert api.get(path, headers={"If-None-Match": '"other"'}).status_code == 200


@pytest.mark.parametrize(("route", "body"), [("evaluations", SMALL), ("cross-validations", QUICK)])
def test_retries_in_flight_make_one_run(api, route, body):
    key = uuid.uuid4().hex
    body, headers = body | {"name": key}, WAIT | {"Idempotency-Key": key}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: api.post(f"/v1/{route}", json=body, headers=headers), range(6)))
    answers.append(api.post(f"/v1/{route}", content=json.dumps(body, indent=2, sort_keys=True), headers=headers))
    assert {(answer.status_code, answer.content) for answer in answers} == {(201, answers[0].content)}
    assert listed(api, name=key) == [answers[0].json()["id"]]
    problem(api.post(f"/v1/{route}", json=body | {"seed": 1}, headers=headers), 422, "idempotency_key_reused")


def test_a_retried_upload_makes_one_run(api):
    headers = {"Idempotency-Key": uuid.uuid4().hex}
    assert post_file(api, headers=headers).json() == post_file(api, headers=headers).json()
    problem(post_file(api, CSV + b"1,0.9\n", headers), 422, "idempotency_key_reused")


def test_a_datasets_life(api):
    made = api.post("/v1/datasets", files={"file": ("a.csv", CSV + b"1,?\n")}, data={"missing": ["?"], "sheet": ""})
    dataset, path = made.json(), made.headers["location"]
    assert (made.status_code, dataset["name"], dataset["n_rows"], dataset["columns"][1]["n_missing"]) == (
        201,
        "a.csv",
        5,
        1,
    )
    assert api.get(path).json() == dataset
    assert api.get(f"{path}/rows", params={"offset": 3}).json() == [{"y": 1, "s": 0.4}, {"y": 1, "s": None}]
    assert api.get(f"{path}/profile").json()["n_rows"] == 5
    run = succeeded(api, f"datasets/{dataset['id']}/evaluations", COLUMNS | {"on_missing": "drop"})
    assert api.delete(path).status_code == 204
    problem(api.get(path), 404)
    problem(api.post(f"{path}/evaluations", json=COLUMNS), 404)
    problem(api.post("/v1/cross-validations", json=QUICK | {"dataset": dataset["id"]}), 422)
    assert fetch(api, run["id"]) == run
    assert len(api.get(f"/v1/runs/{run['id']}/predictions").json()) == 4


def test_datasets_in_use_or_built_in_stay(api):
    content = api.get("/v1/datasets/digits/rows", params={"format": "parquet"}).content
    dataset = api.post("/v1/datasets", files={"file": ("digits.parquet", content)}).json()["id"]
    run_id = queued(api, ENDLESS | {"dataset": dataset})
    assert run_id in problem(api.delete(f"/v1/datasets/{dataset}"), 409)["detail"]
    problem(api.delete("/v1/datasets/iris"), 409)
    assert api.delete(f"/v1/runs/{run_id}").status_code == 204
    assert api.delete(f"/v1/datasets/{dataset}").status_code == 204


def test_pages_of_datasets_end_with_the_built_in_ones(api):
    newest = api.post("/v1/datasets", files={"file": ("a.csv", CSV)}).json()["id"]
    page = api.get("/v1/datasets", params={"limit": 2}).json()
    ids = [item["id"] for item in page["items"]]
    while page["next"]:
        page = api.get("/v1/datasets", params={"limit": 2, "cursor": page["next"]}).json()
        ids += [item["id"] for item in page["items"]]
    assert (ids[0], ids[-5:]) == (newest, ["iris", "wine", "breast_cancer", "digits", "diabetes"])
    assert len(ids) == len(set(ids))
