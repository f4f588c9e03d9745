"""The one number of a curve that a list of runs shows."""

from evalserve_service.evaluation.headlines import ByModel, Chosen
from evalserve_service.fitting.results import (
    BiasVarianceResult,
    LearningCurveResult,
    ValidationCurveResult,
)
from evalserve_service.schemas.results import Metric

_NO_BEST = Metric(value=None, reason="No point of the curve has a value.")


def at_best_value(result: ValidationCurveResult, chosen: Chosen) -> ByModel:
    tests = (point.test for point in result.points if point.value == result.best_value)
    return {result.model: {result.metric: next(tests, _NO_BEST)}}


def at_largest_size(result: LearningCurveResult, chosen: Chosen) -> ByModel:
    return {result.model: {result.metric: max(result.points, key=lambda point: point.size).test}}


def at_least_error(result: BiasVarianceResult, chosen: Chosen) -> ByModel:
    errors = (Metric(value=point.error) for point in result.points if point.value == result.best_value)
    return {result.model: {result.metric: next(errors, _NO_BEST)}}
