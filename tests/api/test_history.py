"""A model over time: as_of, changes to a run's labels, search, stacked runs and the history."""

import uuid

import numpy as np
import pytest
from sklearn import metrics

from harness.runs import QUICK, SMALL, problem, succeeded

pytestmark = pytest.mark.slow


@pytest.fixture
def tags():
    return {"model": uuid.uuid4().hex}


def day(api, tags, number, accuracy=0.8, **fields):
    labels = np.arange(1000) % 2
    called = np.where(np.arange(1000) < 1000 * accuracy, labels, 1 - labels)
    request = {"labels": labels.tolist(), "predictions": called.tolist(), "as_of": f"2026-11-{number:02}", "tags": tags}
    return succeeded(api, "evaluations", request | fields)


def history(api, tags, metric="accuracy", **query):
    answer = api.get("/v1/history", params={"metric": metric, "tag": f"model:{tags['model']}", **query})
    assert answer.status_code == 200, answer.text
    return answer


def test_as_of_is_kept_in_utc_and_defaults_to_created_at(api):
    plain = succeeded(api, "evaluations", SMALL)
    assert plain["as_of"] == plain["created_at"]
    dated = succeeded(api, "cross-validations", QUICK | {"as_of": "2026-11-02T01:00:00+02:00"})
    assert dated["as_of"] == api.get(f"/v1/runs/{dated['id']}").json()["as_of"] == "2026-11-01T23:00:00Z"
    problem(api.post("/v1/evaluations", json=SMALL | {"as_of": "last week"}), 422)


def test_a_patch_merges_and_leaves_the_result(api, tags):
    run = day(api, tags | {"stage": "trial", "old": "x"}, 2, name="first")
    path = f"/v1/runs/{run['id']}"
    known = {"If-None-Match": api.get(path).headers["etag"]}
    changed = api.patch(path, json={"tags": {"stage": "live", "old": None}, "as_of": None}).json()
    assert changed == run | {"tags": tags | {"stage": "live"}, "as_of": run["created_at"]}
    assert api.get(path, headers=known).json() == changed
    assert history(api, tags).json()["items"][0]["as_of"] == run["created_at"]
    for refused in ({"result": None}, {"name": "second", "tags": {"a": 1.5, "": "x"}}, []):
        problem(api.patch(path, json=refused), 422)
    assert api.get(path).json() == changed
    assert api.patch(path, json={"name": None, "tags": None}).json() == changed | {"name": None, "tags": {}}
    assert history(api, tags).json()["items"] == []


def test_search_takes_text_as_it_is_in_any_case(api, tags):
    word = tags["model"]
    named = succeeded(api, "evaluations", SMALL | {"name": f"Größe 100% {word}"})["id"]
    tagged = succeeded(api, "evaluations", SMALL | {"tags": {"team": f"Risk {word}"}})["id"]

    def found(text):
        return [run["id"] for run in api.get("/v1/runs", params={"q": text}).json()["items"]]

    assert found(word.upper()) == [tagged, named]
    assert found(f"GRÖSSE 100% {word}") == [named]
    assert found(f"team:risk {word}") == [tagged]
    assert found(f"%{word}") == found(f"_{word}") == []
    api.patch(f"/v1/runs/{named}", json={"name": "other"})
    assert found(word) == [tagged]


def test_a_history_marks_a_drop_wherever_a_page_begins(api, tags):
    steady = [0.8, 0.81, 0.79, 0.82, 0.78] * 4
    values = [*steady, 0.79, 0.755, 0.755, 0.8, 0.6, 0.95]
    runs = {number: day(api, tags, number + 1, values[number]) for number in np.random.default_rng(0).permutation(26)}
    points = history(api, tags, reference_until="2026-11-20").json()["items"]
    assert [point["run_id"] for point in points] == [runs[number]["id"] for number in range(26)]
    assert [point["value"] for point in points] == pytest.approx(values)
    assert [point["change"] for point in points] == [None] * 20 + ["none", "none", "worse", "none", "worse", "better"]
    assert points[0]["ci"] == runs[0]["result"]["models"][0]["metrics"]["accuracy"]["ci"]
    paged, query = [], {"reference_until": "2026-11-20", "limit": 11}
    while (page := history(api, tags, **query).json())["next"]:
        paged, query = paged + page["items"], query | {"cursor": page["next"]}
    assert paged + page["items"] == points
    errors = history(api, tags, "fnr", reference_until="2026-11-20").json()["items"][-2:]
    assert [point["change"] for point in errors] == ["worse", "better"]
    assert history(api, tags, reference_until="2026-11-20", format="svg").text.startswith("<svg")


def test_a_change_that_cannot_be_told_has_a_reason(api, tags):
    for number in range(1, 6):
        day(api, tags, number)
    assert "needs 3 runs" in history(api, tags, reference_until="2026-11-02").json()["items"][-1]["reason"]
    last = history(api, tags, "prevalence", reference_until="2026-11-04").json()["items"][-1]
    assert (last["change"], last["expected"][0] < 0.5 < last["expected"][1]) == ("none", True)
    assert "Did you mean" in problem(api.get("/v1/history?metric=acuracy"), 422)["detail"]
    problem(api.get("/v1/history", params={"metric": "accuracy", "cursor": "9" * 52}), 422)


def test_a_history_has_each_model_of_a_cross_validation(api, tags):
    run = succeeded(api, "cross-validations", QUICK | {"models": [{"type": "lda"}, {"type": "knn"}], "tags": tags})
    assert [point["model"] for point in history(api, tags).json()["items"]] == ["lda", "knn"]
    (point,) = history(api, tags, model="knn").json()["items"]
    assert point["value"] == run["result"]["models"][1]["metrics"]["accuracy"]["value"]


def test_stacked_runs_are_their_rows_one_after_another(api):
    rng = np.random.default_rng(0)
    weeks = [{"y": rng.integers(0, 2, n), "a": rng.random(n), "b": rng.random(n)} for n in (50, 80)]

    def store(week, names):
        models = [{"name": name, "scores": week[name].tolist()} for name in names]
        return succeeded(api, "evaluations", {"labels": week["y"].tolist(), "models": models})["id"]

    ids = [store(weeks[0], "ab"), store(weeks[1], "ba")]
    result = succeeded(api, "evaluations", {"runs": ids, "combine": "stacked"})["result"]
    for model in result["models"]:
        labels, scores = (np.concatenate([week[name] for week in weeks]) for name in ("y", model["name"]))
        assert model["metrics"]["roc_auc"]["value"] == pytest.approx(metrics.roc_auc_score(labels, scores))
        assert [(each["by"], each["value"], each["n"]) for each in model["slices"]] == [
            ("run", ids[0], 50),
            ("run", ids[1], 80),
        ]
    for refused, says in (([ids[0], ids[0]], "more than once"), ([ids[0], store(weeks[1], "a")], "same names")):
        assert says in problem(api.post("/v1/evaluations", json={"runs": refused, "combine": "stacked"}), 422)["detail"]


def test_a_day_that_is_posted_twice_counts_once_as_the_latest(api, tags):
    for number, accuracy in enumerate([0.8, 0.81, 0.79, 0.82, 0.78] * 4, 1):
        day(api, tags, number, accuracy)
    again = [day(api, tags, 21, 0.755)["id"] for _ in range(3)]
    day(api, tags, 22)
    points = history(api, tags, reference_until="2026-11-20").json()["items"]
    assert [(point["run_id"], point["change"]) for point in points[20:-1]] == [(again[-1], "none")]
    for limit in (21, 22):
        first = history(api, tags, reference_until="2026-11-20", limit=limit).json()
        rest = history(api, tags, reference_until="2026-11-20", cursor=first["next"]).json()
        assert first["items"] + rest["items"] == points


def test_a_question_about_old_runs_stands_at_their_time(api, tags):
    ids = [day(api, {}, number)["id"] for number in (3, 9)]
    asked = succeeded(api, "evaluations", {"runs": ids, "combine": "stacked", "tags": tags})
    assert asked["as_of"] == history(api, tags).json()["items"][0]["as_of"] == "2026-11-09T00:00:00Z"


@pytest.mark.parametrize("given", [20270101, "20270101", 2027010100, 1798761600])
def test_as_of_in_digits(sqlite_api, given):
    assert succeeded(sqlite_api, "evaluations", SMALL | {"as_of": given})["as_of"] == "2027-01-01T00:00:00Z"


@pytest.mark.parametrize("given", [2027, 202701, 46388])
def test_a_year_or_a_spreadsheets_day_is_no_time(sqlite_api, given):
    problem(sqlite_api.post("/v1/evaluations", json=SMALL | {"as_of": given}), 422)


def test_a_threshold_is_taken_from_the_run_that_chose_it(api):
    rng = np.random.default_rng(0)
    data = {"y": (y := rng.integers(0, 2, 200)).tolist(), "a": (y / 4 + rng.random(200) / 2).tolist()}
    data["b"] = (y + rng.normal(size=200)).tolist()
    models = [{"name": name, "scores": name} for name in "ab"]
    dataset = api.post("/v1/datasets", json={"data": data}).json()["id"]
    route, request = f"datasets/{dataset}/evaluations", {"labels": "y", "models": models}
    chosen = succeeded(api, route, request | {"threshold": {"rule": "youden"}})
    taken = {"threshold": {"run": chosen["id"]}}

    def cuts(run):
        return {model["name"]: model["confusion_matrix"]["threshold"] for model in run["result"]["models"]}

    arrays = {"labels": data["y"], "models": [{"name": name, "scores": data[name]} for name in "ba"]}
    for run in (succeeded(api, route, request | taken), succeeded(api, "evaluations", arrays | taken)):
        assert cuts(run) == cuts(chosen)
    only_a_point = succeeded(api, route, request | {"operating_points": [{"rule": "youden"}]})["id"]
    for refused in ({"threshold": {"run": only_a_point}}, taken | {"positive_label": 0}):
        problem(api.post(f"/v1/{route}", json=request | refused), 422)
    unknown = {"labels": "y", "models": [{"name": "c", "scores": "a"}, {"name": "d", "scores": "b"}]}
    assert "'c'" in problem(api.post(f"/v1/{route}", json=unknown | taken), 422)["detail"]
    problem(api.post(f"/v1/{route}", json=request | {"threshold": {"run": "absent"}}), 422)


def test_a_question_on_a_leaking_fit_passes_no_gate(sqlite_api):
    data = {
        "y": [0, 1] * 60,
        "refund": [i % 2 * (5 + i / 99) for i in range(120)],
        "x": [i * 7 % 11 for i in range(120)],
    }
    fit = succeeded(sqlite_api, "cross-validations", {"data": data, "target": "y", "models": [{"type": "lda"}]})
    gates = [{"metric": "roc_auc", "at_least": 0.8}]
    (gate,) = succeeded(sqlite_api, "evaluations", {"runs": [fit["id"]], "gates": gates})["result"]["gates"]
    assert (gate["verdict"], "refund" in gate["reason"]) == ("inconclusive", True)


def test_runs_on_one_dataset_stack_unless_they_share_rows(sqlite_api):
    data = {"y": [0, 1] * 60, "p": [i / 120 for i in range(120)], "day": [1, 1, 2, 2] * 30}
    route = f"datasets/{sqlite_api.post('/v1/datasets', json={'data': data}).json()['id']}/evaluations"
    asked = [{"where": {"day": [1]}}, {"where": {"day": [2]}}, {}, {"slices": {"day": "day"}}]
    ids = [succeeded(sqlite_api, route, {"labels": "y", "scores": "p"} | each)["id"] for each in asked]
    answers = [
        sqlite_api.post("/v1/evaluations", json={"runs": ids[i : i + 2], "combine": "stacked"}) for i in range(3)
    ]
    assert answers[0].json()["result"]["n"] == 120
    assert all("twice" in problem(each, 422)["detail"] for each in answers[1:])


def test_a_history_follows_one_slice_and_a_share(api, tags):
    labels, region = np.arange(1000) // 2 % 2, ["east", "we:st"] * 500
    for number, wrong in enumerate([100, 110, 90, 105, 95] * 3 + [400], 1):
        called = np.where(np.arange(1000) < np.tile([100, wrong], 500), 1, labels).tolist()
        fields = {"labels": labels.tolist(), "predictions": called, "slices": {"region": region}}
        day(api, tags, number, **fields, metrics=["accuracy", "selection_rate"])

    def latest(metric="accuracy", **query):
        return history(api, tags, metric, reference_until="2026-11-15", **query).json()["items"][-1]

    assert [latest(slice=f"region:{value}")["change"] for value in region[:2]] == ["none", "worse"]
    assert (latest(slice="region:we:st")["n"], latest(slice="region:we:st")["value"]) == (
        500,
        pytest.approx(0.8, abs=0.003),
    )
    assert latest("selection_rate", slice="region:we:st")["change"] == "higher"
    assert history(api, tags, slice="region:north").json()["items"] == []
    problem(api.get("/v1/history", params={"metric": "accuracy", "slice": "region"}), 422)


@pytest.mark.parametrize(
    ("usual", "latest", "change"),
    [
        ([1] * 300, [1] * 285 + [0] * 15, "worse"),
        ([0.9, 1] * 150, [4, 5] * 150, "better"),
        ([1, 1, 1, 0] * 75, [1] * 100 + [None] * 200, None),
        ([1, 1, 1, 0] * 75, [1, 1, 1, 0] * 75 + [None], "none"),
        ([1, 1, 1, 0] * 75, [0] * 100 + [None] * 200, "worse"),
    ],
)
def test_grades_near_their_top_and_days_that_lack_outputs(sqlite_api, tags, usual, latest, change):
    for number, grades in enumerate([*[usual] * 20, latest], 1):
        request = {"task": "per_row", "scores": grades, "on_missing": "drop", "as_of": f"2026-11-{number:02}"}
        succeeded(sqlite_api, "evaluations", request | {"tags": tags})
    point = history(sqlite_api, tags, "mean", reference_until="2026-11-20").json()["items"][-1]
    assert (point["change"], "no output" in (point["reason"] or "")) == (change, change is None)
    assert point["expected"][1] <= 1 or change == "better"
