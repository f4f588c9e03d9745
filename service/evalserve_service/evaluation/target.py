"""From labels to the task, its classes and their codes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.limits import Limits
from evalserve_service.schemas.base import Task
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.tables.columns import as_numbers, stray_word
from evalserve_service.tables.labels import MOST_WHOLE_NUMBER_CLASSES, as_number, label_text, sorted_labels

# Squares of larger values overflow.
LARGEST_VALUE = 1e150

_USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"))
_FRACTIONS_ARE_NO_CLASSES = "These predictions have fractions, so they are no classes. Send them as scores."
_TRUTH_VALUES = {"0": False, "false": False, "1": True, "true": True}


class Target(BaseModel):
    task: Task
    classes: list[str] = []
    """For a binary task, the negative and then the positive class."""

    @property
    def positive_label(self) -> str | None:
        return self.classes[1] if self.task == "binary" else None

    def encode(self, values: pl.Series, pointer: str) -> NDArray[Any]:
        """Class codes, or a regression's numbers. The values hold no nulls."""
        if self.task == "regression":
            return bounded_numbers(values, pointer)
        distinct = _distinct_values(values)
        texts = [spelled_as(label_text(value), self.classes) for value in distinct]
        places = {label: code for code, label in enumerate(self.classes)}
        if strangers := sorted(set(texts) - set(places)):
            raise InvalidRequest(f"{listed(strangers)}: not among the classes {listed(self.classes)}.", pointer)
        codes = [places[text] for text in texts]
        if sorted(codes) == [0, 1] and values.dtype.is_numeric():
            return np.asarray(values.to_numpy() == distinct[codes.index(1)]).view(np.uint8)
        return values.replace_strict(distinct, codes, return_dtype=pl.Int32).to_numpy()


def _distinct_values(values: pl.Series) -> pl.Series:
    """Most labels are 0 and 1, which their range tells many times sooner than hashing does."""
    if values.dtype.is_integer():
        low, high = cast(tuple[int, int], (values.min(), values.max()))
        if high - low == 1:
            return pl.Series([low, high], dtype=values.dtype)
    return values.unique()


def bounded_numbers(values: pl.Series, pointer: str, largest: float = LARGEST_VALUE) -> NDArray[np.float64]:
    numbers = (values if values.dtype == pl.Float64 else as_numbers(values, pointer)).to_numpy()
    if not -largest <= numbers.min() <= numbers.max() <= largest:
        position = int(np.argmin(np.abs(numbers) <= largest))
        column = f" of the column {quoted(values.name)}" if values.name else ""
        raise InvalidRequest(
            f"Position {position}{column} holds {numbers[position]}. Numbers must lie within ±{largest:g}.", pointer
        )
    return numbers


def spelled_as(text: str, classes: Sequence[str]) -> str:
    """The class that `text` stands for. Among truth values 1, true and TRUE are the same."""
    if len(classes) <= 2 and text not in classes and all(each.lower() in _TRUTH_VALUES for each in (text, *classes)):
        same = [label for label in classes if _TRUTH_VALUES[label.lower()] == _TRUTH_VALUES[text.lower()]]
        return same[0] if same else text
    return text


def resolve_target(
    labels: pl.Series,
    options: TargetOptions,
    limits: Limits,
    *,
    pointer: str,
    implied: Literal["classes", "regression"] | None = None,
    predictions: Mapping[str, pl.Series] | None = None,
) -> Target:
    """`implied` is what the scores or the models say of the task; `predictions` are keyed by their pointers."""
    columns = {pointer: labels, **(predictions or {})}
    if options.classes is None:
        _refuse_scores_as_predictions(labels, predictions or {})
    is_open = options.task is None and options.classes is None and options.positive_label is None
    are_values = is_open and (implied == "regression" or any(map(_has_fraction, columns.values())))
    if are_values or options.task == "regression":
        for name in ("classes", "positive_label"):
            if getattr(options, name) is not None:
                raise InvalidRequest(f"A regression has no {name}. Leave it out, or change task.", f"/{name}")
        return Target(task="regression")
    may_be_values = is_open and implied is None
    found = {where: _distinct(values, where, options, limits, may_be_values) for where, values in columns.items()}
    classes = _named_classes(options, limits) or _found_classes(found, pointer)
    limits.check("max_classes", len(classes), "classes", pointer)
    if may_be_values:
        _refuse_many_whole_numbers(len(classes), labels)
    task = options.task or ("binary" if len(classes) <= 2 else "multiclass")
    if task == "binary":
        return Target(task=task, classes=_negative_and_positive(classes, options, pointer))
    if options.positive_label is not None:
        raise InvalidRequest(
            f"positive_label suits a binary task, but there are {len(classes)} classes: {listed(classes)}. "
            "Leave it out, or mend the labels that do not belong.",
            "/positive_label",
        )
    if len(classes) < 2:
        raise InvalidRequest(f"The only class is {listed(classes)}. Name the others in classes.", "/classes")
    return Target(task=task, classes=classes)


def _refuse_scores_as_predictions(labels: pl.Series, predictions: Mapping[str, pl.Series]) -> None:
    """Fractions would make the task a regression, and the blame would fall on labels that are words."""
    if labels.dtype == pl.String and all(as_number(label) is None for label in labels.head(100)):
        for pointer, values in predictions.items():
            if _has_fraction(values):
                raise InvalidRequest(_FRACTIONS_ARE_NO_CLASSES, pointer)


def _has_fraction(values: pl.Series) -> bool:
    if values.dtype == pl.String and as_number(values[0]) is not None:
        values = values.cast(pl.Float64, strict=False)
    if not values.dtype.is_float() or values.has_nulls():
        return False
    numbers = values.to_numpy()
    return bool((numbers != np.floor(numbers)).any())


def _refuse_many_whole_numbers(count: int, values: pl.Series) -> None:
    if count > MOST_WHOLE_NUMBER_CLASSES and not values.cast(pl.Float64, strict=False).has_nulls():
        raise InvalidRequest(
            f'There are {count:,} distinct whole numbers. Say what they are with task: "regression" or "multiclass".',
            "/task",
        )


def _distinct(values: pl.Series, pointer: str, options: TargetOptions, limits: Limits, may_be_values: bool) -> set[str]:
    if values.dtype == pl.String and options.classes is None:
        _refuse_stray_words(values, pointer)
    distinct = _distinct_values(values)
    if may_be_values:
        _refuse_many_whole_numbers(len(distinct), distinct)
    limits.check("max_classes", len(distinct), "distinct labels", pointer)
    return {label_text(value) for value in distinct}


def _refuse_stray_words(values: pl.Series, pointer: str) -> None:
    if complaint := stray_word(values):
        if not values.name:
            position = values.cast(pl.Float64, strict=False).is_null().arg_true()[0]
            complaint = f"These are mostly numbers, but position {position} holds {quoted(values[position])}."
        raise InvalidRequest(f"{complaint} If that is a class, list all in classes.", pointer)


def _named_classes(options: TargetOptions, limits: Limits) -> list[str]:
    limits.check("max_classes", len(options.classes or ()), "classes", "/classes")
    classes = [label_text(label) for label in options.classes or ()]
    if twice := sorted({label for label in classes if classes.count(label) > 1}):
        raise InvalidRequest(f"classes names {listed(twice)} more than once.", "/classes")
    return classes


def _found_classes(found: dict[str, set[str]], pointer: str) -> list[str]:
    actual = sorted_labels(found[pointer])
    classes = set(actual)
    for where, texts in found.items():
        texts = {spelled_as(text, actual) for text in texts}
        classes |= texts
        _refuse_case_twins(classes, where)
        if any(map(_is_fraction, texts)) and not any(map(_is_fraction, actual)):
            raise InvalidRequest(_FRACTIONS_ARE_NO_CLASSES, where)
        if len(classes) > 2 and texts.isdisjoint(actual):
            raise InvalidRequest(
                f"The predictions ({listed(sorted_labels(texts))}) share no class with the labels ({listed(actual)}). "
                'Spell them alike, list all in classes or, if they are values, set task: "regression".',
                where,
            )
    return sorted_labels(classes)


def _is_fraction(label: str) -> bool:
    return (as_number(label) or 0) % 1 > 0


def _refuse_case_twins(labels: set[str], pointer: str) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        if (twin := seen.setdefault(label.casefold(), label)) != label:
            raise InvalidRequest(
                f"The labels {quoted(twin)} and {quoted(label)} differ only in case. "
                "Spell them alike or, if they are two classes, list both in classes.",
                pointer,
            )


def _usual_pair(classes: list[str]) -> list[str] | None:
    """Negative and positive, spelled as in `classes`, if these lie within a pair that needs no `positive_label`."""
    spelling = {label.lower(): label for label in classes}
    for pair in _USUAL_PAIRS:
        if len(spelling) == len(classes) and set(spelling) <= set(pair):
            return [spelling.get(label, label) for label in pair]
    return None


def _negative_and_positive(classes: list[str], options: TargetOptions, pointer: str) -> list[str]:
    if len(classes) > 2:
        raise InvalidRequest(
            f"A binary task has two classes, but there are {len(classes)}: {listed(classes)}.", pointer
        )
    usual = _usual_pair(classes)
    if options.positive_label is None:
        if usual is None:
            raise InvalidRequest(
                f"Say which class is positive: set positive_label to one of {listed(classes)}.", "/positive_label"
            )
        return usual
    positive = spelled_as(label_text(options.positive_label), usual or classes)
    others = [label for label in (usual if usual and positive in usual else classes) if label != positive]
    if len(others) > 1 or (positive not in classes and others[0].casefold() == positive.casefold()):
        raise InvalidRequest(
            f"positive_label is {quoted(positive)}, but the labels are {listed(classes)}.", "/positive_label"
        )
    return [others[0] if others else f"not {positive}", positive]
