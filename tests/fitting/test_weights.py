"""The weights that the fits get."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression

from evalserve_service.models.catalogue import MODEL_TYPES
from harness.fits import XR, YR, X, Y, codes, columns, finished, refusal, run

pytestmark = pytest.mark.slow

WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, 200) * np.where(Y, 0.02, 1)
WEIGHED = [name for name, entry in MODEL_TYPES.items() if entry.uses_weights and entry.uses_features]
SMALL = {"max_iter": 20, "n_estimators": 5}


def fitted(name, weights, params=None, **body):
    entry = MODEL_TYPES[name]
    params = {key: value for key, value in SMALL.items() if key in entry.params} | (params or {})
    data = columns(X, Y if entry.classifier else X[:, 0] + Y, w=weights)
    done = finished(**data, weights="w", models=[{"type": name, "params": params}], cv={"scheme": "holdout"}, **body)
    return done.predictions["score" if entry.classifier else "prediction"].to_numpy(), codes(done.result.model_dump())


@pytest.mark.parametrize("name", WEIGHED)
def test_the_weights_unit_changes_a_fit_only_with_a_warning(name):
    (usual, _), (tiny, warned) = (fitted(name, (0.7 + Y) * by) for by in (1, 2.0**-16))
    assert ("weights_change_penalty" in warned) == (not np.allclose(usual, tiny, atol=1e-4))
    usual, tiny = (fitted(name, (0.7 + Y) * by, fit_weights="mean_one")[0] for by in (1, 2.0**-16))
    assert usual == pytest.approx(tiny)


@pytest.mark.parametrize("name", [name for name in WEIGHED if "class_weight" in MODEL_TYPES[name].params])
def test_class_weight_balances_the_weights_and_not_the_rows(name):
    by_parameter, _ = fitted(name, WEIGHTS, {"class_weight": "balanced"}, fit_weights="mean_one")
    assert by_parameter == pytest.approx(fitted(name, WEIGHTS, fit_weights="balanced")[0])
    assert by_parameter != pytest.approx(fitted(name, WEIGHTS, fit_weights="mean_one")[0])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_balanced_weights_equal_scikit_learns(weights):
    ((train, test),) = ms.StratifiedShuffleSplit(1, test_size=0.25, random_state=0).split(X, Y)
    given = np.ones(150) if weights is None else weights[train] / weights[train].mean()
    wanted = LogisticRegression(class_weight="balanced").fit(X[train], Y[train], given).predict_proba(X[test])[:, 1]
    data = columns(X, Y) if weights is None else columns(X, Y, w=weights) | {"weights": "w"}
    model = {"type": "logistic_regression", "scale": "none"}
    done = finished(**data, models=[model], cv={"scheme": "holdout"}, fit_weights="balanced")
    assert done.predictions["score"].to_numpy() == pytest.approx(wanted, abs=1e-6)


def test_what_cannot_be_balanced_says_so():
    assert "no classes" in refusal(**columns(XR, YR), models=[{"type": "ridge"}], fit_weights="balanced").detail
    assert "weights_not_used_in_fit" in codes(run(**columns(X, Y), models=[{"type": "knn"}], fit_weights="balanced"))
