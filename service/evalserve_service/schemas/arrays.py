"""Arrays in a request. They become Polars series at once, with no Python object kept per value."""

import codecs
import io
from itertools import chain
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
import polars as pl
from pydantic import BaseModel, PlainValidator, WithJsonSchema
from pydantic_core import from_json

from evalserve_service.errors import ServiceError, quoted
from evalserve_service.labels import label_text

Model = TypeVar("Model", bound=BaseModel)

_NULL = type(None)
_LARGE = 200_000
_MOST_SCORES_IN_NULL_ROWS = 20_000_000


class MalformedJson(ServiceError):
    code = "malformed_json"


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
    elif kinds <= {int, float}:
        return _floats(values)
    if kinds != {str}:
        _floats([value if type(value) is float else None for value in values])
        values = [None if value is None else label_text(value) for value in values]
    return pl.Series(values, dtype=pl.String).str.strip_chars().replace("", None)


def _columns(rows: Any) -> list[pl.Series]:
    _kinds(rows, {list}, "a list with a score for each class")
    width = next((len(row) for row in rows if row is not None), 0)
    if width < 2:
        raise ValueError("each row must hold a score for each class, so at least two")
    for position, row in enumerate(rows):
        if row is not None and len(row) != width:
            raise ValueError(f"position {position} holds {len(row)} scores, but the first row holds {width}")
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
    return [cells.gather_every(width, column) for column in range(width)]


def _array_of(*types: str) -> dict[str, Any]:
    return {"type": "array", "items": {"anyOf": [{"type": name} for name in (*types, "null")]}}


NumberArray = Annotated[pl.Series, PlainValidator(_numbers), WithJsonSchema(_array_of("number"))]
LabelArray = Annotated[pl.Series, PlainValidator(_cells), WithJsonSchema(_array_of("string", "number", "boolean"))]
CellArray = LabelArray
NumberMatrix = Annotated[
    list[pl.Series],
    PlainValidator(_columns),
    WithJsonSchema({"type": "array", "items": {"anyOf": [_array_of("number"), {"type": "null"}]}}),
]


def _decode_large(raw: bytes, depth: int = 4) -> Any:
    """Like `from_json`, but Polars reads each long list of numbers: on all cores, and without holding the GIL."""
    if len(raw) < _LARGE or not depth:
        return from_json(raw)
    opening = b"".join(raw[:200].split())[:2]
    if opening.startswith(b"{"):
        members = msgspec.json.decode(raw, type=dict[str, msgspec.Raw])
        return {key: _decode_large(bytes(member), depth - 1) for key, member in members.items()}
    if opening == b"[{" and raw.count(b"{") * 1000 < len(raw):
        return [_decode_large(bytes(item), depth - 1) for item in msgspec.json.decode(raw, type=list[msgspec.Raw])]
    is_flat = opening.startswith(b"[") and opening[1:] in b"-0123456789" and raw.find(b"[", 1) < 0
    if depth == 4 or not is_flat or any(mark in raw for mark in b'"{tfn\n\r\t'):
        return from_json(raw)
    kind = pl.Float64 if any(mark in raw for mark in b".eE") else pl.Int64
    numbers = io.BytesIO(raw[1:-1])
    return pl.read_csv(numbers, has_header=False, eol_char=",", separator=";", schema={"": kind}).to_series()


def parse_json(model: type[Model], body: bytes) -> Model:
    """Raises `MalformedJson`, or Pydantic's `ValidationError`."""
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        given = _decode_large(body)
    except (ValueError, RecursionError, msgspec.DecodeError, pl.exceptions.PolarsError):
        # The plain parser reads what the quick one does not, such as NaN, and says where a fault lies.
        try:
            given = from_json(body)
        except ValueError as error:
            raise MalformedJson(f"The body is not valid JSON: {error}.") from None
    return model.model_validate(given)
