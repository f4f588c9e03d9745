"""The first two passes: one checks the rows and settles the plan, and one encodes them by it.

The checks of a request look at whole columns: which labels occur, whether all scores lie in [0, 1]. So each part hands
in its witnesses, the few rows that could sway such a check, and the usual checks run on those of all parts.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, NoRowLeft
from evalserve_service.evaluation.accept import accept_inputs
from evalserve_service.evaluation.inputs import column_inputs
from evalserve_service.evaluation.plan import EvaluationPlan
from evalserve_service.evaluation.questions import check_curve_points
from evalserve_service.evaluation.rows import lacking_outputs, settle_missing
from evalserve_service.evaluation.unscored import Tally
from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Floats
from evalserve_service.schemas.evaluation import TableEvaluationRequest
from evalserve_service.store.packed_tables import pack_table, unpack_table
from evalserve_service.table import Table
from evalserve_service.tables.slices import as_slice, in_order
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.classes import LARGEST_SCORE, score_type_of
from evalserve_service.tasks.inputs import Inputs, ModelInput

_FIRST_ROWS = 100


class Survey(msgspec.Struct):
    witnesses: bytes = b""
    n_kept: int = 0
    n_dropped: int = 0
    tally: Tally = msgspec.field(default_factory=Tally)


class Settled(msgspec.Struct):
    """What the survey of all rows has decided."""

    plan: bytes
    shown: dict[str, Any]
    no_rows: bytes  # the table of predictions, with each slice as an Enum of all its values
    n_rows: int


def _first_of_each(values: pl.Series, most: int) -> Any:
    """One more than `most` is enough for a refusal, and spares hashing all values of a regression."""
    rows = values.head(10 * most).arg_unique()
    if len(rows) <= most and values.dtype == pl.Boolean:
        return [values.arg_min(), values.arg_max()]
    return (rows if len(rows) > most else values.arg_unique()).head(most + 1).to_numpy()


def _extremes(numbers: Floats) -> list[Any]:
    return [numbers.argmin(), numbers.argmax()]


def _telling_scores(model: ModelInput) -> Iterator[Any]:
    scores = [column.numbers(LARGEST_SCORE) for column in model.score_columns]
    score_type_of(scores, model.score_columns, model.score_type)  # here, as its refusal names a position
    yield (ends := _extremes(scores[-1]))
    if scores[-1][ends[1]] <= 0:  # they may be log-probabilities
        near_zero = np.flatnonzero(scores[-1] > -0.25)
        yield near_zero[_first_of_each(pl.Series(scores[-1][near_zero]), _FIRST_ROWS)]
    if len(scores) > 1:
        yield from map(_extremes, (np.min(scores, 0), np.max(scores, 0), np.sum(scores, 0)))


def _telling_rows(inputs: Inputs, limits: Limits) -> Iterator[Any]:
    yield np.arange(min(_FIRST_ROWS, len(inputs.labels.values)))
    for column in filter(None, (inputs.labels, *(model.predictions for model in inputs.models))):
        yield _first_of_each(column.values, limits.max_classes)
        if column.values.dtype.is_float():
            numbers = column.numbers()
            yield [*_extremes(numbers), (numbers != np.floor(numbers)).argmax()]
    for column in inputs.slices.values():
        yield _first_of_each(column.values, limits.max_slice_values)
    for model in inputs.models:
        yield from _telling_scores(model) if model.score_columns else ()


class Surveyor:
    """Adds up the surveys of batches of rows, or of whole parts."""

    def __init__(self, request: TableEvaluationRequest, limits: Limits) -> None:
        self._request, self._limits, self._found, self._witnesses = request, limits, Survey(), list[pl.DataFrame]()

    def _inputs(self, frame: pl.DataFrame) -> Inputs:
        return column_inputs(self._request, Table.of(frame), self._limits)

    def _witnesses_of(self, frame: pl.DataFrame, inputs: Inputs) -> pl.DataFrame:
        rows = np.unique(np.concatenate(list(_telling_rows(inputs, self._limits)), dtype=np.int64, casting="unsafe"))
        return frame[rows if inputs.rows is None else inputs.rows.gather(rows)]

    def _keep(self, witnesses: pl.DataFrame) -> None:
        self._witnesses.append(witnesses)
        if len(self._witnesses) > 8:
            frame = pl.concat(self._witnesses, rechunk=True)
            self._witnesses = [self._witnesses_of(frame, self._inputs(frame))]

    def add_rows(self, frame: pl.DataFrame) -> None:
        n = 0
        try:
            n, drop = len((inputs := self._inputs(frame)).labels.values), self._request.on_missing == "drop"
            if drop:
                for column in inputs.slices.values():
                    self._limits.check("max_slice_values", column.values.n_unique(), "slice values", "/slices")
                self._found.tally += Tally.of(*lacking_outputs(inputs))
            settle_missing(inputs, drop)
        except NoRowLeft:
            self._found.n_dropped += n
            return
        self._found.n_kept += n - inputs.n_dropped
        self._found.n_dropped += inputs.n_dropped
        self._keep(self._witnesses_of(frame, inputs))

    def add(self, survey: Survey) -> None:
        self._found.n_kept += survey.n_kept
        self._found.n_dropped += survey.n_dropped
        self._found.tally += survey.tally
        if survey.n_kept:
            self._keep(unpack_table(survey.witnesses))

    def survey(self) -> Survey:
        return msgspec.structs.replace(
            self._found, witnesses=pack_table(pl.concat(self._witnesses)) if self._witnesses else b""
        )

    def settle(self) -> Settled:
        found, request = self._found, self._request
        if not found.n_kept and found.n_dropped:
            raise InvalidRequest("Every row has a missing value, so none is left.", "/on_missing")
        if not found.n_kept:
            raise InvalidRequest("No row meets all the conditions of where.", "/where")
        inputs = self._inputs(pl.concat(self._witnesses, rechunk=True))
        inputs.n_dropped, inputs.unscored = found.n_dropped, found.tally.unscored()
        # The weights' sums are checked as they are encoded. Ids serve stored predictions, and there will be none.
        inputs.weights = inputs.row_ids = inputs.rows = None
        request = request.model_copy(update={"store_predictions": False})
        limits = self._limits.model_copy(update={"max_rows": len(inputs.labels.values)})
        accepted = accept_inputs(inputs, request, request.model_dump(mode="json"), limits)
        plan, frame = accepted.plan, accepted.table.read()
        assert isinstance(plan, EvaluationPlan)
        check_curve_points(plan.layout, plan.options, found.n_kept, self._limits)
        types = frame.schema | {name: pl.Enum(in_order(frame[name])) for name in plan.layout.slices.values()}
        types |= {"weight": pl.Float64()} if request.weights else {}
        no_rows = pack_table(pl.DataFrame(schema=types))
        return Settled(plan.model_dump_json().encode(), accepted.request, no_rows, found.n_kept)


def encoded(
    frame: pl.DataFrame, request: TableEvaluationRequest, plan: EvaluationPlan, types: pl.Schema, limits: Limits
) -> pl.DataFrame:
    """Some of the caller's rows as a table of predictions of these `types`."""
    target, task = plan.layout.target, TASKS[plan.layout.target.task]
    try:
        inputs = column_inputs(request.model_copy(update={"classes": plan.options.classes}), Table.of(frame), limits)
        settle_missing(inputs, drop=request.on_missing == "drop")
    except NoRowLeft:
        return pl.DataFrame(schema=types)
    columns: dict[str, Any] = {"label": task.encode(inputs.labels, target)}
    if inputs.weights:
        columns["weight"] = inputs.weights.numbers()
    for name, column in plan.layout.slices.items():
        columns[column] = as_slice(inputs.slices[name].values).cast(pl.String)
    for model, own in zip(inputs.models, plan.layout.models, strict=True):
        model.score_type = own.score_type
        columns |= zip(own.scores, task.scores(model, target, plan.options).columns if own.scores else (), strict=True)
        if model.predictions and own.predictions:
            columns[own.predictions] = task.encode(model.predictions, target)
    return pl.DataFrame({name: pl.Series(columns[name]).cast(dtype) for name, dtype in types.items()})
