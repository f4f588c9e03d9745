"""What the form that picks columns has to ask for in each task."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.task import Task


class Output(TypedDict):
    """One way for a file to hold what a model gave."""

    role: str  # the request's field
    layout: Literal["per-model", "per-class", "per-level"]
    holds: Literal["numbers", "classes", "lists"]
    text: str


@dataclass(frozen=True)
class TaskChoice:
    name: str
    description: str
    words: list[str]  # a part of the form is shown if its `data-when` has only such words
    outputs: list[Output]


_SCORES = Output(role="scores", layout="per-model", holds="numbers", text="scores or probabilities")
_CLASSES = Output(role="predictions", layout="per-model", holds="classes", text="predicted classes")
_BY_CLASS = Output(role="class_scores", layout="per-class", holds="numbers", text="a column of scores for each class")
_LISTS = Output(role="class_scores", layout="per-model", holds="lists", text="one column of lists of scores")


def _outputs(task: Task) -> list[Output]:
    if task.has_label_sets:
        flags = Output(role="predictions", layout="per-class", holds="classes", text="a 0 or 1 column for each class")
        names = Output(role="predictions", layout="per-model", holds="lists", text="one column of lists of classes")
        return [_BY_CLASS, flags, _LISTS, names]
    if task.fit and task.fit.classify:
        return [_SCORES if task.has_threshold else _BY_CLASS, _CLASSES, _LISTS]
    if "quantiles" in task.takes:
        return [
            Output(role="quantile_predictions", layout="per-level", holds="numbers", text="a column for each level")
        ]
    role = "scores" if "scores" in task.needs else "predictions"
    return [Output(role=role, layout="per-model", holds="numbers", text="numbers")]


def _choice(task: Task) -> TaskChoice:
    has_classes = task.has_label_sets or bool(task.fit and task.fit.classify)
    words = {
        "outcome": "labels" in task.needs and not task.has_label_sets,
        "label-sets": task.has_label_sets,
        "queries": "queries" in task.needs,
        "better": "better" in task.takes,
        "direction": "direction" in task.takes,
        "classes": has_classes,
        "positive": task.has_threshold,
        "threshold": task.cuts_scores,
        "fits": task.fit is not None,
    }
    return TaskChoice(task.name, task.description, [word for word, holds in words.items() if holds], _outputs(task))


TASK_CHOICES = list(map(_choice, TASKS.values()))
