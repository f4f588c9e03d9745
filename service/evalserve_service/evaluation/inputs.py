"""A request's arrays, or the columns that it names, by their roles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, pointer_to, quoted
from evalserve_service.labels import as_label_text, label_text, sorted_labels
from evalserve_service.limits import Limits
from evalserve_service.schemas.base import Label
from evalserve_service.schemas.evaluation import ColumnOutputs, EvaluationRequest, TableEvaluationRequest
from evalserve_service.schemas.rows import Slicing
from evalserve_service.table import Table
from evalserve_service.tables.columns import as_numbers, column_type, find_column, read_named, record_fields
from evalserve_service.tables.filters import rows_where
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.slices import slice_columns, slice_values
from evalserve_service.tables.vectors import as_lists, is_vectors, spark_vectors, split_vectors
from evalserve_service.tasks.catalogue import TASKS, named_task
from evalserve_service.tasks.classes import ClassTask
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput
from evalserve_service.tasks.task import ROLES

ROW_ROLES = ("labels", "weights", "groups", "row_ids", "queries")
MODEL_ROLES = ("scores", "class_scores", "predictions", "quantile_predictions")


@dataclass
class _Arrays:
    """From what a request has for a role, and its pointer, to columns."""

    limits: Limits

    def _split(self, matrix: pl.Series, pointer: str) -> list[pl.Series]:
        assert isinstance(matrix.dtype, pl.Array)
        self.limits.check("max_classes", width := matrix.dtype.size, "values in a row", pointer)
        cells = matrix.reshape((-1,))
        return [cells.gather_every(width, place) for place in range(width)]

    def cells(self, given: Any, pointer: str) -> Column:
        return Column(given, pointer)

    def numbers(self, given: Any, pointer: str) -> Column:
        return Column(given, pointer)

    def slice(self, given: Any, pointer: str) -> Column:
        return Column(given, pointer)

    def class_scores(self, given: Any, pointer: str) -> list[Column]:
        return [Column(each, pointer) for each in self._split(given, pointer)]

    def labels(self, given: Any, pointer: str) -> list[pl.Series]:
        """One column, or one for each class."""
        return self._split(given, pointer) if given.dtype == pl.Array else [given]

    def forecasts(self, given: Any, pointer: str) -> list[Column]:
        return self.class_scores(given, pointer)

    def label_sets(self, given: Any, pointer: str) -> Column:
        if not given.dtype.is_nested():
            raise InvalidRequest("Each row must be a list: of 0 and 1 for each label, or of names.", pointer)
        return Column(given, pointer)


@dataclass
class _Columns(_Arrays):
    frame: pl.DataFrame
    rows: pl.Series | None
    has_lists: bool
    n_bytes: int = 0  # of the columns that lists have become

    def _kept(self, values: pl.Series) -> pl.Series:
        return values if self.rows is None else values.gather(self.rows)

    def _fields(self, name: str, pointer: str) -> list[pl.Series]:
        """Of a record with this name, or the places of its Spark vectors. Empty if there is no such record."""
        fields = {field: self._kept(each) for field, each in record_fields(self.frame, name).items()}
        if (vectors := spark_vectors(fields)) is not None:
            return split_vectors(vectors, name, pointer, self.rows, self.limits)
        return [*fields.values()] if len(fields) > 1 else []

    def _several(self, name: str, pointer: str, may_be_text: bool = True) -> list[pl.Series]:
        """The column, or one for each place of the lists that it holds."""
        column = self._kept(find_column(self.frame, name, pointer, may_be_lists=True))
        if is_vectors(column) and (may_be_text or column_type(column.dtype) == "other"):
            return split_vectors(column, column.name, pointer, self.rows, self.limits)
        return [column]

    def cells(self, given: str, pointer: str) -> Column:
        return Column(self._kept(find_column(self.frame, given, pointer)), pointer)

    def slice(self, given: str | Slicing, pointer: str) -> Column:
        return Column(slice_values(self.frame, given, self.rows, pointer, self.limits), pointer)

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
            self.limits.check("max_classes", len(given), "columns", pointer)
            return [self.numbers(name, f"{pointer}/{place}") for place, name in enumerate(given)]
        if len(columns := self._fields(given, pointer) or self._several(given, pointer)) < 2:
            detail = (
                f"Column {quoted(given)} holds one value in a row. Name it as scores, or list a column for each class."
            )
            raise InvalidRequest(detail, pointer)
        self.n_bytes += 8 * len(columns) * len(columns[0])
        check_unpacked(self.n_bytes, self.limits, pointer)
        return [Column(as_numbers(each, pointer, self.rows), pointer) for each in columns]

    def forecasts(self, given: str | list[str], pointer: str) -> list[Column]:
        is_one = isinstance(given, str) and not record_fields(self.frame, given)
        is_one = is_one and not is_vectors(find_column(self.frame, str(given), pointer, may_be_lists=True))
        return [self.numbers(str(given), pointer)] if is_one else self.class_scores(given, pointer)

    def label_sets(self, given: str | list[str], pointer: str) -> Column:
        if isinstance(given, str):
            return Column(
                as_lists(self._kept(find_column(self.frame, given, pointer, True)), pointer, self.rows), pointer
            )
        cells = np.column_stack([column.values.to_numpy() for column in self.class_scores(given, pointer)])
        cells[np.isnan(cells).any(1)] = np.nan
        return Column(pl.Series(", ".join(given)[:40], cells), pointer)

    def labels(self, given: str | list[str], pointer: str) -> list[pl.Series]:
        if not isinstance(given, str):
            raise InvalidRequest("Name one column. Several suit a task with several labels for each row.", pointer)
        column = find_column(self.frame, given, pointer, may_be_lists=True)
        if column.dtype == pl.List(pl.String) and (column.list.len() == 1).all():
            return [self._kept(column.list.first())]
        # Text such as [0, 1] can be the name of a class, so it is one-hot only beside one column of lists.
        forms = r"^\[\s*-?\d*\.[\de-]*\s*\]$" + r"|^\[[\s,0.]*1[\s,0.]*\]$" * self.has_lists
        is_numbers = column.dtype == pl.String and column.head(100).str.contains(forms).all()
        return self._several(given, pointer, may_be_text=is_numbers)


def _by_key(columns: list[Column], classes: Sequence[Label]) -> list[Column]:
    """The fields of a record in the order of the classes that they are named by, if they are."""
    named = {label_text(column.values.name.rpartition(".")[2]): column for column in columns}
    order = list(map(label_text, classes))
    return [named[label] for label in order] if len(columns) == len(order) and set(named) == set(order) else columns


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


def _check_roles(request: EvaluationRequest | TableEvaluationRequest) -> None:
    task, models = named_task(request), [(f"/models/{i}", each) for i, each in enumerate(request.models or ())]
    for pointer, holder in (("", request), *models):
        for role in (role for role in ROLES if role in type(holder).model_fields):
            if getattr(holder, role) is not None and role not in (*task.needs, *task.takes):
                takers = (quoted(each.name) for each in TASKS.values() if role in (*each.needs, *each.takes))
                own = f" A {task.name} task takes {', '.join((*task.needs, *task.takes))}." if request.task else ""
                raise InvalidRequest(f"{role} needs the task {' or '.join(takers)}.{own}", f"{pointer}/{role}")
            if (
                getattr(holder, role) is None
                and role in task.needs
                and (pointer or not models or role not in MODEL_ROLES)
            ):
                whose = f"A {task.name} task needs" if request.task else "Send"
                raise InvalidRequest(
                    f"{whose} {role}{', the actual class or value of each row' * (role == 'labels')}.",
                    f"{pointer}/{role}",
                )


def _collected(request: EvaluationRequest | TableEvaluationRequest, read: _Arrays) -> Inputs:
    _check_roles(request)
    for role in MODEL_ROLES:
        if request.models and getattr(request, role) is not None:
            raise InvalidRequest(f"With models, {role} belongs inside each model.", f"/{role}")
    classes: list[Any] = list(request.classes or ())  # or those that one-hot rows or a record's keys stand for

    def labels(given: Any, pointer: str, actual: Column | None = None) -> Column:
        if named_task(request).has_label_sets:
            classes[:] = classes or (given if isinstance(given, list) and actual is None else ())
            return read.label_sets(given, pointer)
        if len(columns := read.labels(given, pointer)) == 1:
            return Column(columns[0], pointer)
        if request.task and not isinstance(TASKS[request.task], ClassTask):
            raise InvalidRequest(f"Each row holds {len(columns):,} values, where a {request.task} takes one.", pointer)
        if not classes and actual and actual.values.cast(pl.Int64, strict=False).count() < actual.values.count():
            raise InvalidRequest("With text labels, classes must give the order of one-hot predictions.", "/classes")
        classes[:] = classes or range(len(columns))
        return Column(_from_one_hot(columns, pointer, list(map(label_text, classes))), pointer)

    def class_scores(given: Any, pointer: str) -> list[Column]:
        columns = read.class_scores(given, pointer)
        if not isinstance(given, str) or len({column.values.name for column in columns}) == 1:
            return columns
        keys = {label_text(column.values.name.rpartition(".")[2]) for column in columns}
        if (
            not (classes or actual.values.dtype.is_nested())
            and set(as_label_text(actual.values.drop_nulls().unique().head(len(keys) + 1))) <= keys
        ):
            classes[:] = sorted_labels(keys)
        return _by_key(columns, classes)

    def model(name: str | None, outputs: Any, pointer: str) -> ModelInput:
        by_class = [] if outputs.class_scores is None else class_scores(outputs.class_scores, f"{pointer}/class_scores")
        if outputs.quantile_predictions is not None:
            by_class = read.forecasts(outputs.quantile_predictions, f"{pointer}/quantile_predictions")
        return ModelInput(
            name,
            pointer,
            None if outputs.scores is None else read.numbers(outputs.scores, f"{pointer}/scores"),
            by_class,
            None if outputs.predictions is None else labels(outputs.predictions, f"{pointer}/predictions", actual),
            outputs.threshold,
            outputs.score_type or request.score_type,
        )

    actual = Column(pl.Series(), "/labels") if request.labels is None else labels(request.labels, "/labels")
    specs: Any = request.models or ()
    models = [model(each.name, each, f"/models/{i}") for i, each in enumerate(specs)] or [model(None, request, "")]
    if request.labels is None:  # the task has none, and they only count the rows
        first = models[0].score_columns[0]
        actual = Column(pl.zeros(len(first.values), eager=True), first.pointer)
    return Inputs(
        actual,
        models,
        None if request.weights is None else read.numbers(request.weights, "/weights"),
        None if request.groups is None else read.cells(request.groups, "/groups"),
        None if request.row_ids is None else read.cells(request.row_ids, "/row_ids"),
        None if request.queries is None else read.cells(request.queries, "/queries"),
        {name: read.slice(given, pointer_to("slices", name)) for name, given in request.slices.items()},
        classes=classes or None,
    )


def array_inputs(request: EvaluationRequest, limits: Limits) -> Inputs:
    return _collected(request, _Arrays(limits))


def output_width(model: ColumnOutputs) -> int:
    """How many columns of scores it names. One of lists counts once."""
    return max(len(each) if isinstance(each, list) else 1 for each in (getattr(model, role) for role in MODEL_ROLES))


def named_columns(request: TableEvaluationRequest) -> list[str]:
    given = [*(getattr(request, role) for role in ROW_ROLES), list(request.where), request.join and request.join.keys]
    given += map(slice_columns, request.slices.values())
    given += (getattr(model, role) for model in (request, *(request.models or ())) for role in MODEL_ROLES)
    return [name for each in given for name in ([each] if isinstance(each, str) else each or ())]


def column_inputs(request: TableEvaluationRequest, table: Table, limits: Limits) -> Inputs:
    """Only the columns that the request names are read."""
    frame = read_named(table, named_columns(request))
    rows: pl.Series | None = rows_where(frame, request.where).arg_true() if request.where else None
    has_lists = any(isinstance(model.class_scores, str) for model in (request, *(request.models or ())))
    inputs = _collected(request, _Columns(limits, frame, rows, has_lists))
    inputs.rows = table.positions(rows)
    return inputs
