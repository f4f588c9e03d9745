"""The pinball loss at an outer level, which the few rows beyond the forecast carry."""

import numpy as np
import pytest
from scipy import stats

from tests.evaluation.calls import codes, evaluate


def as_regression(actual, level, forecast):
    return evaluate(
        task="regression", labels=actual, predictions=np.full(len(actual), forecast), metrics=[f"pinball@{level}"]
    )


def as_forecast(actual, level, forecast, metric="pinball@{}"):
    forecasts, metrics = np.full((len(actual), 1), forecast), [metric.format(level)]
    return evaluate(task="quantile", labels=actual, quantiles=[level], quantile_predictions=forecasts, metrics=metrics)


def as_mean_over_levels(actual, level, forecast):
    return as_forecast(actual, level, forecast, "pinball")


forms = pytest.mark.parametrize("form", [as_regression, as_forecast, as_mean_over_levels])


@forms
@pytest.mark.parametrize(("shape", "level", "n"), [(stats.norm(), 0.01, 150), (stats.gamma(2), 0.95, 60)])
def test_the_interval_covers_where_few_rows_lie_beyond_the_forecast(form, shape, level, n):
    rng, forecast = np.random.default_rng(0), shape.ppf(level)
    truth = level * (shape.mean() - forecast) + shape.expect(lambda y: forecast - y, ub=forecast)
    results = (form(shape.rvs(n, random_state=rng), level, forecast) for _ in range(150))
    intervals = [metric.ci for result in results for metric in result.models[0].metrics.values()]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.93


@forms
@pytest.mark.parametrize(
    ("level", "n", "is_warned"), [(0.99, 300, True), (0.01, 300, True), (0.99, 1000, False), (0.05, 100, False)]
)
def test_only_a_sample_that_may_hold_no_row_beyond_the_forecast_is_warned_of(form, level, n, is_warned):
    found = form(np.random.default_rng(0).normal(size=n), level, stats.norm.ppf(level))
    assert ("heavy_tails" in codes(found)) == is_warned


@pytest.mark.parametrize("level", [0, 1])
def test_the_levels_0_and_1_are_the_mean_error_on_one_side(level):
    actual = np.random.default_rng(0).normal(size=200)
    found = as_regression(actual, level, 0.0)
    (metric,) = found.models[0].metrics.values()
    assert metric.value == pytest.approx((actual if level else -actual).clip(0).mean())
    assert metric.ci[0] < metric.value < metric.ci[1]
    assert "heavy_tails" not in codes(found)


def test_at_the_median_the_interval_is_half_that_of_mae():
    actual, predicted = np.random.default_rng(0).normal(size=(2, 100))
    metrics = evaluate(labels=actual, predictions=predicted, metrics=["mae", "pinball@0.5"]).models[0].metrics
    assert np.multiply(metrics["pinball@0.5"].ci, 2) == pytest.approx(metrics["mae"].ci)
