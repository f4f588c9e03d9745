"""A request's columns by their roles, before they are checked. Arrays, tables and stored runs all become this."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from evalserve_service.schemas.base import Better, ScoreType
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.questions import Threshold
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.arrays import Floats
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

    def take(self, rows: pl.Series) -> Self:
        return replace(self, values=self.values.gather(rows))


@dataclass
class Labels(Column):
    """With what the form that they came in says of their classes."""

    classes: list[str] = field(default_factory=list)  # all of them, as one-hot rows or the keys of scores show
    names: list[str] = field(default_factory=list)  # of a column for each class, if they came so
    order: list[str] = field(default_factory=list)  # of an ordered category


@dataclass
class ModelInput:
    name: str | None
    pointer: str
    scores: Column | None = None
    class_scores: list[Column] = field(default_factory=list)
    predictions: Column | None = None
    threshold: Threshold | None = None
    score_type: ScoreType | None = None
    direction: Better | None = None
    lacks_a_column: bool = False
    is_out_of_fold: bool = False
    variance_factor: float = 1.0
    has_unmet_rule: bool = False
    doubt: str | None = None
    proxy: Column | None = None  # a cheap stand-in for `scores`

    @property
    def score_columns(self) -> list[Column]:
        return [self.scores] if self.scores else self.class_scores

    def take(self, rows: pl.Series) -> Self:
        return replace(
            self,
            scores=self.scores and self.scores.take(rows),
            class_scores=[column.take(rows) for column in self.class_scores],
            predictions=self.predictions and self.predictions.take(rows),
            proxy=self.proxy and self.proxy.take(rows),
        )


@dataclass
class Inputs:
    labels: Labels
    models: list[ModelInput]
    weights: Column | None = None
    groups: Column | None = None
    row_ids: Column | None = None
    queries: Column | None = None
    splits: Column | None = None  # the fold of each out-of-fold row
    slices: dict[str, Column] = field(default_factory=dict)  # each an Enum without gaps
    own: dict[str, Column] = field(default_factory=dict)  # the task's
    asked: dict[str, Column] = field(default_factory=dict)  # by the questions; these may have gaps
    proxy: Column | None = None  # a cheap stand-in for `labels`
    is_labelled: Column | None = None  # with proxies
    splitting: dict[str, Column] = field(default_factory=dict)  # what a fit's scheme goes by
    rows: pl.Series | None = None  # each row's position in the caller's data, unless all are here
    is_unmatched: pl.Series | None = None  # the rows that only a joined dataset of labels has
    n_dropped: int = 0
    unscored: "Inputs | None" = None  # the labelled rows that were left out, mostly for lack of a model's output
    unlabelled: "Inputs | None" = None  # the other rows that were left out, if there are slices
    lost_share: float = 0.0  # of such rows that are not at hand
    folds_are_periods: bool = False
    tested_share: float = 1.0
    mixed: list[Literal["weights", "groups"]] = field(default_factory=list)
    warnings: list[ResultWarning] = field(default_factory=list)

    @property
    def n_rows(self) -> int:
        return len(self.labels.values)

    def outputs(self) -> list[Column]:
        return [column for m in self.models for column in (m.scores, *m.class_scores, m.predictions, m.proxy) if column]

    def columns(self) -> Iterator[Column]:
        of_rows = self.weights, self.groups, self.row_ids, self.queries, *self.slices.values(), *self.splitting.values()
        return filter(None, (self.labels, self.proxy, *self.outputs(), *of_rows, *self.own.values()))

    def take(self, rows: pl.Series) -> "Inputs":
        roles = "labels", "weights", "groups", "row_ids", "queries", "splits", "proxy", "is_labelled"
        single = {role: getattr(self, role) for role in roles}
        return replace(
            self,
            **{role: column and column.take(rows) for role, column in single.items()},
            models=[model.take(rows) for model in self.models],
            slices={name: column.take(rows) for name, column in self.slices.items()},
            own={name: column.take(rows) for name, column in self.own.items()},
            asked={name: column.take(rows) for name, column in self.asked.items()},
            splitting={name: column.take(rows) for name, column in self.splitting.items()},
            rows=rows if self.rows is None else self.rows.gather(rows),
            is_unmatched=None,
        )
