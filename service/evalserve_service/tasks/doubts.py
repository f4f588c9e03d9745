"""Warnings about input that can be used as it is, but may not mean what it is taken for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
import polars as pl

from evalserve_service.errors import listed, quoted
from evalserve_service.labels import as_label_text, as_number, label_text, sorted_labels
from evalserve_service.metrics.arrays import Floats
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.inputs import Column, ModelInput

# At a label's ends, and between its letters. A sign, or a mark between digits, carries meaning: A-, C#, 1.5.
_OPENING, _CLOSING = "\"'`\u2018\u201c", ".,;:!?\"'`\u2019\u201d\u3002"
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[-_.,' \u2010-\u2019]++(?=[^\W\d_])")


def similar_label_warnings(
    target: Target, options: TargetOptions, labels: Column, predictions: Sequence[Column]
) -> Iterator[ResultWarning]:
    """A request that lists its classes has said that they differ."""
    if options.classes:
        return
    alike = defaultdict(list)
    for label in target.classes:
        plain = _BETWEEN_LETTERS.sub(
            "", unicodedata.normalize("NFKC", label).lstrip(_OPENING).rstrip(_CLOSING)
        ).casefold()
        alike[(plain or label) if (number := as_number(plain)) is None or plain.startswith("0") else number].append(
            label
        )
    if twins := [" and ".join(map(quoted, group)) for group in alike.values() if len(group) > 1]:
        message = (
            f"These labels differ only in punctuation or width, and count as separate classes: {'; '.join(twins[:5])}. "
            "Spell them alike or, if they do differ, list all in classes."
        )
        yield ResultWarning(code="similar_labels", message=message)
    if target.classes == ["-1", "0", "1"]:
        actual = set(as_label_text(labels.values.unique()))
        for called in (set(as_label_text(column.values.unique())) for column in predictions):
            if {frozenset(actual - {"1"}), frozenset(called - {"1"})} == {frozenset({"-1"}), frozenset({"0"})}:
                message = (
                    f"The labels are {listed(sorted_labels(actual))} and the predictions "
                    f"{listed(sorted_labels(called))}, so -1 and 0 count as two classes. "
                    "Spell them alike or, if they do differ, list all in classes."
                )
                yield ResultWarning(code="similar_labels", message=message)
                return


def _telling_parts(names: Sequence[str]) -> list[str]:
    """Without what all begin and end with, so that p_cat and p_dog are to each other as cat and dog are."""
    plain = [re.sub(r"[\s_.]+", "_", _BETWEEN_LETTERS.sub("", name.casefold())) for name in names]
    for _ in ("start", "end"):
        shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*plain, strict=False))))
        plain = [name[shared:][::-1] for name in plain]
    return plain


def column_order_warnings(
    model: ModelInput, labels: Column, target: Target, options: TargetOptions
) -> Iterator[ResultWarning]:
    """For `class_scores` that are as many as the classes."""
    if not model.class_scores:
        return
    order = [label_text(label) for label in options.classes] if options.classes else sorted_labels(target.classes)
    names = [column.values.name for column in model.class_scores]
    named, paired = _telling_parts(names), _telling_parts(order)
    if sorted(named) == sorted(paired) and len(set(named)) == len(named):
        if named != paired:
            message = (
                f"The columns {listed(names)} are paired with the classes {listed(order)} by position, but their names "
                "suggest another order. List the columns and classes in the same order."
            )
            yield ResultWarning(code="class_order_assumed", message=message, model=model.name)
    elif not options.classes and labels.values.dtype == pl.String and order != sorted(order):
        message = (
            f"The labels are text, but the class_scores are paired with them by value: {listed(order)}. A model "
            f"trained on them would sort them as text: {listed(sorted(order))}. Give the columns' order in classes."
        )
        yield ResultWarning(code="class_order_assumed", message=message, model=model.name)


def percent_warnings(model: str, scores: Sequence[Floats], threshold: float | None) -> Iterator[ResultWarning]:
    """For scores beyond [0, 1] whose type was not stated. A threshold above 1 shows that the caller knows."""
    if len(scores) > 1:
        lowest = float(min(each.min() for each in scores))
        is_percent = lowest >= 0 and np.allclose(sum(scores), 100, atol=0.5 * len(scores))
    else:
        low, high = float(scores[0].min()), float(scores[0].max())
        is_percent = 40 < high <= 100 and 0 <= low <= high / 4 and (threshold is None or threshold <= 1)
    if is_percent:
        message = (
            "The scores lie between 0 and 100, as percentages do, so they are not taken for probabilities. "
            "Divide them by 100 or, if they are none, give a threshold on their scale."
        )
        yield ResultWarning(code="scores_look_like_percent", message=message, model=model)
