"""From columns of labels to classes, and to their codes."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.labels import (
    EXACT_BELOW,
    MOST_WHOLE_NUMBER_CLASSES,
    as_label_text,
    as_number,
    label_text,
    sorted_labels,
    two_spellings,
)
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import TargetOptions
from evalserve_service.tables.columns import stray_word
from evalserve_service.tables.spellings import refuse_lost_zeros
from evalserve_service.tasks.inputs import Column, Labels

_FRACTIONS_ARE_NO_CLASSES = "These predictions have fractions, so they are not classes. Send them as scores."
_TIES = "To leave the ties out, use where or send null for them. To keep them as a class, set classes to [0, 0.5, 1]."
_PADDING = ("-100", "-99", "-999", "-9999")
_TRUTH_VALUES = {"0": False, "false": False, "1": True, "true": True}


def class_codes(column: Column, classes: Sequence[str]) -> NDArray[Any]:
    values, distinct = column.values, _distinct_values(column.values)
    texts = [spelled_as(label_text(value), classes) for value in distinct]
    places = {label: code for code, label in enumerate(classes)}
    if strangers := sorted(set(texts) - set(places)):
        raise InvalidRequest(
            f"The values {listed(strangers)} are not among the classes {listed(classes)}.", column.pointer
        )
    codes = [places[text] for text in texts]
    if sorted(codes) == [0, 1] and (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        return np.asarray(values.to_numpy() == distinct[codes.index(1)]).view(np.uint8)
    return values.replace_strict(distinct, codes, return_dtype=pl.Int32).to_numpy()


def _distinct_values(values: pl.Series) -> pl.Series:
    """Most labels are 0 and 1, which their range tells many times sooner than hashing does."""
    if values.dtype.is_integer():
        low, high = cast(tuple[int, int], (values.min(), values.max()))
        if high - low == 1:
            return pl.Series([low, high], dtype=values.dtype)
    return values.unique()


def spelled_as(text: str, classes: Sequence[str]) -> str:
    """The class that `text` stands for. Among truth values 1, true and TRUE are the same; so are 1 and +1."""
    if text in ("1", "+1") and text not in classes and (twin := "1" if text == "+1" else "+1") in classes:
        return twin
    if len(classes) <= 2 and text not in classes and all(each.lower() in _TRUTH_VALUES for each in (text, *classes)):
        same = [label for label in classes if _TRUTH_VALUES[label.lower()] == _TRUTH_VALUES[text.lower()]]
        return same[0] if same else text
    return text


def find_classes(
    labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits, may_be_values: bool = False
) -> list[str]:
    """Those that the request names, or else those that occur. If the labels `may_be_values`, they must be few."""
    columns = (labels, *predictions)
    found = {each.pointer: _distinct(each.values, each.pointer, options, limits, may_be_values) for each in columns}
    if not (classes := named_classes(options, limits) or labels.classes):
        _refuse_padding(found[labels.pointer], labels.pointer)
        _refuse_mixed_codes(found, labels.pointer)
        for numbers in (each for each in columns if each.values.dtype.is_float()):
            refuse_lost_zeros(pl.Series(list(set().union(*found.values()))), numbers.values, numbers.pointer)
        classes = _found_classes(found, labels.pointer)
    limits.check("max_classes", len(classes), "classes", labels.pointer)
    if may_be_values:
        _refuse_many_whole_numbers(len(classes), labels.values)
    return classes


def class_steps(classes: Sequence[str], order: Sequence[str] = ()) -> list[float]:
    """Each class's place in the `order` of their scale, or else its value, so that an unused rating is still a step."""
    if set(classes) <= set(order):
        return [float(order.index(label)) for label in classes]
    values = [number for number in map(as_number, classes) if number is not None and abs(number) < EXACT_BELOW]
    return values if len(set(values)) == len(classes) else [0.0, 1.0] * (len(classes) == 2)


def _refuse_padding(labels: set[str], pointer: str) -> None:
    for mark in labels.intersection(_PADDING):
        if len(labels) > 1 and all(label.isdecimal() for label in labels - {mark}):
            raise InvalidRequest(
                f"When the classes count from 0, the label {mark} marks padding or a row to ignore. Leave those "
                'rows out: on a table with where: {COLUMN: {"from": 0}}, and in an array with null and '
                f'on_missing: "drop". If {mark} is a class, list every class in classes.',
                pointer,
            )


def _refuse_mixed_codes(found: dict[str, set[str]], pointer: str) -> None:
    actual = found[pointer]
    for where, called in found.items():
        counts = [{str(start + code) for code in range(len(actual))} for start in (0, 1)]
        if len(actual) > 1 and [actual, called] in (counts, counts[::-1]):
            raise InvalidRequest(
                f"The labels are {listed(sorted_labels(actual))} and the predictions {listed(sorted_labels(called))}, "
                "so one counts from 0 and the other from 1. Number both the same way or, if both are right, list "
                "every class in classes.",
                where,
            )
        if sorted(sorted(each - {"1", "+1"}) for each in (actual, called)) == [["-1"], ["0"]]:
            raise InvalidRequest(
                f"The labels are {listed(sorted_labels(actual))} and the predictions {listed(sorted_labels(called))}. "
                "Write the negative class the same way in both or, if -1 and 0 are two classes, list every class in "
                "classes.",
                where,
            )


def _few_values(column: Column) -> set[str]:
    """Empty if they are too many for classes that nobody has named."""
    for values in (column.values.head(1000), column.values):
        if len(distinct := _distinct_values(values)) > MOST_WHOLE_NUMBER_CLASSES:
            return set()
    return set(as_label_text(distinct))


def _has_ties(column: Column) -> bool:
    return has_fraction(column) and {"0.5"} < _few_values(column) <= {"0", "0.5", "1"}


def refuse_ties(labels: Column) -> None:
    """Where two classes are wanted."""
    if _has_ties(labels):
        raise InvalidRequest(
            f"Some labels are 0.5, which is neither class and often marks a tie. {_TIES}", labels.pointer
        )


def refuse_classes_as_values(labels: Column, predictions: Sequence[Column]) -> None:
    """Before fractions alone make the task a regression."""
    actual = _few_values(labels)
    if actual and any(actual <= pair for pair in ({"0", "1"}, {"-1", "1"}, {"1", "2"}, {"false", "true"})):
        fix = (
            f"0.5 may be a tie. {_TIES}"
            if any(map(_has_ties, predictions))
            else "If they are scores, send them as scores."
        )
        raise InvalidRequest(
            f"The labels are {listed(sorted_labels(actual))}, but predictions has fractions. {fix} "
            'If this is a regression, set task: "regression".',
            "/task",
        )
    if None not in map(as_number, actual) and len(set(map(float, actual))) < len(actual):
        raise InvalidRequest(
            f"Some of the labels {listed(sorted_labels(actual))} are the same number, but written differently. "
            'Set task: "multiclass" if they are classes, as versions are, or "regression" if they are amounts.',
            "/task",
        )


def refuse_scores_as_predictions(labels: Column, predictions: Sequence[Column]) -> None:
    """Fractions would make the task a regression, and the blame would fall on labels that are words."""
    if labels.values.dtype == pl.String and all(as_number(label) is None for label in labels.values.head(100)):
        for column in filter(has_fraction, predictions):
            raise InvalidRequest(_FRACTIONS_ARE_NO_CLASSES, column.pointer)


def has_fraction(column: Column) -> bool:
    values = column.values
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
        raise InvalidRequest(f"{complaint} If that is a class, list every class in classes.", pointer)


def named_classes(options: TargetOptions, limits: Limits) -> list[str]:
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
        refuse_two_spellings(classes, where)
        if any(map(_is_fraction, texts)) and not any(map(_is_fraction, actual)):
            are_ties = texts <= {"0", "0.5", "1"}
            raise InvalidRequest(
                f"Some predictions are 0.5, which often marks a tie. {_TIES}"
                if are_ties
                else _FRACTIONS_ARE_NO_CLASSES,
                where,
            )
        if len(classes) > 2 and texts.isdisjoint(actual):
            raise InvalidRequest(
                f"The predictions ({listed(sorted_labels(texts))}) share no class with the labels ({listed(actual)}). "
                "Spell them the same way, list every class in classes or, if they are numeric values, set task: "
                '"regression".',
                where,
            )
    return sorted_labels(classes)


def _is_fraction(label: str) -> bool:
    return (as_number(label) or 0) % 1 > 0


def refuse_two_spellings(labels: set[str], pointer: str) -> None:
    if doubt := two_spellings(labels):
        raise InvalidRequest(
            f"The labels {doubt} Spell them the same way or, if they are two classes, list every class in classes.",
            pointer,
        )
