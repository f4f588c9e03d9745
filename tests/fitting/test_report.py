"""Summaries over folds, and the insight into each model."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evalserve_service.schemas.errors import InvalidRequest
from harness.fits import X3, XR, Y3, YR, X, Y, columns, finished, one_model, per_fold, run
from tests.evaluation.calls import evaluate

LDA, TREE, LOGISTIC = {"type": "lda"}, {"type": "decision_tree"}, {"type": "logistic_regression"}
BY_SPREAD = {"interval": "corrected_t"}
STRATA = ms.StratifiedKFold(5, shuffle=True, random_state=0)


def test_corrected_interval_test_and_gates():
    gates = [
        {"metric": "accuracy", "at_least": 0.5, "model": "lda"},
        {"metric": "brier", "at_least": 0.05, "model": "lda", "versus": "decision_tree"},
    ]
    cv = {"scheme": "random_splits", "test_size": 0.3}
    result = run(
        **columns(X, Y), models=[LDA, TREE, LDA], cv=cv, confidence=0.9, metric="log_loss", gates=gates, **BY_SPREAD
    )
    a, b, _ = (per_fold(model, "log_loss") for model in result["models"])
    factor = np.sqrt(1 / 10 + 60 / 140)
    found = result["models"][0]["metrics"]["log_loss"]
    assert found["ci"] == pytest.approx(stats.t.interval(0.9, 9, a.mean(), factor * a.std(ddof=1)))
    assert (found["std"], found["n_folds"], found["ci_method"]) == (pytest.approx(a.std(ddof=1)), 10, "corrected_t")
    first, same, _ = result["comparisons"]
    assert first["p_value"] == pytest.approx(2 * stats.t.sf(abs((a - b).mean()) / (factor * (a - b).std(ddof=1)), 9))
    assert first["p_adjusted"] == pytest.approx(3 * first["p_value"])
    assert (same["difference"], same["ci"], same["p_value"]) == (0, [0, 0], 1)
    assert result["best_model"] == "lda"
    assert ([gate["verdict"] for gate in result["gates"]], result["verdict"]) == (["pass", "fail"], "fail")


def test_intervals_are_clipped_and_undefined_folds_left_out():
    y = (np.argsort(np.argsort(X[:, 0])) >= 197).astype(int)
    found = one_model(LOGISTIC, **columns(X, y), **BY_SPREAD)["metrics"]
    assert found["roc_auc"]["n_folds"] == 3
    assert found["accuracy"]["ci"][1] == 1
    assert found["ks"]["ci"] is None
    assert (found["precision"]["value"], "every fold" in found["precision"]["reason"]) == (None, True)


@pytest.mark.parametrize("scheme", ["holdout", "leave_one_out"])
def test_one_split_and_leave_one_out_get_an_evaluations_metrics(scheme):
    done = finished(
        **columns(X[:80], Y[:80]), models=[LDA, {"type": "naive_bayes"}], cv={"scheme": scheme}, **BY_SPREAD
    )
    parts = done.predictions.partition_by("model")
    outputs = [{"name": rows["model"][0], "scores": rows["score"].to_list()} for rows in parts]
    wanted = evaluate(labels=parts[0]["label"].to_list(), models=outputs)
    for name, metric in wanted.models[0].metrics.items():
        found = done.result.models[0].metrics[name]
        assert (found.value, found.ci) == (pytest.approx(metric.value), pytest.approx(metric.ci))
    assert [each.p_value for each in done.result.comparisons] == pytest.approx(
        [each.p_value for each in wanted.comparisons]
    )
    assert done.result.baseline.metrics["roc_auc"].value == 0.5


def test_one_split_compares_a_metric_without_a_closed_form():
    gate = {"metric": "r2", "at_least": 0.3, "versus": "baseline"}
    models = [{"type": "ridge"}, {"type": "baseline"}]
    result = run(**columns(XR, YR), models=models, cv={"scheme": "holdout"}, gates=[gate])
    (found,) = (each for each in result["comparisons"] if each["metric"] == "rmse")
    assert (found["test"], result["verdict"]) == ("paired_bootstrap", "pass")
    assert found["ci"][0] < found["difference"] < found["ci"][1] < 0
    assert result["baseline"]["metrics"] == result["models"][1]["metrics"]


def test_counts_are_summed_and_curves_averaged():
    done = finished(**columns(X, Y), models=[LOGISTIC], cv={"repeats": 2})
    model, rows = done.result.models[0], done.predictions
    assert model.confusion_matrix.counts == metrics.confusion_matrix(rows["label"], rows["prediction"]).tolist()
    roc, pr = model.curves.roc, model.curves.pr
    assert (roc.fpr[0], roc.tpr[0], roc.fpr[-1], roc.tpr[-1]) == (0, 0, 1, 1)
    assert np.trapezoid(roc.tpr, roc.fpr) == pytest.approx(model.metrics["roc_auc"].value, abs=0.003)
    assert np.mean(pr.precision[1:]) == pytest.approx(model.metrics["average_precision"].value, abs=0.003)
    assert all(np.less_equal(roc.tpr_lower, roc.tpr) & np.less_equal(roc.tpr, roc.tpr_upper))
    assert sum(model.curves.calibration.counts) == 200


def test_multiclass_metrics_and_classes():
    model = one_model(LDA, **columns(X3, Y3), classes=[2, 0, 1, 7])
    for name, scoring in (("f1_macro", "f1_macro"), ("roc_auc_ovo", "roc_auc_ovo")):
        wanted = ms.cross_val_score(LinearDiscriminantAnalysis(), X3, Y3, cv=STRATA, scoring=scoring)
        assert per_fold(model, name) == pytest.approx(wanted)
    recall = metrics.make_scorer(metrics.recall_score, labels=[2], average="macro")
    wanted = ms.cross_val_score(LinearDiscriminantAnalysis(), X3, Y3, cv=STRATA, scoring=recall).mean()
    first, *_, absent = model["per_class"]
    assert (first["label"], first["support"], first["metrics"]["recall"]["value"]) == (
        "2",
        sum(Y3 == 2),
        pytest.approx(wanted),
    )
    assert (absent["support"], absent["curves"]["roc"]) == (0, None)


def test_predictions_name_the_rows_of_the_dataset():
    y = [None, *Y[1:].tolist()]
    request = columns(X, y, site=["a", "b"] * 100, w=1 + Y, g=np.arange(200) // 4 * 1.0)
    done = finished(**request, where={"site": ["a"]}, on_missing="drop", weights="w", groups="g", models=[LDA])
    rows = done.predictions.sort("row")
    assert rows.columns == ["row", "repeat", "fold", "model", "label", "prediction", "score", "weight", "group"]
    assert rows["row"].to_list() == list(range(2, 200, 2))
    assert rows["label"].to_list() == Y[2::2].astype(str).tolist()
    assert (rows["group"][-1], done.result.n, done.result.n_dropped) == ("49", 99, 1)


def test_overtraining_is_the_two_sample_test():
    train, test = next(STRATA.split(X, Y))
    scores = LinearDiscriminantAnalysis().fit(X[train], Y[train]).predict_proba(X)[:, 1]
    plain = one_model(LDA, **columns(X, Y))["overtraining"]
    weighted = one_model(LDA, **columns(X, Y, w=1 + 1e-9 * X[:, 0]), weights="w")["overtraining"]
    for label in (0, 1):
        sides = [scores[rows[Y[rows] == label]] for rows in (train, test)]
        assert (plain[label]["ks"], plain[label]["p_value"]) == pytest.approx(stats.ks_2samp(*sides))
        assert (weighted[label]["ks"], weighted[label]["p_value"]) == pytest.approx(
            stats.ks_2samp(*sides, method="asymp")
        )
        assert sum(plain[label]["train"]) == pytest.approx(1) == sum(plain[label]["test"])


@pytest.mark.parametrize("cv", [{}, {"scheme": "holdout"}], ids=str)
def test_importance_is_the_known_loss_of_a_linear_model(cv):
    random = np.random.default_rng(0)
    x, colour = random.normal(size=(2000, 2)), random.choice(["red", "green"], 2000)
    y = 3 * x[:, 0] + 2 * (colour == "red") + random.normal(size=2000)
    found = one_model({"type": "ridge"}, **columns(x, y, colour=colour), cv=cv, metric="mse", importance=True)
    assert [each["feature"] for each in found["importance"]] == ["x0", "colour", "x1"]
    # Permuting a term doubles its variance into the error.
    for each, loss in zip(found["importance"], (18, 2, 0), strict=True):
        assert each["ci"][0] - 0.01 < loss < each["ci"][1] + 0.01
        assert each["ci"][1] - each["ci"][0] < 0.5 * loss + 0.1


UNITS = np.array([1, 100, 0.01, 5, 1])
STEPS = [
    {"scale": "standard"},
    {"scale": "robust", "preprocess": [{"type": "select_k_best", "params": {"k": 3}}]},
    {"scale": "min_max", "preprocess": [{"type": "pca", "params": {"n_components": 2, "whiten": True}}]},
]


@pytest.mark.parametrize("options", STEPS)
@pytest.mark.parametrize("name", ["logistic_regression", "fisher", "svm"])
def test_coefficients_give_the_models_scores_from_the_data_as_sent(name, options):
    # Both halves hold the same rows, so that either fold's fit is the fit on a copy of the first half.
    x, spec = X * UNITS + 30, {"type": name, "params": {"kernel": "linear"} if name == "svm" else {}, **options}
    twice = columns(np.vstack([x, x]), np.tile(Y, 2), part=[0] * 200 + [1] * 200)
    scores = finished(
        **twice, positive_label=0, models=[spec], cv={"column": "part", "keep_copies_together": False}
    ).predictions["score"][:200]
    found = one_model(spec, **columns(x, Y), positive_label=0)["explanation"]
    linear = x @ found["coefficients"] + found["intercept"]
    assert scores.to_numpy() == pytest.approx(1 / (1 + np.exp(-linear)) if name == "logistic_regression" else linear)


def test_multiclass_coefficients_follow_the_classes():
    found = one_model(LOGISTIC, **columns(X3 + 9, Y3), classes=[2, 0, 1])["explanation"]
    wanted = make_pipeline(StandardScaler(), LogisticRegression()).fit(X3 + 9, Y3).decision_function(X3 + 9)
    assert found["labels"] == ["2", "0", "1"]
    assert (X3 + 9) @ np.transpose(found["coefficients"]) + found["intercept"] == pytest.approx(wanted[:, [2, 0, 1]])


def test_a_polynomial_names_its_terms():
    x = np.linspace(-2, 5, 50)
    found = one_model({"type": "polynomial"}, **columns(x[:, None], 1.5 - 2 * x + 3 * x**2))["explanation"]
    assert (found["features"], found["coefficients"], found["intercept"]) == (
        ["x0", "x0^2"],
        pytest.approx([-2, 3]),
        pytest.approx(1.5),
    )


def test_a_model_that_is_not_linear_in_the_features_has_no_coefficients():
    assert one_model({**LOGISTIC, "scale": "quantile"}, **columns(X, Y))["explanation"] is None


@pytest.mark.parametrize("steps", [[], [{"type": "pca"}], [{"type": "select_k_best", "params": {"k": 2}}]], ids=str)
def test_prototypes_are_points_of_the_data(steps):
    x, specs = X * UNITS + 30, [{"type": name, "preprocess": steps} for name in ("nearest_centroid", "gmlvq")]
    centroids, lvq = (model["explanation"] for model in run(**columns(x, Y), positive_label=0, models=specs)["models"])
    used = [int(name[1]) for name in centroids["features"]]
    assert centroids["labels"] == lvq["labels"] == ["1", "0"]
    assert centroids["prototypes"] == pytest.approx(np.array([x[label == Y][:, used].mean(0) for label in (1, 0)]))
    assert np.diag(lvq["relevance_matrix"]) == pytest.approx(lvq["relevances"])
    assert (len(lvq["relevances"]), sum(lvq["relevances"])) == (len(used), pytest.approx(1))


@pytest.mark.parametrize(("rows", "verdict"), [(10, "inconclusive"), (400, "pass")])
@pytest.mark.parametrize("interval", ["auto", "corrected_t"])
def test_folds_that_agree_pass_a_gate_only_with_enough_rows(rows, verdict, interval):
    y = np.arange(rows) % 2
    gates = [{"metric": "accuracy", "at_least": 0.9, "model": "lda"}]
    gates += [{"metric": "accuracy", "at_least": 0.3, "versus": "baseline"}]
    data = columns((100 * y + np.arange(rows) / rows)[:, None], y)
    result = run(**data, models=[LDA, {"type": "baseline"}], gates=gates, interval=interval, features=["x0"])
    assert (result["models"][0]["metrics"]["accuracy"]["ci"] == [1, 1]) == (interval == "corrected_t")
    assert [gate["verdict"] for gate in result["gates"]] == [verdict] * 2


def test_a_feature_of_numbers_and_words_can_be_named_a_category():
    data = {"rooms": ["1", "2", "3", "studio"] * 10, "floor": [1, 2] * 20, "y": [0, 0, 1, 1] * 10}
    request = {"data": data, "target": "y", "models": [{"type": "logistic_regression"}]}
    with pytest.raises(InvalidRequest, match="categorical"):
        run(**request)
    features = run(**request, categorical=["rooms", "floor"])["models"][0]["explanation"]["features"]
    assert features == ["rooms=1", "rooms=2", "rooms=3", "rooms=studio", "floor=1", "floor=2"]
