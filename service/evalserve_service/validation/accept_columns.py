"""From a table and the roles of its columns to the checked table of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, listed, pointer_to, quoted
from evalserve_service.evaluation.rows import checked_row_ids, checked_weights, settle_missing
from evalserve_service.labels import MOST_WHOLE_NUMBER_CLASSES, as_label_text
from evalserve_service.limits import Limits
from evalserve_service.models.model_type import ModelType
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.schemas.rows import Slices
from evalserve_service.schemas.validation import FitOptions, ModelSpec
from evalserve_service.table import Table
from evalserve_service.tables.columns import (
    as_numbers,
    as_order,
    column_type,
    find_column,
    stray_word,
)
from evalserve_service.tables.filters import rows_where
from evalserve_service.tables.joins import joined
from evalserve_service.tables.numbers import plain_numbers, without_missing_words
from evalserve_service.tables.slices import as_slice, slice_values
from evalserve_service.tasks.catalogue import TASKS, named_task, resolve_target
from evalserve_service.tasks.doubts import similar_label_warnings
from evalserve_service.tasks.inputs import Column, Inputs
from evalserve_service.validation.accept_models import entry_of, score_column
from evalserve_service.work import Storage


@dataclass(frozen=True)
class Columns:
    table: pl.DataFrame
    target: Target
    fit_order: list[int]
    features: list[str]
    n_dropped: int = 0
    slices: dict[str, str] = field(default_factory=dict)
    warnings: list[ResultWarning] = field(default_factory=list)


def _inline_table(data: dict[str, pl.Series], limits: Limits) -> pl.DataFrame:
    if not data:
        raise InvalidRequest("data has no columns. Send a list of values under each column's name.", "/data")
    limits.check("max_columns", len(data), "columns", "/data")
    first, n = next((name, len(values)) for name, values in data.items())
    limits.check("max_rows", n, "rows", "/data")
    for name, values in data.items():
        if len(values) != n:
            raise InvalidRequest(
                f"The column {quoted(name)} has {len(values):,} values, but {quoted(first)} has {n:,}. "
                "Send a value for each row, and null for a gap.",
                pointer_to("data", name),
            )
    return pl.DataFrame(data)


def check_one_source(request: FitOptions, *more: str) -> None:
    """`more` names other fields that can stand for the data."""
    sources = ("dataset", "data", *more)
    named = [name for name in sources if getattr(request, name) is not None]
    if len(named) != 1:
        raise InvalidRequest(f"Give exactly one of {listed(sources)}.", f"/{named[-1] if named else 'dataset'}")


def checked_columns(
    request: FitOptions,
    specs: Mapping[str, ModelSpec],
    storage: Storage,
    limits: Limits,
    slices: Slices | None = None,
    row_ids: str | None = None,
) -> Columns:
    """Of the request's `dataset` or `data`. `specs` are its models, by their pointers."""
    slices = slices or {}
    if named_task(request).fit is None:
        raise InvalidRequest(
            f"Models cannot be fitted to a {request.task} task here. Train yours, and send its predictions to "
            "/v1/evaluations.",
            "/task",
        )
    limits.check("max_slice_values", len(slices), "slices", "/slices")
    dataset = storage.dataset(request.dataset, "/dataset") if request.dataset else None
    entries = [entry_of(spec, pointer) for pointer, spec in specs.items()]
    check_one_source(request)
    # The columns of `column` models go by their pointers, which also name them in the new table.
    scores = {key: name for pointer, spec in specs.items() for key, name in score_column(spec, pointer).items()}
    source = dataset or Table.of(_inline_table(request.data or {}, limits))
    if request.join:
        source = joined(source, storage.joined(request.join), request.join, limits)
    source = source.narrowed(request.where)
    table = source.read()
    if request.target is None:
        raise InvalidRequest("target is missing. Name the column to predict.", "/target")
    if table.is_empty():
        raise InvalidRequest("There are no rows.", "/dataset" if request.dataset else "/data")
    cv = request.cv
    roles = {"/target": request.target, "/weights": request.weights, "/groups": request.groups}
    roles |= {"/cv/order_by": cv.order_by, "/cv/column": cv.column, "/row_ids": row_ids, **scores}
    found = {pointer: find_column(table, name, pointer) for pointer, name in roles.items() if name is not None}
    for pointer in ("/weights", *scores):
        if pointer in found and found[pointer].name == found["/target"].name:
            raise InvalidRequest(f"{quoted(found[pointer].name)} is the target. Name another column.", pointer)
    sliced = {pointer_to("slices", name): slicing for name, slicing in slices.items()}
    inputs = _kept_rows(request, table, {at: found[at] for at in found if at not in scores}, sliced, limits)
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
    columns |= {name: column.values for name, column in inputs.slices.items() if name not in sliced}
    slice_columns = {name: f"slice_{number}" for number, name in enumerate(slices)}
    columns |= {slice_columns[name]: as_slice(inputs.slices[pointer_to("slices", name)].values) for name in slices}
    values_in_all = sum(columns[column].n_unique() for column in slice_columns.values())
    limits.check("max_slice_values", values_in_all, "slice values", "/slices")
    columns |= {pointer: _scores(found[pointer].gather(rows), pointer, rows) for pointer in scores}
    features = _features(request, table, found)
    categories = {
        find_column(table, name, pointer_to("categorical", i)).name for i, name in enumerate(request.categorical)
    }
    for position, (values, pointer) in enumerate(features):
        kept = values if len(rows) == table.height else values.gather(rows)
        columns[f"x{position}"] = as_label_text(kept) if values.name in categories else _feature(kept, pointer, rows)
    names = [values.name for values, _ in features]
    order = _fit_order(labels, codes, target)
    doubts = list(similar_label_warnings(target, request, inputs.labels, ()))
    return Columns(pl.DataFrame(columns), target, order, names, inputs.n_dropped, slice_columns, doubts)


def _kept_rows(
    request: FitOptions, table: pl.DataFrame, found: dict[str, pl.Series], sliced: Slices, limits: Limits
) -> Inputs:
    rows = rows_where(table, request.where).arg_true()
    columns = {pointer: Column(values.gather(rows), pointer) for pointer, values in found.items()}
    if weights := columns.get("/weights"):
        weights.values = as_numbers(weights.values, weights.pointer, rows)
    if time := columns.get("/cv/order_by"):
        time.values = as_order(time.values, time.pointer)
    splitting = {"time": time, "part": columns.get("/cv/column")}
    splitting |= {at: Column(slice_values(table, slicing, rows, at, limits), at) for at, slicing in sliced.items()}
    inputs = Inputs(
        labels=columns["/target"],
        models=[],
        weights=weights,
        groups=columns.get("/groups"),
        row_ids=columns.get("/row_ids"),
        slices={name: column for name, column in splitting.items() if column},
        rows=rows,
    )
    settle_missing(inputs, drop=request.on_missing == "drop")
    return inputs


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
            f"All rows are of the class {quoted(target.classes[present[0]])}; a model needs two to tell apart.",
            "/target",
        )
    return present + sorted(set(range(len(target.classes))) - set(present))


def _scores(values: pl.Series, pointer: str, rows: pl.Series) -> Any:
    numbers = as_numbers(values, pointer, rows)
    if numbers.has_nulls():
        raise InvalidRequest(
            f"Column {quoted(values.name)} is empty in data row {rows[numbers.is_null().arg_true()[0]] + 1}. "
            "All models are scored on the same rows, so fill its gaps or leave those rows out.",
            pointer,
        )
    return Column(numbers, pointer).numbers()


def _features(request: FitOptions, table: pl.DataFrame, roles: dict[str, pl.Series]) -> list[tuple[pl.Series, str]]:
    """Each feature, and where in the request to fix it."""
    left_out = {
        name if name in table else find_column(table, name, pointer_to("exclude", position)).name
        for position, name in enumerate(request.exclude)
    }
    if request.features is None:
        left_out |= {values.name for values in roles.values()}
        left_out |= {find_column(table, key, "/join/on").name for key in (request.join.keys if request.join else ())}
        usable = (values for values in table if column_type(values.dtype) != "other" and values.name not in left_out)
        return [(values, "/dataset" if request.dataset else pointer_to("data", values.name)) for values in usable]
    features: dict[str, tuple[pl.Series, str]] = {}
    for position, name in enumerate(request.features):
        pointer = pointer_to("features", position)
        values = find_column(table, name, pointer)
        if values.name == roles["/target"].name:
            raise InvalidRequest(f"{quoted(name)} is the target, so it cannot be a feature. Leave it out.", pointer)
        if values.name in features:
            raise InvalidRequest(f"features names {quoted(name)} more than once.", pointer)
        features[values.name] = values, pointer
    return [feature for name, feature in features.items() if name not in left_out]


def _feature(values: pl.Series, pointer: str, rows: pl.Series) -> pl.Series:
    """Text, or numbers with gaps. A date counts in days since 1970."""
    if column_type(values.dtype) == "date":
        return values.cast(pl.Datetime("us")).dt.epoch("us") / 86_400e6
    if values.dtype == pl.String:
        numbers = plain_numbers(without_missing_words(values))
        if numbers is None:
            if complaint := stray_word(values, rows):
                raise InvalidRequest(f"{complaint} If it is a category, name it in categorical.", pointer)
            return values
        values = numbers
    numbers = as_numbers(values, pointer, rows)
    Column(numbers.fill_null(0) if numbers.has_nulls() else numbers, pointer).numbers()
    return numbers
