"""Arrays in a request. They become Polars series at once, with no Python object kept per value."""

from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import PlainValidator, WithJsonSchema

from evalserve_service.schemas.errors import quoted
from evalserve_service.schemas.labels import EXACT_BELOW, label_text

_NULL = type(None)
_MOST_SCORES_IN_NULL_ROWS = 20_000_000


def _kinds(values: Any, allowed: set[type], wanted: str) -> set[type]:
    if not isinstance(values, list):
        raise ValueError(f"this must be a list, not {quoted(values)}")
    kinds = set(map(type, values)) - {_NULL}
    if not kinds <= allowed:
        position = next(i for i, value in enumerate(values) if value is not None and type(value) not in allowed)
        raise ValueError(f"position {position} holds {quoted(values[position])}, which is not {wanted}")
    return kinds


def _finite(numbers: pl.Series) -> pl.Series:
    known = numbers.fill_null(0) if numbers.dtype.is_float() and numbers.has_nulls() else numbers
    if numbers.dtype.is_float() and not (is_finite := np.isfinite(known.to_numpy())).all():
        position = int(is_finite.argmin())
        raise ValueError(
            f"position {position} holds {numbers[position]}, which is not a finite number; "
            'for a missing value send null, with on_missing: "drop"'
        )
    return numbers


def _floats(values: list[Any]) -> pl.Series:
    try:
        return _finite(pl.Series(values, dtype=pl.Float64))
    except (OverflowError, TypeError):
        raise ValueError("it holds a number that is too large for floating point") from None


def _first(values: list[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def _flat(values: Any, if_wide: str = "") -> Any:
    """Of n x 1, as NumPy and Keras give it, the n values."""
    if not isinstance(values, list) or not isinstance(first := _first(values), list):
        return values
    if len(first) > 1:
        raise ValueError(f"each row holds {len(first)} values, where one is expected{if_wide}")
    for position, row in enumerate(values):
        if row is not None and not (isinstance(row, list) and len(row) == 1):
            raise ValueError(f"position {position} holds {quoted(row)}, but the others are lists of one value")
    return [row and row[0] for row in values]


def _or_named_columns(parse: Callable[[Any], pl.Series], parse_column: Callable[[Any], pl.Series]) -> PlainValidator:
    """An object of columns, as a data frame gives it, becomes a column of records that keeps their names."""

    def column(name: str, values: Any) -> pl.Series:
        try:
            return parse_column(values).alias(name)
        except ValueError as error:
            raise ValueError(f"in the column {quoted(name)}, {error}") from None

    def validate(given: Any) -> pl.Series:
        if not isinstance(given, dict):
            return parse(given)
        columns = [column(name, values) for name, values in given.items()]
        if len(columns) < 2 or len(set(map(len, columns))) > 1:
            raise ValueError("an object must hold two or more columns of equal length")
        return pl.DataFrame(columns).to_struct()

    return PlainValidator(validate)


class Words(list[Any]):
    """Marks an array of scores that may hold words, which its task turns into numbers."""


def _scores(values: Any) -> pl.Series:
    cells = _flat(
        list(values) if isinstance(values, Words) else values, ". Send a score for each class as class_scores"
    )
    return _cells(cells) if isinstance(values, Words) else _numbers(cells)


class LabelSets(list[Any]):
    """Marks an array whose rows each hold any number of labels."""


def _label_sets(rows: LabelSets) -> pl.Series:
    """Rows of numbers of one length become a column of arrays, and others one of lists of text."""
    if isinstance(_first(rows), str):  # as a table's cells would hold them
        return _cells(list(rows))
    _kinds(rows, {list}, "a list of labels")
    kinds = set(map(type, chain.from_iterable(filter(None, rows))))
    if (
        kinds <= {bool, int, float}
        and len(widths := {len(row) for row in rows if row is not None}) == 1
        and max(widths) > 1
    ):
        return _matrix([row and list(map(float, row)) for row in rows] if bool in kinds else rows)
    if not kinds <= {bool, int, float, str}:
        position = next(i for i, row in enumerate(rows) if not set(map(type, row or ())) <= {bool, int, float, str})
        raise ValueError(f"position {position} holds {quoted(rows[position])}, which is not a list of labels")
    return pl.Series([row and list(map(label_text, row)) for row in rows], dtype=pl.List(pl.String))


def as_grades(values: Any) -> Any:
    """True and false stand for 1 and 0."""
    return [float(each) if type(each) is bool else each for each in values] if isinstance(values, list) else values


def _forecasts(rows: Any) -> pl.Series:
    """One level may have a flat list."""
    first = _first(rows) if isinstance(rows, list) else None
    return _matrix(rows) if isinstance(first, list) and len(first) > 1 else _numbers(_flat(rows)).reshape((-1, 1))


def _labels(values: Any) -> pl.Series:
    """One-hot rows become a column of arrays."""
    if isinstance(values, LabelSets):
        return _label_sets(values)
    if isinstance(values, list) and isinstance(first := _first(values), list) and len(first) > 1:
        return _matrix(
            [[float(c) if type(c) is bool else c for c in row] if type(row) is list else row for row in values]
        )
    return _cells(_flat(values))


def _numbers(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return _finite(values.cast(pl.Float64))
    _kinds(values, {int, float}, "a number")
    return _floats(values)


def _cells(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return _finite(values)
    kinds = _kinds(values, {bool, int, float, str}, "text, a number or a boolean")
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if kinds == {int}:
        # Longer whole numbers are ids, and stay exact as text.
        whole = pl.Series(values, dtype=pl.Int64, strict=False)
        if not whole.has_nulls() or whole.null_count() == values.count(None):
            return whole
    elif kinds <= {int, float} and not any(type(each) is int and abs(each) >= EXACT_BELOW for each in values):
        return _floats(values)
    if kinds != {str}:
        _floats([value if type(value) is float else None for value in values])
        values = [None if value is None else label_text(value) for value in values]
    return pl.Series(values, dtype=pl.String).str.strip_chars().replace("", None)


def _matrix(rows: Any) -> pl.Series:
    if isinstance(rows, pl.Series) and isinstance(rows.dtype, pl.Array):  # of finite numbers, from the library
        return rows.cast(pl.Array(pl.Float64, rows.dtype.size)) if rows.dtype.size > 1 else _matrix(rows.to_list())
    _kinds(rows, {list}, "a list of values")
    width = next((len(row) for row in rows if row is not None), 0)
    if width < 2:
        raise ValueError("each row must hold a score for each class, so at least two. Send one score per row as scores")
    for position, row in enumerate(rows):
        if row is not None and len(row) != width:
            raise ValueError(f"position {position} holds {len(row)} values, but the first row holds {width}")
    # A null takes five bytes to send, and a whole row to hold.
    if rows.count(None) * width > _MOST_SCORES_IN_NULL_ROWS:
        raise ValueError("too many rows are null; leave them out")
    gaps = [None] * width
    rows = [row or gaps for row in rows]
    try:
        cells = _numbers(list(chain.from_iterable(rows)))
    except ValueError:
        for position, row in enumerate(rows):
            try:
                _numbers(row)
            except ValueError as error:
                raise ValueError(f"in the row at position {position}, {error}") from None
        raise
    return cells.reshape((len(rows), width))


def _array_of(*types: str) -> dict[str, Any]:
    return {"type": "array", "items": {"anyOf": [{"type": name} for name in (*types, "null")]}}


def _or_rows_of(*types: str) -> dict[str, Any]:
    flat = _array_of(*types)
    return {"type": "array", "items": {"anyOf": [*flat["items"]["anyOf"], flat]}}


def _or_object(rows: dict[str, Any], *types: str) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [rows, {"type": "object", "additionalProperties": _array_of(*types)}]})


_CELL_TYPES = ("string", "number", "boolean")
NumberArray = Annotated[
    pl.Series, PlainValidator(lambda given: _numbers(_flat(given))), WithJsonSchema(_or_rows_of("number"))
]
ScoreArray = Annotated[pl.Series, PlainValidator(_scores), WithJsonSchema(_or_rows_of(*_CELL_TYPES))]
CellArray = Annotated[
    pl.Series, PlainValidator(lambda given: _cells(_flat(given))), WithJsonSchema(_or_rows_of(*_CELL_TYPES))
]
IdArray = Annotated[
    pl.Series,
    _or_named_columns(lambda given: _cells(_flat(given)), _cells),
    _or_object(_or_rows_of(*_CELL_TYPES), *_CELL_TYPES),
]
LabelArray = Annotated[
    pl.Series,
    _or_named_columns(_labels, lambda given: _numbers(as_grades(given))),
    _or_object(_or_rows_of(*_CELL_TYPES), "number", "boolean"),
]
NumberMatrix = Annotated[
    pl.Series,
    _or_named_columns(_matrix, _numbers),
    _or_object({"type": "array", "items": {"anyOf": [_array_of("number"), {"type": "null"}]}}, "number"),
]
ForecastMatrix = Annotated[
    pl.Series, _or_named_columns(_forecasts, _numbers), _or_object(_or_rows_of("number"), "number")
]
