"""The few numbers of a result that a list of runs shows."""

from collections.abc import Mapping

from evalserve_service.schemas.results import EvaluationResult, Metric, ResultBase
from evalserve_service.schemas.runs import Headline, HeadlineModel
from evalserve_service.schemas.validation_results import (
    BiasVarianceResult,
    CrossValidationResult,
    LearningCurveResult,
    ValidationCurveResult,
)

_MAIN_METRICS = {
    "binary": ("roc_auc", "average_precision", "balanced_accuracy", "accuracy", "f1", "brier"),
    "multiclass": ("balanced_accuracy", "accuracy", "f1_macro", "roc_auc_ovr", "log_loss"),
    "regression": ("rmse", "mae", "r2"),
}
_NO_BEST = Metric(value=None, reason="No point of the curve has a value.")


def _pick(metrics: Mapping[str, Metric], *names: str) -> dict[str, Metric]:
    return {name: metrics[name] for name in names if name in metrics}


def _metrics_by_model(result: ResultBase) -> dict[str, dict[str, Metric]]:
    main = _MAIN_METRICS[result.task]
    match result:
        case EvaluationResult():
            return {model.name: _pick(model.metrics, *main) for model in result.models}
        case CrossValidationResult():
            return {model.name: _pick(model.metrics, result.metric, *main) for model in result.models}
        case ValidationCurveResult():
            tests = (point.test for point in result.points if point.value == result.best_value)
            return {result.model: {result.metric: next(tests, _NO_BEST)}}
        case LearningCurveResult():
            return {result.model: {result.metric: max(result.points, key=lambda point: point.size).test}}
        case BiasVarianceResult():
            errors = (Metric(value=point.error) for point in result.points if point.value == result.best_value)
            return {result.model: {result.metric: next(errors, _NO_BEST)}}
    raise TypeError(f"{type(result).__name__} has no headline")


def headline_of(result: ResultBase) -> Headline:
    return Headline(
        task=result.task,
        n=result.n,
        models=[HeadlineModel(name=name, metrics=metrics) for name, metrics in _metrics_by_model(result).items()],
        verdict=result.verdict,
        warnings=list(dict.fromkeys(warning.code for warning in result.warnings)),
    )
