"""Pure noise does not pass for a good model, and a score does not depend on units."""

import numpy as np
import pytest

from harness.fits import XR, YR, X, Y, accepted, codes, columns, one_model, run

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(3)
NOISE, COINS = RNG.normal(size=(150, 4)), RNG.integers(0, 2, 150)
GATE = [{"metric": "roc_auc", "at_least": 0.7}]
TREE = {"type": "decision_tree"}
NEAREST = {"type": "knn", "params": {"n_neighbors": 1}}


def auc(result):
    return result["models"][0]["metrics"]["roc_auc"]["value"]


@pytest.mark.parametrize("cv", [{}, {"scheme": "kfold"}, {"scheme": "holdout"}, {"scheme": "kfold", "repeats": 2}])
def test_copies_of_a_row_stay_on_one_side(cv):
    order = RNG.permutation(450)
    data = columns(np.repeat(NOISE, 3, 0)[order], np.repeat(COINS, 3)[order])
    result = run(**data, models=[NEAREST], gates=GATE, cv=cv)
    assert auc(result) < 0.65
    assert result["verdict"] != "pass"
    assert "copies_kept_together" in codes(result)
    assert auc(run(**data, models=[NEAREST], cv=cv | {"keep_copies_together": False})) > 0.9


def test_copies_are_found_behind_their_own_ids():
    data = columns(np.repeat(NOISE, 3, 0), np.repeat(COINS, 3), row_id=RNG.permutation(450))
    assert auc(run(**data, models=[NEAREST])) < 0.65


def test_copies_of_the_rare_class_alone_are_found():
    rare = (np.arange(150) < 25).astype(int)
    rows = np.append(np.arange(150), RNG.integers(0, 25, 100))
    assert auc(run(**columns(NOISE[rows], rare[rows]), models=[NEAREST])) < 0.65


@pytest.mark.parametrize(("width", "n_values"), [(6, 5), (5, 5), (8, 3), (10, 2), (12, 2), (4, 10)])
def test_copies_are_found_among_scales_and_flags(width, n_values):
    rng = np.random.default_rng(1)
    x, y = rng.integers(0, n_values, (300, width)), (rng.random(300) < 0.2).astype(int)
    rows = np.append(np.arange(300), rng.choice(np.flatnonzero(y), 180))
    assert auc(run(**columns(x[rows], y[rows]), models=[NEAREST])) < 0.65


@pytest.mark.parametrize("correlation", [0.5, 0.8])
def test_answers_that_go_together_are_no_copies(correlation):
    mixed = np.sqrt(correlation) * RNG.normal(size=(900, 1)) + np.sqrt(1 - correlation) * RNG.normal(size=(900, 6))
    x = np.digitize(mixed, [-1.2, -0.4, 0.4, 1.2])
    assert "copies_kept_together" not in codes(run(**columns(x, (x.sum(1) > 14).astype(int)), models=[TREE]))


@pytest.mark.parametrize("n_values", [2, 4, 9])
def test_rows_that_are_alike_by_chance_are_no_copies(n_values):
    x = RNG.integers(0, n_values, (600, 3))
    result = run(**columns(x, (x.sum(1) > 1.5 * (n_values - 1)).astype(int)), models=[TREE])
    assert "copies_kept_together" not in codes(result)
    assert auc(result) > 0.85


@pytest.mark.parametrize(
    "identifier",
    [
        {"id": np.arange(150)},
        {"SK_ID_CURR": 100_002 + np.sort(RNG.choice(9000, 150, replace=False))},
        {"MRN": 13 * np.arange(150)},
        {"__index_level_0__": np.arange(150) * 7},
        {"Unnamed: 0": np.arange(150)},
        {"customer_id": 10_000 + 37 * np.arange(150)},
    ],
)
def test_an_identifier_is_no_feature_unless_it_is_named(identifier):
    data = columns(NOISE, np.sort(COINS), **identifier)
    result = run(**data, models=[TREE])
    assert auc(result) < 0.65
    assert "identifier_left_out" in codes(result)
    assert auc(run(**data, models=[TREE], features=list(identifier))) > 0.95


def test_measurements_in_whole_numbers_stay_features():
    data = columns(NOISE, COINS, income=RNG.integers(10_000, 90_000, 150), year=1870 + np.arange(150))
    assert {"income", "year"} <= set(accepted(**data, models=[TREE]).request["features"])


def test_no_gate_passes_on_a_leak_that_features_does_not_name():
    data = columns(NOISE, COINS, refund=COINS * (1 + RNG.random(150)))
    result = run(**data, models=[TREE], gates=GATE)
    assert (result["verdict"], "target_leakage" in codes(result)) == ("inconclusive", True)
    assert "refund" in result["gates"][0]["reason"]
    assert run(**data, models=[TREE], gates=GATE, features=["x0", "refund"])["verdict"] == "pass"


def test_a_baseline_has_an_auc_of_one_half():
    model = one_model({"type": "baseline"}, **columns(X[:40], Y[:40]), cv={"scheme": "leave_one_out"})
    assert model["metrics"]["roc_auc"]["value"] == 0.5


@pytest.mark.parametrize("weight", [1 / 300, 1000])
def test_a_constant_weight_changes_nothing(weight):
    plain = one_model({"type": "ridge"}, **columns(XR, YR))["metrics"]["r2"]["value"]
    weighted = one_model({"type": "ridge"}, **columns(XR, YR, w=np.full(len(YR), weight)), weights="w")
    assert weighted["metrics"]["r2"]["value"] == pytest.approx(plain)


@pytest.mark.parametrize(
    "name", ["xgboost", "lightgbm", "gradient_boosting", "adaboost", "random_forest", "decision_tree"]
)
@pytest.mark.parametrize(("unit", "origin"), [(2.0**-40, 0), (2.0**30, 0), (1, 1e9)])
def test_a_regression_does_not_depend_on_the_targets_unit(name, unit, origin):
    def r2(y):
        spec = {
            "type": name,
            "params": {"n_estimators": 30} if name not in ("gradient_boosting", "decision_tree") else {},
        }
        return one_model(spec, **columns(XR, y), cv={"folds": 3}, task="regression")["metrics"]["r2"]["value"]

    assert r2(YR * unit + origin) == pytest.approx(r2(YR), abs=0.1 if origin else 1e-6)
