"""Chosen metrics in runs that fit models."""

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn import model_selection
from sklearn.neighbors import KNeighborsRegressor

from harness.fits import X3, XR, Y3, YR, X, Y, columns, per_fold, refusal, run

POSITIVE = np.abs(YR) + 1
REGRESSION = columns(XR, POSITIVE)
KNN = {"type": "knn", "scale": "none"}
SPLITS = model_selection.KFold(5, shuffle=True, random_state=0)
PINBALL = sk.make_scorer(sk.mean_pinball_loss, alpha=0.9, greater_is_better=False)


def test_a_search_is_tuned_by_an_added_metric():
    grid = {"n_neighbors": [1, 3, 9, 27]}
    result = run(**REGRESSION, models=[KNN | {"search": {"grid": grid}}], metric="pinball@0.9", metrics=["mape"])
    inner = model_selection.KFold(3, shuffle=True, random_state=0)
    search = model_selection.GridSearchCV(KNeighborsRegressor(), grid, scoring=PINBALL, cv=inner)
    model = result["models"][0]
    assert list(model["metrics"]) == list(model["train_metrics"]) == list(result["baseline"]["metrics"])
    assert list(model["metrics"]) == ["mape", "pinball@0.9"]
    assert -per_fold(model, "pinball@0.9") == pytest.approx(
        model_selection.cross_val_score(search, XR, POSITIVE, scoring=PINBALL, cv=SPLITS)
    )


@pytest.mark.parametrize("scheme", ["stratified_kfold", "holdout", "leave_one_out"])
def test_named_metrics_are_compared_and_gated(scheme):
    gates = [{"metric": "top_k_accuracy@2", "at_least": 0.5}, {"metric": "qwk", "versus": "baseline", "at_least": -0.6}]
    models = [{"type": "lda"}, {"type": "baseline"}]
    result = run(**columns(X3, Y3), models=models, cv={"scheme": scheme}, metrics=["f1_macro"], curves=[], gates=gates)
    model = result["models"][0]
    assert list(model["metrics"]) == ["f1_macro", "balanced_accuracy", "top_k_accuracy@2", "kappa_quadratic"]
    assert list(model["per_class"][0]["metrics"]) == ["f1", "recall"]
    assert not any([*model["curves"].values(), *model["per_class"][0]["curves"].values()])
    assert {"f1_macro", "balanced_accuracy"} <= {pair["metric"] for pair in result["comparisons"] if pair["ci"]}
    assert [gate["verdict"] for gate in result["gates"] if gate["model"] == "lda"] == ["pass", "pass"]


def test_a_model_without_probabilities_says_why_it_has_no_brier():
    models = run(**columns(X, Y), models=[{"type": "lda"}, {"type": "svm"}], metrics=["brier"], curves=["roc"])[
        "models"
    ]
    assert models[0]["metrics"]["brier"]["ci"]
    assert "needs probabilities" in models[1]["metrics"]["brier"]["reason"]
    assert [name for name, curve in models[1]["curves"].items() if curve] == ["roc"]
    assert refusal(**columns(X, Y), models=[{"type": "svm"}], metrics=["brier"]).pointer == "/metrics/0"


def test_one_zero_leaves_mape_undefined_over_all_folds():
    model = run(**columns(XR, np.append(0, POSITIVE[1:])), models=[KNN], metrics=["mape"])["models"][0]
    assert model["metrics"]["mape"]["value"] is None
    assert "An actual value is 0" in model["metrics"]["mape"]["reason"]


def test_a_sweep_gives_each_named_metric_at_each_point():
    request = {**REGRESSION, "model": KNN, "metric": "pinball@0.9", "metrics": ["max_error", "default"]}
    points = run("validation_curve", **request, param="n_neighbors", values=[9, 2])["points"]
    theirs = model_selection.validation_curve(
        KNeighborsRegressor(),
        XR,
        POSITIVE,
        param_name="n_neighbors",
        param_range=[9, 2],
        scoring="neg_max_error",
        cv=SPLITS,
    )
    for side, scores in zip(("train_metrics", "metrics"), theirs, strict=True):
        assert [point[side]["max_error"]["value"] for point in points] == pytest.approx(-scores.mean(1))
    assert all(point["metrics"]["pinball@0.9"] == point["test"] for point in points)
    assert set(run("learning_curve", **request, sizes=[1])["points"][0]["metrics"]) == {"max_error", "pinball@0.9"}
    assert refusal("learning_curve", **request, curves=["residuals"]).pointer == "/curves"


def test_the_rounds_of_a_decomposition_give_named_metrics():
    request = {"synthetic": {"coefficients": [0, 1]}, "model": {"type": "polynomial"}, "param": "degree", "values": [1]}
    (point,) = run("bias_variance", **request, rounds=20, metrics=["mse"])["points"]
    assert point["metrics"]["mse"]["value"] == pytest.approx(point["bias2"] + point["variance"])
    assert run("bias_variance", **request, rounds=2)["points"][0]["metrics"] == {}
