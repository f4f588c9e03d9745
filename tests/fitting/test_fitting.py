"""Preprocessing, searches and weights, against scikit-learn's pipelines."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, preprocessing
from sklearn import model_selection as ms
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.errors import InvalidRequest
from harness.fits import XR, YR, X, Y, codes, columns, downloaded, finished, job_of, one_model, per_fold, run

FOLDS, STRATA = ms.KFold(5, shuffle=True, random_state=0), ms.StratifiedKFold(5, shuffle=True, random_state=0)
INNER = ms.StratifiedKFold(3, shuffle=True, random_state=0)
LOGISTIC = {"type": "logistic_regression"}


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"scale": "none"}, []),
        ({"scale": "min_max"}, [preprocessing.MinMaxScaler()]),
        ({"scale": "robust"}, [preprocessing.RobustScaler()]),
        ({"scale": "quantile"}, [preprocessing.QuantileTransformer(n_quantiles=96)]),
        (
            {"preprocess": [{"type": "pca", "params": {"n_components": 0.7}}]},
            [preprocessing.StandardScaler(), PCA(0.7)],
        ),
        (
            {"preprocess": [{"type": "polynomial_features"}, {"type": "select_k_best", "params": {"k": 6}}]},
            [
                preprocessing.StandardScaler(),
                preprocessing.PolynomialFeatures(include_bias=False),
                SelectKBest(f_regression, k=6),
            ],
        ),
    ],
)
def test_steps_are_fitted_on_the_training_rows(options, steps):
    wanted = ms.cross_val_score(make_pipeline(*steps, Ridge()), XR, YR, cv=FOLDS)
    assert per_fold(one_model({"type": "ridge", **options}, **columns(XR, YR)), "r2") == pytest.approx(wanted)


def test_gaps_and_text():
    random = np.random.default_rng(0)
    size = [None if random.random() < 0.2 else value for value in XR[:, 0]]
    kind = [None if value > 1 else "low" if value < 0 else "high" for value in XR[:, 1]]
    kind[0] = "seen once"
    frame = pd.DataFrame({"size": pd.Series(size, dtype=float), "kind": [each or "none" for each in kind]})
    encode = make_column_transformer(
        (SimpleImputer(strategy="median"), ["size"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["kind"]),
    )
    wanted = ms.cross_val_score(make_pipeline(encode, preprocessing.StandardScaler(), Ridge()), frame, YR, cv=FOLDS)
    data = {"kind": kind, "size": size, "empty": [None] * 120, "y": YR.tolist()}
    model = one_model({"type": "ridge"}, data=data, target="y")
    assert per_fold(model, "r2") == pytest.approx(wanted)
    names = ["kind=high", "kind=low", "kind=seen once", "kind=(missing)", "size", "empty"]
    assert model["explanation"]["features"] == names


def test_a_level_per_row_takes_no_memory():
    x = np.random.default_rng(0).normal(size=(20_000, 1))
    request = columns(x, x[:, 0] > 0, name=[f"user {row}" for row in range(20_000)])
    tracemalloc.start()
    result = run(**request, models=[{"type": "naive_bayes"}], cv={"folds": 2})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert result["models"][0]["metrics"]["accuracy"]["value"] > 0.95


def test_models_give_alone_what_they_give_together():
    pca = [[{"type": "pca", "params": {"n_components": count}}] for count in (1, 3)]
    specs = [LOGISTIC, *({**LOGISTIC, "preprocess": steps} for steps in pca), {"type": "lda"}, {"type": "knn"}]
    together = run(**columns(X, Y), models=specs)["models"]
    assert [model["name"] for model in together][:3] == [f"logistic_regression{end}" for end in ("", "_2", "_3")]
    assert [model["metrics"] for model in together] == [one_model(spec, **columns(X, Y))["metrics"] for spec in specs]


@pytest.mark.parametrize(
    ("spec", "pipeline", "grid"),
    [
        (
            {"type": "knn", "search": {"grid": {"n_neighbors": [1, 4, 15, 60], "weights": ["uniform", "distance"]}}},
            make_pipeline(preprocessing.StandardScaler(), KNeighborsClassifier()),
            {
                "kneighborsclassifier__n_neighbors": [1, 4, 15, 60],
                "kneighborsclassifier__weights": ["uniform", "distance"],
            },
        ),
        (
            {
                **LOGISTIC,
                "preprocess": [{"type": "pca"}],
                "search": {"grid": {"pca.n_components": [1, 2], "C": [0.01, 9]}},
            },
            make_pipeline(preprocessing.StandardScaler(), PCA(), LogisticRegression()),
            {"logisticregression__C": [0.01, 9], "pca__n_components": [1, 2]},
        ),
    ],
    ids=["knn", "pca"],
)
@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # the peer's own C shows that ours still means the same
def test_nested_search_equals_scikit_learns(spec, pipeline, grid):
    search = ms.GridSearchCV(pipeline, grid, scoring="neg_brier_score", cv=INNER)
    wanted = ms.cross_validate(search, X, Y, cv=STRATA, scoring="roc_auc", return_estimator=True)
    model = one_model(spec, **columns(X, Y), metric="brier")
    assert per_fold(model, "roc_auc") == pytest.approx(wanted["test_score"])
    for fold, fitted in zip(model["folds"], wanted["estimator"], strict=True):
        assert [fold["params"][name] for name in sorted(spec["search"]["grid"])] == list(fitted.best_params_.values())


def test_weights_reach_the_fit_and_the_scoring():
    weights, wanted = np.random.default_rng(0).exponential(size=200), []
    for train, test in STRATA.split(X, Y):
        fitted = LogisticRegression().fit(X[train], Y[train], weights[train] / weights[train].mean())
        scores = fitted.predict_proba(X[test])[:, 1]
        wanted.append(metrics.log_loss(Y[test], scores, sample_weight=weights[test]))
    model = one_model({**LOGISTIC, "scale": "none"}, **columns(X, Y, w=weights), weights="w")
    assert per_fold(model, "log_loss") == pytest.approx(wanted)


def test_weights_decide_a_search():
    request = columns(X, Y, s=np.full(200, 0.5), w=np.where(Y, 10, 1))
    spec = {"type": "column", "params": {"column": "s"}, "search": {"grid": {"threshold": [0.1, 0.9]}}}
    for weights, best in ((None, 0.9), ("w", 0.1)):
        model = one_model(spec, **request, weights=weights, metric="accuracy")
        assert {fold["params"]["threshold"] for fold in model["folds"]} == {best}


@pytest.mark.parametrize("name", ["mlp", "gradient_boosting"])
def test_early_stopping_stops_before_the_model_memorises(name):
    fast = {"learning_rate_init": 0.1} if name == "mlp" else {"learning_rate": 0.5, "min_samples_leaf": 3}
    specs = [{"type": name, "params": {**fast, "max_iter": 60, "early_stopping": stop}} for stop in (False, True)]
    request = columns(X, Y, w=1 + Y, g=np.arange(200) // 2)
    full, stopped = run(**request, weights="w", groups="g", models=specs, cv={"scheme": "holdout"})["models"]
    assert stopped["train_metrics"]["log_loss"]["value"] > 1.5 * full["train_metrics"]["log_loss"]["value"]


def test_a_column_is_scored_as_it_is_and_is_no_feature():
    specs = [{"type": "column", "params": {"column": "Old"}}, LOGISTIC]
    done = finished(**columns(X, Y, old=3 * X[:, 1]), positive_label=0, models=specs)
    rows = done.predictions.filter(model="column").sort("row")
    assert rows["score"].to_numpy() == pytest.approx(3 * X[:, 1])
    assert rows["prediction"].to_list() == np.where(X[:, 1] >= 0, "0", "1").tolist()
    assert done.result.models[0].score_type == "score"
    assert "old" not in done.result.models[1].explanation.features


SINGULAR = {"type": "qda", "params": {"reg_param": 0}}


def test_one_models_failure_leaves_the_others():
    result = run(**columns(X, Y), models=[SINGULAR, LOGISTIC], gates=[{"metric": "auc", "at_least": 0.6}])
    assert result["models"][0]["error"]["code"] == "fit_failed"
    assert (result["best_model"], result["comparisons"]) == ("logistic_regression", [])
    assert [gate["verdict"] for gate in result["gates"]] == ["inconclusive", "pass"]
    with pytest.raises(InvalidRequest, match="reg_param"):
        run(**columns(X, Y), models=[SINGULAR])


def test_a_search_passes_over_a_candidate_that_fails():
    result = run(**columns(X, Y), models=[{"type": "qda", "search": {"grid": {"reg_param": [0, 0.1]}}}])
    assert {fold["params"]["reg_param"] for fold in result["models"][0]["folds"]} == {0.1}
    assert "search_candidate_failed" in codes(result)


def test_any_step_may_crash_and_takes_at_most_one_model_with_it():
    job = job_of(**columns(X, Y), models=[{"type": "lda"}, LOGISTIC])
    outcomes = [job.run_step(step) for step in range(len(job.steps))]
    crash = Problem(title="Crashed", status=500, code="fit_crashed", detail="It ran out of memory.")
    for number, step in enumerate(job.steps):
        result = job.finish([*outcomes[:number], job.failed_step(number, crash), *outcomes[number + 1 :]]).result
        failed = [position for position, model in enumerate(result.models) if model.error]
        assert failed == ([step.model] if step.kind == "fit" else [])
        wanted = {"inspect": ["data_not_inspected"], "explain": ["no_explanation"]}.get(step.kind, [])
        assert [warning.code for warning in result.warnings] == wanted


def test_steps_give_the_same_in_any_order_and_process():
    request = {**columns(X, Y), "importance": True, "cv": {"folds": 3}}
    request["models"] = [{"type": "mlp", "params": {"max_iter": 3, "dropout": 0.5}}, {"type": "sgd"}]
    count = len(job_of(**request).steps)
    apart = [job_of(**request).run_step(step) for step in reversed(range(count))][::-1]
    first, second = finished(**request), downloaded(job_of(**request).finish(apart))
    untimed = {"models": {"__all__": {"folds": {"__all__": {"fit_seconds"}}}}}
    assert first.result.model_dump(exclude=untimed) == second.result.model_dump(exclude=untimed)
    assert first.predictions.equals(second.predictions)


@pytest.mark.parametrize("name", ["svm", "glvq", "logistic_regression"])
def test_a_class_without_weight_in_the_training_rows_is_never_predicted(name):
    part = np.arange(200) % 2
    request = columns(X, Y, part=part, w=np.where((part == 1) & (Y == 0), 0, 1))
    rows = finished(**request, weights="w", cv={"column": "part"}, models=[{"type": name}]).predictions
    assert set(rows.filter(fold=0)["prediction"]) == {"1"}
    assert set(rows.filter(fold=1)["prediction"]) == {"0", "1"}


def test_training_rows_without_weight_fail_clearly():
    request = columns(X, Y, part=np.arange(200) % 2, w=np.arange(200) % 2) | {"weights": "w", "cv": {"column": "part"}}
    weighted, unweighted = run(**request, models=[LOGISTIC, {"type": "lda"}])["models"]
    assert "weight above 0" in weighted["error"]["detail"]
    assert unweighted["metrics"]["accuracy"]["n_folds"] == 1
