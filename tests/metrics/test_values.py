"""Properties of every metric in the registry."""

from dataclasses import replace

import numpy as np
import pytest

from evalserve_service.metrics.inputs import Output, Truth
from evalserve_service.metrics.measures import Measures, Options
from evalserve_service.metrics.registry import METRICS
from tests.metrics.oracles import MAX_FPR, logistic, make_case, oracle

TASKS = ["binary", "multiclass", "regression"]
BINNED = {"ece", "separation"}
every_case = pytest.mark.parametrize(("task", "seed"), [(task, seed) for task in TASKS for seed in range(4)])


def measure(truth, output, keep_order=False):
    return Measures(truth, output, Options(MAX_FPR, keep_order=keep_order))


def intervals(measures):
    found = {name: measures.estimate(name, 0.95).interval for name in measures.names}
    return {(name, end): getattr(each, end) for name, each in found.items() if each for end in ("low", "high")}


@pytest.mark.parametrize("task", TASKS)
def test_the_oracles_cover_the_registry(task):
    assert set(oracle(*make_case(task, 0))) == {name for name, entry in METRICS.items() if task in entry.tasks}


@every_case
@pytest.mark.parametrize("weighted", [False, True])
def test_values_equal_the_oracle(task, seed, weighted):
    truth, output = make_case(task, seed, weighted)
    assert measure(truth, output).values() == pytest.approx(oracle(truth, output), abs=1e-7)


@every_case
@pytest.mark.parametrize("weighted", [False, True])
def test_row_order_and_the_way_of_sorting_change_nothing(task, seed, weighted):
    truth, output = make_case(task, seed, weighted)
    order = np.random.default_rng(seed).permutation(len(truth.values))
    plain, shuffled = measure(truth, output), measure(truth.take(order), output.take(order), keep_order=True)
    assert shuffled.values() == pytest.approx(plain.values())
    assert intervals(shuffled) == pytest.approx(intervals(plain))


@every_case
def test_a_whole_weight_is_a_repeated_row_and_zero_a_dropped_one(task, seed):
    truth, output = make_case(task, seed, weighted=True)
    truth = replace(truth, weights=truth.weights - 1)
    rows = np.arange(len(truth.values)).repeat(truth.weights.astype(int))
    weighted = measure(truth, output).values()
    repeated = measure(replace(truth.take(rows), weights=None), output.take(rows)).values()
    for name in set(weighted) - BINNED:
        assert weighted[name] == pytest.approx(repeated[name]), name


@every_case
@pytest.mark.parametrize("factor", [1e-120, 0.37, 1e120])
def test_scaling_the_weights_changes_no_value_or_interval(task, seed, factor):
    truth, output = make_case(task, seed, weighted=True)
    plain, scaled = measure(truth, output), measure(replace(truth, weights=truth.weights * factor), output)
    assert scaled.values() == pytest.approx(plain.values())
    assert intervals(scaled) == pytest.approx(intervals(plain))


@every_case
def test_a_resample_gives_the_values_of_its_rows(task, seed):
    truth, output = make_case(task, seed)
    n = len(truth.values)
    rows = np.random.default_rng(seed).integers(n, size=n)
    with np.errstate(all="ignore"):
        resampled = measure(truth, output, keep_order=True).resample(np.bincount(rows, minlength=n)[None].astype(float))
    plain = oracle(truth.take(rows), output.take(rows))
    assert set(resampled) == {name for name in plain if METRICS[name].has_interval}
    for name, values in resampled.items():
        # Calibration takes one Newton step per resample.
        assert values[0] == pytest.approx(plain[name], abs=0.15 if "calibration" in name else 1e-9), name


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("design", ["plain", "weights", "negative", "groups"])
def test_tiny_samples_give_a_value_in_range_or_a_reason(task, design):
    rng = np.random.default_rng(0)
    for _ in range(60):
        n, k = int(rng.integers(1, 7)), {"binary": 2, "multiclass": 3, "regression": 0}[task]
        weights = {"weights": rng.choice([0.5, 1, 9], n), "negative": rng.choice([-1.0, 1, 3], n)}.get(design)
        truth = Truth(
            task, rng.integers(k or 3, size=n), k, weights, rng.integers(2, size=n) if design == "groups" else None
        )
        scores = rng.choice([0, 0.5, 1], (n, k) if k > 2 else n)
        measures = measure(truth, Output(scores, is_probability=True) if k else Output(predictions=scores))
        for name in measures.names:
            estimate = measures.estimate(name, 0.95)
            assert (estimate.interval is None) == bool(estimate.reason), name
            if estimate.interval:
                low, high = measures.family(name).bounds(name)
                assert low <= estimate.interval.low <= estimate.value <= estimate.interval.high <= high, name


def test_calibration_of_many_rows_equals_the_oracle():
    """Past one block the fit starts from a sample of the rows."""
    rng = np.random.default_rng(0)
    scores = rng.beta(2, 5, 70_000)
    truth, output = (
        Truth("binary", (rng.random(70_000) < scores**1.3).astype(int), 2),
        Output(scores, is_probability=True),
    )
    logits = np.log(scores / (1 - scores))
    for name, fit_slope in (("calibration_intercept", False), ("calibration_slope", True)):
        assert measure(truth, output).value(name) == pytest.approx(
            logistic(truth.values, logits, np.ones(70_000), fit_slope), abs=1e-6
        )


def test_mcc_does_not_overflow():
    labels = np.arange(400_000) % 2
    called = np.where(np.arange(400_000) % 10 < 8, labels, 1 - labels)
    assert Measures(Truth("binary", labels, 2), Output(predictions=called)).value("mcc") == pytest.approx(0.6)
