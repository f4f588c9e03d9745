"""From a JSON body to a checked request."""

import codecs
import io
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import polars as pl
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from evalserve_service.schemas.errors import ServiceError
from evalserve_service.schemas.faults import MOST_FAULTS, refusal_of
from evalserve_service.schemas.labels import EXACT_BELOW
from evalserve_service.schemas.shapes import shape_at

Model = TypeVar("Model", bound=BaseModel)

_LARGE = 200_000
_OF_SHAPE = ("model_type", "model_attributes_type", "dict_type", "list_type", "missing")


class MalformedJson(ServiceError):
    code = "malformed_json"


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
    read = pl.read_csv(numbers, has_header=False, eol_char=",", separator=";", schema={"": kind}).to_series()
    may_have_lost_digits = kind == pl.Float64 and max(-read.to_numpy().min(), read.to_numpy().max()) >= EXACT_BELOW
    return from_json(raw) if may_have_lost_digits else read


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
            hint = " It is gzipped, so send Content-Encoding: gzip." if body.startswith(b"\x1f\x8b") else ""
            raise MalformedJson(f"The body is not valid JSON: {error}.{hint}") from None
    return model.model_validate(given)


def checked(validate: Callable[[], Model], model: type[Model] | None = None) -> Model:
    """With the `model` that is validated, a refusal shows the shape that a field should have had."""
    try:
        return validate()
    except ValidationError as error:
        faults: list[Any] = error.errors(include_url=False, include_context=False)
        for fault in faults[:MOST_FAULTS] if model else ():
            fault["shape"] = fault["type"] in _OF_SHAPE and model and shape_at(model, fault["loc"])
        raise refusal_of(faults) from None
