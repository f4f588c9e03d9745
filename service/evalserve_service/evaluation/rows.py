"""Checks of the rows themselves: their number, gaps, weights and ids."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, NoRowLeft, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.predictions import Target
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.sample import tally
from evalserve_service.tasks.inputs import Column, Inputs


def check_lengths(inputs: Inputs, limits: Limits) -> None:
    n = len(inputs.labels.values)
    if not n:
        raise InvalidRequest(f"{inputs.labels.pointer[1:]} is empty. Send at least one row.", inputs.labels.pointer)
    limits.check("max_rows", n, "rows", inputs.labels.pointer)
    for column in (*inputs.columns(), *inputs.asked.values()):
        if len(column.values) != n:
            raise InvalidRequest(
                f"{column.pointer[1:]} has {len(column.values):,} rows, but {inputs.labels.pointer[1:]} has {n:,}. "
                "Send one value for each row.",
                column.pointer,
            )


def _has_gap(columns: Iterable[Column], n: int) -> Bools:
    has_gap = np.zeros(n, bool)
    for column in columns:
        if column.values.has_nulls():
            has_gap |= column.values.is_null().to_numpy()
    return has_gap


def _refuse_first_gap(inputs: Inputs) -> None:
    for values, pointer in ((each.values, each.pointer) for each in inputs.columns() if each.values.has_nulls()):
        first = int(values.is_null().arg_true()[0])
        first = first if inputs.rows is None else inputs.rows[first]
        place = f"Column {quoted(values.name)} is empty in data row {first + 1}"
        raise InvalidRequest(
            f"{place if values.name else f'{pointer[1:]} has no value at position {first}'} ({values.null_count():,} "
            'missing in all). Fill in the missing values, or set on_missing: "drop".',
            pointer,
        )


def settle_missing(inputs: Inputs, drop: bool) -> Inputs:
    """Refuses the first gap, or leaves out the rows that have one, which may be all. Those of them that have a label
    become `unscored`, and still count in gates. A joined dataset may have such rows without being refused."""
    if not any(column.values.has_nulls() for column in inputs.columns()):
        return inputs
    n = inputs.n_rows
    lacks_label, lacks_output = _has_gap([inputs.labels, *inputs.own.values()], n), _has_gap(inputs.outputs(), n)
    if not drop:
        is_excused = (lacks_label | lacks_output) & (inputs.is_unmatched is not None and inputs.is_unmatched.to_numpy())
        _refuse_first_gap(inputs.take(pl.Series(~is_excused).arg_true()) if is_excused.any() else inputs)
    has_gap = _has_gap(inputs.columns(), n)
    can_count = ~lacks_label & ~_has_gap(filter(None, [inputs.queries, inputs.proxy]), n) if inputs.models else False
    kept = set_aside(inputs, ~has_gap, (has_gap & can_count) | (lacks_output & ~lacks_label))
    if inputs.slices and lacks_label.any():
        kept.unlabelled = inputs.take(pl.Series(lacks_label).arg_true())
    kept.n_dropped += n - kept.n_rows
    return kept


def set_aside(inputs: Inputs, is_kept: Bools, is_unscored: Bools) -> Inputs:
    kept = inputs.take(pl.Series(is_kept).arg_true())
    if is_unscored.any():
        kept.unscored = inputs.take(pl.Series(is_unscored).arg_true())
    return kept


def without_gaps(inputs: Inputs, drop: bool) -> Inputs:
    if not (kept := settle_missing(inputs, drop)).n_rows:
        pointer = next(column.pointer for column in inputs.columns() if column.values.has_nulls())
        raise NoRowLeft("Every row has a missing value, so none is left.", pointer)
    return kept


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


def checked_row_ids(column: Column) -> pl.Series:
    if (ids := column.values).n_unique() < len(ids):
        raise InvalidRequest(
            f"The row id {quoted(ids.filter(ids.is_duplicated())[0])} occurs more than once. Each row needs a unique "
            "id, which may span several columns. To mark related rows, give them the same value in groups.",
            column.pointer,
        )
    return ids
