"""A request's arrays, or the columns that it names, by their roles."""

from collections.abc import Callable
from typing import Any

import polars as pl

from evalserve_service.errors import InvalidRequest, pointer_to
from evalserve_service.schemas.evaluation import EvaluationRequest, TableEvaluationRequest
from evalserve_service.table import Table
from evalserve_service.tables.columns import as_numbers, find_column, read_named, rows_where
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput

ROW_ROLES = ("labels", "weights", "groups", "row_ids")
MODEL_ROLES = ("scores", "class_scores", "predictions")

# From what the request has for a role, and its pointer, to the column.
Read = Callable[[Any, str], Column]


def _collected(
    request: EvaluationRequest | TableEvaluationRequest, cells: Read, numbers: Read, in_list: str = ""
) -> Inputs:
    """`in_list` is added to the pointer of each of `class_scores`, with its position."""
    for role in MODEL_ROLES:
        if request.models and getattr(request, role) is not None:
            raise InvalidRequest(f"With models, {role} belongs inside each model.", f"/{role}")

    def optional(read: Read, given: Any, pointer: str) -> Column | None:
        return None if given is None else read(given, pointer)

    def model(name: str | None, outputs: Any, pointer: str) -> ModelInput:
        by_class = enumerate(outputs.class_scores or ())
        return ModelInput(
            name,
            pointer,
            optional(numbers, outputs.scores, f"{pointer}/scores"),
            [numbers(each, f"{pointer}/class_scores{in_list.format(i)}") for i, each in by_class],
            optional(cells, outputs.predictions, f"{pointer}/predictions"),
            outputs.threshold,
            outputs.score_type or request.score_type,
        )

    specs: Any = request.models or ()
    return Inputs(
        cells(request.labels, "/labels"),
        [model(each.name, each, f"/models/{i}") for i, each in enumerate(specs)] or [model(None, request, "")],
        optional(numbers, request.weights, "/weights"),
        optional(cells, request.groups, "/groups"),
        optional(cells, request.row_ids, "/row_ids"),
        {name: cells(given, pointer_to("slices", name)) for name, given in request.slices.items()},
    )


def array_inputs(request: EvaluationRequest) -> Inputs:
    if request.labels is None:
        raise InvalidRequest("Send labels, the actual class or value of each row, or name stored runs.", "/labels")
    return _collected(request, Column, Column)


def named_columns(request: TableEvaluationRequest) -> list[str]:
    names = [*(getattr(request, role) for role in ROW_ROLES), *request.slices.values(), *request.where]
    for model in (request, *(request.models or ())):
        names += [model.scores, model.predictions, *(model.class_scores or ())]
    return [name for name in names if name is not None]


def column_inputs(request: TableEvaluationRequest, table: Table) -> Inputs:
    """Only the columns that the request names are read."""
    frame = read_named(table, named_columns(request))
    rows: pl.Series | None = rows_where(frame, request.where).arg_true() if request.where else None

    def cells(name: str, pointer: str) -> Column:
        values = find_column(frame, name, pointer)
        return Column(values if rows is None else values.gather(rows), pointer)

    def numbers(name: str, pointer: str) -> Column:
        return Column(as_numbers(cells(name, pointer).values, pointer, rows), pointer)

    inputs = _collected(request, cells, numbers, in_list="/{}")
    inputs.rows = rows
    return inputs
