"""Checks that what each model said suits the task, and its columns in the run's table."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.evaluation.given import Column, Given, GivenModel
from evalserve_service.evaluation.plan import ModelPlan
from evalserve_service.evaluation.target import Target, bounded_numbers
from evalserve_service.metrics.inputs import Floats
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tables.labels import label_text, sorted_labels

_ROUNDING = 1e-6
# Probabilities saved with three decimals may miss 1 by half a unit of the last place each.
_SUM_SLACK_PER_CLASS = 5e-4
_LARGEST_SCORE = 1e307


def model_names(models: list[GivenModel]) -> list[str]:
    if len(models) == 1:
        return [models[0].name or "model"]
    names = [model.name or f"model_{number}" for number, model in enumerate(models, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidRequest(f"{count} models are named {quoted(name)}. Give each its own name.", "/models")
    return names


def check_shapes(given: Given, options: EvaluationOptions) -> None:
    """What can be told before the task is known."""
    for model in given.models:
        if not (model.scores or model.class_scores or model.predictions):
            raise InvalidRequest("A model needs scores, class_scores or predictions.", f"{model.pointer}/scores")
        if model.scores and model.class_scores:
            raise InvalidRequest("Send scores or class_scores, not both.", f"{model.pointer}/class_scores")
        if model.class_scores and options.classes is None and _is_text(given.labels):
            raise InvalidRequest("With text labels, classes must give the order of the class_scores.", "/classes")


def _is_text(labels: Column) -> bool:
    return labels.values.dtype == pl.String and labels.values.cast(pl.Float64, strict=False).has_nulls()


def plan_model(
    model: GivenModel, name: str, prefix: str, target: Target, options: EvaluationOptions, notes: list[ResultWarning]
) -> tuple[ModelPlan, dict[str, NDArray[Any]]]:
    plan = ModelPlan(name=name, is_out_of_fold=model.is_out_of_fold)
    columns: dict[str, NDArray[Any]] = {}
    if given := ([model.scores] if model.scores else _by_class(model, target, options)):
        _check_task(model, target, given[0].pointer)
        scores = [bounded_numbers(column.values, column.pointer, _LARGEST_SCORE) for column in given]
        plan.is_probability = is_probability(scores, given, model.score_type or options.score_type)
        notes += _sum_warnings(scores, plan, target)
        scores = scores[-1:] if target.task == "binary" else scores
        columns = {f"{prefix}score_{number}": values for number, values in enumerate(scores)}
        plan.scores = list(columns)
    if model.predictions:
        plan.predictions = f"{prefix}prediction"
        columns[plan.predictions] = target.encode(model.predictions.values, model.predictions.pointer)
    if target.task == "binary" and plan.scores:
        plan.threshold = options.threshold if model.threshold is None else model.threshold
    elif model.threshold is not None:
        raise InvalidRequest("A threshold needs scores and a binary task.", f"{model.pointer}/threshold")
    return plan, columns


def _by_class(model: GivenModel, target: Target, options: EvaluationOptions) -> list[Column]:
    """The columns of `class_scores`, in the order of the target's classes."""
    if not model.class_scores or not target.classes:
        return model.class_scores
    if not options.classes and target.classes[0] == f"not {target.positive_label}":
        raise InvalidRequest("Only one class occurs, so classes must give the order of the class_scores.", "/classes")
    order = [label_text(label) for label in options.classes] if options.classes else sorted_labels(target.classes)
    if len(order) != len(model.class_scores):
        raise InvalidRequest(
            f"class_scores has {len(model.class_scores)} columns, but there are {len(order)} classes: "
            f"{listed(order)}. List in classes the class of each column.",
            f"{model.pointer}/class_scores",
        )
    columns = dict(zip(order, model.class_scores, strict=True))
    return [columns[label] for label in target.classes]


def _check_task(model: GivenModel, target: Target, pointer: str) -> None:
    if target.task == "regression":
        raise InvalidRequest(
            "This is a regression, by task or as a label or prediction has a fraction, and it takes no scores. "
            "Send its values as predictions.",
            pointer,
        )
    if target.task == "multiclass" and model.scores:
        raise InvalidRequest(
            f"One score per row suits two classes, but there are {len(target.classes)}: {listed(target.classes)}. "
            "Send class_scores, or mend the labels that do not belong.",
            pointer,
        )


def is_probability(scores: list[Floats], given: list[Column], score_type: str | None) -> bool:
    for values, column in zip(scores, given, strict=True):
        if values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING:
            if score_type == "probability":
                position = int(np.argmax((values < -_ROUNDING) | (values > 1 + _ROUNDING)))
                raise InvalidRequest(
                    f"Position {position} holds {values[position]}, but a probability lies in [0, 1]. "
                    'Mend it, or set score_type: "score".',
                    column.pointer,
                )
            return False
    return score_type != "score"


def _sum_warnings(scores: list[Floats], model: ModelPlan, target: Target) -> list[ResultWarning]:
    if len(scores) < 2 or not (model.is_probability or target.task == "binary"):
        return []
    sums = sum(scores[1:], scores[0])
    if model.is_probability:
        if off := np.count_nonzero(np.abs(sums - 1) > _SUM_SLACK_PER_CLASS * len(scores) + 1e-12):
            message = f"In {off:,} rows the probabilities do not sum to 1. They are measured as given."
            return [ResultWarning(code="probabilities_do_not_sum", message=message, model=model.name)]
    elif np.ptp(sums) > _ROUNDING * np.abs(scores[1]).max():
        message = (
            "Only the positive class's column is measured, but the two columns do not mirror each other. "
            "For a pair of logits, send their difference as scores."
        )
        return [ResultWarning(code="negative_column_unused", message=message, model=model.name)]
    return []
