"""XGBoost and LightGBM against their own scikit-learn estimators; calibration; and a package's own type."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.exceptions import SkipTestWarning
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

import evalserve
from evalserve_service.fitting import accept_models
from evalserve_service.fitting import trials as fitting
from evalserve_service.models import boosters
from evalserve_service.models.calibration import Calibration
from harness import servers
from harness.fits import X3, XR, Y3, YR, columns, finished, one_model, refusal, run
from harness.model_worlds import events, hinged
from harness.runs import succeeded

pytestmark = pytest.mark.slow

both = pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
TWO_FOLDS = {"cv": {"scheme": "kfold", "folds": 2}}
X, Y = events("correlated", 1500)


@pytest.mark.parametrize(
    "kind",
    [boosters.XGBoostClassifier, boosters.XGBoostRegressor, boosters.LightGBMClassifier, boosters.LightGBMRegressor],
)
def test_scikit_learns_checks_pass(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SkipTestWarning)
        results = check_estimator(kind(30), on_fail=None)
    # Both libraries place their bins by rows, so a weight of 2 is not quite a second row.
    assert {each["check_name"] for each in results if each["status"] == "failed"} <= {
        "check_sample_weight_equivalence_on_dense_data"
    }


@both
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("classify", [True, False])
def test_predictions_equal_the_librarys_with_gaps_and_weights(name, classify):
    x, y = (X3.copy(), Y3) if classify else hinged(300)
    x[::6, 0], weights, params = (
        np.nan,
        1.0 + np.arange(len(y)) % 3,
        {"n_estimators": 15, "reg_lambda": 2.0, "max_depth": 3},
    )
    request = columns(np.where(np.isnan(x), None, x), y, w=weights) | {
        "weights": "w",
        "fit_weights": "as_given",
        **TWO_FOLDS,
    }
    found = finished(**request, models=[{"type": name, "params": params}]).predictions.sort("row")
    peers = {
        "xgboost": (xgboost.XGBRegressor, xgboost.XGBClassifier),
        "lightgbm": (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier),
    }
    peer = peers[name][classify](n_jobs=1, **params, **{"verbose": -1} if name == "lightgbm" else {})
    given = {"cv": KFold(2, shuffle=True, random_state=0), "params": {"sample_weight": weights}}
    expected = cross_val_predict(peer, x, y, method="predict_proba" if classify else "predict", **given)
    assert (found.select("^score_.*$").to_numpy() if classify else found["prediction"].to_numpy()) == pytest.approx(
        expected, abs=1e-6
    )


@both
def test_a_gap_and_a_category_reach_the_library_as_they_are(name):
    rng = np.random.default_rng(0)
    levels, is_gap = rng.integers(20, size=4000), rng.random(4000) < 0.5
    stump = {"type": name, "params": {"n_estimators": 1, "max_depth": 1}}
    for feature, labels in (([f"l{each}" for each in levels], levels % 2), (np.where(is_gap, None, 1.0), is_gap)):
        data = {"x": list(feature), "y": labels.tolist()}
        assert one_model(stump, data=data, target="y", **TWO_FOLDS)["metrics"]["roc_auc"]["value"] == 1


@both
def test_a_sweep_over_rounds_shares_one_fit_and_equals_single_fits(name, monkeypatch):
    fits, fit = [], boosters._Booster.fit
    request = columns(X[:400], Y[:400]) | TWO_FOLDS | {"metric": "log_loss"}
    singles = [
        one_model({"type": name, "params": {"n_estimators": n}}, **request)["metrics"]["log_loss"]["value"]
        for n in (2, 9)
    ]
    monkeypatch.setattr(
        boosters._Booster, "fit", lambda self, X, y, sample_weight=None: fits.append(1) or fit(self, X, y)
    )
    points = run("validation_curve", **request, model={"type": name}, param="n_estimators", values=[2, 9])["points"]
    assert ([point["test"]["value"] for point in points], len(fits)) == (pytest.approx(singles), 2)


@both
def test_early_stopping_and_balanced_classes(name):
    def metric(which, y=Y, **params):
        return one_model({"type": name, "params": params}, **columns(X, y), **TWO_FOLDS)["metrics"][which]["value"]

    assert metric("log_loss", n_estimators=400, early_stopping=True) < 0.8 * metric("log_loss", n_estimators=400)
    rare = Y * (np.arange(len(Y)) % 5 == 0)
    assert (
        metric("recall", rare, n_estimators=5, max_depth=2, class_weight="balanced")
        > 0.5
        > metric("recall", rare, n_estimators=5, max_depth=2)
    )


@both
def test_no_parameter_takes_free_text_and_a_missing_library_is_named(name, monkeypatch):
    assert all(param.json_schema().get("type") != "string" for param in accept_models.MODEL_TYPES[name].params.values())
    assert "no parameter" in refusal(**columns(X, Y), models=[{"type": name, "params": {"forced_splits": "/a"}}]).detail
    monkeypatch.setattr(accept_models, "find_spec", lambda _: None)
    assert "[boosting]" in refusal(**columns(X, Y), models=[{"type": name}]).detail


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_curve_finds_the_true_probabilities_under_weights(method):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=60_000)
    labels = rng.random(60_000) < 1 / (1 + np.exp(1 - 2 * scores))
    is_kept = labels | (rng.random(60_000) < 0.25)
    curve = Calibration.of(method, scores[is_kept], False, labels[is_kept], np.where(labels, 1.0, 4.0)[is_kept])
    grid = np.linspace(-2, 2, 9)
    assert curve.probabilities(grid) == pytest.approx(1 / (1 + np.exp(1 - 2 * grid)), abs=0.04)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("name", ["svm", "naive_bayes", "knn"])
def test_a_calibrated_model_gives_good_probabilities(name, method):
    spec = {"type": name, "calibrate": method, "params": {"n_neighbors": 1} if name == "knn" else {}}
    metrics = one_model(spec, **columns(X, Y), positive_label=0, **TWO_FOLDS)["metrics"]
    assert metrics["calibration_slope"]["value"] == pytest.approx(1, abs=0.25)
    assert metrics["ece"]["value"] < 0.06
    assert one_model(spec, **columns(X3, Y3), classes=[2, 0, 1], **TWO_FOLDS)["metrics"]["log_loss"]["value"] < 1.1


def test_calibration_sees_neither_test_rows_nor_a_rows_own_group(monkeypatch):
    seen, try_one, groups = [], fitting.try_one, np.arange(300) // 3
    monkeypatch.setattr(
        fitting, "try_one", lambda fold, *given, **more: seen.append(fold) or try_one(fold, *given, **more)
    )
    spec = {"type": "svm", "calibrate": "sigmoid", "search": {"grid": {"C": [0.1, 1.0]}, "cv": {"folds": 2}}}
    done = finished(
        **columns(X[:300], Y[:300], g=groups), groups="g", models=[spec], cv={"scheme": "holdout"}, threshold=0.3
    )
    tested = set(done.predictions["row"])
    inner = [fold for fold in seen if set(fold.test) != tested]
    assert len(inner) > 20
    assert not any(
        tested & {*fold.train, *fold.test} or set(groups[fold.train]) & set(groups[fold.test]) for fold in inner
    )
    assert ((done.predictions["score"] >= 0.3) == (done.predictions["prediction"] == "1")).all()
    assert (
        refusal(**columns(XR, YR), models=[{"type": "ridge", "calibrate": "sigmoid"}]).pointer == "/models/0/calibrate"
    )


def test_an_installed_package_adds_a_type_and_a_broken_one_stops_the_start(tmp_path, monkeypatch):
    package, site = Path(__file__).parents[2] / "examples/plugin", tmp_path / "site"
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--quiet"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", site, package], check=True, capture_output=True
    )
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    with servers.serve(tmp_path) as api:
        assert api.get("/v1/model-types").json()["items"][-1]["params"]["properties"]["epsilon"]["default"] == 1.35
        (model,) = succeeded(api, "cross-validations", columns(XR, YR) | {"models": [{"type": "huber"}]})["result"][
            "models"
        ]
        assert model["metrics"]["r2"]["value"] > 0.9
        assert len(model["explanation"]["coefficients"]) == 4
    (site / "evalserve_huber.py").write_text("import a_lost_library")
    with servers.evalserve(tmp_path, "worker") as process:
        assert process.wait(120) == 1
        assert "evalserve: The model type 'huber' of the package evalserve-huber" in process.log.read_text()


def test_importance_permutes_text_and_gaps_as_the_booster_was_given_them():
    rng = np.random.default_rng(0)
    site, x = rng.choice(list("abcde"), 400), np.where(rng.random(400) < 0.5, np.nan, rng.normal(size=400))
    data = {"site": site, "x": x, "noise": rng.normal(size=400), "y": np.isnan(x) ^ (site == "c")}
    found = evalserve.cross_validate("lightgbm", data=data, target="y", importance=True).model()["importance"]
    assert [each["value"] > 0.1 for each in found] == [True, True, False]
    assert abs(found[2]["value"]) < 0.01
