"""A request's arrays, or the columns that it names, by their roles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, pointer_to, quoted
from evalserve_service.labels import label_text
from evalserve_service.limits import Limits
from evalserve_service.schemas.evaluation import EvaluationRequest, TableEvaluationRequest
from evalserve_service.table import Table
from evalserve_service.tables.columns import as_numbers, column_type, find_column, read_named, record_fields, rows_where
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.vectors import is_vectors, spark_vectors, split_vectors
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput

ROW_ROLES = ("labels", "weights", "groups", "row_ids")
MODEL_ROLES = ("scores", "class_scores", "predictions")


class _Arrays:
    """From what a request has for a role, and its pointer, to columns."""

    def cells(self, given: Any, pointer: str) -> Column:
        return Column(given, pointer)

    def numbers(self, given: Any, pointer: str) -> Column:
        return Column(given, pointer)

    def class_scores(self, given: Any, pointer: str) -> list[Column]:
        return [Column(each, pointer) for each in given]

    def labels(self, given: Any, pointer: str) -> list[pl.Series]:
        """One column, or one for each class."""
        return [given.arr.get(i) for i in range(given.dtype.size)] if given.dtype == pl.Array else [given]


@dataclass
class _Columns(_Arrays):
    frame: pl.DataFrame
    rows: pl.Series | None
    limits: Limits
    has_lists: bool
    n_bytes: int = 0  # of the columns that lists have become

    def _kept(self, values: pl.Series) -> pl.Series:
        return values if self.rows is None else values.gather(self.rows)

    def _several(self, name: str, pointer: str, may_be_text: bool = True) -> list[pl.Series]:
        """The column, or one for each place of the lists, vectors or records that it holds."""
        if fields := {field: self._kept(each) for field, each in record_fields(self.frame, name).items()}:
            vectors = spark_vectors(fields)
            return (
                [*fields.values()] if vectors is None else split_vectors(vectors, name, pointer, self.rows, self.limits)
            )
        column = self._kept(find_column(self.frame, name, pointer, may_be_lists=True))
        if is_vectors(column) and (may_be_text or column_type(column.dtype) == "other"):
            return split_vectors(column, column.name, pointer, self.rows, self.limits)
        return [column]

    def cells(self, given: str, pointer: str) -> Column:
        return Column(self._kept(find_column(self.frame, given, pointer)), pointer)

    def numbers(self, given: str, pointer: str) -> Column:
        first, *others = self._several(given, pointer)
        if others:
            fix = " Name it as class_scores." if pointer.endswith("/scores") else ""
            raise InvalidRequest(
                f"Column {quoted(given)} holds {1 + len(others):,} values in a row, not one.{fix}", pointer
            )
        return Column(as_numbers(first, pointer, self.rows), pointer)

    def class_scores(self, given: str | list[str], pointer: str) -> list[Column]:
        if not isinstance(given, str):
            return [self.numbers(name, f"{pointer}/{place}") for place, name in enumerate(given)]
        if len(columns := self._several(given, pointer)) < 2:
            detail = (
                f"Column {quoted(given)} holds one value in a row. Name it as scores, or list a column for each class."
            )
            raise InvalidRequest(detail, pointer)
        self.n_bytes += 8 * len(columns) * len(columns[0])
        check_unpacked(self.n_bytes, self.limits)
        return [Column(as_numbers(each, pointer, self.rows), pointer) for each in columns]

    def labels(self, given: str, pointer: str) -> list[pl.Series]:
        first = find_column(self.frame, given, pointer, may_be_lists=True).head(100).drop_nulls()
        is_one_hot = first.dtype == pl.String and first.str.contains(r"^\[[\s,0.]*1[\s,0.]*\]$").all()
        return self._several(given, pointer, may_be_text=is_one_hot and self.has_lists)


def _from_one_hot(columns: Sequence[pl.Series], pointer: str, classes: Sequence[str]) -> pl.Series:
    if len(columns) != len(classes):
        raise InvalidRequest(
            f"Each row holds {len(columns):,} values, but there are {len(classes):,} classes.", pointer
        )
    matrix = np.array([column.to_numpy() for column in columns])
    is_gap = np.isnan(matrix).all(0)
    if (is_bad := ~is_gap & ~(((matrix == 1).sum(0) == 1) & ((matrix != 0).sum(0) == 1))).any():
        position = int(is_bad.argmax())
        fix = " Send probabilities as class_scores." if pointer.endswith("/predictions") else ""
        raise InvalidRequest(
            f"Position {position} holds {quoted(matrix[:, position].tolist())}, "
            f"but a one-hot row has one 1, and else 0.{fix}",
            pointer,
        )
    codes = pl.Series(columns[0].name, matrix.argmax(0)).set(pl.Series(is_gap), None)
    return pl.Series(codes.name, classes).gather(codes)


def _collected(request: EvaluationRequest | TableEvaluationRequest, read: _Arrays) -> Inputs:
    for role in MODEL_ROLES:
        if request.models and getattr(request, role) is not None:
            raise InvalidRequest(f"With models, {role} belongs inside each model.", f"/{role}")
    implied: list[Any] = []

    def labels(given: Any, pointer: str) -> Column:
        if len(columns := read.labels(given, pointer)) == 1:
            return Column(columns[0], pointer)
        implied[:] = request.classes or implied or range(len(columns))
        return Column(_from_one_hot(columns, pointer, list(map(label_text, implied))), pointer)

    def model(name: str | None, outputs: Any, pointer: str) -> ModelInput:
        return ModelInput(
            name,
            pointer,
            None if outputs.scores is None else read.numbers(outputs.scores, f"{pointer}/scores"),
            [] if outputs.class_scores is None else read.class_scores(outputs.class_scores, f"{pointer}/class_scores"),
            None if outputs.predictions is None else labels(outputs.predictions, f"{pointer}/predictions"),
            outputs.threshold,
            outputs.score_type or request.score_type,
        )

    specs: Any = request.models or ()
    return Inputs(
        labels(request.labels, "/labels"),
        [model(each.name, each, f"/models/{i}") for i, each in enumerate(specs)] or [model(None, request, "")],
        None if request.weights is None else read.numbers(request.weights, "/weights"),
        None if request.groups is None else read.cells(request.groups, "/groups"),
        None if request.row_ids is None else read.cells(request.row_ids, "/row_ids"),
        {name: read.cells(given, pointer_to("slices", name)) for name, given in request.slices.items()},
        classes=implied or None,
    )


def array_inputs(request: EvaluationRequest) -> Inputs:
    if request.labels is None:
        raise InvalidRequest("Send labels, the actual class or value of each row, or name stored runs.", "/labels")
    return _collected(request, _Arrays())


def named_columns(request: TableEvaluationRequest) -> list[str]:
    names = [*(getattr(request, role) for role in ROW_ROLES), *request.slices.values(), *request.where]
    for model in (request, *(request.models or ())):
        by_class = [model.class_scores] if isinstance(model.class_scores, str) else model.class_scores or ()
        names += [model.scores, model.predictions, *by_class]
    return [name for name in names if name is not None]


def column_inputs(request: TableEvaluationRequest, table: Table, limits: Limits) -> Inputs:
    """Only the columns that the request names are read."""
    frame = read_named(table, named_columns(request))
    rows: pl.Series | None = rows_where(frame, request.where).arg_true() if request.where else None
    # Text such as [0, 1] can be the name of a class, so it is one-hot only beside one column of lists.
    has_lists = any(isinstance(model.class_scores, str) for model in (request, *(request.models or ())))
    inputs = _collected(request, _Columns(frame, rows, limits, has_lists))
    inputs.rows = rows
    return inputs
