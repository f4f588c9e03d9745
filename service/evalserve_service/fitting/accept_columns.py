"""From a table and the roles of its columns to the checked table of a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from evalserve_service.evaluation.readers import ColumnReader
from evalserve_service.evaluation.rows import checked_row_ids, checked_weights, without_gaps
from evalserve_service.evaluation.work import Storage
from evalserve_service.fitting.accept_features import checked_features
from evalserve_service.fitting.accept_models import entry_of, score_column
from evalserve_service.fitting.copies import copies_warning, find_copies, linked
from evalserve_service.fitting.requests import FitOptions, ModelSpec
from evalserve_service.models.model_type import ModelType
from evalserve_service.schemas.errors import InvalidRequest, listed, pointer_to, quoted
from evalserve_service.schemas.labels import MOST_WHOLE_NUMBER_CLASSES, as_keys
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.schemas.rows import Slices
from evalserve_service.statistics.arrays import Ints
from evalserve_service.tables.columns import (
    as_numbers,
    as_order,
    category_order,
    find_column,
)
from evalserve_service.tables.filters import rows_where
from evalserve_service.tables.joins import JoinedRows, TablePair
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import TASKS, named_task, resolve_target
from evalserve_service.tasks.inputs import Column, Inputs, Labels


@dataclass(frozen=True)
class Columns:
    table: pl.DataFrame
    target: Target
    fit_order: list[int]
    features: list[str]
    n_dropped: int = 0
    slices: dict[str, str] = field(default_factory=dict)
    warnings: list[ResultWarning] = field(default_factory=list)
    groups_are_ties: bool = False
    lost_share: float = 0.0
    asked: dict[str, str] = field(default_factory=dict)


def inline_table(data: dict[str, pl.Series], limits: Limits) -> pl.DataFrame:
    if not data:
        raise InvalidRequest("data has no columns. Send a list of values under each column's name.", "/data")
    limits.check("max_columns", len(data), "columns", "/data")
    first, n = next((name, len(values)) for name, values in data.items())
    limits.check("max_rows", n, "rows", "/data")
    for name, values in data.items():
        if len(values) != n:
            raise InvalidRequest(
                f"The column {quoted(name)} has {len(values):,} values, but {quoted(first)} has {n:,}. Send a value "
                "for each row, and null for a missing value.",
                pointer_to("data", name),
            )
    return pl.DataFrame(data)


def check_one_source(request: FitOptions, *more: str) -> None:
    """`more` names other fields that can stand for the data."""
    sources = ("dataset", "data", *more)
    named = [name for name in sources if getattr(request, name) is not None]
    if len(named) != 1:
        raise InvalidRequest(f"Give exactly one of {listed(sources)}.", f"/{named[-1] if named else 'dataset'}")


@dataclass(frozen=True)
class _Source:
    table: pl.DataFrame
    rows: pl.Series  # those that `where` keeps
    positions: Callable[[pl.Series], pl.Series | None]  # of rows, in the caller's data
    joined: JoinedRows | None = None  # if the target comes from a joined dataset
    n_unmatched: int = 0  # that dataset's rows that have a target, but no features


def _source(request: FitOptions, dataset: Table | None, storage: Storage, limits: Limits) -> _Source:
    source = dataset or Table.of(inline_table(request.data or {}, limits))
    if request.target is None:
        raise InvalidRequest("target is missing. Name the column to predict.", "/target")
    if not source.n_rows:
        raise InvalidRequest("There are no rows.", "/dataset" if request.dataset else "/data")
    if not request.join:
        table = (source := source.narrowed(request.where)).read()
        return _Source(table, rows_where(table, request.where).arg_true(), source.positions)
    pair = TablePair(source, storage.joined(request.join), request.join, limits)
    gives_target = True in pair.sides_of([request.target])
    joined = pair.rows_for([request.target], request.features or list(pair.sources))
    is_kept, is_matched = rows_where(table := joined.table.read(), request.where), joined.left.is_not_null()
    n_unmatched = int((is_kept & ~is_matched).sum())
    return _Source(
        table, (is_kept & is_matched).arg_true(), joined.positions.gather, joined if gives_target else None, n_unmatched
    )


def checked_columns(
    request: FitOptions,
    specs: Mapping[str, ModelSpec],
    storage: Storage,
    limits: Limits,
    slices: Slices | None = None,
    row_ids: Sequence[str] = (),
    exact_slices: Sequence[str] = (),
    asked: Mapping[str, tuple[Any, str]] | None = None,
) -> Columns:
    """Of the request's `dataset` or `data`. `specs` are its models, by their pointers."""
    slices = slices or {}
    if named_task(request).fit is None:
        raise InvalidRequest(
            f"Models cannot be fitted to a {request.task} task here. Train your model yourself, and evaluate its "
            "predictions.",
            "/task",
        )
    limits.check("max_slice_values", len(slices), "slices", "/slices")
    dataset = storage.dataset(request.dataset, "/dataset") if request.dataset else None
    entries = [entry_of(spec, pointer) for pointer, spec in specs.items()]
    check_one_source(request)
    # The columns of `column` models go by their pointers, which also name them in the new table.
    scores = {key: name for pointer, spec in specs.items() for key, name in score_column(spec, pointer).items()}
    table = (source := _source(request, dataset, storage, limits)).table

    cv = request.cv
    roles = {"/target": request.target, "/weights": request.weights, "/groups": request.groups}
    roles |= {"/cv/order_by": cv.order_by, "/cv/column": cv.column, **scores}
    found = {pointer: find_column(table, name, pointer) for pointer, name in roles.items() if name is not None}
    for pointer in ("/weights", *scores):
        if pointer in found and found[pointer].name == found["/target"].name:
            raise InvalidRequest(f"{quoted(found[pointer].name)} is the target. Name another column.", pointer)
    inputs = _inputs(source, found, row_ids, limits)
    read = ColumnReader(limits, table, source.rows, has_lists=False)
    inputs.slices = {
        name: read.slice(each, pointer_to("slices", name), name in exact_slices) for name, each in slices.items()
    }
    inputs.asked = {name: read.cells(*each) for name, each in (asked or {}).items()}
    inputs = without_gaps(inputs, drop=request.on_missing == "drop")
    rows, labels = inputs.rows, inputs.labels.values
    assert rows is not None

    target = resolve_target(inputs.labels, (), request, limits, _implied(labels, entries))
    codes = TASKS[target.task].encode(inputs.labels, target)
    columns: dict[str, Any] = {"row": pl.Series(source.positions(rows)).cast(pl.Int64), "label": codes}
    if inputs.weights:
        columns["weight"] = checked_weights(inputs.weights, target, codes)
    if inputs.groups:
        columns["group"] = inputs.groups.values
    if inputs.row_ids:
        columns["row_id"] = checked_row_ids(inputs.row_ids)
    columns |= {name: column.values for name, column in inputs.splitting.items()}
    slice_columns = {name: f"slice_{number}" for number, name in enumerate(slices)}
    columns |= {slice_columns[name]: column.values for name, column in inputs.slices.items()}
    for_questions = {name: f"asked_{number}" for number, name in enumerate(inputs.asked)}
    columns |= {for_questions[name]: column.values for name, column in inputs.asked.items()}
    values_in_all = sum(columns[column].n_unique() for column in slice_columns.values())
    limits.check("max_slice_values", values_in_all, "slice values", "/slices")
    columns |= {pointer: _scores(found[pointer].gather(rows), pointer, rows) for pointer in scores}

    taken = [*(each.name for each in found.values()), *(find_column(table, name, "/row_ids").name for name in row_ids)]
    features, warnings = checked_features(request, table, rows, found["/target"].name, taken)
    coded = pl.DataFrame({f"x{position}": values for position, values in enumerate(features)})
    copies = find_copies(coded, pl.Series(codes), bool(target.classes)) if cv.keep_copies_together else None
    shared = source.joined.shared_keys(rows) if source.joined and not inputs.groups else None
    columns |= _ties(columns["row"], copies, shared, has_groups=bool(inputs.groups))
    warnings += [copies_warning(copies)] if copies is not None else []
    return Columns(
        pl.DataFrame(columns | coded.to_dict()),
        target,
        _fit_order(labels, codes, target),
        [values.name for values in features],
        inputs.n_dropped + source.n_unmatched,
        slice_columns,
        warnings,
        groups_are_ties="tie" in columns and not inputs.groups,
        lost_share=source.n_unmatched / (source.n_unmatched + len(rows)),
        asked=for_questions,
    )


def _inputs(source: _Source, found: dict[str, pl.Series], row_ids: Sequence[str], limits: Limits) -> Inputs:
    rows = source.rows
    columns = {pointer: Column(values.gather(rows), pointer) for pointer, values in found.items()}
    if weights := columns.get("/weights"):
        weights.values = as_numbers(weights.values, weights.pointer, rows)
    if time := columns.get("/cv/order_by"):
        time.values = as_order(time.values, time.pointer)
    # Numbers and times keep their order, which is that of the folds.
    for column in filter(None, map(columns.get, ("/groups", "/cv/column"))):
        keys = as_keys(column.values, column.pointer)
        column.values = keys if column.values.dtype == pl.String else column.values
    splitting = {"time": time, "part": columns.get("/cv/column")}
    return Inputs(
        labels=Labels(columns["/target"].values, "/target", order=category_order(source.table, found["/target"].name)),
        models=[],
        weights=weights,
        groups=columns.get("/groups"),
        row_ids=ColumnReader(limits, source.table, rows, has_lists=False).keys(list(row_ids), "/row_ids")
        if row_ids
        else None,
        splitting={name: column for name, column in splitting.items() if column},
        rows=rows,
    )


def _ties(positions: pl.Series, copies: Ints | None, keys: pl.Series | None, has_groups: bool) -> dict[str, Any]:
    """Rows that are copies, or that have their target by the same key. They are the groups if there are no others."""
    ties, names = copies, None if copies is None else positions.gather(copies)
    if keys is not None:
        ties = keys.to_frame("key").with_row_index().select(pl.min("index").over("key")).to_series().to_numpy()
        ties, names = (ties, keys) if copies is None else (both := linked(ties, copies), pl.Series(both))
    return {} if ties is None else {"tie": ties} if has_groups else {"tie": ties, "group": names}


def _implied(labels: pl.Series, entries: Sequence[ModelType]) -> Literal["classes", "values"] | None:
    """Models of one task settle what many whole numbers are, unless as classes they would have next to no rows."""
    distinct = labels.n_unique()
    if not labels.dtype.is_numeric() or distinct <= MOST_WHOLE_NUMBER_CLASSES:
        return None
    if not all(entry.classifier for entry in entries):
        return "values"
    return "classes" if not all(entry.regressor for entry in entries) and len(labels) >= 5 * distinct else None


def _fit_order(labels: pl.Series, codes: Any, target: Target) -> list[int]:
    if not target.classes:
        return []
    firsts = np.unique(codes, return_index=True)[1]
    present: list[int] = codes[firsts[labels.gather(firsts).arg_sort().to_numpy()]].tolist()
    if len(present) < 2:
        raise InvalidRequest(
            f"All rows are of the class {quoted(target.classes[present[0]])}; a classifier needs at least two classes.",
            "/target",
        )
    return present + sorted(set(range(len(target.classes))) - set(present))


def _scores(values: pl.Series, pointer: str, rows: pl.Series) -> Any:
    numbers = as_numbers(values, pointer, rows)
    if numbers.has_nulls():
        raise InvalidRequest(
            f"Column {quoted(values.name)} is empty in data row {rows[numbers.is_null().arg_true()[0]] + 1}. All "
            "models are scored on the same rows, so fill in the missing values or leave those rows out.",
            pointer,
        )
    return Column(numbers, pointer).numbers()
