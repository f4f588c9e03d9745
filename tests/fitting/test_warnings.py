"""Each warning fires on its case, and stays quiet on a near one."""

import numpy as np
import pytest
from sklearn import datasets

from harness.fits import X3, XR, Y3, YR, X, Y, codes, columns, finished, run

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
NOISE, ROWS = RANDOM.normal(size=200), np.arange(200)
LDA, TREE, KNN = {"type": "lda"}, {"type": "decision_tree"}, {"type": "knn"}
LOGISTIC = {"type": "logistic_regression"}
TWICE = np.append(ROWS, ROWS[:40])
RARE = (X[:, 0] + 3 * NOISE > 5).astype(int)
FEW_THIRD = np.where(ROWS < 6, 2, Y)


def case(models=(LDA,), x=X, y=Y, extra=None, **options):
    return {**columns(x, y, **({} if extra is None else {"extra": extra})), "models": list(models), **options}


def searched(name, **grid):
    return [{"type": name, "search": {"grid": grid}}]


def scored(column):
    return case([{"type": "column", "params": {"column": "extra"}}], extra=column)


def flipped(share):
    return np.where(RANDOM.permutation(200) < share * 200, 1 - Y, Y)


CASES = {
    "target_leakage: a score": (case(extra=Y + 0.1 * NOISE), case(extra=Y + 0.4 * NOISE)),
    "target_leakage: a band": (
        case(extra=(1 - Y) * np.sign(NOISE) + 0.1 * NOISE),
        case(extra=(1 - Y) * NOISE + X[:, 0] / 3),
    ),
    "target_leakage: text": (
        case(extra=np.array(["a", "b"])[flipped(0.015)]),
        case(extra=np.array(["a", "b"])[flipped(0.1)]),
    ),
    "target_leakage: gaps": (case(extra=np.where(Y, NOISE, None)), case(extra=np.where(flipped(0.2), NOISE, None))),
    "target_leakage: classes": (
        case(x=X3, y=Y3, extra=Y3 + NOISE[:180] / 9),
        case(x=X3, y=Y3, extra=Y3 + NOISE[:180] / 2),
    ),
    "target_leakage: a rare class": (case(y=RARE, extra=RARE + NOISE / 9), case(y=RARE, extra=RARE + NOISE[::-1] / 2)),
    "target_leakage: values": (
        case([KNN], XR, YR, extra=np.exp(YR / 99)),
        case([KNN], XR, YR, extra=YR + YR.std() / 3 * NOISE[:120]),
    ),
    "target_leakage: groups": (
        case(y=ROWS // 10 % 2, extra=[f"site {row // 10}" for row in ROWS]),
        case(y=ROWS // 10 % 2, extra=[f"site {row // 10}" for row in ROWS], groups="extra", features=["x0", "extra"]),
    ),
    "identifier_left_out: a count": (
        case(extra=RANDOM.permutation(200) + 1000),
        case(extra=RANDOM.integers(10**6, size=200)),
    ),
    "identifier_left_out: text": (
        case(extra=[f"p{row}" for row in ROWS]),
        case(extra=[f"p{row % 20}" for row in ROWS]),
    ),
    "rare_levels_merged": tuple(
        case([TREE], np.tile(X, (3, 1)), np.tile(Y, 3), [f"z{row % count}" for row in range(600)])
        for count in (201, 200)
    ),
    "copies_kept_together": (
        case(x=X[TWICE], y=Y[TWICE]),
        case(x=X[TWICE], y=Y[TWICE], cv={"keep_copies_together": False}),
    ),
    "copies_kept_together: coarse features": (case(x=X[TWICE].round(2), y=Y[TWICE]), case(x=X.round())),
    "overfitting": (case([TREE]), case([{**TREE, "params": {"max_depth": 2}}])),
    "overfitting: values": (case([TREE], XR, YR), case([{"type": "ridge"}], XR, YR)),
    "no_better_than_baseline": (case(y=RANDOM.permutation(Y)), case([LDA, {"type": "baseline"}])),
    "no_better_than_baseline: one split": tuple(
        case([{"type": "ridge"}], XR, y, cv={"scheme": "holdout"}) for y in (YR[::-1], YR)
    ),
    "selection_bias": (case([LDA] * 5), case([LDA] * 4 + [{"type": "baseline"}])),
    "pooled_loo_bias": tuple(case(x=X[:20], y=Y[:20], cv=cv) for cv in ({"scheme": "leave_one_out"}, {"folds": 5})),
    "class_missing_from_fold": (case(y=FEW_THIRD, cv={"folds": 7}), case(y=FEW_THIRD, cv={"folds": 6})),
    "not_converged": (
        case([{**LOGISTIC, "params": {"max_iter": 1}}]),
        case([LOGISTIC, {"type": "mlp", "params": {"max_iter": 1}}]),
    ),
    "search_edge": (case(searched("knn", n_neighbors=[1, 2, 9])), case(searched("knn", n_neighbors=[1, 20, 105]))),
    "search_edge: nothing beyond": tuple(case(searched("ridge", alpha=[low, 1e3, 1e4]), XR, YR) for low in (1, 0)),
    "search_undecided": tuple(
        case(searched("knn", n_neighbors=[3, 5]), y=y, extra=ROWS // 50, groups="extra", cv={"folds": 4})
        for y in (ROWS // 100, Y)
    ),
    "search_candidate_failed": (
        case(searched("qda", reg_param=[0, 0.1])),
        case(searched("qda", reg_param=[0.01, 0.1])),
    ),
    "weights_not_used_in_fit": (
        case([KNN], extra=1 + Y, weights="extra"),
        case([LOGISTIC], extra=1 + Y, weights="extra"),
    ),
    "negative_weights": tuple(
        case([LOGISTIC], extra=np.where(ROWS % 20, 1, low), weights="extra") for low in (-0.5, 0)
    ),
    "no_spread_between_folds": tuple(scored(Y + NOISE / by) | {"interval": "corrected_t"} for by in (9, 3)),
    "heavy_tails": tuple(case([{"type": "ridge"}], y=X[:, 0] + errors) for errors in (1 / NOISE, NOISE)),
    "many_rows_dropped": tuple(case(y=np.where(gaps > ROWS, None, Y), on_missing="drop") for gaps in (11, 10)),
    "weights_change_penalty": tuple(
        case([LOGISTIC], extra=(1 + Y) * by, weights="extra", fit_weights="as_given") for by in (0.01, 1)
    ),
    "weights_change_penalty: scaled": tuple(
        case([LOGISTIC], extra=100 + Y, weights="extra", fit_weights=how) for how in ("as_given", "mean_one")
    ),
    "threshold_rule_not_met": tuple(
        case(threshold={"rule": "precision_at_least", "value": floor, "bound": "lower_ci"}) for floor in (0.99, 0.5)
    ),
    "few_events": (case(cv={"scheme": "holdout"}), case()),
    "accuracy_misleading": (case([KNN], y=RARE), case([KNN])),
    "constant_prediction": tuple(case([{**LOGISTIC, "params": {"C": c}}]) for c in (1e-9, 0.1)),
    "worse_than_chance": (scored(NOISE - Y), case([{"type": "baseline"}], cv={"scheme": "kfold"})),
    "undefined_class_metric": (case([{**KNN, "params": {"n_neighbors": 25}}], y=FEW_THIRD), case(x=X3, y=Y3)),
}


@pytest.mark.parametrize("name", CASES)
def test_fires_and_stays_quiet(name):
    code, (loud, quiet) = name.split(":")[0], CASES[name]
    assert code in codes(run(**loud))
    assert code not in codes(run(**quiet))


@pytest.mark.parametrize(
    "request_",
    [
        {"dataset": "iris"},
        {"dataset": "iris", "where": {"target": ["versicolor", "virginica"]}, "positive_label": "virginica"},
        {"dataset": "breast_cancer", "positive_label": "malignant", "metrics": ["accuracy", "brier"]},
        {"dataset": "digits"},
        {"dataset": "diabetes", "models": [{"type": "ridge"}]},
    ],
    ids=lambda request: request["dataset"],
)
def test_clean_data_is_not_accused(request_):
    assert run(**{"target": "target", "models": [LDA], **request_})["warnings"] == []


def test_a_few_sure_mistakes_carry_the_log_loss_of_clean_data():
    done = finished(dataset="breast_cancer", target="target", positive_label="benign", models=[LDA])
    (warning,), rows = done.result.warnings, done.predictions
    assert (warning.code, "log_loss" in warning.message) == ("heavy_tails", True)
    squares = np.sort(np.log(abs(rows["score"].to_numpy() - (rows["label"] != "benign").to_numpy())) ** 2)
    assert squares[-5:].sum() > 0.6 * squares.sum()


def test_wide_noise_on_few_rows_is_no_leak():
    result = run(**case([{"type": "naive_bayes"}], np.random.default_rng(0).normal(size=(14, 2000)), np.arange(14) % 2))
    assert "target_leakage" not in codes(result)


def test_curves_warn_of_the_data_too():
    request = {**columns(X, Y, brightness=Y + NOISE / 20), "model": KNN}
    for kind, more in (("learning_curve", {}), ("bias_variance", {"param": "n_neighbors", "values": [3], "rounds": 2})):
        (warning,) = run(kind, **request, **more)["warnings"]
        assert (warning["code"], "'brightness'" in warning["message"]) == ("target_leakage", True)


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_digits])
def test_copies_are_found_among_rounded_features(load):
    x, y = load(return_X_y=True)
    rows = np.append(np.arange(len(y)), np.arange(0, len(y), 8))
    assert "copies_kept_together" in codes(run(**case(x=x[rows], y=y[rows])))
