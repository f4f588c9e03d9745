"""A shared fit says what a fit for each value would."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.preprocessing import scale

from evalserve_service.models.catalogue import MODEL_TYPES
from evalserve_service.models.training import Training, raw_output

RANDOM = np.random.default_rng(0)
FEATURES = {
    "smooth": RANDOM.normal(size=(90, 4)),
    "smooth and wide": RANDOM.normal(size=(90, 20)),
    "tied": RANDOM.integers(3, size=(90, 3)) / 10,
    "tied and wide": RANDOM.integers(2, size=(90, 18)).astype(float),
    "tied, wide and scaled": scale(RANDOM.permuted(np.tile([[0.0], [1.0]], (45, 18)), axis=0)),
}
TARGETS = {
    "binary": RANDOM.integers(2, size=90),
    "multiclass": RANDOM.integers(3, size=90),
    "regression": RANDOM.random(90),
}


def assert_sweep_equals_single_fits(name, task, params, values, training, queries):
    entry = MODEL_TYPES[name]
    param, sweep = entry.sweep
    stages = sweep(entry.build(task != "regression", params | {param: values[-1]}, 3), training, queries, values)
    for value, stage in zip(values, stages, strict=True):
        single = training.fit(entry.build(task != "regression", params | {param: value}, 3))
        for x, raw in zip(queries, stage, strict=True):
            np.testing.assert_allclose(raw, raw_output(single, x), rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("params", [{}, {"weights": "distance"}, {"p": 1}], ids=str)
def test_neighbours(features, task, params):
    x, y = FEATURES[features], TARGETS[task]
    values = [1, 2, 3, 7, 29, 30, 60]
    assert_sweep_equals_single_fits("knn", task, params, values, Training(x[:60], y[:60]), [x[60:], x[:60]])


@pytest.mark.parametrize("name", [name for name, entry in MODEL_TYPES.items() if entry.sweep and name != "knn"])
@pytest.mark.parametrize("task", TARGETS)
def test_rounds_trees_and_epochs(name, task):
    x, y = FEATURES["smooth"], TARGETS[task]
    training = Training(x[:70], y[:70], np.linspace(0.5, 2, 70))
    assert_sweep_equals_single_fits(name, task, {"dropout": 0.3}, [1, 2, 6], training, [x[70:], x[:70]])


def test_boosting_that_ends_early():
    x, y = datasets.load_iris(return_X_y=True)
    assert_sweep_equals_single_fits("adaboost", "binary", {}, [1, 5, 20], Training(x[:100], y[:100]), [x])
