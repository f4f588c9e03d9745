"""Predictions of numbers, and their metrics that are made of means."""

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.statistics.means import loss, of_means
from evalserve_service.statistics.metric_type import MetricType, Parameter
from evalserve_service.statistics.pinball import PINBALL, Pinball
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.rows import Output
from evalserve_service.statistics.sharing import cached_property


def values_at_extremes(p: Predictions) -> list[Floats]:
    """Among all actual and predicted values: the farthest from each row's own, its own, the lowest and the highest."""
    lows, highs = zip(*p.scope.extremes("values seen", actual := p.truth.values, p.predicted), strict=True)
    low, high = min(lows), max(highs)
    return [np.where(actual - low > high - actual, low, high), actual, np.array(low), np.array(high)]


class RegressionPredictions(Predictions):
    @cached_property
    def actual(self) -> Floats:
        return np.asarray(self.truth.values, np.float64)

    @cached_property
    def predicted(self) -> Floats:
        return np.asarray(self.output.predictions, np.float64)

    @cached_property
    def errors(self) -> Floats:
        return self.predicted - self.actual

    @cached_property
    def squared_errors(self) -> Floats:
        return self.errors**2

    @cached_property
    def absolute_errors(self) -> Floats:
        return np.abs(self.errors)

    @cached_property
    def origin(self) -> tuple[float, float]:
        """The actual and the predicted value that moments are taken about, so that a large mean costs no precision."""
        actual, predicted = self.sample.means(self.scope.of("origin"), (self.actual, self.predicted)).tolist()
        return actual, predicted

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        return (self.output.where(is_unscored, Output(predictions=values)) for values in values_at_extremes(self))


def _moments(values: Floats, origin: float) -> list[Floats]:
    deviations = values - origin
    return [deviations, deviations**2]


def _variance(mean: Any, mean_square: Any) -> Any:
    """NaN where it is no more than rounding."""
    variance = mean_square - mean**2
    return np.where(variance.real > 1e-12 * mean_square.real, variance, np.nan)


def _cross_moments(p: RegressionPredictions) -> list[Floats]:
    actual, predicted = _moments(p.actual, p.origin[0]), _moments(p.predicted, p.origin[1])
    return [*actual, *predicted, actual[0] * predicted[0]]


def _correlation(x: Any, xx: Any, y: Any, yy: Any, xy: Any) -> Any:
    return (xy - x * y) / np.sqrt(_variance(x, xx)) / np.sqrt(_variance(y, yy))


def _tweedie_deviance(p: RegressionPredictions, power: float) -> Floats:
    """Jørgensen (1987)."""
    y, mu = p.actual, p.predicted
    if power == 0:
        return p.squared_errors
    if power == 1:
        half = special.xlogy(y, y / mu) - y + mu
    elif power == 2:
        half = np.log(mu / y) + y / mu - 1
    else:
        one, two = 1 - power, 2 - power
        half = y.clip(0) ** two / (one * two) - y * mu**one / one + mu**two / two
    in_domain = (mu > 0) & (y > 0 if power >= 2 else (y >= 0) | (power < 0))
    return np.where(in_domain, 2 * half.clip(0), np.nan)


_LEVEL = Parameter("Q", "The quantile that the model predicts.", "0 to 1", lambda q: 0 <= q <= 1, "0.9")
_POWER = Parameter(
    "P",
    "The power of the variance: 0 is normal, 1 Poisson, 2 gamma, and between 1 and 2 compound Poisson.",
    "-10 to 0, or 1 to 10",
    lambda power: -10 <= power <= 0 or 1 <= power <= 10,
    "1.5",
)
_CONSTANT = "The actual values do not vary."
_NEGATIVE_MEAN = "Negative weights push the mean squared error below 0."

# fmt: off
METRICS = [
    loss("mse", RegressionPredictions, "The mean squared error.", lambda p: p.squared_errors, needs="values",
         aliases=("mean_squared_error",), title="mean squared error"),
    of_means("rmse", RegressionPredictions, "The root of the mean squared error.", lambda p: [p.squared_errors],
             np.sqrt, needs="values", undefined=_NEGATIVE_MEAN, aliases=("root_mean_squared_error",),
             title="root mean squared error"),
    loss("mae", RegressionPredictions, "The mean absolute error.", lambda p: p.absolute_errors, needs="values",
         aliases=("mean_absolute_error",), title="mean absolute error"),
    of_means("mean_error", RegressionPredictions, "The mean of predicted minus actual.", lambda p: [p.errors],
             lambda mean: mean, needs="values", bounds=(-inf, inf), direction="none", aliases=("bias",)),
    of_means("r2", RegressionPredictions, "1 - mse / (the variance of the actual values)",
             lambda p: [p.squared_errors, *_moments(p.actual, p.origin[0])],
             lambda mse, y, yy: 1 - mse / _variance(y, yy), needs="values", bounds=(-inf, 1), direction="higher",
             undefined=_CONSTANT, aliases=("r_squared", "r2_score"), title="R²"),
    of_means("explained_variance", RegressionPredictions,
             "1 - (the variance of the errors) / (the variance of the actual values)",
             lambda p: [*_moments(p.errors, p.origin[1] - p.origin[0]), *_moments(p.actual, p.origin[0])],
             lambda e, ee, y, yy: 1 - (ee - e**2) / _variance(y, yy), needs="values", bounds=(-inf, 1),
             direction="higher", undefined=_CONSTANT, aliases=("explained_variance_score",)),
    of_means("pearson", RegressionPredictions, "The linear correlation of actual and predicted values.", _cross_moments,
             _correlation, needs="values", bounds=(-1, 1), direction="higher",
             undefined="The actual or the predicted values do not vary.", aliases=("pearsonr",),
             title="Pearson correlation"),
    loss("mape", RegressionPredictions, "The mean of |error| / |actual|, as a fraction (0.1 is 10%).",
         lambda p: p.absolute_errors / np.abs(p.actual), needs="values", needs_every_row=True,
         undefined="An actual value is 0. Use wape, which allows that.", aliases=("mean_absolute_percentage_error",),
         title="mean absolute percentage error"),
    of_means("wape", RegressionPredictions, "The sum of |error| divided by the sum of |actual|.",
             lambda p: [p.absolute_errors, np.abs(p.actual)], np.divide, needs="values",
             undefined="All actual values are 0.", aliases=("wmape",), title="weighted absolute percentage error"),
    of_means("rmsle", RegressionPredictions, "The root of the mean squared error of ln(1 + value).",
             lambda p: [(np.log1p(p.predicted) - np.log1p(p.actual)) ** 2], np.sqrt, needs="values",
             needs_every_row=True, undefined="An actual or a predicted value is -1 or less.",
             aliases=("root_mean_squared_log_error",), title="root mean squared log error"),
    MetricType("pinball", RegressionPredictions,
               "The mean loss, where an under-prediction costs Q times its size and an over-prediction costs 1 - Q "
               "times its size.",
               lambda p, level: Pinball(p, [level], [p.predicted]), parameter=_LEVEL, **PINBALL, merges=True,
               title="pinball loss"),
    loss("tweedie_deviance", RegressionPredictions, "The mean deviance of a Tweedie distribution.", _tweedie_deviance,
         needs="values", parameter=_POWER, needs_every_row=True, aliases=("mean_tweedie_deviance",),
         undefined=
         "Unless the power is 0, predictions must lie above 0. Actual values must be 0 or more for a power of 1 or "
         "more, and above 0 for a power of 2 or more. Huge values can also overflow.", title="Tweedie deviance"),
]
# fmt: on
