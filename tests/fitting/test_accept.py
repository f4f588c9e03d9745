"""A bad request is refused before it is queued, with the place and the mend."""

import numpy as np
import pytest

from evalserve_service.schemas.limits import Limits
from harness.fits import XR, YR, X, Y, accepted, columns, refusal

IRIS = {"dataset": "iris", "target": "target", "models": [{"type": "knn"}]}
DIABETES = {**IRIS, "dataset": "diabetes", "task": "regression"}
INLINE = {**columns(X, Y, g=np.arange(200) // 50), "models": [{"type": "knn"}]}


def model(name, base=IRIS, **spec):
    return {**base, "models": [{"type": name, **spec}]}


def step(kind, **params):
    return [{"type": kind, "params": params}]


def with_column(values, **options):
    return {**INLINE, "data": {**INLINE["data"], "z": values}, **options}


# fmt: off
REFUSALS = [
    (model("knm"), "/models/0/type", "Did you mean 'knn'"),
    (model("knn", params={"n_neighbours": 3}), "/models/0/params/n_neighbours", "Did you mean 'n_neighbors'"),
    (model("knn", params={"n_neighbors": 0}), "/models/0/params/n_neighbors", "at least 1"),
    (model("knn", params={"n_neighbors": True}), "/models/0/params/n_neighbors", "whole number"),
    (model("knn", params={"n_neighbors": 121}), "/models/0/params/n_neighbors", "120 rows"),
    (model("knn", search={"grid": {"n_neighbors": [3, 81]}}), "/models/0/search/grid/n_neighbors", "80 rows"),
    (model("knn", search={"grid": {"p": [1, 0.5]}}), "/models/0/search/grid/p/1", "0.5"),
    (model("knn", search={"grid": {"pca.n_components": [1]}}), "/models/0/search/grid/pca.n_components", "has no"),
    (model("knn", search={"grid": {"p": [1]}, "cv": {"folds": 41}}), "/models/0/search/cv/folds", "fewer inner folds"),
    (model("svm", search={"grid": dict.fromkeys(("C", "gamma", "coef0"), [1] * 1000)}), "/cv", "EVALSERVE_MAX_FITS"),
    (model("knn", preprocess=step("pca", n_components=5)), "/models/0/preprocess/0/params/n_components", "at most 4"),
    (model("knn", preprocess=step("select_k_best")), "/models/0/preprocess/0/params/k", "only 4"),
    (model("knn", preprocess=step("polynomial_features", degree=40)), "/models/0/preprocess/0/params/degree", "terms"),
    (model("knn", preprocess=step("pca") * 2), "/models/0/preprocess", "once"),
    (model("ridge"), "/models/0/type", "this task is multiclass"),
    (model("fisher"), "/models/0/type", "binary"),
    (model("lda", DIABETES), "/models/0/type", "this task is regression"),
    (model("lda", {**DIABETES, "task": None}), "/task", "whole numbers"),
    (model("lda", params={"solver": "svd", "shrinkage": 0.1}), "/models/0/params/solver", "does not support shrinkage"),
    (model("svm", DIABETES, params={"class_weight": "balanced"}), "/models/0/params/class_weight", "only for classes"),
    (model("decision_tree", DIABETES, params={"criterion": "gini"}), "/models/0/params/criterion", "for classes"),
    (model("gmlvq", params={"n_components": 5}), "/models/0/params/n_components", "can be at most 4"),
    (model("mlp", params={"early_stopping": True, "validation_fraction": 0.999}),
     "/models/0/params/early_stopping", "off"),
    (model("column", INLINE), "/models/0/params/column", "needs params.column"),
    (model("column", INLINE, params={"column": "y"}), "/models/0/params/column", "is the target"),
    (model("column", with_column([1, None] * 100), params={"column": "z"}), "/models/0/params/column", "data row 2"),
    ({**IRIS, "models": [{"type": "knn", "name": "a"}] * 2}, "/models/1/name", "own name"),
    ({**model("svm"), "metric": "log_loss"}, "/metric", "needs probabilities"),
    ({**IRIS, "metric": "rmse"}, "/metric", "balanced_accuracy"),
    ({**INLINE, "metric": "prevalence"}, "/metric", "cannot rank"),
    ({**IRIS, "gates": [{"metric": "auc", "at_least": 0.5}]}, "/gates/0/metric", "roc_auc_ovr"),
    ({**IRIS, "gates": [{"metric": "mcc", "at_least": 0, "versus": "old"}]}, "/gates/0/versus", "'knn'"),
    ({**IRIS, "cv": {"folds": 151}}, "/cv/folds", "150 rows"),
    ({**IRIS, "cv": {"folds": 51}}, "/cv/folds", "fewer folds"),
    ({**IRIS, "cv": {"repeats": 10**9}}, "/cv", "EVALSERVE_MAX_FITS"),
    ({**IRIS, "cv": {"scheme": "holdout", "folds": 3}}, "/cv/folds", "takes no folds"),
    ({**IRIS, "cv": {"test_size": 0.001}}, "/cv/test_size", "Change test_size"),
    ({**IRIS, "cv": {"gap": 30}}, "/cv/folds", "smaller gap"),
    ({**IRIS, "cv": {"scheme": "group_kfold"}}, "/groups", "needs groups"),
    ({**IRIS, "cv": {"scheme": "predefined"}}, "/cv/column", "needs the column"),
    ({**IRIS, "cv": {"scheme": "leave_one_out"}, "importance": True}, "/importance", "k-fold"),
    ({**DIABETES, "cv": {"scheme": "stratified_kfold"}}, "/cv/scheme", "kfold"),
    ({**INLINE, "groups": "g"}, "/cv/folds", "4 groups"),
    ({**INLINE, "groups": "g", "cv": {"scheme": "kfold"}}, "/cv/scheme", "both sides"),
    ({**INLINE, "groups": "g", "cv": {"scheme": "leave_one_out"}}, "/cv/scheme", "both sides"),
    ({**INLINE, "groups": "g", "cv": {"scheme": "time_series"}}, "/cv/scheme", "both sides"),
    (with_column([0, 1] * 100, groups="g", cv={"column": "z"}), "/cv/column", "both sides"),
    (with_column([7] * 200, cv={"column": "z"}), "/cv/column", "at least two"),
    (with_column(["spring", "autumn"] * 100, cv={"order_by": "z"}), "/cv/order_by", "numbers or dates"),
    (with_column([1, None] * 100, weights="z"), "/weights", "on_missing"),
    (with_column(Y.tolist(), weights="z"), "/weights", "sum above 0"),
    (with_column([*X[1:, 0].tolist(), "oops"]), "/data/z", "'oops'"),
    (with_column([1e200] * 200), "/data/z", "within"),
    (with_column([1, 2]), "/data/z", "2 values"),
    ({**INLINE, "features": ["x0", "Y"]}, "/features/1", "is the target"),
    ({**INLINE, "features": ["x0", "x0"]}, "/features/1", "more than once"),
    ({**INLINE, "features": ["x0"], "exclude": ["x0"]}, "/features", "No column is left"),
    ({**INLINE, "exclude": ["x9"]}, "/exclude/0", "'x4'"),
    ({**INLINE, "where": {"y": [1]}}, "/target", "needs at least two classes"),
    ({**INLINE, "dataset": "iris"}, "/data", "exactly one"),
    ({**IRIS, "dataset": None}, "/dataset", "exactly one"),
    ({**INLINE, "data": {"y": []}}, "/data", "no rows"),
]
SWEEP = {"dataset": "iris", "target": "target", "model": {"type": "knn"}, "param": "n_neighbors", "values": [3, 1]}
CUBIC = {"synthetic": {"coefficients": [0, 1]}, "model": {"type": "polynomial"}, "param": "degree", "values": [1]}
CURVE_REFUSALS = [
    ("validation_curve", {**SWEEP, "param": "k"}, "/param", "'n_neighbors'"),
    ("validation_curve", {**SWEEP, "values": [3, "many"]}, "/values/1", "whole number"),
    ("validation_curve", {**SWEEP, "values": [500, 1]}, "/values", "120 rows"),
    ("validation_curve", {**SWEEP, "importance": True}, "/importance", "Use a cross-validation"),
    ("validation_curve", {**SWEEP, "model": {"type": "knn", "search": {"grid": {"n_neighbors": [1]}}}},
     "/param", "search"),
    ("learning_curve", {**columns(X, Y), "model": {"type": "lda"}, "sizes": [1, 0.001]}, "/sizes/1", "larger size"),
    ("learning_curve", {**columns(X, Y), "model": {"type": "knn"}, "sizes": [0.02]},
     "/model/params/n_neighbors", "3 rows"),
    ("bias_variance", {**SWEEP, "model": {"type": "svm"}, "param": "C"}, "/model/type", "probabilities"),
    ("bias_variance", {**SWEEP, "target": None}, "/target", "missing"),
    ("bias_variance", {**SWEEP, "cv": {"scheme": "time_series"}}, "/cv", "at random"),
    ("bias_variance", {**CUBIC, "rounds": 10**6}, "/rounds", "EVALSERVE_MAX_FITS"),
    ("bias_variance", {**CUBIC, "weights": "w"}, "/weights", "Leave out"),
    ("bias_variance", {**CUBIC, "model": {"type": "lda"}}, "/model/type", "regression"),
]
# fmt: on


@pytest.mark.parametrize(
    ("kind", "request_", "pointer", "words"),
    [*(("cross_validation", *each) for each in REFUSALS), *CURVE_REFUSALS],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal(kind, request_, pointer, words):
    error = refusal(kind, **request_)
    assert error.pointer == pointer
    assert words in error.detail


def test_a_gaussian_process_on_many_rows_is_refused():
    x = np.random.default_rng(0).normal(size=(7000, 1))
    assert "5,000 training rows" in refusal(**columns(x, x[:, 0]), models=[{"type": "gaussian_process"}]).detail


@pytest.mark.parametrize(
    ("limits", "change", "setting"),
    [
        ({"max_fits": 34}, model("knn", search={"grid": {"p": [1, 2]}}), "MAX_FITS"),
        ({"max_models": 1}, {"models": [{"type": "knn"}] * 2}, "MAX_MODELS"),
        ({"max_rows": 200}, {"cv": {"repeats": 2}}, "MAX_ROWS"),
        ({"max_rows": 200}, {"cv": {"scheme": "leave_one_out"}}, "MAX_ROWS"),
        ({"max_body_mb": 1}, model("knn", preprocess=step("polynomial_features", degree=23)), "MAX_BODY_MB"),
    ],
)
def test_a_limit_names_its_setting(limits, change, setting):
    assert f"EVALSERVE_{setting}" in refusal(limits=Limits(**limits), **IRIS | change).detail


def test_the_shown_request_has_its_defaults_and_can_be_sent_again():
    spec = {"type": "svm", "params": {"C": None, "epsilon": None}, "preprocess": step("pca", n_components=2)}
    first = accepted(dataset="breast_cancer", target="target", positive_label="benign", models=[spec])
    shown = first.request
    assert (shown["cv"]["scheme"], shown["cv"]["folds"], shown["metric"]) == ("stratified_kfold", 5, "roc_auc")
    assert (shown["models"][0]["name"], shown["models"][0]["scale"], shown["models"][0]["params"]["C"]) == (
        "svm",
        "standard",
        1,
    )
    assert accepted(**shown).plan == first.plan.model_copy(update={"are_features_named": True})


def test_the_shown_request_holds_no_data():
    assert accepted(**columns(XR, YR), models=[{"type": "ridge"}]).request["data"] is None
