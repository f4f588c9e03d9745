"""The few numbers of a result that a list of runs shows, by model. `chosen` is the request's `metrics`."""

from collections.abc import Mapping, Sequence

from evalserve_service.schemas.evaluation import DEFAULT_METRICS
from evalserve_service.schemas.results import EvaluationResult, Metric
from evalserve_service.schemas.validation_results import (
    BiasVarianceResult,
    CrossValidationResult,
    LearningCurveResult,
    ValidationCurveResult,
)
from evalserve_service.tasks.catalogue import TASKS

Chosen = Sequence[str] | None
ByModel = Mapping[str, dict[str, Metric]]

_MOST_CHOSEN = 8
_NO_BEST = Metric(value=None, reason="No point of the curve has a value.")


def _by_importance(result: EvaluationResult | CrossValidationResult, chosen: Chosen) -> list[str]:
    """The metric that ranks the models, those that the request names, and the task's own."""
    ranking = [result.metric] if isinstance(result, CrossValidationResult) else []
    named = [name for name in chosen or () if name != DEFAULT_METRICS][:_MOST_CHOSEN]
    return [*ranking, *named, *TASKS[result.task].main_metrics]


def main_metrics(result: EvaluationResult | CrossValidationResult, chosen: Chosen) -> list[str]:
    return list(dict.fromkeys(name for metrics in of_models(result, chosen).values() for name in metrics))


def of_models(result: EvaluationResult | CrossValidationResult, chosen: Chosen) -> ByModel:
    names = _by_importance(result, chosen)
    return {m.name: {name: m.metrics[name] for name in names if name in m.metrics} for m in result.models}


def at_best_value(result: ValidationCurveResult, chosen: Chosen) -> ByModel:
    tests = (point.test for point in result.points if point.value == result.best_value)
    return {result.model: {result.metric: next(tests, _NO_BEST)}}


def at_largest_size(result: LearningCurveResult, chosen: Chosen) -> ByModel:
    return {result.model: {result.metric: max(result.points, key=lambda point: point.size).test}}


def at_least_error(result: BiasVarianceResult, chosen: Chosen) -> ByModel:
    errors = (Metric(value=point.error) for point in result.points if point.value == result.best_value)
    return {result.model: {result.metric: next(errors, _NO_BEST)}}
