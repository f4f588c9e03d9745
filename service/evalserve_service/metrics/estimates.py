"""A metric's value and interval on one model's predictions, by the metric's name.

>>> import numpy as np
>>> from evalserve_service.metrics.classes import BinaryPredictions
>>> from evalserve_service.metrics.inputs import Output, Truth
>>> truth, output = Truth(np.array([0, 0, 1, 1]), n_classes=2), Output(np.array([0.1, 0.4, 0.35, 0.8]), "probability")
>>> value_of(BinaryPredictions(truth, output), "roc_auc")
0.75
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.bootstrap import percentile_interval, resample
from evalserve_service.metrics.catalogue import find_metric
from evalserve_service.metrics.intervals import TOO_FEW, Bounds, Interval, NoInterval
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.metrics.predictions import Predictions
from evalserve_service.metrics.statistic import Resamples

# 0/0 is how a metric says that it is undefined, so NumPy need not warn of it.
quietly = np.errstate(all="ignore")

Values = dict[str, float | None]


@dataclass(frozen=True)
class Estimate:
    value: float | None
    interval: Interval | None = None
    reason: str | None = None  # why `value`, or else `interval`, is None


def metric_of(predictions: Predictions, name: str) -> MetricType:
    return find_metric(type(predictions), name)


def bounds_of(predictions: Predictions, name: str) -> Bounds:
    return metric_of(predictions, name).bounds_for(type(predictions), predictions.options)


def statistic_of(predictions: Predictions, name: str) -> Any:
    """The metric's `Statistic`, computed once."""
    if name not in predictions.statistics:
        with np.errstate(all="ignore"):
            predictions.statistics[name] = metric_of(predictions, name).statistic(predictions)
    return predictions.statistics[name]


def point_estimate(predictions: Predictions, name: str) -> Estimate:
    metric, sample = metric_of(predictions, name), predictions.sample
    if lacking := metric.lacking(predictions.output.score_type, predictions.options.max_fpr):
        return Estimate(None, reason=f"It needs {lacking}, which this model does not give.")
    if not sample.total > 0:
        return Estimate(None, reason="The weights of these rows do not sum above 0.")
    value, (low, high) = statistic_of(predictions, name).value, bounds_of(predictions, name)
    if not math.isfinite(value):
        return Estimate(None, reason=metric.undefined)
    if not low - 1e-9 <= value <= high + 1e-9:
        cause = "Negative weights" if sample.has_negative_weights else "Probabilities that do not sum to 1"
        return Estimate(None, reason=f"{cause} push this metric out of its range.")
    return Estimate(float(min(max(value, low), high)))


def value_of(predictions: Predictions, name: str) -> float | None:
    return point_estimate(predictions, name).value


def values_of(predictions: Predictions, names: Iterable[str]) -> Values:
    return {name: point_estimate(predictions, name).value for name in names}


@quietly
def estimate(predictions: Predictions, name: str, confidence: float, resampled: Floats | None = None) -> Estimate:
    """The interval comes from the `resampled` values where they give one, and else from the closed form."""
    metric, found = metric_of(predictions, name), point_estimate(predictions, name)
    if (value := found.value) is None or metric.no_interval:
        return Estimate(value, reason=found.reason or metric.no_interval)
    if metric.of_labels_alone and predictions.sample.strata is not None:
        return Estimate(value, reason=f"The {name} is given, not estimated.")
    statistic, (low, high) = statistic_of(predictions, name), bounds_of(predictions, name)
    try:
        interval = None if resampled is None else percentile_interval(resampled, confidence, predictions.fewest_units)
        interval = interval or statistic.interval((low, high), confidence)
        if not math.isfinite(interval.low + interval.high + (interval.std_error or 0)):
            raise NoInterval(TOO_FEW)
    except NoInterval as refusal:
        return Estimate(value, reason=str(refusal))
    low, high = max(low, min(interval.low * statistic.caution, value)), min(high, max(interval.high, value))
    return Estimate(value, Interval(float(low), float(high), interval.method, interval.std_error))


def resampled_values(predictions: Predictions, names: Iterable[str], count: int, seed: int) -> dict[str, Floats]:
    """The values in `count` bootstrap resamples, for those metrics that have a value and an interval."""
    statistics = {
        name: statistic_of(predictions, name)
        for name in names
        if not metric_of(predictions, name).no_interval and value_of(predictions, name) is not None
    }

    def values_under(weights: Floats) -> dict[str, Floats]:
        batch = Resamples(weights)
        return {name: statistic.resample(batch) for name, statistic in statistics.items()}

    return resample(predictions.sample, values_under, count, seed) if statistics else {}
