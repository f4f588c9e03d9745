"""All tasks, and the one that a request means if it names none."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from evalserve_service.schemas.base import Answer, Request, joined
from evalserve_service.schemas.labels import refuse_long_names
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.statistics.catalogue import METRICS
from evalserve_service.tasks.binary.task import TASK as BINARY
from evalserve_service.tasks.classes.labels import (
    find_classes,
    has_fraction,
    refuse_classes_as_values,
    refuse_scores_as_predictions,
    refuse_ties,
)
from evalserve_service.tasks.classes.task import ClassTask
from evalserve_service.tasks.inputs import Column, Labels
from evalserve_service.tasks.multiclass.task import TASK as MULTICLASS
from evalserve_service.tasks.regression.task import TASK as REGRESSION
from evalserve_service.tasks.task import Task

_FOLDERS = ("binary", "multiclass", "regression", "multilabel", "ranking", "quantile", "per_row", "survival")

TASKS: dict[str, Task] = {name: import_module(f"evalserve_service.tasks.{name}.task").TASK for name in _FOLDERS}
METRICS.extend(metric for task in TASKS.values() for metric in task.metrics)
for _task in TASKS.values():
    for _name in (*_task.default_metrics, *_task.main_metrics):
        _task.metric(_name)  # so that a wrong name, or two metrics of one name, fail at import

# The fields of a request that only some tasks have; and of those, the ones that a task has added.
ROLES = list(dict.fromkeys(role for task in TASKS.values() for role in (*task.needs, *task.takes)))
OWN_COLUMNS = {name: about for task in TASKS.values() for name, about in task.columns.items()}
OWN_OUTPUTS = {name: about for task in TASKS.values() for name, about in task.outputs.items()}
OWN_OPTIONS = list(dict.fromkeys(task.options for task in TASKS.values() if task.options))

if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[_FOLDERS]

_CURVES = {name: (curve.holds | None, None) for task in TASKS.values() for name, curve in task.curves.items()}


class Curves(joined("Curves", [Answer], **_CURVES)):  # type: ignore[misc]
    """The model's curves. A curve is null if it cannot be computed from the input."""


class TaskChoice(Request):
    task: TaskName | None = None
    """The kind of prediction task. By default it is regression if a label or prediction has a fractional part.
    Otherwise it is binary or multiclass, by the number of classes. Any other task must be named here, and evalserve
    cannot train models for it."""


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
