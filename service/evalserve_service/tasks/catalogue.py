"""All tasks, and the one that a request means if it names none."""

from collections.abc import Sequence
from typing import Literal, get_args

from evalserve_service.labels import refuse_long_names
from evalserve_service.limits import Limits
from evalserve_service.schemas.base import TaskName
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.tasks.binary import BINARY
from evalserve_service.tasks.classes import ClassTask
from evalserve_service.tasks.inputs import Column, Labels
from evalserve_service.tasks.labels import (
    find_classes,
    has_fraction,
    refuse_classes_as_values,
    refuse_scores_as_predictions,
    refuse_ties,
)
from evalserve_service.tasks.multiclass import MULTICLASS
from evalserve_service.tasks.multilabel import MULTILABEL
from evalserve_service.tasks.per_row import PER_ROW
from evalserve_service.tasks.quantile import QUANTILE
from evalserve_service.tasks.ranking import RANKING
from evalserve_service.tasks.regression import REGRESSION
from evalserve_service.tasks.task import Task

TASKS: dict[TaskName, Task] = {
    task.name: task for task in (BINARY, MULTICLASS, REGRESSION, MULTILABEL, RANKING, QUANTILE, PER_ROW)
}

if tuple(TASKS) != get_args(TaskName):
    raise TypeError("TaskName must list the names of TASKS, as the OpenAPI schema takes them from there.")
for _task in TASKS.values():
    for _name in (*_task.default_metrics, *_task.main_metrics):
        _task.metric(_name)  # so that a wrong name, or two metrics of one name, fail at import


def named_task(options: TargetOptions) -> Task:
    """Or, if the data are to tell, one that takes the same inputs as the others that they may."""
    return TASKS[options.task] if options.task else MULTICLASS


def task_for_classes(count: int) -> ClassTask:
    return BINARY if count <= 2 else MULTICLASS


def resolve_target(
    labels: Labels,
    predictions: Sequence[Column],
    options: TargetOptions,
    limits: Limits,
    implied: Literal["classes", "values"] | None = None,
) -> Target:
    """`implied` is what the request's scores, or the models that it fits, say of the labels."""
    target = _target(labels, predictions, options, limits, implied)
    refuse_long_names(target.classes, "class", labels.pointer)
    return target


def _target(
    labels: Labels,
    predictions: Sequence[Column],
    options: TargetOptions,
    limits: Limits,
    implied: Literal["classes", "values"] | None,
) -> Target:
    if options.classes is None:
        refuse_scores_as_predictions(labels, predictions)
        wants_classes = implied == "classes" or options.positive_label is not None
        if TASKS[options.task].has_threshold if options.task else wants_classes:
            refuse_ties(labels)
    if options.task:
        return TASKS[options.task].target(labels, predictions, options, limits)
    is_open = options.classes is None and options.positive_label is None and not labels.classes
    if is_open and (implied == "values" or any(map(has_fraction, (labels, *predictions)))):
        refuse_classes_as_values(labels, predictions)
        return REGRESSION.target(labels, predictions, options, limits)
    classes = find_classes(labels, predictions, options, limits, may_be_values=is_open and implied is None)
    return task_for_classes(len(classes)).with_classes(classes, labels, options)
