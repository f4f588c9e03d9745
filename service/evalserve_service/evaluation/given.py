"""The one form in which arrays, columns and stored runs meet, before they are checked."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from evalserve_service.errors import InvalidRequest, pointer_to
from evalserve_service.schemas.evaluation import (
    ArrayOutputs,
    ColumnOutputs,
    EvaluationRequest,
    TableEvaluationRequest,
)
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tables.columns import as_numbers, find_column, rows_where


@dataclass
class Column:
    values: pl.Series
    pointer: str


@dataclass
class GivenModel:
    name: str | None
    pointer: str
    scores: Column | None = None
    class_scores: list[Column] = field(default_factory=list)
    predictions: Column | None = None
    threshold: float | None = None
    score_type: str | None = None
    is_out_of_fold: bool = False


@dataclass
class Given:
    labels: Column
    models: list[GivenModel]
    weights: Column | None = None
    groups: Column | None = None
    row_ids: Column | None = None
    slices: dict[str, Column] = field(default_factory=dict)
    rows: pl.Series | None = None  # each row's position in the caller's data, unless all are here
    n_dropped: int = 0
    warnings: list[ResultWarning] = field(default_factory=list)

    def columns(self) -> Iterator[Column]:
        outputs = [column for m in self.models for column in (m.scores, *m.class_scores, m.predictions)]
        return filter(None, (self.labels, *outputs, self.weights, self.groups, self.row_ids, *self.slices.values()))


def _refuse_outputs_beside_models(request: EvaluationRequest | TableEvaluationRequest) -> None:
    for name in ("scores", "class_scores", "predictions"):
        if request.models and getattr(request, name) is not None:
            raise InvalidRequest(f"With models, {name} belongs inside each model.", f"/{name}")


def slices_from_arrays(request: EvaluationRequest) -> dict[str, Column]:
    return {name: Column(values, pointer_to("slices", name)) for name, values in request.slices.items()}


def given_arrays(request: EvaluationRequest) -> Given:
    def column(values: pl.Series | None, pointer: str) -> Column | None:
        return None if values is None else Column(values, pointer)

    def model(name: str | None, outputs: ArrayOutputs, pointer: str) -> GivenModel:
        return GivenModel(
            name,
            pointer,
            column(outputs.scores, f"{pointer}/scores"),
            [Column(values, f"{pointer}/class_scores") for values in outputs.class_scores or ()],
            column(outputs.predictions, f"{pointer}/predictions"),
            outputs.threshold,
            outputs.score_type,
        )

    if request.labels is None:
        raise InvalidRequest("Send labels, the actual class or value of each row, or name stored runs.", "/labels")
    _refuse_outputs_beside_models(request)
    return Given(
        Column(request.labels, "/labels"),
        [model(each.name, each, f"/models/{i}") for i, each in enumerate(request.models or ())]
        or [model(None, request, "")],
        column(request.weights, "/weights"),
        column(request.groups, "/groups"),
        column(request.row_ids, "/row_ids"),
        slices_from_arrays(request),
    )


def given_columns(request: TableEvaluationRequest, table: pl.DataFrame) -> Given:
    rows = None
    if request.where:
        rows = rows_where(table, request.where).arg_true()

    def cells(name: str, pointer: str) -> Column:
        values = find_column(table, name, pointer)
        return Column(values if rows is None else values.gather(rows), pointer)

    def numbers(name: str, pointer: str) -> Column:
        return Column(as_numbers(cells(name, pointer).values, pointer, rows), pointer)

    def model(name: str | None, outputs: ColumnOutputs, pointer: str) -> GivenModel:
        return GivenModel(
            name,
            pointer,
            None if outputs.scores is None else numbers(outputs.scores, f"{pointer}/scores"),
            [numbers(each, f"{pointer}/class_scores/{i}") for i, each in enumerate(outputs.class_scores or ())],
            None if outputs.predictions is None else cells(outputs.predictions, f"{pointer}/predictions"),
            outputs.threshold,
            outputs.score_type,
        )

    _refuse_outputs_beside_models(request)
    return Given(
        cells(request.labels, "/labels"),
        [model(each.name, each, f"/models/{i}") for i, each in enumerate(request.models or ())]
        or [model(None, request, "")],
        None if request.weights is None else numbers(request.weights, "/weights"),
        None if request.groups is None else cells(request.groups, "/groups"),
        None if request.row_ids is None else cells(request.row_ids, "/row_ids"),
        {name: cells(column, pointer_to("slices", name)) for name, column in request.slices.items()},
        rows,
    )
