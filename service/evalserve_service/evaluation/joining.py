"""An evaluation's inputs from two tables, such as a log of predictions and the labels that came later."""

import numpy as np
import polars as pl

from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.evaluation.roles import column_names, frame_inputs, named_columns, output_names
from evalserve_service.questions.catalogue import asked_columns
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.labels import as_label_text
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.rows import Where
from evalserve_service.tables.columns import as_numbers, find_column, meant_columns, read_named
from evalserve_service.tables.filters import rows_where
from evalserve_service.tables.joins import JoinedRows, TablePair
from evalserve_service.tables.slices import slice_columns
from evalserve_service.tasks.inputs import Column, Inputs


def joined_inputs(request: TableEvaluationRequest, pair: TablePair, limits: Limits) -> Inputs:
    of_labels, of_outputs = pair.sides_of(column_names(request.labels)), pair.sides_of(output_names(request))
    keys = [key.name for key in pair.own_keys[0]]
    queries = meant_columns(keys, column_names(request.queries))
    if queries and len(keys) > 1 and of_labels and of_outputs - of_labels:
        return _judged_run(request, pair, keys.index(queries[0]), limits)
    joined = pair.rows_for(column_names(request.labels), output_names(request))
    _refuse_half_filled(request, joined)
    frame = read_named(joined.table, named_columns(request))
    rows = rows_where(frame, request.where).arg_true()
    inputs = frame_inputs(request, frame, rows, limits, joined.is_absent)
    inputs.rows, inputs.is_unmatched = joined.positions.gather(rows), joined.left.gather(rows).is_null()
    if of_labels == {True} and joined.right.gather(rows).has_nulls():
        _refuse_one_class(inputs.labels)
    # Where there are no labels, the grades are what such rows share.
    shares_labels = True in (of_outputs if request.labels is None else of_labels) and request.queries is None
    if request.groups is None and shares_labels and (shared := joined.shared_keys(rows)) is not None:
        inputs.groups = Column(shared, "/join/on")
    return inputs


def _describing_columns(request: TableEvaluationRequest) -> list[str]:
    """Those of the weights, the groups and the slices."""
    sliced = (name for each in request.slices.values() for name in slice_columns(each))
    return list(filter(None, (request.weights, request.groups, *sliced)))


def _refuse_half_filled(request: TableEvaluationRequest, joined: JoinedRows) -> None:
    """The rows that `fill` brings in would fall out again, and only the listed frauds or alarms would be left."""
    outcomes = (*column_names(request.labels), *output_names(request))
    if not (joined.right.has_nulls() and any(meant_columns(list(joined.fills), [name]) for name in outcomes)):
        return
    for name in (*request.where, *_describing_columns(request)):
        if joined.pair.sides_of([name]) == {True} and not meant_columns(list(joined.fills), [name]):
            raise InvalidRequest(
                f"Only the joined dataset has {quoted(name)}, so the rows that fill completes have no value for it. "
                "Give it a value in fill too, or put the column in the first dataset.",
                "/join/fill",
            )


def _refuse_one_class(labels: Column) -> None:
    """Without the rows that it does not list, a list of frauds would make every alarm right."""
    if labels.values.has_nulls() and labels.values.count() > 1 and labels.values.drop_nulls().n_unique() == 1:
        raise InvalidRequest(
            "The joined dataset gives only one label, and some rows have no match. If the unmatched rows have the "
            "other label, give that label in fill. To judge the listed rows alone, pick them with where.",
            "/join/fill",
        )


def _judged_run(request: TableEvaluationRequest, pair: TablePair, query_key: int, limits: Limits) -> Inputs:
    """As trec_eval with -c: every judged item counts, whichever table is the first. So `where` picks the rows of each
    table before they are matched."""
    (in_left, left_queries), (in_right, right_queries) = (
        _kept(request.where, pair, is_right, query_key) for is_right in (False, True)
    )
    kept = (
        in_left & ~pair.left_keys[:, query_key].is_in(right_queries.implode()).fill_null(False),
        in_right & ~pair.right_keys[:, query_key].is_in(left_queries.implode()).fill_null(False),
    )
    if pair.join.how == "left":  # whole queries only, as each item of a query bears on its metrics
        held = pair.left_keys[:, query_key].filter(kept[0]).unique()
        kept = kept[0], kept[1] & pair.right_keys[:, query_key].is_in(held.implode()).fill_null(False)
    for keys, is_kept, is_checked in ((pair.left_keys, kept[0], True), (pair.right_keys, kept[1], not pair.join.keep)):
        if is_checked and (twice := _repeated(keys.filter(is_kept).drop_nulls())).height:
            raise InvalidRequest(
                f"An item occurs more than once in a query: {listed(twice.row(0))}. Remove the copy or, if the table "
                "holds several systems or judges, pick one with where.",
                "/join/on",
            )
    joined = pair.rows(with_unmatched=True, kept=kept)
    frame = _with_values_of_queries(request, joined, read_named(joined.table, named_columns(request)), query_key)
    inputs = frame_inputs(request, frame, None, limits)
    if inputs.row_ids and inputs.row_ids.values.has_nulls():
        raise InvalidRequest(
            "Only one of the tables has these row_ids. Use the join's key columns as the row ids instead.", "/row_ids"
        )
    inputs.rows = joined.positions
    return inputs


def _repeated(keys: pl.DataFrame) -> pl.DataFrame:
    """Sorting their hashes rules it out in a quarter of the time that comparing millions of texts takes."""
    hashes = np.sort(keys.hash_rows().to_numpy())
    return keys.filter(keys.is_duplicated()) if (hashes[1:] == hashes[:-1]).any() else keys.clear()


def _kept(where: Where, pair: TablePair, is_right: bool, query_key: int) -> tuple[pl.Series, pl.Series]:
    """One table's rows that meet its share of `where`; and the queries that are ruled out as a whole, by a column
    that has one value for each."""
    queries = (pair.right_keys if is_right else pair.left_keys)[:, query_key]
    is_kept, is_query_kept = (pl.repeat(True, len(queries), eager=True) for _ in range(2))
    for name, wanted in where.items():
        if (not is_right) not in pair.sides_of([name]):
            frame = read_named(pair.alone(is_right), [name])
            is_kept &= (meets := rows_where(frame, {name: wanted}))
            values = pl.DataFrame({"query": queries, "value": find_column(frame, name, "/where")})
            if pair.sides_of([name]) and values.n_unique() == queries.n_unique():
                is_query_kept &= meets
    return is_kept, queries.filter(~is_query_kept).unique()


def _with_values_of_queries(
    request: TableEvaluationRequest, joined: JoinedRows, frame: pl.DataFrame, query_key: int
) -> pl.DataFrame:
    """An item that one table lacks takes its query's weight, group and slices. A query that it lacks counts with the
    largest weight, and as a group of its own."""
    queries = joined.keys[:, query_key]
    asked = (name for name, _ in asked_columns(request).values() if name and isinstance(name, str))
    for name in (*_describing_columns(request), *asked):
        column = find_column(frame, name, "/join")
        of_query = (
            pl.DataFrame({"query": queries, "value": column})
            .select(pl.col("value").drop_nulls().first().over("query"))
            .to_series()
        )
        if name == request.weights:
            column, of_query = (as_numbers(each.alias(column.name), "/weights") for each in (column, of_query))
            of_query = of_query.fill_null(column.max() or 1)
        elif name == request.groups and of_query.has_nulls():
            column, of_query = (
                as_label_text(column),
                as_label_text(of_query).fill_null("query " + queries.cast(pl.String)),
            )
        frame = frame.with_columns(of_query.alias(column.name).zip_with(joined.is_absent(column.name), column))
    return frame
