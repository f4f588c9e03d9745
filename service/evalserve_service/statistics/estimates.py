"""A metric's value and interval on one model's predictions, by the metric's name.

>>> import numpy as np
>>> from evalserve_service.tasks.classes.predictions import BinaryPredictions
>>> from evalserve_service.statistics.rows import Output, Truth
>>> truth, output = Truth(np.array([0, 0, 1, 1]), n_classes=2), Output(np.array([0.1, 0.4, 0.35, 0.8]), "probability")
>>> value_of(BinaryPredictions(truth, output), "roc_auc")
0.75
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.bootstrap import percentile_interval, resample
from evalserve_service.statistics.budget import check_budget
from evalserve_service.statistics.catalogue import find_metric
from evalserve_service.statistics.confusion import OfCounts
from evalserve_service.statistics.folds import ends_between_folds, spread_between_folds
from evalserve_service.statistics.intervals import TOO_FEW, Bounds, Interval, NoInterval, critical_value, raised_level
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.statistic import Resamples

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


@quietly
def statistic_of(predictions: Predictions, name: str) -> Any:
    """The metric's `Statistic`, computed once."""
    return _statistic(predictions, metric_of(predictions, name))


def _statistic(predictions: Predictions, metric: MetricType) -> Any:
    if metric.name not in predictions.statistics:
        predictions.statistics[metric.name] = metric.statistic(predictions)
    return predictions.statistics[metric.name]


def _checked_value(predictions: Predictions, metric: MetricType) -> float | str:
    """The value, or why there is none."""
    check_budget()
    sample, options = predictions.sample, predictions.options
    if metric.needs in predictions.output.lacks and not metric.of_labels_alone:
        return predictions.output.lacks[metric.needs]
    if lacking := metric.lacking(predictions.output.score_type, options.max_fpr):
        return f"It needs {lacking}, which this model does not give."
    if not sample.total > 0:
        return predictions.why_empty
    value, (low, high) = float(_statistic(predictions, metric).value), metric.bounds_for(type(predictions), options)
    if _has_negative_counts(predictions, metric):
        return "Negative weights leave a cell of the confusion matrix below 0."
    if not math.isfinite(value):
        return (
            f"{metric.undefined} Negative weights can also cause this."
            if sample.has_negative_weights
            else metric.undefined
        )
    if not low - 1e-9 <= value <= high + 1e-9:
        cause = "Negative weights" if sample.has_negative_weights else "Rounded probabilities"
        return f"{cause} push this metric out of its range."
    return float(min(max(value, low), high))


def _has_negative_counts(predictions: Predictions, metric: MetricType) -> bool:
    if not predictions.sample.has_negative_weights:
        return False
    return isinstance(statistic := _statistic(predictions, metric), OfCounts) and statistic.has_negative_counts


@quietly
def point_estimate(predictions: Predictions, name: str) -> Estimate:
    value = _checked_value(predictions, metric_of(predictions, name))
    return Estimate(None, reason=value) if isinstance(value, str) else Estimate(value)


def value_of(predictions: Predictions, name: str) -> float | None:
    return point_estimate(predictions, name).value


@quietly
def values_of(predictions: Predictions, names: Iterable[str]) -> Values:
    found = {name: _checked_value(predictions, metric_of(predictions, name)) for name in names}
    return {name: None if isinstance(value, str) else value for name, value in found.items()}


@quietly
def estimate(
    predictions: Predictions,
    name: str,
    confidence: float,
    resampled: Floats | None = None,
    for_gate: bool = False,
    variance_factor: float = 1,
) -> Estimate:
    """The interval comes from the `resampled` values where they give one, and else from the closed form. It has
    `variance_factor` times the variance of the rows, but for the room that unseen ones need."""
    metric, level = metric_of(predictions, name), raised_level(confidence, variance_factor)
    if isinstance(value := _checked_value(predictions, metric), str):
        return Estimate(None, reason=value)
    if metric.no_interval:
        return Estimate(value, reason=metric.no_interval)
    if metric.of_labels_alone and predictions.sample.strata is not None:
        return Estimate(value, reason=f"The {name} is given, not estimated.")
    statistic, bounds = _statistic(predictions, metric), metric.bounds_for(type(predictions), predictions.options)
    try:
        interval = None if resampled is None else percentile_interval(resampled, level, predictions.fewest_units)
        interval = statistic.widened(interval or statistic.interval(bounds, level), bounds, confidence)
        interval = statistic.for_gate(interval, bounds, confidence) if for_gate else interval
        of_rows = interval.std_error or (interval.high - interval.low) / 2 / critical_value(level)
        if between := spread_between_folds(predictions, statistic.pulls, of_rows):
            interval = interval.reaching(*ends_between_folds(value, between, bounds, level))
        if metric.is_macro:
            interval = interval.reaching(*with_unseen_classes(predictions, name, interval.low, interval.high))
        if not math.isfinite(interval.low + interval.high + (interval.std_error or 0)):
            raise NoInterval(TOO_FEW)
    except NoInterval as refusal:
        return Estimate(value, reason=str(refusal))
    low, high = max(bounds[0], min(interval.low, value)), min(bounds[1], max(interval.high, value))
    return Estimate(value, Interval(float(low), float(high), interval.method, interval.std_error))


def with_unseen_classes(predictions: Predictions, name: str, low: float, high: float) -> Bounds:
    """A mean over the classes that have rows says nothing of the others, which may be at chance or perfect."""
    share = predictions.unseen_classes
    worst, best = statistic_of(predictions, name).class_range(bounds_of(predictions, name))
    return low + share * min(worst - low, 0), high + share * (best - high)


@quietly
def cautious_value(predictions: Predictions, name: str) -> float | None:
    """The value without what few rows are expected to add to it."""
    metric, value = metric_of(predictions, name), value_of(predictions, name)
    if value is None or metric.no_interval:
        return value
    value -= statistic_of(predictions, name).bias
    return with_unseen_classes(predictions, name, value, value)[0] if metric.is_macro else value


@quietly
def heavy_tailed(predictions: Predictions, names: Iterable[str]) -> list[str]:
    """Those of the metrics whose variance a few rows carry."""
    metrics = (metric_of(predictions, name) for name in names)
    # Within a finite range, `widened` has room for the worst that unseen rows can do.
    open_ended = (each for each in metrics if not each.no_interval and each.bounds[1] - each.bounds[0] == math.inf)
    return [
        metric.name
        for metric in open_ended
        if not isinstance(_checked_value(predictions, metric), str) and _statistic(predictions, metric).has_heavy_tails
    ]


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
