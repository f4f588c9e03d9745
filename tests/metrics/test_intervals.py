"""Standard errors, intervals and tests against SciPy, the jackknife and DeLong's plain double loop."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from evalserve_service.statistics.bootstrap import resample
from evalserve_service.statistics.estimates import estimate, statistic_of, value_of, values_of
from evalserve_service.statistics.paired import compare, holm
from evalserve_service.statistics.rows import Options, Output, Truth
from evalserve_service.statistics.sample import Sample
from evalserve_service.tasks.classes.predictions import BinaryPredictions, MulticlassPredictions
from harness.oracles import PLAIN_TASKS, every_metric, make_case, predictions_of

PAIRED = Options(keep_order=True)


def delong_covariance(labels, *scores):
    wins = [np.sign(s[labels == 1][:, None] - s[labels == 0]) / 2 + 0.5 for s in scores]
    by_positive, by_negative = (np.array([w.mean(axis) for w in wins]) for axis in (1, 0))
    return np.cov(by_positive) / by_positive.shape[1] + np.cov(by_negative) / by_negative.shape[1]


def two_models(seed):
    truth, output = make_case("binary", seed)
    blurred = (output.scores + np.random.default_rng(seed).random(len(truth.values))).round(1) / 2.1
    return truth, output, replace(output, scores=blurred)


@pytest.mark.parametrize("seed", range(4))
def test_delong_equals_the_double_loop(seed):
    truth, one, other = two_models(seed)
    a, b = BinaryPredictions(truth, one, replace(PAIRED, wald_auc=True)), BinaryPredictions(truth, other, PAIRED)
    covariance = delong_covariance(truth.values, one.scores, other.scores)
    wald = estimate(a, "roc_auc", 0.9).interval
    assert (wald.low, wald.high) == pytest.approx(
        stats.norm.interval(0.9, value_of(a, "roc_auc"), covariance[0, 0] ** 0.5)
    )
    found, std_error = compare(a, b, "roc_auc", 0.95), np.sqrt([1, -1] @ covariance @ [1, -1])
    assert found.ci == pytest.approx(stats.norm.interval(0.95, found.value, std_error))
    assert found.p_value == pytest.approx(2 * stats.norm.sf(abs(found.value) / std_error))


@pytest.mark.parametrize("seed", range(4))
def test_mcnemar_and_paired_losses_equal_scipy(seed):
    truth, one, other = two_models(seed)
    a, b = BinaryPredictions(truth, one, PAIRED), BinaryPredictions(truth, other, PAIRED)
    right_a, right_b = ((each.scores >= 0.5) == truth.values for each in (one, other))
    exact = stats.binomtest(int((right_a & ~right_b).sum()), int((right_a ^ right_b).sum()))
    assert compare(a, b, "accuracy", 0.95).p_value == pytest.approx(exact.pvalue)
    paired = stats.ttest_rel((one.scores - truth.values) ** 2, (other.scores - truth.values) ** 2)
    found = compare(a, b, "brier", 0.95)
    assert (found.p_value, *found.ci) == pytest.approx((paired.pvalue, *paired.confidence_interval()))


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (3, 10), (10, 10), (77, 200)])
def test_wilson_equals_scipy(hits, n):
    predictions = BinaryPredictions(Truth(np.ones(n, int), 2), Output(predictions=(np.arange(n) < hits).astype(int)))
    interval = estimate(predictions, "recall", 0.95).interval
    assert (interval.low, interval.high) == pytest.approx(
        stats.binomtest(hits, n).proportion_ci(method="wilson"), abs=1e-12
    )


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("design", ["plain", "weights", "groups"])
def test_standard_errors_agree_with_the_jackknife(task, design):
    truth, output = make_case(task, 0, weighted=design == "weights")
    units = np.arange(len(truth.values))
    if design == "groups":
        units = units[:200].repeat(2)
        truth, output = replace(truth.take(units), groups=units), output.take(units)
    whole, n = predictions_of(task, truth, output), units.max() + 1
    rests = (np.flatnonzero(units != unit) for unit in range(n))
    left_out = [
        values_of(predictions_of(task, truth.take(rows), output.take(rows)), every_metric(task)) for rows in rests
    ]
    found = {name: estimate(whole, name, 0.95).interval for name in every_metric(task)}
    errors = {name: interval.std_error for name, interval in found.items() if interval and interval.std_error}
    assert len(errors) >= 5
    for name, error in errors.items():
        assert error == pytest.approx(np.std([values[name] for values in left_out]) * np.sqrt(n - 1), rel=0.15), name


@pytest.mark.parametrize("task", PLAIN_TASKS)
def test_each_rows_influence_is_the_derivative_by_its_weight(task):
    truth, output = make_case(task, 0, weighted=True)
    predictions = predictions_of(task, truth, output)
    smooth = [name for name in every_metric(task) if hasattr(statistic_of(predictions, name), "contributions")]
    rows, before = range(0, len(truth.values), 7), values_of(predictions, smooth)
    nudged = (
        replace(truth, weights=truth.weights * np.where(np.arange(len(truth.values)) == row, 1.001, 1)) for row in rows
    )
    after = [values_of(predictions_of(task, each, output), smooth) for each in nudged]
    for name in smooth:
        slopes = np.array([values[name] - before[name] for values in after]) / 0.001
        with np.errstate(all="ignore"):
            found = statistic_of(predictions, name).contributions()[rows]
        # Counts take their derivative at a smoothed matrix, and all have a small-sample correction.
        assert np.abs(found - slopes).max() <= 0.1 * np.abs(slopes).max() + 1e-9, name


def test_a_resample_draws_each_unit_with_the_same_chance():
    groups = np.arange(50).repeat(2)
    draws = resample(Sample(100, groups=groups), lambda weights: {"all": weights}, 4000, seed=1)["all"]
    assert (draws.sum(1) == 100).all()
    assert (draws[:, ::2] == draws[:, 1::2]).all()
    assert stats.chisquare(draws[:, ::2].sum(0)).pvalue > 0.001
    assert draws.var() == pytest.approx(1 - 1 / 50, rel=0.02)


def test_holm_steps_down_and_skips_what_is_no_test():
    assert holm([0.04, None, 0.01, 0.03, 0.9]) == pytest.approx([0.09, None, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    "shape", [stats.norm(), stats.laplace(), stats.expon(), stats.t(3)], ids=lambda each: each.dist.name
)
def test_average_precision_is_covered_when_negatives_were_sampled_down(shape):
    def drawn(n, seed):
        rng = np.random.default_rng(seed)
        labels = rng.integers(2, size=n)
        return BinaryPredictions(
            Truth(labels, 2, np.where(labels, 1.0, 99.0)), Output(1.5 * labels + shape.rvs(n, rng), "score")
        )

    truth = value_of(drawn(500_000, 0), "average_precision")
    intervals = [estimate(drawn(400, seed), "average_precision", 0.95).interval for seed in range(1, 301)]
    assert 0.9 < np.mean([each.low <= truth <= each.high for each in intervals]) <= 0.99


def test_the_gradient_over_many_classes_equals_finite_differences():
    rng = np.random.default_rng(0)
    actual, predicted = rng.integers(50, size=(2, 3000))
    predictions = MulticlassPredictions(Truth(actual, 50), Output(predictions=predicted))
    for name in ("mcc", "f1_macro", "kappa_quadratic"):
        statistic, direction = statistic_of(predictions, name), rng.normal(size=(50, 50))
        above, below = (statistic.from_sums(statistic.confusion.smooth + step * direction) for step in (1e-6, -1e-6))
        slope = (statistic.confusion.gradient(statistic.formula) * direction).sum()
        assert slope == pytest.approx((above - below) / 2e-6, rel=1e-4)
