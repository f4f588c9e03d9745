"""What all requests and all answers have in common."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal, Self, cast, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, InitErrorDetails, PydanticCustomError

from evalserve_service.schemas.errors import did_you_mean, quoted
from evalserve_service.schemas.faults import MOST_FAULTS, MustBe
from evalserve_service.schemas.labels import as_number, label_text
from evalserve_service.statistics.arrays import ScoreType as ScoreType

Better = Literal["higher", "lower"]
Verdict = Literal["pass", "inconclusive", "fail"]
Label = Annotated[bool | int | float | str, MustBe("text, a finite number, true or false")]

# Postgres stores no NUL in text.
_NO_NUL = r"^[^\x00]*$"
Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=200, pattern=_NO_NUL),
    MustBe("text of 1 to 200 characters, without NUL"),
]
TagValue = Annotated[
    str, StringConstraints(max_length=500, pattern=_NO_NUL), MustBe("text of up to 500 characters, without NUL")
]
MOST_TAGS = 50
_FIRST_TIMESTAMP = 10**8  # in 1973. A smaller number is a year, a month or a spreadsheet's day
Share = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

_IN_SCIKIT_LEARN = {
    "y_true": "labels",
    "y_score": "scores",
    "y_prob": "scores",
    "y_proba": "scores",
    "y_pred": "predictions",
    "sample_weight": "weights",
    "pos_label": "positive_label",
    "random_state": "seed",
    "n_splits": "folds",
    "scoring": "metric",
    "param_grid": "grid",
    "param_name": "param",
    "param_range": "values",
}


def _compact_date(given: object) -> object:
    """Pydantic would take 20270101, as text or as a number, for seconds since 1970."""
    if isinstance(given, bool) or not isinstance(given, int | float | str):
        return given
    digits = label_text(given)
    if found := re.fullmatch(r"(\d{8})|((?:19|20)\d{6})((?:\d\d){1,3})", digits):
        with suppress(ValueError):
            return datetime.fromisoformat(found[1] or f"{found[2]}T{found[3]}")
    if (number := as_number(digits)) is not None and abs(number) < _FIRST_TIMESTAMP:
        raise ValueError("must be a time such as 2026-01-31 or 2026-01-31T12:00:00Z")
    return given


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:  # "the beginning of time" in some zone
        return (datetime.min if moment.year == 1 else datetime.max).replace(tzinfo=UTC)


Moment = Annotated[datetime, BeforeValidator(_compact_date), AfterValidator(_in_utc)]


def object_or(model: type[BaseModel], other: Any) -> BeforeValidator:
    """For a field that takes an object or something else. A union would complain once for each of its sides."""
    adapter: TypeAdapter[Any] = TypeAdapter(other, config=ConfigDict(allow_inf_nan=False))
    return BeforeValidator(
        lambda given: model.model_validate(given) if isinstance(given, dict | model) else adapter.validate_python(given)
    )


def example(*others: dict[str, Any], **request: Any) -> ConfigDict:
    """Requests that succeed as they stand, for /docs."""
    return ConfigDict(json_schema_extra={"examples": [request, *others]})


def _stop_at_first_fault(schema: Any) -> None:
    """In each list and map. An error takes far more memory than the item that causes it."""
    if isinstance(schema, dict) and schema.get("type") in ("list", "dict"):
        schema["fail_fast"] = True
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list | tuple) else ():
        _stop_at_first_fault(part)


@cache
def _names_of(model: type[BaseModel]) -> Collection[str]:
    """As a caller writes them."""
    return dict.fromkeys(field.alias or name for name, field in model.model_fields.items())


def _fields_within(annotation: Any) -> Collection[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return _names_of(annotation)
    return [name for part in get_args(annotation) for name in _fields_within(part)]


class Request(BaseModel):
    """Unknown fields are refused, and null stands for the default."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, serialize_by_alias=True
    )
    null_is_default: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # Raised before all else, as a misspelt field would also be a missing one.
        if unknown := list(islice((key for key in given if key not in _names_of(cls)), MOST_FAULTS)):
            faults = [
                InitErrorDetails(type=PydanticCustomError("extra_forbidden", cls._unknown(key)), loc=(key,), input=None)
                for key in unknown
            ]
            raise ValidationError.from_exception_data(cls.__name__, faults)
        return {key: value for key, value in given.items() if value is not None or not cls.null_is_default}

    @classmethod
    def _unknown(cls, name: str) -> str:
        holders = (own for own, field in cls.model_fields.items() if name in _fields_within(field.annotation))
        if holder := next(holders, None):
            return f"unknown field {name!r}. It belongs inside {holder}."
        hint = did_you_mean(_IN_SCIKIT_LEARN.get(name, name), _names_of(cls))
        return f"unknown field {quoted(name)}.{hint or ' /docs lists the fields.'}"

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
    tags: Annotated[dict[Name, TagValue], Field(max_length=MOST_TAGS)] = {}
    """Key-value pairs of text, for filtering the list of runs."""
    as_of: Moment | None = None
    """The time that the data refers to. A time without an offset is in UTC. The default is the time when the run is
    created."""


class Answer(BaseModel):
    """Every field of an answer is always there, null where it does not apply."""

    model_config = ConfigDict(
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )


class FieldError(Answer):
    pointer: str
    """The place of the error in the request, as a JSON Pointer."""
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


def joined(name: str, bases: Sequence[type[BaseModel]], **fields: Any) -> Any:
    """A model that is put together as the program starts. A class that extends it lists it first among its bases."""
    # The search for docstrings in a class without a source would add over a second to each start.
    return create_model(name, __base__=tuple(bases), __cls_kwargs__={"use_attribute_docstrings": False}, **fields)
