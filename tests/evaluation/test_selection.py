"""Choosing the metrics and the curves."""

import numpy as np
import pytest
from scipy import special
from sklearn import metrics as sk

from evalserve_service.schemas.errors import OverLimit
from evalserve_service.schemas.limits import Limits
from evalserve_service.statistics.thresholds import ThresholdTable
from evalserve_service.tasks.catalogue import TASKS
from harness.oracles import MAX_FPR, PLAIN_TASKS, every_metric, make_case, oracle
from tests.evaluation.calls import accept, calibrated, evaluate, refusal, stored, values

LABELS, SCORES = calibrated(300)
BINARY = {"labels": LABELS, "scores": SCORES}
RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(4, size=300)
MULTICLASS = {"labels": CLASSES, "class_scores": special.softmax(RANDOM.normal(np.eye(4)[CLASSES]), axis=1)}


def curves(part):
    return {name for name, curve in part.curves if curve}


def test_only_what_is_named_is_given_under_its_own_name():
    gates = [{"metric": "fbeta_score@0.50", "at_least": 0.1}]
    request = {**BINARY, "metrics": ["auc", "brier", "roc_auc"], "curves": ["pr"], "threshold": 0.3, "gates": gates}
    model, shown = evaluate(**request).models[0], accept(**request).request
    assert (list(model.metrics), curves(model)) == (["roc_auc", "brier", "fbeta@0.50"], {"pr"})
    assert (shown["metrics"], shown["gates"][0]["metric"]) == (["roc_auc", "brier"], "fbeta@0.50")


@pytest.mark.parametrize("data", [BINARY, MULTICLASS])
def test_default_stands_for_the_usual_set(data):
    assert evaluate(**data, metrics=["default"]) == evaluate(**data)
    assert evaluate(**data, metrics=["default", "mcc"]).models == evaluate(**data).models


@pytest.mark.parametrize("data", [BINARY, MULTICLASS])
def test_scores_are_not_sorted_unless_something_needs_it(data, monkeypatch):
    monkeypatch.setattr(ThresholdTable, "of", None)
    model = evaluate(**data, metrics=["brier", "accuracy"], curves=[], slices={"half": np.arange(300) % 2}).models[0]
    assert (list(model.slices[0].metrics), curves(model)) == (["brier", "accuracy"], set())


def test_each_class_gets_what_the_named_averages_are_made_of():
    model = evaluate(**MULTICLASS, metrics=["f1_macro", "roc_auc_ovr", "log_loss"], curves=["roc"]).models[0]
    assert [(list(one.metrics), curves(one)) for one in model.per_class] == [(["f1", "roc_auc"], {"roc"})] * 4


def test_the_top_class_has_a_calibration_curve_with_ece_or_on_request():
    assert curves(evaluate(**MULTICLASS).models[0]) == set()
    model = evaluate(**MULTICLASS, metrics=["ece"]).models[0]
    bins = model.curves.calibration
    assert bins == evaluate(**MULTICLASS, curves=["calibration"]).models[0].curves.calibration
    gap = np.average(np.abs(np.subtract(bins.observed, bins.predicted)), weights=bins.counts)
    assert gap == pytest.approx(model.metrics["ece"].value)


def test_weighted_kappa_follows_the_order_of_the_classes():
    order, (labels, called) = ["low", "mid", "none", "high"], RANDOM.choice(["low", "mid", "high"], (2, 90))
    model = evaluate(labels=labels, predictions=called, classes=order, metrics=["kappa_linear"]).models[0]
    assert values(model)["kappa_linear"] == pytest.approx(
        sk.cohen_kappa_score(labels, called, labels=order, weights="linear")
    )


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"metrics": ["roc_acu"]}, "Did you mean 'roc_auc'?"),
        ({"metrics": ["F1"]}, "Did you mean 'f1'?"),
        ({"metrics": ["f_beta@3"]}, "Did you mean 'fbeta@3'?"),
        ({"metrics": ["defaults"]}, "Did you mean 'default'?"),
        ({"metrics": ["f0.5"]}, "Did you mean 'fbeta@0.5'?"),
        ({"metrics": ["fbta"]}, "Did you mean 'fbeta@B'?"),
        ({"metrics": ["all"]}, "There are: accuracy, "),
        ({"metrics": ["xyzzy"]}, "There are: accuracy, "),
        ({"metrics": ["mape"]}, "mape needs a regression task"),
        ({"metrics": ["fbeta"]}, "as in 'fbeta@2'"),
        *(({"metrics": [f"fbeta@{text}"]}, "B is 0 to") for text in ("-1", "nan", "1e999", "1_0", " 2", "٢", "2@2")),
        ({"metrics": ["roc_auc@2"]}, "takes no parameter"),
        ({"metrics": ["partial_auc"]}, "needs max_fpr"),
        ({"metrics": ["brier"], "score_type": "score"}, "needs probabilities"),
        ({"curves": ["rock"]}, "It has 'roc'"),
        ({"curves": ["residuals"]}, "no curve"),
        ({"curves": ["calibration"], "score_type": "score"}, "needs probabilities"),
    ],
    ids=str,
)
def test_a_name_that_cannot_be_given_is_refused(asked, words):
    error = refusal(**BINARY, **asked)
    assert (error.pointer, words in error.detail) == (f"/{next(iter(asked))}/0", True), error.detail


def test_a_model_that_cannot_give_a_named_metric_says_why():
    models = [{"scores": SCORES}, {"predictions": SCORES > 0.4}]
    result = evaluate(labels=LABELS, models=models, metrics=["roc_auc"], bootstrap=100)
    assert [model.metrics["roc_auc"].value is None for model in result.models] == [False, True]
    assert "needs scores" in result.models[1].metrics["roc_auc"].reason


def test_many_metrics_of_many_rows_are_refused():
    labels = np.arange(30_000) + 0.5
    with pytest.raises(OverLimit, match="99 added metrics"):
        accept(
            labels=labels,
            predictions=labels,
            metrics=[f"pinball@0.{q:02}" for q in range(1, 100)],
            limits=Limits(max_body_mb=1),
        )


@pytest.mark.parametrize("task", PLAIN_TASKS)
@pytest.mark.parametrize("bootstrap", [0, 100])
def test_every_metric_works_in_slices_comparisons_and_gates(task, bootstrap):
    truth, output = make_case(task, 4, weighted=True)
    n, names = len(truth.values), every_metric(task)
    role = {"binary": "scores", "multiclass": "class_scores", "regression": "predictions"}[task]
    given = output.predictions if task == "regression" else output.scores
    models = [{"name": "a", role: given}, {"name": "b", role: np.roll(given, 1, axis=0)}]
    gated = [name for name in names if not TASKS[task].metric(name).no_interval]
    request = {"labels": truth.values, "weights": truth.weights, "groups": np.arange(n) // 2, "models": models}
    request |= {"threshold": 0.5, "max_fpr": MAX_FPR} if task == "binary" else {}
    result = evaluate(
        **request,
        metrics=names,
        bootstrap=bootstrap,
        slices={"half": np.arange(n) < n // 2},
        gates=[
            {"metric": name, "model": "a", "at_least": 0.5, "slice": {"by": "half", "value": True}} for name in gated
        ],
    )
    half, rows = result.models[0].slices[1], np.arange(n // 2)
    assert values(half) == pytest.approx(oracle(task, truth.take(rows), output.take(rows)), abs=1e-7)
    for gate, name in zip(result.gates, gated, strict=True):  # a gate's is exact where a share has few misses
        assert gate.ci == pytest.approx(half.metrics[name].ci, abs=0.025 * (task == "binary"))
    assert [pair.metric for pair in result.comparisons] == [name for name in names if name != "prevalence"]
    untested = {pair.metric for pair in result.comparisons if pair.p_value is None and pair.reason}
    assert untested == {*names} - {*gated} | ({*names} & {"median_absolute_error"} if not bootstrap else set())
    assert all(pair.ci for pair in result.comparisons if pair.metric not in untested)


def test_an_order_of_classes_is_not_assumed_and_can_be_given_later():
    order = ["low", "mid", "high"]
    request = {"labels": order * 2, "predictions": ["mid", "mid", "high", "low", "high", "mid"]}
    for asked in (request, {"runs": [stored(**request)]}):
        assert refusal(**asked, metrics=["qwk"]).pointer == "/classes"
    right = evaluate(**request, classes=order, metrics=["qwk"])
    assert evaluate(runs=[stored(**request)], classes=order, metrics=["qwk"]) == right
    assert evaluate(runs=[stored(**request, classes=order)], metrics=["qwk"]) == right


def test_a_top_that_holds_every_class_decides_no_gate():
    assert "always 1" in refusal(**MULTICLASS, gates=[{"metric": "top_k_accuracy@4", "at_least": 0.9}]).detail
    assert "'top_k_accuracy@5'" in refusal(**MULTICLASS, metrics=["top_5_accuracy"]).detail
