"""One model's measures and curves in the shape of the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evalserve_service.metrics import curves
from evalserve_service.metrics.bootstrap import resample
from evalserve_service.metrics.inputs import Floats
from evalserve_service.metrics.measures import Estimate, Measures, quietly
from evalserve_service.schemas.curves import Curves
from evalserve_service.schemas.results import ClassResult, ConfusionMatrix, Metric, ModelResult

_OF_A_CLASS = ("roc", "pr", "calibration")


@dataclass(frozen=True)
class Detail:
    confidence: float
    curve_points: int | None  # None keeps all
    resamples: int = 0
    seed: int = 0
    no_intervals: str | None = None  # why there are none


def as_metric(estimate: Estimate) -> Metric:
    if (interval := estimate.interval) is None:
        return Metric(value=estimate.value, reason=estimate.reason)
    ci = [interval.low, interval.high]
    return Metric(value=estimate.value, ci=ci, ci_method=interval.method, std_error=interval.std_error)


@quietly
def resampled_values(measures: Measures, detail: Detail) -> dict[str, Floats]:
    if not detail.resamples or detail.no_intervals or not measures.sample.total > 0:
        return {}
    return resample(measures.sample, measures.resample, detail.resamples, detail.seed)


def metric_result(measures: Measures, name: str, detail: Detail, resampled: Floats | None) -> Metric:
    if detail.no_intervals:
        return without_interval(measures.checked(name), detail.no_intervals)
    return as_metric(measures.estimate(name, detail.confidence, resampled))


def metric_results(
    measures: Measures, detail: Detail, resampled: Mapping[str, Floats] | None = None
) -> dict[str, Metric]:
    """`resampled` saves a second bootstrap where the caller has one."""
    resampled = resampled_values(measures, detail) if resampled is None else resampled
    return {name: metric_result(measures, name, detail, resampled.get(name)) for name in measures.names}


def without_interval(estimate: Estimate, reason: str) -> Metric:
    return Metric(value=estimate.value, reason=estimate.reason or reason)


@quietly
def curve_results(measures: Measures, detail: Detail, only: Sequence[str] = tuple(Curves.model_fields)) -> Curves:
    sample, found = measures.sample, {}
    if measures.truth.task == "regression":
        actual, predicted = (np.asarray(values, np.float64) for values in (measures.truth.values, measures.predicted))
        found["residuals"] = curves.residual_plot(actual, predicted, sample, detail.curve_points)
    elif measures.truth.task == "binary" and measures.tables:
        (table,) = measures.tables
        found = curves.ranking_curves(table, curves.thinned_points(table, sample, detail.curve_points))
        found["score_distribution"] = curves.score_distribution(table, sample)
        if measures.output.is_probability:
            found["calibration"] = curves.reliability(table, sample, detail.confidence)
            found["net_benefit"] = curves.net_benefit(table)
    return Curves.model_validate(
        {name: {key: values.tolist() for key, values in found[name].items()} for name in only if name in found}
    )


@quietly
def model_result(
    name: str, measures: Measures, classes: Sequence[str], detail: Detail, resampled: Mapping[str, Floats] | None = None
) -> ModelResult:
    result = ModelResult(
        name=name, metrics=metric_results(measures, detail, resampled), curves=curve_results(measures, detail)
    )
    if measures.output.scores is not None:
        result.score_type = "probability" if measures.output.is_probability else "score"
    if (counts := measures.confusion) is not None:
        result.confusion_matrix = ConfusionMatrix(
            labels=list(classes), counts=counts.tolist(), threshold=measures.threshold
        )
        if measures.truth.task == "multiclass":
            result.per_class = [
                ClassResult(
                    label=label,
                    support=support,
                    metrics=metric_results(one, detail),
                    curves=curve_results(one, detail, _OF_A_CLASS),
                )
                for label, support, one in zip(classes, counts.sum(1), measures.per_class(), strict=True)
            ]
    return result
