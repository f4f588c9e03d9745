"""Validation curves, learning curves and the bias-variance decomposition."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from evalserve_service.fitting.splits import bootstrap_split
from evalserve_service.kinds import KINDS
from evalserve_service.schemas.limits import Limits
from harness.fits import X3, XR, Y3, YR, X, Y, codes, columns, job_of, one_model, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("evaluation", "drift")])
def test_the_example_in_the_schema_succeeds(kind):
    (example,) = KINDS[kind].request.model_json_schema()["examples"]
    result = run(kind, **example)
    assert result.get("points") or result["best_model"]


@pytest.mark.parametrize(
    ("spec", "param", "values", "cv"),
    [
        ({"type": "knn"}, "n_neighbors", [30, 4, 1], {}),
        ({"type": "knn"}, "n_neighbors", [9, 2], {"scheme": "holdout"}),
        ({"type": "knn", "search": {"grid": {"p": [1, 2]}}}, "n_neighbors", [9, 2], {"folds": 2}),
        ({"type": "gradient_boosting"}, "max_iter", [1, 4], {"folds": 2}),
        ({"type": "mlp"}, "max_iter", [2, 9], {"folds": 2}),
        ({"type": "mlp", "params": {"max_iter": 5}}, "dropout", [0.5, 0], {"folds": 2}),
        ({"type": "mlp", "params": {"max_iter": 5}}, "hidden_layer_sizes", [2, [4, 4]], {"folds": 2}),
        ({"type": "decision_tree"}, "max_depth", [1, None], {"scheme": "leave_one_out"}),
    ],
)
def test_each_point_is_a_cross_validation(spec, param, values, cv):
    request = columns(X[:80], Y[:80]) | {"cv": cv}
    points = run("validation_curve", **request, model=spec, param=param, values=values)["points"]
    for point, value in zip(points, values, strict=True):
        model = one_model({**spec, "params": {**spec.get("params", {}), param: value}}, **request)
        assert point["value"] == value
        assert (point["test"], point["train"]) == (model["metrics"]["roc_auc"], model["train_metrics"]["roc_auc"])


def test_best_and_simplest_of_a_loss():
    values = [1e4, 100, 10, 3, 1, 0.01]
    result = run("validation_curve", **columns(XR, YR), model={"type": "ridge"}, param="alpha", values=values)
    errors = np.array([point["test"]["value"] for point in result["points"]])
    bound = errors.min() + result["points"][errors.argmin()]["test"]["std_error"]
    assert result["best_value"] == values[errors.argmin()]
    assert result["simplest_within_one_se"] == values[np.argmax(errors <= bound)] > result["best_value"]


def test_a_steps_parameter_can_be_swept():
    spec = {"type": "ridge", "preprocess": [{"type": "select_k_best"}]}
    result = run("validation_curve", **columns(XR, YR), model=spec, param="select_k_best.k", values=[1, 4])
    assert result["best_value"] == 4


def test_a_point_that_fails_leaves_the_others():
    request = {**columns(X, Y), "model": {"type": "qda"}, "param": "reg_param", "values": [0.5, 0]}
    good, bad = run("validation_curve", **request)["points"]
    assert (good["error"], bad["error"]["code"], bad["test"]["value"]) == (None, "fit_failed", None)
    good, bad = run("bias_variance", **request, rounds=3)["points"]
    assert (good["reason"], bad["error"], "reg_param" in bad["reason"]) == (None, None, True)


def test_a_learning_curve_ends_in_the_cross_validation():
    request = {"dataset": "iris", "target": "target"}
    points = run("learning_curve", **request, model={"type": "knn"}, sizes=[0.1, 0.5, 1])["points"]
    assert [point["n_train"] for point in points] == [12, 60, 120]
    assert 0.6 < points[0]["test"]["value"] < points[2]["test"]["value"]
    assert points[2]["test"] == one_model({"type": "knn"}, **request)["metrics"]["balanced_accuracy"]


def test_synthetic_bias_and_variance_equal_the_closed_form():
    synthetic = {"coefficients": [1e6, 0, -2, 0, 1], "n_points": 12, "noise": 0.5}
    request = {"synthetic": synthetic, "model": {"type": "polynomial"}, "param": "degree", "values": [0, 2, 6]}
    result = run("bias_variance", **request, rounds=400)
    x, grid, noise = np.linspace(-1, 1, 12), np.linspace(-1, 1, 201), 0.25 / 3
    assert result["truth"] == pytest.approx(1e6 - 2 * grid**2 + grid**4, abs=1e-8)
    for point in result["points"]:
        terms = point["value"] + 1
        smoother = np.vander(grid, terms) @ np.linalg.pinv(np.vander(x, terms))
        bias2 = np.square(smoother @ (x**4 - 2 * x**2) - (grid**4 - 2 * grid**2)).mean()
        assert point["bias2"] == pytest.approx(bias2, rel=0.1, abs=4e-4)
        assert point["variance"] == pytest.approx(noise * np.square(smoother).sum(1).mean(), rel=0.15)
        assert point["error"] == pytest.approx(point["bias2"] + point["variance"] + noise)
        assert np.shape([point["mean_fit"], *point["fits"]]) == (6, 201)
    assert result["points"][2]["train_error"] == pytest.approx(noise * (12 - 7) / 12, rel=0.1)
    assert result["best_value"] == 2


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_out_of_bag_decomposition_equals_a_plain_loop(task):
    x, y = {"regression": (XR, YR), "binary": (X, Y), "multiclass": (X3, Y3)}[task]
    name, param, value = (
        ("linear_regression", "fit_intercept", True) if y is YR else ("naive_bayes", "var_smoothing", 1e-9)
    )
    weights = np.linspace(1, 3, len(y))
    request = {**columns(x, y, w=weights), "weights": "w", "model": {"type": name}, "param": param, "values": [value]}
    data = job_of("bias_variance", **request).data
    wanted = np.eye(3)[y] if task == "multiclass" else y[:, None]
    said = np.full((30, *wanted.shape), np.nan)
    for number, row in enumerate(said):
        train, test = bootstrap_split(data, number).train, bootstrap_split(data, number).test
        model = (LinearRegression() if y is YR else GaussianNB()).fit(x[train], y[train], weights[train])
        row[test] = model.predict(x[test])[:, None] if y is YR else model.predict_proba(x[test])[:, -wanted.shape[1] :]
    (point,) = run("bias_variance", **request, rounds=30)["points"]
    assert point["variance"] == pytest.approx(np.average(np.nanvar(said, 0).sum(1), weights=weights))
    assert point["error"] == pytest.approx(np.average(np.nanmean(np.square(said - wanted), 0).sum(1), weights=weights))
    assert (point["noise"], point["bias2"] + point["variance"]) == (None, pytest.approx(point["error"]))


@pytest.mark.parametrize(
    ("model", "param", "simplest_first"),
    [
        ("ridge", "alpha", [1e4, 10, 1, 0.001]),
        ("decision_tree", "max_depth", [1, 3, 6, None]),
        ("knn", "n_neighbors", [50, 9, 3, 1]),
    ],
)
def test_the_simplest_value_does_not_depend_on_the_order(model, param, simplest_first):
    one, other = (
        run("validation_curve", **columns(XR, YR), model={"type": model}, param=param, values=values)
        for values in (simplest_first, simplest_first[::-1])
    )
    assert one["simplest_within_one_se"] == other["simplest_within_one_se"] != simplest_first[-1]
    assert ["values_not_simplest_first" in codes(result) for result in (one, other)] == [False, True]


def test_the_training_metric_tells_the_order_where_the_parameter_does_not():
    asked = {"model": {"type": "decision_tree"}, "param": "min_samples_leaf"}
    for values, is_reversed in (([1, 10, 0.4], True), ([0.4, 10, 1], False)):
        result = run("validation_curve", **columns(XR, YR), **asked, values=values)
        assert ("values_not_simplest_first" in codes(result)) == is_reversed


def test_a_curve_with_too_many_predictions_to_keep_takes_its_intervals_from_a_sample():
    x = np.random.default_rng(0).normal(size=(6000, 2))
    body = columns(x[:, :1], x.sum(1)) | {"model": {"type": "ridge"}, "param": "alpha", "values": [9, 3, 1]}
    jobs = [job_of("validation_curve", limits=Limits(max_rows=most), **body) for most in (6000, 10**6)]
    assert [job.plan.share_for_intervals for job in jobs] == [1 / 3, 1]
    sampled, whole = (job.finish(list(map(job.run_step, range(len(job.steps))))).result.points[0].test for job in jobs)
    assert sampled.value == whole.value
    assert sampled.std_error == pytest.approx(whole.std_error, rel=0.1)
