"""Checks of the rows themselves: their number, gaps, weights and ids."""

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, NoRowLeft, quoted
from evalserve_service.evaluation.unscored import largest, unscored_of
from evalserve_service.labels import as_label_text
from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Floats, Ints
from evalserve_service.metrics.sample import tally
from evalserve_service.schemas.predictions import Target
from evalserve_service.tasks.inputs import Column, Inputs


def check_lengths(inputs: Inputs, limits: Limits) -> None:
    n = len(inputs.labels.values)
    if not n:
        raise InvalidRequest(f"{inputs.labels.pointer[1:]} is empty. Send at least one row.", inputs.labels.pointer)
    limits.check("max_rows", n, "rows", inputs.labels.pointer)
    for column in inputs.columns():
        if len(column.values) != n:
            raise InvalidRequest(
                f"{column.pointer[1:]} has {len(column.values):,} rows, but {inputs.labels.pointer[1:]} has {n:,}. "
                "Send one value for each row.",
                column.pointer,
            )


def settle_missing(inputs: Inputs, drop: bool) -> None:
    """Refuse the first gap, or leave out the rows that have one."""
    with_gaps = [column for column in inputs.columns() if column.values.has_nulls()]
    if not with_gaps:
        return
    if not drop:
        values, pointer = with_gaps[0].values, with_gaps[0].pointer
        first = int(values.is_null().arg_true()[0])
        first = first if inputs.rows is None else inputs.rows[first]
        place = f"Column {quoted(values.name)} is empty in data row {first + 1}"
        raise InvalidRequest(
            f"{place if values.name else f'{pointer[1:]} has no value at position {first}'} "
            f'({values.null_count():,} missing in all). Fill the gaps, or set on_missing: "drop".',
            pointer,
        )
    is_whole = np.logical_and.reduce([column.values.is_not_null().to_numpy() for column in with_gaps])
    kept = pl.Series(is_whole).arg_true()
    if kept.is_empty():
        raise NoRowLeft("Every row has a missing value, so none is left.", with_gaps[0].pointer)
    inputs.unscored = largest([inputs.unscored, unscored_of(*lacking_outputs(inputs))])
    inputs.n_dropped += len(is_whole) - len(kept)
    inputs.rows = kept if inputs.rows is None else inputs.rows.gather(kept)
    for column in inputs.columns():
        column.values = column.values.gather(kept)


def lacking_outputs(inputs: Inputs) -> tuple[pl.Series, pl.Series, pl.Series | None, dict[str, pl.Series]]:
    """Which rows lack a model's output, beside their labels, weights and slices."""
    lacks = pl.Series(np.zeros(len(inputs.labels.values), bool))
    for column in inputs.outputs():
        lacks |= column.values.is_null()
    slices = {name: each.values for name, each in inputs.slices.items()}
    return lacks, inputs.labels.values, inputs.weights.values if inputs.weights else None, slices


def weight_sums(weights: Floats, target: Target, labels: Ints) -> Floats:
    """For each class: its rows, and the sums of their weights with and without the sign."""
    by_class = bool(target.classes) and labels.ndim == 1
    classes = labels if by_class else np.zeros(len(weights), np.uint8)
    count = len(target.classes) if by_class else 1
    return np.array([tally(classes, each, count)[0] for each in (np.ones(len(weights)), weights, np.abs(weights))])


def check_weight_sums(found: Floats, target: Target, pointer: str) -> None:
    rows, sums, sizes = found
    for code in np.flatnonzero((rows > 0) & (sums <= 1e-12 * sizes)):
        whose = f"the class {quoted(target.classes[code])}" if len(rows) > 1 else "all rows"
        raise InvalidRequest(f"The weights of {whose} sum to {sums[code]:.6g}; they must sum above 0.", pointer)


def checked_weights(column: Column, target: Target, labels: Ints) -> Floats:
    check_weight_sums(weight_sums(weights := column.numbers(), target, labels), target, column.pointer)
    return weights


def as_keys(values: pl.Series) -> pl.Series:
    """Ids and groups in a form in which equal labels are equal, without a pass in Python where that can be had."""
    if values.dtype.is_integer() or values.dtype == pl.String:
        return values
    return as_label_text(values)


def checked_row_ids(column: Column) -> pl.Series:
    ids = as_keys(column.values)
    if ids.n_unique() < len(ids):
        raise InvalidRequest(
            f"The row id {quoted(ids.filter(ids.is_duplicated())[0])} occurs more than once. "
            "Each row needs its own; rows that belong together share a value in groups.",
            column.pointer,
        )
    return ids
