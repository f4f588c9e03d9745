"""Datasets that grow, and labels that are joined later."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest

from harness import servers
from harness.runs import ended, problem, succeeded
from tests import in_process

pytestmark = pytest.mark.slow


def made(api, **columns):
    answer = api.post("/v1/datasets", json={"name": "log", "data": columns})
    assert answer.status_code == 201, answer.text
    return answer.json()["id"]


def append(api, dataset, key=None, **columns):
    return api.post(
        f"/v1/datasets/{dataset}/rows", json={"data": columns}, headers={"Idempotency-Key": key} if key else {}
    )


def column(api, dataset, name):
    return [row[name] for row in api.get(f"/v1/datasets/{dataset}/rows").json()]


def test_columns_match_by_name_and_types_widen(api):
    dataset = made(api, n=[1], at=["2026-11-01"], late=[None], code=["a"])
    assert append(api, dataset, code=[7], late=["x"], at=["2026-11-02T13:00:00Z"], n=[0.5]).json()["n_rows"] == 2
    grown = api.post(f"/v1/datasets/{dataset}/rows", files={"file": ("a.csv", "at,code,n,late\n2026-11-03,007,NA,y\n")})
    assert grown.json() == api.get(f"/v1/datasets/{dataset}").json()
    assert [(each["type"], each["n_missing"]) for each in grown.json()["columns"]] == [
        ("number", 1),
        ("date", 0),
        ("text", 1),
        ("text", 0),
    ]
    assert (column(api, dataset, "n"), column(api, dataset, "code")) == ([1, 0.5, None], ["a", "7", "007"])


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ({"id": [2]}, "lack the dataset's column 'score'"),
        ({"id": [2], "score": [0.1], "more": [1]}, "no column 'more'"),
        ({"id": [2, 3], "score": [0.1, "high"]}, "high"),
        ({"id": [2, 3], "score": [0.1]}, "score"),
        ({"id": [True], "score": [0.1]}, "boolean"),
    ],
)
def test_rows_that_do_not_fit_change_nothing(api, rows, says):
    dataset = made(api, id=[1], score=[0.5])
    assert says in problem(append(api, dataset, **rows), 422)["detail"]
    assert column(api, dataset, "id") == [1]


def test_a_retry_adds_nothing_and_a_key_serves_one_request(api):
    dataset = made(api, id=[0])
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda i: append(api, dataset, f"key {i // 2}", id=[1 + i // 2]), range(24)))
    assert {answer.status_code for answer in answers} == {200}
    assert sorted(column(api, dataset, "id")) == list(range(13))
    problem(append(api, dataset, "key 0", id=[99]), 422, "idempotency_key_reused")
    problem(append(api, "iris", id=[1]), 409)


def test_kills_and_retries_lose_and_double_nothing(database_url, tmp_path):
    done = []

    def keep_appending(api):
        with suppress(httpx.TransportError):
            for number in count(len(done)):
                done.append(append(api, dataset, str(number), id=[number] * 500).status_code)

    dataset = None
    for pause in (0.05, 0.13):
        with servers.serve(tmp_path, "--no-worker", database_url=database_url) as api:
            dataset, before = dataset or made(api, id=[-1]), len(done)
            (sender := threading.Thread(target=keep_appending, args=(api,))).start()
            servers.eventually(lambda before=before: len(done) > before)
            sender.join(pause)
            api.process.signal_group()
            sender.join()
    with in_process.serve(database_url) as api:
        append(api, dataset, str(len(done)), id=[len(done)] * 500)
        assert set(done) == {200}
        assert column(api, dataset, "id") == [-1, *(number for number in range(len(done) + 1) for _ in range(500))]


def test_a_run_sees_the_rows_that_were_there_when_it_was_accepted(database_url):
    rows = {"x": list(range(20)), "y": [0, 1] * 10}
    with in_process.serve(database_url) as api:
        request = {"dataset": (dataset := made(api, **rows)), "target": "y", "models": [{"type": "lda"}]}
        run_id = api.post("/v1/cross-validations", json=request).json()["id"]
        assert append(api, dataset, **rows).json()["n_rows"] == 40
    with in_process.serve(database_url, with_worker=True) as api:
        assert ended(api, run_id)["result"]["n"] == 20


def joined(api, left, right, **fields):
    request = {
        "labels": "y",
        "predictions": "p",
        "join": {"dataset": made(api, **right), "on": "id"} | fields.pop("join", {}),
    }
    return api.post(f"/v1/datasets/{made(api, **left)}/evaluations", json=request | fields)


LOG = {"id": [1, 2, 3, 4], "p": [0, 1, 1, 0]}


@pytest.mark.parametrize("keys", [[4, 3, 2, 1], ["4", "3", "2", "1"], [4.0, 3.0, 2.0, 1.0]])
def test_keys_match_whatever_their_type(sqlite_api, keys):
    result = joined(sqlite_api, LOG, {"id": keys, "y": [0, 0, 1, 0]}).json()["result"]
    assert result["models"][0]["confusion_matrix"]["counts"] == [[2, 1], [0, 1]]


def test_rows_without_a_match_are_gaps(sqlite_api):
    late = {"id": [2, 1, None, 9], "y": [1, 0, 1, 1]}
    assert "on_missing" in problem(joined(sqlite_api, LOG, late), 422)["detail"]
    result = joined(sqlite_api, LOG, late, on_missing="drop").json()["result"]
    assert (result["n"], result["n_dropped"]) == (2, 4)
    assert "many_rows_dropped" in [warning["code"] for warning in result["warnings"]]


def test_a_corrected_label_needs_keep(sqlite_api):
    corrected = {"id": [1, 2, 3, 4, 3], "y": [0, 1, 0, 0, 1]}
    assert "keep" in problem(joined(sqlite_api, LOG, corrected), 422)["detail"]
    result = joined(sqlite_api, LOG, corrected, join={"keep": "last"}).json()["result"]
    assert result["models"][0]["metrics"]["accuracy"]["value"] == 1


@pytest.mark.parametrize(
    ("right", "says"),
    [
        ({"id": ["01", "02"], "y": [0, 1]}, "may or may not be the text"),
        ({"id": ["a", "b"], "y": [0, 1]}, "No key has a match"),
        ({"key": [1, 2], "y": [0, 1]}, "In the joined table"),
        ({"id": [1, 2, 3, 4], "y": [0, 1, 0, 1], "p": [1, 1, 1, 1]}, "p (1)"),
    ],
)
def test_a_join_that_could_mislead_is_refused(sqlite_api, right, says):
    assert says in problem(joined(sqlite_api, LOG, right), 422)["detail"]


def test_a_fit_takes_a_join_and_the_key_is_no_feature(sqlite_api):
    ids = list(range(40))
    features = made(sqlite_api, id=ids, x=[i * 7 % 5 for i in ids])
    labels = made(sqlite_api, id=ids[::-1], y=[i // 20 for i in ids])
    request = {
        "dataset": features,
        "join": {"dataset": labels, "on": "id"},
        "target": "y",
        "models": [{"type": "lda"}],
    }
    run = succeeded(sqlite_api, "cross-validations", request)
    assert run["request"]["features"] == ["x"]


def test_a_fit_on_labels_that_lack_their_features_passes_no_gate(sqlite_api):
    features = made(sqlite_api, id=list(range(80)), x=[i % 2 + i % 7 / 5 for i in range(80)])
    labels = made(sqlite_api, id=list(range(100)), y=[i % 2 for i in range(100)])
    request = {"dataset": features, "target": "y", "features": ["x"], "models": [{"type": "lda"}]}
    request |= {"gates": [{"metric": "roc_auc", "at_least": 0.6}]}
    for how, expected in (("full", (20, "inconclusive")), ("left", (0, "pass"))):
        run = succeeded(
            sqlite_api, "cross-validations", request | {"join": {"dataset": labels, "on": "id", "how": how}}
        )
        assert (run["result"]["n_dropped"], run["result"]["verdict"]) == expected


def test_an_append_loses_no_digit(api):
    dataset = api.post("/v1/datasets", files={"file": f"id\n{2**53 + 1}\n"}).json()["id"]
    problem(append(api, dataset, id=[0.5]), 422)
    assert column(api, dataset, "id") == [2**53 + 1]


def test_the_read_option_text_holds_for_later_files(api):
    first = api.post("/v1/datasets", files={"file": "v,n\n3.10,1\n3.20,2\n"}, data={"text": "v"}).json()["id"]
    api.post(f"/v1/datasets/{first}/rows", files={"file": "v,n\n3.30,1\n"})
    assert column(api, first, "v") == ["3.10", "3.20", "3.30"]
