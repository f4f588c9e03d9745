"""What the binary and multiclass tasks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.labels import as_number, label_text, sorted_labels
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.arrays import Floats
from evalserve_service.tasks.classes.labels import class_codes, find_classes
from evalserve_service.tasks.classes.predictions import ClassPredictions
from evalserve_service.tasks.inputs import Column, Labels, ModelInput
from evalserve_service.tasks.names import class_places
from evalserve_service.tasks.scores import Scores, missed_sum, numbers_of, score_type_of
from evalserve_service.tasks.task import OF_ONE_OUTCOME, FormOutput, Task

BY_CLASS = FormOutput("class_scores", "a column of scores for each class", "per-class")
LISTS = FormOutput("class_scores", "one column of lists of scores", holds="lists")
CLASSES = FormOutput("predictions", "predicted classes", holds="classes")


class ClassTask(Task, ABC):
    is_guessed = goes_in_parts = True
    takes = OF_ONE_OUTCOME
    main_plot = "confusion_matrix"

    @abstractmethod
    def with_classes(self, classes: list[str], labels: Labels, options: TargetOptions) -> Target: ...

    def target(self, labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        return self.with_classes(find_classes(labels, predictions, options, limits), labels, options)

    def encode(self, column: Column, target: Target) -> NDArray[Any]:
        return class_codes(column, target.classes)

    def decode(self, values: pl.Series, target: Target) -> pl.Series:
        return pl.Series(values.name, target.classes, pl.String).gather(values)

    def scores(self, model: ModelInput, labels: Labels, target: Target, options: TargetOptions) -> Scores:
        """For a column of scores for each class."""
        places, scores = _places_of_classes(model, labels, target, options), numbers_of(model.class_scores)
        score_type = score_type_of(scores, model, share_a_sum=True)
        if score_type not in ("probability", "percent"):
            return Scores(places, score_type)
        if (missed := missed_sum(scores, total := 100 if score_type == "percent" else 1)) is not None:
            reason = f"The class_scores are not probabilities: a row sums to {missed:.4g}, and not to {total}."
            return Scores(places, "score", {"probabilities": reason})
        return Scores(places, "score" if model.direction == "lower" and len(places) > 2 else score_type)

    def encode_scores(self, columns: Sequence[Column]) -> list[Floats]:
        return numbers_of(columns)

    def warnings(
        self, model: str, predictions: ClassPredictions, classes: Sequence[str], metrics: Sequence[str]
    ) -> Iterator[ResultWarning]:
        if (counts := predictions.confusion_matrix) is None:
            return
        threshold = predictions.threshold
        actual, predicted, total = counts.sum(1), counts.sum(0), counts.sum()
        if "accuracy" in metrics and actual.max() >= counts.trace() * (1 - 1e-12):
            largest = classes[int(actual.argmax())]
            message = (
                f"Always predicting {quoted(largest)} would be right for {actual.max() / total:.1%} of the rows; the "
                f"model is right for {counts.trace() / total:.1%}. Look at balanced accuracy or the curves."
            )
            yield ResultWarning(code="accuracy_misleading", message=message, model=model)
        if np.count_nonzero(predicted) == 1:
            cause = "" if threshold is None else f" All scores lie on one side of the threshold {threshold:g}."
            message = f"Every row is predicted as {quoted(classes[int(np.abs(predicted).argmax())])}.{cause}"
            yield ResultWarning(code="constant_prediction", message=message, model=model)
        if len(classes) > 2 and (one_sided := np.flatnonzero((actual == 0) != (predicted == 0))).size:
            message = (
                "These classes are never predicted, or are predicted but absent from the labels: "
                f"{listed(classes[code] for code in one_sided.tolist())}. The averages count the undefined "
                "precision or recall of such a class as 0."
            )
            yield ResultWarning(code="undefined_class_metric", message=message, model=model)


def class_count_refusal(model: ModelInput, classes: Sequence[str]) -> InvalidRequest:
    return InvalidRequest(
        f"class_scores has {len(model.class_scores)} columns, but there are {len(classes)} classes: "
        f"{listed(classes)}. List in classes the class of each column.",
        f"{model.pointer}/class_scores",
    )


def _places_of_classes(model: ModelInput, labels: Labels, target: Target, options: TargetOptions) -> list[int]:
    """For each of the target's classes, the place of its column."""
    if not options.classes and target.classes[0] == f"not {target.positive_label}":
        raise InvalidRequest("Only one class occurs, so classes must give the order of the class_scores.", "/classes")
    order = [label_text(label) for label in options.classes] if options.classes else sorted_labels(target.classes)
    if len(order) != len(model.class_scores):
        raise class_count_refusal(model, order)
    places = class_places(model.class_scores, order, bool(options.classes), labels.names)
    if places is None and not (options.classes or labels.classes):
        order = _order_of_unnamed(model, labels, order)
    by_class = dict(zip(order, places or range(len(order)), strict=True))
    return [by_class[label] for label in target.classes]


def _order_of_unnamed(model: ModelInput, labels: Labels, by_value: list[str]) -> list[str]:
    """Libraries agree on the order of numbers and truth values, but not on that of text."""
    if labels.values.dtype != pl.String:
        return by_value
    by_alphabet = sorted(by_value)
    if set(by_value) <= set(labels.order):
        # R follows an ordered category, and scikit-learn the alphabet. So the scores must not suit that better.
        ordered = sorted(by_value, key=labels.order.index)
        top = np.argmax(np.multiply(numbers_of(model.class_scores), -1 if model.direction == "lower" else 1), 0)
        own, other = (np.count_nonzero(top == class_codes(labels, each)) for each in (ordered, by_alphabet))
        if own >= other:
            return ordered
    elif by_value == by_alphabet and None not in map(as_number, by_value):
        return by_value
    raise InvalidRequest(
        "With text labels, classes must give the order of the class_scores, unless their columns are named for the "
        f"classes. scikit-learn would give {listed(by_alphabet)}.",
        "/classes",
    )
