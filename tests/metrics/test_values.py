"""Properties of every declared metric."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk

from evalserve_service.statistics.estimates import bounds_of, estimate, metric_of, statistic_of, value_of, values_of
from evalserve_service.statistics.rows import Output, Truth
from evalserve_service.statistics.statistic import Resamples
from harness.oracles import PLAIN_TASKS, every_metric, logistic, make_case, oracle, predictions_of

BINNED = {"ece", "separation"}
every_case = pytest.mark.parametrize(("task", "seed"), [(task, seed) for task in PLAIN_TASKS for seed in range(4)])


def values(task, truth, output, keep_order=False):
    return values_of(predictions_of(task, truth, output, keep_order), every_metric(task))


def intervals(task, truth, output, keep_order=False):
    predictions = predictions_of(task, truth, output, keep_order)
    found = {name: estimate(predictions, name, 0.95).interval for name in every_metric(task)}
    return {(name, end): getattr(each, end) for name, each in found.items() if each for end in ("low", "high")}


@pytest.mark.parametrize("task", PLAIN_TASKS)
def test_every_metric_has_an_oracle(task):
    assert set(oracle(task, *make_case(task, 0))) == set(every_metric(task))


@every_case
@pytest.mark.parametrize("weighted", [False, True])
def test_values_equal_the_oracle(task, seed, weighted):
    case = task, *make_case(task, seed, weighted)
    assert values(*case) == pytest.approx(oracle(*case), abs=1e-7)


@every_case
@pytest.mark.parametrize("weighted", [False, True])
def test_row_order_and_the_way_of_sorting_change_nothing(task, seed, weighted):
    truth, output = make_case(task, seed, weighted)
    order = np.random.default_rng(seed).permutation(len(truth.values))
    shuffled = task, truth.take(order), output.take(order), True
    assert values(*shuffled) == pytest.approx(values(task, truth, output))
    assert intervals(*shuffled) == pytest.approx(intervals(task, truth, output))


@every_case
def test_a_whole_weight_is_a_repeated_row_and_zero_a_dropped_one(task, seed):
    truth, output = make_case(task, seed, weighted=True)
    truth = replace(truth, weights=truth.weights - 1)
    rows = np.arange(len(truth.values)).repeat(truth.weights.astype(int))
    weighted = values(task, truth, output)
    repeated = values(task, replace(truth.take(rows), weights=None), output.take(rows))
    for name in set(weighted) - BINNED:
        assert weighted[name] == pytest.approx(repeated[name]), name


@every_case
@pytest.mark.parametrize("factor", [1e-120, 0.37, 1e120])
def test_scaling_the_weights_changes_no_value_or_interval(task, seed, factor):
    truth, output = make_case(task, seed, weighted=True)
    scaled = task, replace(truth, weights=truth.weights * factor), output
    assert values(*scaled) == pytest.approx(values(task, truth, output))
    assert intervals(*scaled) == pytest.approx(intervals(task, truth, output))


@every_case
def test_a_resample_gives_the_values_of_its_rows(task, seed):
    truth, output = make_case(task, seed)
    n, predictions = len(truth.values), predictions_of(task, truth, output, keep_order=True)
    rows = np.random.default_rng(seed).integers(n, size=n)
    resamples = Resamples(np.bincount(rows, minlength=n)[None].astype(float))
    for name, plain in oracle(task, truth.take(rows), output.take(rows)).items():
        if not metric_of(predictions, name).no_interval:
            with np.errstate(all="ignore"):
                (value,) = statistic_of(predictions, name).resample(resamples)
            # Calibration takes one Newton step per resample.
            assert value == pytest.approx(plain, abs=0.15 if "calibration" in name else 1e-9), name


@pytest.mark.parametrize("task", PLAIN_TASKS)
@pytest.mark.parametrize("design", ["plain", "weights", "negative", "groups"])
def test_tiny_samples_give_a_value_in_range_or_a_reason(task, design):
    rng = np.random.default_rng(0)
    for _ in range(60):
        n, k = int(rng.integers(1, 7)), {"binary": 2, "multiclass": 3, "regression": 0}[task]
        weights = {"weights": rng.choice([0.5, 1, 9], n), "negative": rng.choice([-1.0, 1, 3], n)}.get(design)
        truth = Truth(rng.integers(k or 3, size=n), k, weights, rng.integers(2, size=n) if design == "groups" else None)
        scores = rng.choice([0, 0.5, 1], (n, k) if k > 2 else n)
        predictions = predictions_of(task, truth, Output(scores, "probability") if k else Output(predictions=scores))
        for name in every_metric(task):
            found = estimate(predictions, name, 0.95)
            assert (found.interval is None) == bool(found.reason), name
            if found.interval:
                low, high = bounds_of(predictions, name)
                assert low <= found.interval.low <= found.value <= found.interval.high <= high, name


@pytest.mark.parametrize("power", [-1.5, 0, 1, 1.2, 2, 3])
def test_tweedie_deviance_at_each_kind_of_power(power):
    rng = np.random.default_rng(0)
    predicted, actual = rng.gamma(2, size=50), rng.poisson(1, 50) + (0.5 if power >= 2 else -1 if power <= 0 else 0)
    found = value_of(
        predictions_of("regression", Truth(actual), Output(predictions=predicted)), f"tweedie_deviance@{power}"
    )
    assert found == pytest.approx(sk.mean_tweedie_deviance(actual, predicted, power=power))


@pytest.mark.parametrize(
    ("name", "actual", "predicted"),
    [
        ("mape", 0, 1),
        ("mape", 0, 0),
        ("rmsle", -1, 1),
        ("rmsle", 1, -2),
        ("tweedie_deviance@1", 1, 0),
        ("tweedie_deviance@1.5", -1, 1),
        ("tweedie_deviance@2", 0, 1),
        ("tweedie_deviance@2", -1, -1),
        ("tweedie_deviance@-1", 1, -1),
    ],
)
def test_one_row_outside_a_metrics_domain_makes_it_null(name, actual, predicted):
    predictions = predictions_of(
        "regression", Truth(np.array([actual, 2.0])), Output(predictions=np.array([predicted, 3.0]))
    )
    found = estimate(predictions, name, 0.95)
    assert (found.value, found.reason) == (None, metric_of(predictions, name).undefined)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e140), (0, 1e-140)])
def test_moments_lose_nothing_to_the_size_of_the_values(shift, scale):
    truth, output = make_case("regression", 1)
    moved = Truth(truth.values * scale + shift), Output(predictions=output.predictions * scale + shift)
    for name in ("r2", "explained_variance", "pearson", "spearman"):
        near, far = (estimate(predictions_of("regression", *each), name, 0.95) for each in ((truth, output), moved))
        assert (far.value, far.interval.low) == pytest.approx((near.value, near.interval.low), abs=1e-9), name


def test_calibration_of_many_rows_equals_the_oracle():
    """Past one block the fit starts from a sample of the rows."""
    rng = np.random.default_rng(0)
    scores = rng.beta(2, 5, 70_000)
    truth = Truth((rng.random(70_000) < scores**1.3).astype(int), 2)
    predictions, logits = predictions_of("binary", truth, Output(scores, "probability")), np.log(scores / (1 - scores))
    for name, fit_slope in (("calibration_intercept", False), ("calibration_slope", True)):
        plain = logistic(truth.values, logits, np.ones(70_000), fit_slope)
        assert value_of(predictions, name) == pytest.approx(plain, abs=1e-6)


def test_mcc_does_not_overflow():
    labels = np.arange(400_000) % 2
    called = np.where(np.arange(400_000) % 10 < 8, labels, 1 - labels)
    assert value_of(predictions_of("binary", Truth(labels, 2), Output(predictions=called)), "mcc") == pytest.approx(0.6)
