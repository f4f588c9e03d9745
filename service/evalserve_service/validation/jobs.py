"""The job of each kind of run that fits models."""

from collections.abc import Callable
from typing import Any

import polars as pl

from evalserve_service.validation.bias_variance import BiasVarianceJob
from evalserve_service.validation.cross_validation import CrossValidationJob
from evalserve_service.validation.curves import LearningCurveJob, ValidationCurveJob
from evalserve_service.work import Job

_JOBS: dict[str, Callable[[dict[str, Any], pl.DataFrame], Job]] = {
    "cross_validation": CrossValidationJob,
    "validation_curve": ValidationCurveJob,
    "learning_curve": LearningCurveJob,
    "bias_variance": BiasVarianceJob,
}


def make_job(kind: str, plan: dict[str, Any], table: pl.DataFrame) -> Job:
    return _JOBS[kind](plan, table)
