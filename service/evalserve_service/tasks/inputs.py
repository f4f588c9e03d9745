"""A request's columns by their roles, before they are checked. Arrays, tables and stored runs all become this."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, quoted
from evalserve_service.metrics.arrays import Floats
from evalserve_service.schemas.base import Label, ScoreType
from evalserve_service.schemas.predictions import Unscored
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tables.columns import as_numbers

# Squares of larger values overflow.
_LARGEST_VALUE = 1e150


def place_in_data(rows: pl.Series | None, row: int) -> str:
    """For a message. `rows` are the positions in the caller's data, if some were left out."""
    position = row if rows is None else rows[row]
    return f"The row at position {position} (data row {position + 1})"


@dataclass
class Column:
    values: pl.Series
    pointer: str  # where the request holds or names it

    def numbers(self, largest: float = _LARGEST_VALUE) -> Floats:
        """Of a column without gaps."""
        values = self.values
        numbers = (values if values.dtype == pl.Float64 else as_numbers(values, self.pointer)).to_numpy()
        if not -largest <= numbers.min() <= numbers.max() <= largest:
            position = int(np.argmin(np.abs(numbers) <= largest))
            column = f" of the column {quoted(values.name)}" if values.name else ""
            raise InvalidRequest(
                f"Position {position}{column} holds {numbers[position]}. Numbers must lie within ±{largest:g}.",
                self.pointer,
            )
        return numbers


@dataclass
class ModelInput:
    name: str | None
    pointer: str
    scores: Column | None = None
    class_scores: list[Column] = field(default_factory=list)
    predictions: Column | None = None
    threshold: float | OperatingRule | None = None
    score_type: ScoreType | None = None
    lacks_a_column: bool = False
    is_out_of_fold: bool = False
    variance_factor: float = 1.0
    has_unmet_rule: bool = False

    @property
    def score_columns(self) -> list[Column]:
        return [self.scores] if self.scores else self.class_scores


@dataclass
class Inputs:
    labels: Column
    models: list[ModelInput]
    weights: Column | None = None
    groups: Column | None = None
    row_ids: Column | None = None
    queries: Column | None = None
    slices: dict[str, Column] = field(default_factory=dict)
    rows: pl.Series | None = None  # each row's position in the caller's data, unless all are here
    n_dropped: int = 0
    unscored: Unscored = field(default_factory=Unscored)
    mixed: list[Literal["weights", "groups"]] = field(default_factory=list)
    classes: list[Label] | None = None  # those that one-hot rows stand for
    warnings: list[ResultWarning] = field(default_factory=list)

    def outputs(self) -> list[Column]:
        return [column for m in self.models for column in (m.scores, *m.class_scores, m.predictions) if column]

    def columns(self) -> Iterator[Column]:
        of_rows = self.weights, self.groups, self.row_ids, self.queries, *self.slices.values()
        return filter(None, (self.labels, *self.outputs(), *of_rows))
