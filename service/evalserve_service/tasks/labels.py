"""From columns of labels to classes, and to their codes."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.labels import MOST_WHOLE_NUMBER_CLASSES, as_number, label_text, sorted_labels
from evalserve_service.limits import Limits
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.tables.columns import stray_word
from evalserve_service.tasks.inputs import Column

_FRACTIONS_ARE_NO_CLASSES = "These predictions have fractions, so they are no classes. Send them as scores."
_TRUTH_VALUES = {"0": False, "false": False, "1": True, "true": True}


def class_codes(column: Column, classes: Sequence[str]) -> NDArray[Any]:
    values, distinct = column.values, _distinct_values(column.values)
    texts = [spelled_as(label_text(value), classes) for value in distinct]
    places = {label: code for code, label in enumerate(classes)}
    if strangers := sorted(set(texts) - set(places)):
        raise InvalidRequest(f"{listed(strangers)}: not among the classes {listed(classes)}.", column.pointer)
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
    labels: Column, predictions: Sequence[Column], options: TargetOptions, limits: Limits, may_be_values: bool = False
) -> list[str]:
    """Those that the request names, or else those that occur. If the labels `may_be_values`, they must be few."""
    columns = (labels, *predictions)
    found = {each.pointer: _distinct(each.values, each.pointer, options, limits, may_be_values) for each in columns}
    classes = named_classes(options, limits) or _found_classes(found, labels.pointer)
    limits.check("max_classes", len(classes), "classes", labels.pointer)
    if may_be_values:
        _refuse_many_whole_numbers(len(classes), labels.values)
    return classes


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
        raise InvalidRequest(f"{complaint} If that is a class, list all in classes.", pointer)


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
        refuse_case_twins(classes, where)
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


def refuse_case_twins(labels: set[str], pointer: str) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        if (twin := seen.setdefault(label.casefold(), label)) != label:
            raise InvalidRequest(
                f"The labels {quoted(twin)} and {quoted(label)} differ only in case. "
                "Spell them alike or, if they are two classes, list both in classes.",
                pointer,
            )
