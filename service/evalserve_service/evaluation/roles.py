"""A request's arrays, or the columns that it names, by their roles."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from evalserve_service.evaluation.readers import ArrayReader, ColumnReader
from evalserve_service.evaluation.requests import ColumnOutputs, EvaluationRequest, TableEvaluationRequest
from evalserve_service.questions.catalogue import asked_columns
from evalserve_service.schemas.errors import InvalidRequest, pointer_to, quoted
from evalserve_service.schemas.labels import as_label_text, label_text, sorted_labels
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.columns import (
    meant_columns,
    read_named,
)
from evalserve_service.tables.filters import rows_where
from evalserve_service.tables.slices import slice_columns
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import OWN_COLUMNS, OWN_OUTPUTS, ROLES, TASKS, named_task
from evalserve_service.tasks.classes.task import ClassTask
from evalserve_service.tasks.inputs import Column, Inputs, Labels, ModelInput
from evalserve_service.tasks.names import class_places

ROW_ROLES = ("labels", "proxy_labels", "weights", "groups", "row_ids", "queries", *OWN_COLUMNS)
MODEL_ROLES = ("scores", "class_scores", "predictions", "proxy_scores", *OWN_OUTPUTS)

AnyRequest = EvaluationRequest | TableEvaluationRequest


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
            f"Position {position} holds {quoted(matrix[:, position].tolist())}, but a one-hot row must have a single "
            f"1, and 0 elsewhere.{fix}",
            pointer,
        )
    codes = pl.Series(columns[0].name, matrix.argmax(0)).set(pl.Series(is_gap), None)
    return pl.Series(codes.name, classes).gather(codes)


def check_roles(request: AnyRequest) -> None:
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


def _in_order(columns: list[Column], actual: Labels | None, stated: list[str]) -> list[Column]:
    """Columns of 0 and 1 for each class, in the order of the classes."""
    classes = stated or (actual.classes if actual else [])
    places = class_places(columns, classes, bool(stated), actual.names if actual else ()) if classes else None
    return [columns[place] for place in places] if places else columns


def _label_sets(given: Any, pointer: str, read: ArrayReader, actual: Labels | None, stated: list[str]) -> Labels:
    found = read.label_sets(given, pointer, stated or (actual.classes if actual else ()))
    if isinstance(found, Column):
        return Labels(found.values, pointer)
    columns = _in_order(found, actual, stated)
    names, cells = [each.values.name for each in columns], np.column_stack([each.values.to_numpy() for each in columns])
    cells[np.isnan(cells).any(1)] = np.nan
    return Labels(pl.Series(", ".join(names)[:40], cells), pointer, list(map(label_text, names)), names)


def _labels(given: Any, pointer: str, request: AnyRequest, read: ArrayReader, actual: Labels | None = None) -> Labels:
    """The labels or, beside those `actual` ones, a model's predictions."""
    stated = list(map(label_text, request.classes or ()))
    if named_task(request).has_label_sets:
        return _label_sets(given, pointer, read, actual, stated)
    if len(columns := read.labels(given, pointer)) == 1:
        return Labels(columns[0], pointer, order=read.order_of(columns[0]))
    if request.task and not isinstance(TASKS[request.task], ClassTask):
        raise InvalidRequest(f"Each row holds {len(columns):,} values, where a {request.task} takes one.", pointer)
    flags, numbers = [Column(each, pointer) for each in columns], list(map(str, range(len(columns))))
    if actual and not stated:
        actual.classes = actual.classes or _keys_as_classes(flags, actual)
        if not actual.classes and actual.values.cast(pl.Int64, strict=False).count() < actual.values.count():
            raise InvalidRequest("With text labels, classes must give the order of one-hot predictions.", "/classes")
        actual.classes = actual.classes or numbers
    # Named one-hot labels count from 0 as others do, unless their names are those very numbers.
    columns = [each.values for each in _in_order(flags, actual or Labels(columns[0], pointer, numbers), stated)]
    classes = stated or (actual.classes if actual else numbers)
    return Labels(_from_one_hot(columns, pointer, classes), pointer, classes, [each.name for each in columns])


def _keys_as_classes(columns: Sequence[Column], actual: Labels) -> list[str]:
    """The keys of a record, if the labels are among them. So they may name classes that no row has."""
    keys = {label_text(column.values.name.rpartition(".")[2]) for column in columns}
    if len(keys) < len(columns) or columns[0].pointer != columns[-1].pointer or actual.values.dtype.is_nested():
        return []
    held = as_label_text(actual.values.drop_nulls().unique().head(len(keys) + 1))
    return sorted_labels(keys) if set(held) <= keys else []


def _model(
    name: str | None, outputs: Any, pointer: str, request: AnyRequest, read: ArrayReader, actual: Labels
) -> ModelInput:
    model = ModelInput(name, pointer, threshold=outputs.threshold)
    model.score_type, model.direction = outputs.score_type or request.score_type, outputs.direction or request.direction
    if outputs.class_scores is not None:
        model.class_scores = read.class_scores(outputs.class_scores, f"{pointer}/class_scores")
        if not (request.classes or actual.classes):
            actual.classes = _keys_as_classes(model.class_scores, actual)
    for role in (role for role in OWN_OUTPUTS if getattr(outputs, role) is not None):
        model.class_scores = read.forecasts(getattr(outputs, role), f"{pointer}/{role}")
    as_scores = partial(named_task(request).as_scores, options=request)
    if outputs.scores is not None:
        model.scores = read.numbers(outputs.scores, f"{pointer}/scores", as_scores)
    if outputs.proxy_scores is not None:
        model.proxy = read.numbers(outputs.proxy_scores, f"{pointer}/proxy_scores", as_scores)
    if outputs.predictions is not None:
        model.predictions = _labels(outputs.predictions, f"{pointer}/predictions", request, read, actual)
    return model


def read_slices(request: AnyRequest, read: ArrayReader) -> dict[str, Column]:
    return {
        name: read.slice(given, pointer_to("slices", name), name in request.exact_slices)
        for name, given in request.slices.items()
    }


def _collected(request: AnyRequest, read: ArrayReader) -> Inputs:
    check_roles(request)
    for role in MODEL_ROLES:
        if request.models and getattr(request, role) is not None:
            raise InvalidRequest(f"With models, {role} belongs inside each model.", f"/{role}")
    has_labels = request.labels is not None
    actual = _labels(request.labels, "/labels", request, read) if has_labels else Labels(pl.Series(), "/labels")
    given: Sequence[Any] = request.models or ()
    specs = [(each.name, each, f"/models/{i}") for i, each in enumerate(given)]
    models = [
        _model(name, own, pointer, request, read, actual) for name, own, pointer in specs or [(None, request, "")]
    ]
    if not has_labels:  # the task has none, and they only count the rows
        first = models[0].score_columns[0]
        actual = Labels(pl.zeros(len(first.values), eager=True), first.pointer)
    return Inputs(
        actual,
        models,
        None if request.weights is None else read.numbers(request.weights, "/weights"),
        None if request.groups is None else read.keys(request.groups, "/groups"),
        None if request.row_ids is None else read.keys(request.row_ids, "/row_ids"),
        None if request.queries is None else read.keys(request.queries, "/queries"),
        slices=read_slices(request, read),
        asked={name: read.cells(*each) for name, each in asked_columns(request).items()},
        proxy=None
        if request.proxy_labels is None
        else _labels(request.proxy_labels, "/proxy_labels", request, read, actual),
        own={
            name: read.numbers(each, f"/{name}") for name in OWN_COLUMNS if (each := getattr(request, name)) is not None
        },
    )


def array_inputs(request: EvaluationRequest, limits: Limits) -> Inputs:
    return _collected(request, ArrayReader(limits))


def output_width(model: ColumnOutputs) -> int:
    """How many columns of scores it names. One of lists counts once."""
    return max(len(each) if isinstance(each, list) else 1 for each in (getattr(model, role) for role in MODEL_ROLES))


def column_names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _named_outputs(request: TableEvaluationRequest) -> Iterator[tuple[str, str]]:
    """Each column's name, and its pointer."""
    for pointer, model in (("", request), *((f"/models/{i}", each) for i, each in enumerate(request.models or ()))):
        yield from ((name, f"{pointer}/{role}") for role in MODEL_ROLES for name in column_names(getattr(model, role)))


def output_names(request: TableEvaluationRequest) -> list[str]:
    return [name for name, _ in _named_outputs(request)]


def named_columns(request: TableEvaluationRequest) -> list[str]:
    given = [
        *(getattr(request, role) for role in ROW_ROLES),
        list(request.where),
        list(asked_columns(request)),
        request.join.keys if request.join else [],
    ]
    given += map(slice_columns, request.slices.values())
    return [name for each in given for name in column_names(each)] + output_names(request)


def _refuse_labels_as_output(request: TableEvaluationRequest, frame: pl.DataFrame) -> None:
    own = set(meant_columns(frame.columns, column_names(request.labels)) or ())
    for name, pointer in _named_outputs(request):
        if same := own.intersection(meant_columns(frame.columns, [name]) or ()):
            detail = f"The column {quoted(min(same))} holds the labels. Name the column of the model's output."
            raise InvalidRequest(detail, pointer)


def frame_inputs(
    request: TableEvaluationRequest,
    frame: pl.DataFrame,
    rows: pl.Series | None,
    limits: Limits,
    is_absent: Callable[[str], pl.Series] | None = None,
) -> Inputs:
    """Of these `rows` of the named columns, or of all."""
    has_lists = any(isinstance(model.class_scores, str) for model in (request, *(request.models or ())))
    inputs = _collected(request, ColumnReader(limits, frame, rows, has_lists, is_absent))
    _refuse_labels_as_output(request, frame)
    return inputs


def column_inputs(request: TableEvaluationRequest, table: Table, limits: Limits) -> Inputs:
    """Only the columns that the request names are read."""
    frame = read_named(table, named_columns(request))
    rows: pl.Series | None = rows_where(frame, request.where).arg_true() if request.where else None
    inputs = frame_inputs(request, frame, rows, limits)
    if (watched := named_task(request).watches) and set(watched) <= set(table.columns):
        named_task(request).check_table(table.read(watched) if rows is None else table.read(watched)[rows], request)
    inputs.rows = table.positions(rows)
    return inputs
