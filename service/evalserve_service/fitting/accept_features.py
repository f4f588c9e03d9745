"""Which columns a fit learns from, as numbers or as text."""

from collections.abc import Sequence

import polars as pl

from evalserve_service.fitting.identifiers import identifiers
from evalserve_service.fitting.requests import FitOptions
from evalserve_service.schemas.errors import InvalidRequest, listed, pointer_to, quoted
from evalserve_service.schemas.labels import as_label_text
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tables.columns import as_numbers, as_plain_text, column_type, find_column, stray_word
from evalserve_service.tables.numbers import plain_numbers, without_missing_words
from evalserve_service.tasks.inputs import Column


def checked_features(
    request: FitOptions, table: pl.DataFrame, rows: pl.Series, target: str, taken: Sequence[str]
) -> tuple[list[pl.Series], list[ResultWarning]]:
    """Of these rows. `taken` are the columns that have a role, the `target` among them."""
    categories = {
        find_column(table, name, pointer_to("categorical", i)).name for i, name in enumerate(request.categorical)
    }
    features = {}
    for values, pointer in _features(request, table, target, taken):
        kept = values if len(rows) == table.height else values.gather(rows)
        features[values.name] = as_label_text(kept) if values.name in categories else _feature(kept, pointer, rows)
    found = identifiers(pl.DataFrame(features)) if request.features is None else []
    # Whole days look like a count of the rows.
    if not (
        left_out := [name for name in found if name not in categories and column_type(table[name].dtype) != "date"]
    ):
        return list(features.values()), []
    message = (
        f"These columns look like ids, so they are not used as features: {listed(left_out)}. To use one, name it in "
        "features."
    )
    warning = ResultWarning(code="identifier_left_out", message=message)
    return [values for name, values in features.items() if name not in left_out], [warning]


def _features(
    request: FitOptions, table: pl.DataFrame, target: str, taken: Sequence[str]
) -> list[tuple[pl.Series, str]]:
    """Each feature, and where in the request to fix it."""
    left_out = {
        name if name in table else find_column(table, name, pointer_to("exclude", position)).name
        for position, name in enumerate(request.exclude)
    }
    if request.features is None:
        left_out |= set(taken)
        left_out |= {find_column(table, key, "/join/on").name for key in (request.join.keys if request.join else ())}
        usable = (
            as_plain_text(values)
            for values in table
            if column_type(values.dtype) != "other" and values.name not in left_out
        )
        return [(values, "/dataset" if request.dataset else pointer_to("data", values.name)) for values in usable]
    features: dict[str, tuple[pl.Series, str]] = {}
    for position, name in enumerate(request.features):
        pointer = pointer_to("features", position)
        values = find_column(table, name, pointer)
        if values.name == target:
            raise InvalidRequest(f"{quoted(name)} is the target, so it cannot be a feature. Leave it out.", pointer)
        if values.name in features:
            raise InvalidRequest(f"features names {quoted(name)} more than once.", pointer)
        features[values.name] = values, pointer
    return [feature for name, feature in features.items() if name not in left_out]


def _feature(values: pl.Series, pointer: str, rows: pl.Series) -> pl.Series:
    """Text, or numbers with gaps. A date counts in days since 1970."""
    if column_type(values.dtype) == "date":
        return values.cast(pl.Datetime("us")).dt.epoch("us") / 86_400e6
    if values.dtype == pl.String:
        numbers = plain_numbers(without_missing_words(values))
        if numbers is None:
            if complaint := stray_word(values, rows):
                raise InvalidRequest(f"{complaint} If it is a category, name it in categorical.", pointer)
            return values
        values = numbers
    numbers = as_numbers(values, pointer, rows)
    Column(numbers.fill_null(0) if numbers.has_nulls() else numbers, pointer).numbers()
    return numbers
