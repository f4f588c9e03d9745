"""Whatever goes wrong, the answer is a small problem document that says where."""

import gzip
import json
import logging
import threading
from http import HTTPStatus

import pytest
from pydantic import ValidationError

from evalserve_api.routes import probes
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.fitting.requests import CrossValidationRequest
from harness.runs import QUICK, SMALL, ended, problem
from harness.servers import sqlite_url
from tests import in_process

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("body", "status", "pointer", "says"),
    [
        ("", 400, None, "JSON"),
        ('{"labels": [0, 1], "scores": [0.2', 400, None, "JSON"),
        (b'{"name": "\xff"}', 400, None, "JSON"),
        ('{"name": "\\ud800"}', 400, None, "JSON"),
        ("[1, 2]", 422, "", "JSON object"),
        ('{"labels": [0, 1], "scores": [0.2, NaN]}', 422, "/scores", "1"),
        (json.dumps(SMALL | {"wieghts": [1]}), 422, "/wieghts", "'weights'"),
        (json.dumps(SMALL | {"name": "a\0b"}), 422, "/name", "without NUL"),
        (json.dumps(SMALL | {"gates": [{"metric": "roc_auc", "at_least": "x"}]}), 422, "/gates/0/at_least", "number"),
        (json.dumps({"runs": ["nope"]}), 422, "/runs/0", "nope"),
    ],
)
def test_bad_bodies(sqlite_api, body, status, pointer, says):
    found = problem(sqlite_api.post("/v1/evaluations", content=body), status)
    assert says in found["detail"]
    assert [error["pointer"] for error in found["errors"][:1]] == ([] if pointer is None else [pointer])


def test_a_flood_of_faults_gives_a_small_answer(sqlite_api):
    body = {f"{i}" + "\x01😀" * 2000: 1 for i in range(200)}
    assert len(problem(sqlite_api.post("/v1/evaluations", json=body), 422)["errors"]) == 10


@pytest.mark.parametrize(
    "query", ["kind=x", "limit=0", "cursor=x", "tag=nocolon", "name=%00", "created_after=soon", "statsu=failed"]
)
def test_bad_filters(api, query):
    assert query.partition("=")[0] in problem(api.get(f"/v1/runs?{query}"), 422)["detail"]


@pytest.mark.parametrize("path", ["/nope", "/v1/runs/%00", "/v1/datasets/%00/rows", f"/v1/runs/{'0' * 32}"])
def test_unknown_paths(api, path):
    problem(api.get(path), 404, "not_found")


def test_wrong_method_and_encoding(sqlite_api):
    for path, allowed in {
        "/v1/evaluations": "POST",
        "/v1/runs/x": "GET, HEAD, PATCH, DELETE",
        "/v1/datasets": "GET, HEAD, POST",
    }.items():
        response = sqlite_api.put(path)
        problem(response, 405)
        assert response.headers["allow"] == allowed
    problem(sqlite_api.post("/v1/evaluations", content=b"x", headers={"Content-Encoding": "br"}), 415)
    problem(sqlite_api.post("/v1/evaluations", json=SMALL, headers={"Idempotency-Key": "k" * 256}), 422)


FILE = {"file": ("a.csv", b"y,s\n0,0.1\n1,0.9\n")}
REQUEST = '{"labels": "y", "scores": "s"}'


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ({"json": SMALL}, 422, "multipart/form-data"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, 400, "form"),
        ({"files": {"other": FILE["file"]}}, 422, "named file"),
        ({"files": FILE}, 422, "/request"),
        ({"files": FILE, "data": {"request": "{"}}, 400, "JSON"),
        ({"files": FILE, "data": {"request": REQUEST, "skip_rows": "many"}}, 422, "/skip_rows"),
        ({"files": FILE, "data": {"request": REQUEST, "seperator": ";"}}, 422, "'separator'"),
        ({"files": FILE, "data": {"request": [REQUEST, REQUEST]}}, 422, "more than once"),
    ],
)
def test_bad_forms(sqlite_api, arguments, status, says):
    assert says in problem(sqlite_api.post("/v1/evaluations/file", **arguments), status)["detail"]


def test_the_request_part_may_be_a_file(sqlite_api):
    response = sqlite_api.post("/v1/evaluations/file", files=FILE | {"request": ("request.json", REQUEST)})
    assert response.json()["status"] == "succeeded"


def test_a_fault_of_the_service_is_logged_without_its_message(tmp_path, caplog):
    def fail(_):
        raise ValueError("a patient's name")

    with in_process.serve(sqlite_url(tmp_path)) as api, caplog.at_level(logging.ERROR):
        api.service.projects["default"].runs.page = fail
        response = api.get("/v1/runs")
    assert response.headers["x-request-id"] in problem(response, 500)["detail"]
    (record,) = caplog.records
    assert record.fields["exception"] == "ValueError"
    assert "patient" not in f"{response.text} {record.fields}"


def test_a_database_that_does_not_answer_is_not_ready(tmp_path, monkeypatch):
    monkeypatch.setattr(probes, "_READY_WITHIN_SECONDS", 0.05)
    thawed = threading.Event()
    with in_process.serve(sqlite_url(tmp_path)) as api:
        monkeypatch.setattr(api.service.database, "check", thawed.wait)
        answer = api.get("/readyz")
        thawed.set()
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "2")


WRONG = [[]] * 1000


@pytest.mark.parametrize(
    ("model", "body"),
    [
        (EvaluationRequest, {"classes": WRONG}),
        (EvaluationRequest, {"models": [{"nope": 1}] * 1000}),
        (EvaluationRequest, {"slices": dict.fromkeys(map(str, range(1000)), 1)}),
        (EvaluationRequest, dict.fromkeys(map(str, range(1000)))),
        (CrossValidationRequest, {"where": dict.fromkeys(map(str, range(1000)), WRONG), "exclude": WRONG}),
        (CrossValidationRequest, {"models": [{"type": "mlp", "params": {"hidden_layer_sizes": WRONG}}]}),
    ],
)
def test_a_long_wrong_list_or_map_costs_only_a_few_errors(model, body):
    with pytest.raises(ValidationError) as caught:
        model.model_validate(body)
    assert caught.value.error_count() <= 12


def test_a_queued_evaluation_fails_at_its_time_limit(sqlite_api):
    slow = {"labels": [0, 1] * 20_000, "scores": list(range(40_000)), "bootstrap": 100_000, "timeout_seconds": 0.2}
    error = ended(sqlite_api, sqlite_api.post("/v1/evaluations", json=slow).json()["id"])["error"]
    assert (error["code"], error["title"]) == ("timeout", HTTPStatus(error["status"]).phrase)


def test_the_request_beside_a_file_may_be_long(sqlite_api):
    request = {"labels": "y", "scores": "s", "where": {"id": ["a", *(f"{number:060}" for number in range(20_000))]}}
    file = ("rows.csv", "id,y,s\na,0,0.1\na,1,0.7\nb,1,0.2\n")
    response = sqlite_api.post("/v1/evaluations/file", files={"file": file}, data={"request": json.dumps(request)})
    assert response.json()["result"]["n"] == 2


def _svm(**params):
    return {"models": [{"type": "svm", "params": params}]}


@pytest.mark.parametrize(
    ("changes", "pointer", "says"),
    [
        ({"target": None, "targte": "target"}, "/targte", "unknown field 'targte'. Did you mean 'target'?"),
        ({"cv": {"fold": 3}}, "/cv/fold", "Did you mean 'folds'?"),
        ({"cv": {"n_splits": 3}}, "/cv/n_splits", "Did you mean 'folds'?"),
        ({"folds": 3}, "/folds", "It belongs inside cv."),
        ({"models": [{"type": "knn", "search": {"gird": {}}}]}, "/models/0/search/gird", "Did you mean 'grid'?"),
        ({"threshold": {"rule": "yuden"}}, "/threshold/rule", "Did you mean 'youden'?"),
        ({"cv": {"scheme": "k_fold"}}, "/cv/scheme", "Did you mean 'kfold'?"),
        ({"target": "taget"}, "/target", "Did you mean 'target'?"),
        ({"dataset": "irsi"}, "/dataset", "Did you mean 'iris'?"),
        ({"gates": [{"metric": "accuracy", "at_least": 0.5, "model": "lad"}]}, "/gates/0/model", "'lda'"),
        (_svm(C=[0.1, 1]), "/models/0/params/C", "search.grid"),
        (_svm(C=[1, 10]), "/models/0/params/C", "search.grid"),
        (_svm(C=-1), "/models/0/params/C", "C is -1, but must be above 0."),
        (_svm(kernel="rfb"), "/models/0/params/kernel", "Did you mean 'rbf'?"),
        ({"positive_label": [1]}, "/positive_label", "must be text, a finite number, true or false"),
        ({"where": {"target": [{}]}}, "/where/target/0", "must be text"),
        ({"tags": {"": "x"}}, "/tags/", "its name must be text of 1 to 200 characters"),
        ({"cv": {"folds": 1}}, "/cv/folds", "/cv/folds must be at least 2"),
        ({"cv": 5}, "/cv", "/cv must be a JSON object"),
        ({"models": None}, "/models", "/models is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_cause_gives_one_error_in_plain_words(sqlite_api, changes, pointer, says):
    found = problem(sqlite_api.post("/v1/cross-validations", json=QUICK | changes), 422, "invalid_request")
    assert [error["pointer"] for error in found["errors"]] == [pointer]
    assert says in found["detail"]


def test_no_error_shows_a_regular_expression(sqlite_api):
    answers = [sqlite_api.get(f"{path}?cursor=%21") for path in ("/v1/runs", "/v1/datasets")]
    answers += [
        sqlite_api.post("/v1/datasets", files=FILE, data={name: "\u00e9"}) for name in ("separator", "encoding")
    ]
    for answer in answers:
        assert "must be" in (detail := problem(answer, 422)["detail"])
        assert "^" not in detail


def test_a_gzipped_request(tmp_path):
    def post(content, **headers):
        return api.post("/v1/evaluations", content=content, headers={"Content-Encoding": "gzip", **headers})

    with in_process.serve(sqlite_url(tmp_path), max_body_mb=1) as api:
        packed, once = gzip.compress(json.dumps(SMALL).encode()), {"Idempotency-Key": "k"}
        assert post(packed, **once).json() == api.post("/v1/evaluations", json=SMALL, headers=once).json()
        problem(post(packed[:-4]), 400, "malformed_gzip")
        problem(post(b"{}"), 400, "malformed_gzip")
        problem(post(gzip.compress(b" " * (2**20 + 1))), 413)
        form = api.build_request("POST", "/v1/datasets", files=FILE)
        headers = {"Content-Type": form.headers["content-type"], "Content-Encoding": "gzip"}
        assert api.post("/v1/datasets", content=gzip.compress(form.read()), headers=headers).json()["n_rows"] == 2


def test_a_body_of_many_lists_is_read_in_a_child(tmp_path):
    request = {"labels": [0, 1] * 100_000, "class_scores": [[0.75, 0.25], [0.5, 0.5]] * 100_000}
    with in_process.serve(sqlite_url(tmp_path), max_read_memory_mb=200) as api:
        assert (
            api.post("/v1/evaluations", json=request).json()["result"]["models"][0]["metrics"]["roc_auc"]["value"] == 1
        )
        assert problem(api.post("/v1/evaluations", json=request | {"seed": -1}), 422)["errors"][0]["pointer"] == "/seed"
        problem(api.post("/v1/evaluations", content=b'{"classes": [' + b"[]," * 8_000_000 + b"[]]}"), 413)
