"""The first two passes: one checks the rows and settles the plan, and one encodes them by it.

The checks of a request look at whole columns: which labels occur, whether all scores lie in [0, 1]. So each part hands
in its witnesses, the few rows that could sway such a check, and the usual checks run on those of all parts.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import polars as pl

from evalserve_service.evaluation.accept import accept_inputs
from evalserve_service.evaluation.checks import check_curve_points
from evalserve_service.evaluation.encoding import encoded, encoded_unscored
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.evaluation.roles import column_inputs
from evalserve_service.evaluation.rows import settle_missing
from evalserve_service.evaluation.run_thresholds import RunThresholds
from evalserve_service.evaluation.work import EvaluationPlan
from evalserve_service.runs.store.packed_tables import pack_table, unpack_table
from evalserve_service.schemas.errors import InvalidRequest, NoRowLeft
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.predictions import IS_UNSCORED, Layout
from evalserve_service.statistics.arrays import Floats
from evalserve_service.tables.slices import in_order
from evalserve_service.tables.table import Table
from evalserve_service.tasks.inputs import Inputs, ModelInput
from evalserve_service.tasks.scores import NEAR_ZERO, check_range, numbers_of

_FIRST_ROWS = 100


class Survey(msgspec.Struct):
    witnesses: bytes = b""
    n_kept: int = 0
    n_dropped: int = 0
    n_unscored: int = 0


class Settled(msgspec.Struct):
    """What the survey of all rows has decided."""

    plan: bytes
    shown: dict[str, Any]
    no_rows: bytes  # the table of predictions, with each slice as an Enum of all its values
    n_rows: int


def _first_of_each(values: pl.Series, most: int) -> Any:
    """One more than `most` is enough for a refusal, and spares hashing all values of a regression."""
    rows = values.head(10 * most).arg_unique()
    if len(rows) <= most and values.dtype == pl.Boolean and not values.has_nulls():
        return [values.arg_min(), values.arg_max()]
    return (rows if len(rows) > most else values.arg_unique()).head(most + 1).to_numpy()


def _extremes(numbers: Floats) -> list[Any]:
    return [numbers.argmin(), numbers.argmax()]


def _telling_scores(model: ModelInput) -> Iterator[Any]:
    scores = numbers_of(model.score_columns)
    check_range(scores, model.score_columns, model.score_type)  # here, as its refusal names a position
    yield (ends := _extremes(scores[-1]))
    if scores[-1][ends[1]] <= 0:  # they may be log-probabilities
        near_zero = np.flatnonzero(scores[-1] > NEAR_ZERO)
        yield near_zero[_first_of_each(pl.Series(scores[-1][near_zero]), _FIRST_ROWS)]
    if len(scores) > 1:
        yield from map(_extremes, (np.min(scores, 0), np.max(scores, 0), np.sum(scores, 0), scores[1] - scores[0]))
    elif model.predictions:  # they may be the confidence in those
        is_like_first = (model.predictions.values == model.predictions.values[0]).to_numpy()
        for rows in filter(len, map(np.flatnonzero, (is_like_first, ~is_like_first))):
            yield rows[_extremes(scores[0][rows])]


def _telling_slices(inputs: Inputs, limits: Limits) -> Iterator[Any]:
    for column in inputs.slices.values():
        yield _first_of_each(column.values, limits.max_slice_values)


def _telling_values(inputs: Inputs, limits: Limits) -> Iterator[Any]:
    for column in filter(None, (inputs.labels, *(model.predictions for model in inputs.models))):
        yield _first_of_each(column.values, limits.max_classes)
    yield from _telling_slices(inputs, limits)


def _telling_rows(inputs: Inputs, limits: Limits) -> Iterator[Any]:
    yield np.arange(min(_FIRST_ROWS, inputs.n_rows))
    yield from _telling_values(inputs, limits)
    for column in filter(None, (inputs.labels, *(model.predictions for model in inputs.models))):
        if column.values.dtype.is_float():
            numbers = column.numbers()
            yield [*_extremes(numbers), (numbers != np.floor(numbers)).argmax()]
    for model in inputs.models:
        yield from _telling_scores(model) if model.score_columns else ()


class Surveyor:
    """Adds up the surveys of batches of rows, or of whole parts."""

    def __init__(self, request: TableEvaluationRequest, limits: Limits) -> None:
        self._request, self._limits, self._found, self._witnesses = request, limits, Survey(), list[pl.DataFrame]()

    def _inputs(self, frame: pl.DataFrame) -> Inputs:
        return column_inputs(self._request, Table.of(frame), self._limits)

    def _settled(self, frame: pl.DataFrame) -> Inputs:
        return settle_missing(self._inputs(frame), drop=self._request.on_missing == "drop")

    def _witnesses_of(self, frame: pl.DataFrame, inputs: Inputs) -> pl.DataFrame:
        found = [np.empty(0, np.int64)]
        for each, tell in (
            (inputs, _telling_rows),
            (inputs.unscored, _telling_values),
            (inputs.unlabelled, _telling_slices),
        ):
            if each and each.n_rows:
                rows = np.concatenate(list(tell(each, self._limits)), dtype=np.int64, casting="unsafe")
                found.append(rows if each.rows is None else each.rows.to_numpy()[rows])
        return frame[np.unique(np.concatenate(found))]

    def _keep(self, witnesses: pl.DataFrame) -> None:
        self._witnesses.append(witnesses)
        if len(self._witnesses) > 8:
            frame = pl.concat(self._witnesses, rechunk=True)
            self._witnesses = [self._witnesses_of(frame, self._settled(frame))]

    def add_rows(self, frame: pl.DataFrame) -> None:
        with suppress(NoRowLeft):
            inputs = self._settled(frame)
            self._count(inputs.n_rows, inputs.n_dropped, inputs.unscored.n_rows if inputs.unscored else 0)
            if inputs.n_rows or inputs.unscored or inputs.unlabelled:
                self._keep(self._witnesses_of(frame, inputs))

    def _count(self, n_kept: int, n_dropped: int, n_unscored: int) -> None:
        self._found.n_kept += n_kept
        self._found.n_dropped += n_dropped
        self._found.n_unscored += n_unscored

    def add(self, survey: Survey) -> None:
        self._count(survey.n_kept, survey.n_dropped, survey.n_unscored)
        if survey.witnesses:
            self._keep(unpack_table(survey.witnesses))

    def survey(self) -> Survey:
        return msgspec.structs.replace(
            self._found, witnesses=pack_table(pl.concat(self._witnesses)) if self._witnesses else b""
        )

    def settle(self, thresholds: RunThresholds) -> Settled:
        found, request = self._found, self._request
        if not found.n_kept and found.n_dropped:
            raise InvalidRequest("Every row has a missing value, so none is left.", "/on_missing")
        if not found.n_kept:
            raise InvalidRequest("No row meets all the conditions of where.", "/where")
        inputs = self._inputs(pl.concat(self._witnesses, rechunk=True))
        # The weights' sums are checked as they are encoded, and the ids in their own pass. Here only gaps count.
        for column in filter(None, (inputs.weights, inputs.row_ids)):
            column.values = pl.select(
                pl.when(column.values.is_not_null()).then(pl.int_range(inputs.n_rows) + 1.0)
            ).to_series()
        inputs.rows = None
        request = request.model_copy(update={"store_predictions": False})
        limits = self._limits.model_copy(update={"max_rows": inputs.n_rows})
        accepted = accept_inputs(inputs, request, request.model_dump(mode="json"), limits, thresholds)
        plan, frame = accepted.plan, accepted.table.read()
        assert isinstance(plan, EvaluationPlan)
        plan.layout.n_dropped, plan.layout.unscored.n = found.n_dropped, found.n_unscored
        check_curve_points(plan.layout, plan.options, found.n_kept, self._limits)
        types = frame.schema | {name: pl.Enum(in_order(frame[name])) for name in plan.layout.slices.values()}
        no_rows = pack_table(pl.DataFrame(schema=types).drop("row", "row_id", strict=False))
        return Settled(plan.model_dump_json().encode(), accepted.request, no_rows, found.n_kept)


def encoded_batch(
    frame: pl.DataFrame, request: TableEvaluationRequest, layout: Layout, types: pl.Schema, limits: Limits
) -> pl.DataFrame:
    """Some of the caller's rows as a table of predictions of these `types`, and their ids."""
    pieces = [pl.DataFrame(schema=types)]
    with suppress(NoRowLeft):
        inputs = settle_missing(column_inputs(request, Table.of(frame), limits), drop=request.on_missing == "drop")
        if inputs.n_rows:
            rows = encoded(inputs, layout).with_columns(pl.selectors.enum().cast(pl.String))
            pieces.append(rows.with_columns(pl.lit(False).alias(IS_UNSCORED)))
        if inputs.unscored:
            pieces.append(encoded_unscored(inputs.unscored, layout))
    kept = pl.selectors.by_name(types.names()), pl.selectors.by_name("row_id", require_all=False)
    return pl.concat([piece.select(*kept).cast(types) for piece in pieces], how="diagonal_relaxed")
