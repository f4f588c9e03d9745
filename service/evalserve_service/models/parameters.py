"""Typed parameters of models and of preprocessing steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from evalserve_service.schemas.errors import quoted
from evalserve_service.schemas.faults import in_plain_words

Params = dict[str, Any]

Count = Annotated[int, Field(ge=1, le=1_000_000)]
AtLeastTwo = Annotated[int, Field(ge=2, le=1_000_000)]
Positive = Annotated[float, Field(gt=0, le=1e15)]
NonNegative = Annotated[float, Field(ge=0, le=1e15)]
UnitRange = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]
ProperFraction = Annotated[float, Field(gt=0, lt=1)]


def whole(least: int, most: int) -> object:
    return Annotated[int, Field(ge=least, le=most)]


class BadParameter(Exception):
    def __init__(self, name: str, detail: str) -> None:
        super().__init__(detail)
        self.name = name
        self.detail = detail


@dataclass(frozen=True)
class Param:
    type: Any
    default: Any
    description: str
    simpler: Literal["lower", "higher"] | None = None  # which values give the simpler model

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.type, config=ConfigDict(strict=True, allow_inf_nan=False))

    def checked(self, name: str, value: Any) -> Any:
        """Null stands for the default."""
        if value is None:
            return self.default
        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            wanted = dict.fromkeys(in_plain_words(each).removeprefix("must be ") for each in error.errors()[:4])
            words = ", or ".join(each.removesuffix(".") for each in wanted)
            words = words if words.startswith("must ") else f"must be {words}"
            is_several = isinstance(value, list) and self._adapter.json_schema().get("type") != "array"
            hint = " To try several values, list them in search.grid." if is_several else ""
            raise BadParameter(
                name, f"{name} is {quoted(value)}, but {words}{'' if words.endswith('?') else '.'}{hint}"
            ) from None

    def json_schema(self) -> dict[str, Any]:
        schema = self._adapter.json_schema()
        if self.default is None:
            schema = {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}
        return {**schema, "default": self.default, "description": self.description}


STOPPING = {
    "early_stopping": Param(bool, False, "Whether to stop training when the validation loss no longer improves."),
    "validation_fraction": Param(ProperFraction, 0.1, "The share of training rows held out for `early_stopping`."),
    "n_iter_no_change": Param(
        Count, 10, "The number of rounds without improvement before `early_stopping` stops training."
    ),
}


def json_schema(params: Mapping[str, Param]) -> dict[str, Any]:
    properties = {name: param.json_schema() for name, param in params.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}


@dataclass(frozen=True)
class Shape:
    """What the fits will be given: the fewest training rows, and the features that reach this stage."""

    rows: int
    width: int
    classify: bool
    outputs: int = 1  # the classes, if there are over two
