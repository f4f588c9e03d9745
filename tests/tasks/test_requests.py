"""The named tasks with all that a request can ask, in each form of input, and what they refuse."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from evalserve_client import Client
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.tasks.catalogue import TASKS
from harness import engine
from harness.runs import problem
from harness.task_cases import CASES, LEVELS, as_table, request_for
from tests.evaluation.calls import accept, codes, evaluate, stored, values

pytestmark = pytest.mark.slow

each_task = pytest.mark.parametrize("task", CASES)


@each_task
@pytest.mark.parametrize("bootstrap", [0, 200])
def test_every_metric_works_with_weights_groups_slices_contrasts_and_gates(task, bootstrap):
    request, units = request_for(task, 240)
    request |= {"weights": 1 + units % 3, "groups": units // 2, "slices": {"half": units % 4 < 2}}
    request |= {"metrics": ["default", "quantile@0.75"]} if task == "per_row" else {}
    request |= {"threshold": 0.5} if task == "multilabel" else {}
    names = list(evaluate(**request).models[0].metrics)
    contrasts = [{"by": "half", "metric": name} for name in names]
    gates = [{"metric": name, "slice": {"by": "half"}, "at_most": 0.99} for name in names]
    gates += [{"metric": name, "versus": "b", "at_least": 0} for name in names if bootstrap]
    found = evaluate(**request, bootstrap=bootstrap, contrasts=contrasts, gates=gates)
    model = found.models[0]
    assert all(
        metric.ci[0] <= metric.value <= metric.ci[1]
        for part in (model, *model.slices)
        for metric in part.metrics.values()
    )
    assert all(each.ci for each in (*model.contrasts, *found.gates))
    assert all(each.ci for each in found.comparisons if bootstrap or not each.metric.startswith("quantile"))
    half = {name: each[units % 4 < 2] for name, each in request.items() if isinstance(each, np.ndarray)}
    half |= {role: each[units % 4 < 2] for role, each in request["models"][0].items() if role != "name"}
    alone = evaluate(**request | half | {"models": None, "slices": {}})
    assert values(model.slices[1]) == pytest.approx(values(alone.models[0]))


@each_task
def test_stored_runs_are_paired_and_stacked(task):
    request, units = request_for(task, 120)
    runs = [stored(**request | {"models": [model], "row_ids": np.arange(len(units))}) for model in request["models"]]
    together, paired = evaluate(**request), evaluate(runs=runs)
    assert (paired.models, paired.comparisons) == (together.models, together.comparisons)
    twice = evaluate(runs=[runs[0], replace(runs[0], id="other")], combine="stacked").models[0]
    assert values(twice) == pytest.approx(values(together.models[0]))
    name = TASKS[task].main_metrics[0]
    assert twice.metrics[name].std_error == pytest.approx(together.models[0].metrics[name].std_error, rel=0.02)
    with pytest.raises(InvalidRequest, match="differ"):
        evaluate(runs=[runs[0], stored(labels=[0, 1], scores=[0, 1])])


@each_task
def test_a_file_has_a_page_plots_predictions_and_a_history(task, api, tmp_path):
    request, _ = request_for(task, 150)
    columns, named = as_table(request)
    with Client(str(api.base_url)) as client:
        run = client.evaluate(data=pl.DataFrame(columns).write_csv().encode(), name=f"A {task}", **named)
        assert run.model("a")["metrics"].keys() == (expected := values(evaluate(**request).models[0])).keys()
        assert {name: each["value"] for name, each in run.model("a")["metrics"].items()} == pytest.approx(expected)
        assert client.evaluate(**request).model("a")["metrics"] == run.model("a")["metrics"]
        own = {"multilabel": "pr_by_class", "ranking": "by_k", "quantile": "coverage", "per_row": "differences"}
        own["survival"] = "by_risk"
        assert own[task] in (plots := [plot["name"] for plot in client.plots(run)])
        assert all(client.save_plot(run, plot, tmp_path / "plot.svg").stat().st_size > 2000 for plot in plots)
        rows = client.predictions(run)
        assert len(rows) == 2 * run.result["n"] == pl.read_csv(client.predictions(run, "csv")).height
        assert pl.read_parquet(io.BytesIO(client.predictions(run, "parquet"))).to_dicts() == rows
        metric = TASKS[task].main_metrics[0]
        assert [point["value"] for point in client.history(metric, name=f"A {task}", model="a")] == [
            pytest.approx(expected[metric])
        ]
    assert metric in api.get(f"/runs/{run.id}").text
    fit = {"dataset": "iris", "target": "target", "task": task, "models": [{"type": "lda"}]}
    assert "cannot be fitted" in problem(api.post("/v1/cross-validations", json=fit), 422)["detail"]


def test_where_lower_is_better_a_rise_is_worse(sqlite_api):
    with Client(str(sqlite_api.base_url)) as client:
        for day in range(1, 9):
            seconds = np.random.default_rng(day).normal(5 + 2 * (day == 8), 1, 200)
            client.evaluate(task="per_row", scores=seconds, better="lower", name="Latency", as_of=f"2026-01-0{day}")
        assert list(client.history("mean", name="Latency", reference_until="2026-01-07"))[-1]["change"] == "worse"


FLAGS, SCORES = [[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 0]], [[0.9, 0.1, 0.4], [0.6, 0.2, 0.1], [0, 1, 0], [1, 0.3, 0]]
NAMES = [["c", "a"], [], ["b"], ["a", "b"]]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (np.array(FLAGS, bool).tolist(), None),
        (NAMES, [*"abc"]),
        ([[2, 0], [], [1], [0, 1]], [0, 1, 2]),
        ([[30, 10.0], [], [20], [10, 20]], [10, 20, 30]),
        (["['c', 'a']", "[]", "[b]", '{"a", b}'], [*"abc"]),
        (["[1 0 1]", "[0. 0. 0.]", "[0,1,0]", "(True, True, False)"], None),
    ],
)
def test_each_way_of_writing_label_sets_gives_the_same(labels, classes):
    expected = values(evaluate(task="multilabel", labels=FLAGS, class_scores=SCORES).models[0])
    request = {"task": "multilabel", "classes": classes}
    if not isinstance(labels[0], str):
        assert values(evaluate(labels=labels, class_scores=SCORES, **request).models[0]) == expected
    table = {"y": pl.Series(labels, strict=False), "s": pl.Series(SCORES, dtype=pl.List(pl.Float64), strict=False)}
    assert values(engine.evaluate(table, {"labels": "y", "class_scores": "s", **request}).models[0]) == expected


def test_names_alone_gaps_and_a_frame_in_another_order(sqlite_api):
    found = evaluate(
        task="multilabel", labels=[*NAMES, None], predictions=[["a"], [], ["b"], ["d"], []], on_missing="drop"
    )
    assert (found.classes, found.n_dropped, values(found.models[0])["subset_accuracy"]) == ([*"abcd"], 1, 0.5)
    pairs = evaluate(task="multilabel", labels=[[0, 2], [1, 2]], predictions=[[0, 2], [0, 1]], classes=[0, 1, 2])
    assert values(pairs.models[0])["hamming_loss"] == pytest.approx(2 / 6)
    labels, scores = (pl.DataFrame(np.array(each), schema=[*"abc"]) for each in (FLAGS, SCORES))
    with Client(str(sqlite_api.base_url)) as client:
        run = client.evaluate(labels, class_scores=scores.select("c", "a", "b"), task="multilabel")
        assert [(row["label"], row["prediction"]) for row in client.predictions(run)][:2] == [
            (["a", "c"], ["a"]),
            ([], ["a"]),
        ]


def test_a_slice_without_a_relevant_item_has_no_value():
    rows = {"queries": [*"aabb"], "labels": [1, 0, 0, 0], "scores": [0.1, None, 0.2, 0.1], "slices": {"s": [*"xxyy"]}}
    found = evaluate(task="ranking", **rows, bootstrap=50)
    assert [(each.metrics["map"].value, each.metrics["map"].ci is None) for each in found.models[0].slices][1] == (
        None,
        True,
    )
    assert "queries_without_relevant" in codes(found)


MULTI = {"task": "multilabel", "labels": FLAGS, "class_scores": SCORES}
RANKING = {"task": "ranking", "queries": [*"aabb"], "labels": [1, 0, 0, 1], "scores": [0.1, 0.2, 0.3, 0.4]}
FORECAST = {"task": "quantile", "labels": [1, 2], "quantiles": LEVELS[::2], "quantile_predictions": [[0, 1, 2]] * 2}


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (MULTI | {"labels": [*FLAGS[:3], [1, 0]]}, "position 3 .* has 3 values"),
        (MULTI | {"labels": [*FLAGS[:3], [1, 0, 2]]}, "position 3 .* 0 or 1"),
        (MULTI | {"labels": [*NAMES[:3], ["a", "x"]], "classes": [*"abc"]}, "position 3 .* 'x' is not among"),
        (MULTI | {"labels": [*NAMES[:3], ["a", None]], "classes": [*"abc"]}, "position 3"),
        (MULTI | {"labels": NAMES}, "classes must give the order"),
        (MULTI | {"labels": [0, 1, 2, 1]}, "position 0 .* list of labels"),
        (MULTI | {"classes": [*"ab"]}, "position 0"),
        (MULTI | {"class_scores": [*SCORES[:3], [1, 0]]}, "position 3"),
        (MULTI | {"class_scores": None, "predictions": SCORES}, "as class_scores"),
        (MULTI | {"class_scores": None}, "needs class_scores or predictions"),
        (MULTI | {"threshold": {"rule": "youden"}}, "binary task"),
        (MULTI | {"gates": [{"metric": "f1_micro", "at_least": 0.5}]}, "default threshold"),
        (RANKING | {"labels": [0, 0, 0, 0]}, "No item"),
        (RANKING | {"weights": [1, 1, 2, 3]}, "position 3 .* query 'b'"),
        (RANKING | {"groups": [1, 2, 2, 2]}, "position 1 .* query 'a'"),
        (RANKING | {"slices": {"s": [*"xyxx"]}}, "position 1 .* query 'a'"),
        (RANKING | {"queries": None}, "needs queries"),
        (RANKING | {"task": None}, "queries needs the task 'ranking'"),
        (RANKING | {"metrics": ["ndcg"]}, "ndcg@10"),
        (FORECAST | {"quantiles": [0.1, 0.5, 90]}, "quantiles.2"),
        (FORECAST | {"quantiles": [0.1, 0.5, 0.5]}, "twice"),
        (FORECAST | {"quantiles": [0.1, 0.5]}, "3 forecasts"),
        (FORECAST | {"quantile_predictions": [[0, 1, 2], [0, 1]]}, "position 1"),
        (FORECAST | {"metrics": ["coverage@0.8"]}, "give no coverage@0.8"),
        (FORECAST | {"gates": [{"metric": "pinball@0.3", "at_most": 1}]}, "give no pinball@0.3"),
        ({"task": "per_row", "scores": [1], "labels": [1]}, "takes scores, better"),
        ({"task": "per_row", "models": [{"scores": [1]}, {"scores": [1, 2]}]}, "2 rows"),
        ({"task": "per_row", "scores": []}, "scores is empty"),
        ({"labels": [0, 1], "scores": [0, 1], "better": "lower"}, "needs the task 'per_row'"),
    ],
)
def test_refusal(request_, words):
    with pytest.raises((InvalidRequest, ValidationError), match=words):
        accept(**request_)
