"""How a request picks, joins and slices the rows of a table."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evalserve_service.schemas.base import Label, Name, Request, object_or
from evalserve_service.schemas.faults import MustBe

Period = Literal["hour", "day", "week", "month"]
End = Annotated[int | float | str, MustBe("a number, or a time such as 2026-01-31")]


class Range(Request):
    """A range of numbers or times. A time without an offset is in UTC."""

    start: End | None = Field(None, alias="from")
    """The start of the range (inclusive)."""
    before: End | None = None
    """The end of the range (exclusive)."""

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.start is None and self.before is None:
            raise ValueError("a range needs from, before or both")
        return self


class Join(Request):
    """Adds another dataset's columns to each row, matched by key. A row without a match gets missing values in those
    columns."""

    dataset: Name
    on: Annotated[
        str | Annotated[list[str], Field(min_length=1, max_length=10)], MustBe("a column's name, or 1 to 10 of them")
    ]
    """The join key: one or more columns that both tables have."""
    keep: Literal["last"] | None = None
    """What to do if a key is repeated in the other dataset. `last` takes the key's latest row. By default a repeated
    key is an error."""
    how: Literal["full", "left"] = "full"
    """What to do with the other dataset's unmatched rows, when that dataset holds the labels. `full` counts them as
    rows without a model output. `left` leaves them out. In a ranking it leaves out only whole queries."""
    fill: Annotated[dict[str, Label], Field(max_length=1000)] = {}
    """The value that each named column gets in rows without a match. Use it when the other dataset lists only the
    positives, for example."""

    @property
    def keys(self) -> list[str]:
        return [self.on] if isinstance(self.on, str) else self.on


class Slicing(Request):
    """How a slice gets its values."""

    column: str | None = None
    columns: Annotated[list[str], Field(min_length=1, max_length=10)] | None = None
    """Several columns to combine. The slice has one value for each combination, as in `f, north`."""
    edges: Annotated[list[float], Field(min_length=1, max_length=1000)] | None = None
    """The bin edges for a numeric column. A value equal to an edge goes in the bin above it."""
    quantiles: Annotated[int, Field(ge=2, le=1000)] | None = None
    """The number of bins for a numeric column. The bins have equal numbers of rows, as far as ties allow."""
    every: Period | None = None
    """The period by which to group a time column, in UTC. A week starts on Monday."""

    @model_validator(mode="after")
    def _is_one_form(self) -> Self:
        if (self.column is None) == (self.columns is None):
            raise ValueError("a slice needs exactly one of column and columns")
        if sum(each is not None for each in (self.edges, self.quantiles, self.every, self.columns)) > 1:
            raise ValueError("a slice takes only one of columns, edges, quantiles and every")
        if any(low >= high for low, high in pairwise(self.edges or ())):
            raise ValueError("edges must rise")
        return self

    @property
    def names(self) -> list[str]:
        return self.columns or [str(self.column)]


_VALUES = Annotated[list[Label | None], Field(fail_fast=True)]
Where = dict[str, Annotated[list[Label | None] | Range, object_or(Range, _VALUES)]]
Slices = dict[
    Name, Annotated[str | Slicing, object_or(Slicing, Annotated[str, MustBe("a column's name, or an object")])]
]
