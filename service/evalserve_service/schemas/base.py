"""What all requests and all answers have in common."""

import json
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    StringConstraints,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from evalserve_service.metrics.arrays import ScoreType as ScoreType

TaskName = Literal["binary", "multiclass", "regression"]
Verdict = Literal["pass", "inconclusive", "fail"]
Label = bool | int | float | str

MOST_FAULTS = 10  # that an answer names

# Postgres stores no NUL in text.
_NO_NUL = r"^[^\x00]*$"
Name = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=_NO_NUL)]
TagValue = Annotated[str, StringConstraints(max_length=500, pattern=_NO_NUL)]
Share = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


def example(**request: Any) -> ConfigDict:
    """A request that succeeds as it stands, for /docs."""
    return ConfigDict(json_schema_extra={"examples": [request]})


def _stop_at_first_fault(schema: Any) -> None:
    """In each list and map. An error takes far more memory than the item that causes it."""
    if isinstance(schema, dict) and schema.get("type") in ("list", "dict"):
        schema["fail_fast"] = True
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list | tuple) else ():
        _stop_at_first_fault(part)


class Request(BaseModel):
    """Unknown fields are refused, and null stands for the default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = cls.model_fields
        unknown = set(islice((key for key in given if key not in known), MOST_FAULTS))
        return {key: value for key, value in given.items() if key in unknown or (key in known and value is not None)}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler, /) -> CoreSchema:
        schema = handler(source)
        _stop_at_first_fault(handler.resolve_ref_schema(schema))
        return schema

    @classmethod
    def taken_from(cls, request: BaseModel, **changes: Any) -> Self:
        """The fields that a checked request shares with this type, as they are."""
        shared = {name: value for name, value in vars(request).items() if name in cls.model_fields}
        return cast(Self, cls.model_construct(**shared | changes))

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        schema = handler(core_schema)
        model = handler.resolve_ref_schema(schema)
        for name, field in model.get("properties", {}).items():
            # Client generators take a field with a default for a required one, or refuse its route.
            if isinstance(default := field.pop("default", None), int | float | str):
                field["description"] = f"{field.get('description', '')} Default: {json.dumps(default)}.".strip()
            if name not in model.get("required", ()) and {"type": "null"} not in field.get("anyOf", ()):
                notes = {key: field.pop(key) for key in ("title", "description", "examples") if key in field}
                model["properties"][name] = {"anyOf": [*field.get("anyOf", [field]), {"type": "null"}], **notes}
        return schema


class RunRequest(Request):
    name: Name | None = None
    """A name to find the run by."""
    tags: Annotated[dict[Name, TagValue], Field(max_length=50)] = {}
    """Text to text, for filtering the list of runs."""


class Answer(BaseModel):
    """Every field of an answer is always there, null where it does not apply."""

    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class FieldError(Answer):
    pointer: str
    """Where in the request, as a JSON Pointer."""
    detail: str


class Problem(Answer):
    """A problem document (RFC 9457)."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str
    errors: list[FieldError] = []

    @classmethod
    def of(cls, status: int, code: str, detail: str) -> Self:
        """With the type about:blank, the title must be the status's phrase."""
        return cls(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)
