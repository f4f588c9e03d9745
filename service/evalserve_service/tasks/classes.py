"""What the tasks with one class a row have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.labels import label_text, sorted_labels
from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.classes import ClassPredictions
from evalserve_service.schemas.base import ScoreType
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.inputs import Column, ModelInput
from evalserve_service.tasks.labels import class_codes, find_classes
from evalserve_service.tasks.task import OF_ONE_OUTCOME, Scores, Task

ROUNDING = 1e-6
# Probabilities saved with three decimals may miss 1 by half a unit of the last place each.
_SUM_SLACK_PER_CLASS = 5e-4
LARGEST_SCORE = 1e307


class ClassTask(Task):
    is_guessed = goes_in_parts = True
    takes = OF_ONE_OUTCOME

    @abstractmethod
    def with_classes(self, classes: list[str], options: TargetOptions, pointer: str) -> Target: ...

    def target(self, labels: Column, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        return self.with_classes(find_classes(labels, predictions, options, limits), options, labels.pointer)

    def encode(self, column: Column, target: Target) -> NDArray[Any]:
        return class_codes(column, target.classes)

    def decode(self, values: pl.Series, target: Target) -> pl.Series:
        return pl.Series(values.name, target.classes, pl.String).gather(values)

    def scores(self, model: ModelInput, target: Target, options: TargetOptions) -> Scores:
        columns = [model.scores] if model.scores else _in_order_of_classes(model, target, options)
        scores = [column.numbers(LARGEST_SCORE) for column in columns]
        found = Scores(scores, score_type_of(scores, columns, model.score_type))
        if found.score_type == "probability" and len(scores) > 1:
            sums = sum(scores[1:], scores[0])
            worst = max(sums.min(), sums.max(), key=lambda each: abs(each - 1))
            if abs(worst - 1) > _SUM_SLACK_PER_CLASS * len(scores) + 1e-12:
                message = f"The probabilities do not sum to 1: at worst to {worst:.4g}. They are used as given."
                found.warnings.append(ResultWarning(code="probabilities_do_not_sum", message=message, model=model.name))
        return found

    def warnings(self, model: str, predictions: ClassPredictions, classes: Sequence[str]) -> Iterator[ResultWarning]:
        counts, threshold = predictions.confusion_matrix, predictions.threshold
        actual, predicted, total = counts.sum(1), counts.sum(0), counts.sum()
        if actual.max() >= counts.trace() * (1 - 1e-12):
            largest = classes[int(actual.argmax())]
            message = (
                f"Always calling {quoted(largest)} would be right for {actual.max() / total:.1%} of "
                f"the rows; the model is right for {counts.trace() / total:.1%}. "
                "Look at balanced accuracy or the curves."
            )
            yield ResultWarning(code="accuracy_misleading", message=message, model=model)
        if np.count_nonzero(predicted) == 1:
            cause = "" if threshold is None else f" All scores lie on one side of the threshold {threshold:g}."
            message = f"Every row is predicted as {quoted(classes[int(np.abs(predicted).argmax())])}.{cause}"
            yield ResultWarning(code="constant_prediction", message=message, model=model)
        if len(classes) > 2 and (one_sided := np.flatnonzero((actual == 0) != (predicted == 0))).size:
            message = (
                f"Never predicted, or predicted but absent: {listed(classes[code] for code in one_sided.tolist())}. "
                "The averages count the undefined precision or recall of such a class as 0."
            )
            yield ResultWarning(code="undefined_class_metric", message=message, model=model)


def class_count_refusal(model: ModelInput, classes: Sequence[str]) -> InvalidRequest:
    return InvalidRequest(
        f"class_scores has {len(model.class_scores)} columns, but there are {len(classes)} classes: "
        f"{listed(classes)}. List in classes the class of each column.",
        f"{model.pointer}/class_scores",
    )


def _in_order_of_classes(model: ModelInput, target: Target, options: TargetOptions) -> list[Column]:
    if not options.classes and target.classes[0] == f"not {target.positive_label}":
        raise InvalidRequest("Only one class occurs, so classes must give the order of the class_scores.", "/classes")
    order = [label_text(label) for label in options.classes] if options.classes else sorted_labels(target.classes)
    if len(order) != len(model.class_scores):
        raise class_count_refusal(model, order)
    columns = dict(zip(order, model.class_scores, strict=True))
    return [columns[label] for label in target.classes]


def score_type_of(scores: list[Floats], columns: list[Column], stated: ScoreType | None) -> ScoreType:
    """Scores are probabilities if all lie in [0, 1], unless the request has `stated` something else."""
    if stated in ("score", "logit"):
        return stated
    for values, column in zip(scores, columns, strict=True):
        if values.min() < -ROUNDING or values.max() > 1 + ROUNDING:
            if stated is None:
                return "score"
            position = int(np.argmax((values < -ROUNDING) | (values > 1 + ROUNDING)))
            raise InvalidRequest(
                f"Position {position} holds {values[position]}, but a probability lies in [0, 1]. "
                'Fix it, or set score_type to "score" or "logit".',
                column.pointer,
            )
    return "probability"
