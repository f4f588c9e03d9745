"""From a request to one table: the rows to check, and below them the reference."""

import polars as pl

from evalserve_service.drift.schemas import DriftRequest, DriftRows
from evalserve_service.evaluation.requests import CheckedOptions
from evalserve_service.evaluation.work import Accepted, Cost, Plan, Storage
from evalserve_service.fitting.accept_columns import inline_table
from evalserve_service.fitting.identifiers import identifiers
from evalserve_service.schemas.errors import InvalidRequest, ServiceError, listed, pointer_to, quoted
from evalserve_service.schemas.labels import as_keys, as_label_text
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tables.cells import with_dates
from evalserve_service.tables.columns import as_numbers, as_plain_text, column_type, find_column, read_named
from evalserve_service.tables.filters import rows_where
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.table import Table

_SECONDS_PER_CELL, _SECONDS_PER_COLUMN, _BYTES_PER_ROW = 3e-7, 2e-3, 200
_MOST_ROWS_OF_AN_ID = 20


class DriftPlan(Plan):
    """Its table has a column `x0`, `x1`, ... for each of `columns`, and `group` if there are groups."""

    columns: list[str]
    n: int  # the rows above the reference
    tolerance: float


def _rows(side: DriftRows, request: DriftRequest, storage: Storage, limits: Limits) -> pl.DataFrame:
    if (side.dataset is None) == (side.data is None):
        raise InvalidRequest("Give exactly one of dataset and data.", "/dataset")
    if side.dataset:
        table = storage.dataset(side.dataset, "/dataset").narrowed(side.where)
    else:
        table = Table.of(with_dates(inline_table(side.data or {}, limits), None))
    if not table.n_rows:
        raise InvalidRequest("There are no rows.", "/data")
    names = [*(request.columns or table.columns), *side.where, *request.categorical, *filter(None, [request.groups])]
    limits.check("max_rows", table.n_rows, "rows", "/dataset")
    check_unpacked(8 * table.n_rows * len(names), limits, "/dataset")
    frame = read_named(table, names)
    return frame.filter(rows_where(frame, side.where)) if side.where else frame


def _reference(request: DriftRequest, storage: Storage, limits: Limits) -> pl.DataFrame:
    side = request.reference
    if side.dataset is None and side.data is None:
        side = side.model_copy(update={"dataset": request.dataset, "data": request.data})
    if side.dataset == request.dataset and side.data is request.data and side.where == request.where:
        raise InvalidRequest(
            "The reference has the same rows as the data. Give the reference other data, or another where.",
            "/reference",
        )
    try:
        return _rows(side, request, storage, limits)
    except ServiceError as error:
        raise type(error)(f"In the reference: {error.detail}", f"/reference{error.pointer}", error.code) from None


def _stacked(ours: pl.Series, theirs: pl.Series, pointer: str, are_codes: bool) -> pl.Series:
    """As numbers or as text. A side that is all gaps takes the other's type."""
    sides = [as_plain_text(each) for each in (ours, theirs)]
    kinds = {"number" if each.dtype.is_numeric() else column_type(each.dtype) for each in sides if each.count()}
    if kinds == {"date"}:
        return pl.concat(each.cast(pl.Datetime("us"), strict=False).dt.epoch("us").cast(pl.Float64) for each in sides)
    if "date" in kinds:
        detail = (
            f"Column {quoted(ours.name)} holds times in only one of the tables. Use the same format in both tables, "
            "or leave the column out."
        )
        raise InvalidRequest(detail, pointer)
    if "number" in kinds and not are_codes:
        return pl.concat(as_numbers(each, pointer).cast(pl.Float64) for each in sides)
    return pl.concat(as_label_text(each).cast(pl.String) for each in sides)


def _identifiers(side: pl.DataFrame, names: list[str]) -> list[str]:
    columns = (as_plain_text(side[name]) for name in names)
    return identifiers(pl.DataFrame([each for each in columns if each.dtype == pl.String or each.dtype.is_numeric()]))


def _is_id_in_both(ours: pl.Series, theirs: pl.Series) -> bool:
    """A column must not escape the check by breaking, as numbers do with one typo, or a category that turns to ids."""
    has_many_values = theirs.n_unique() * _MOST_ROWS_OF_AN_ID >= len(theirs)
    return has_many_values and {ours.dtype, theirs.dtype} != {pl.String(), pl.Float64()}


def _shared_columns(
    request: DriftRequest, ours: pl.DataFrame, theirs: pl.DataFrame
) -> tuple[list[str], list[ResultWarning]]:
    taken = {*request.where, *request.reference.where, request.groups}
    usable = [
        [each.name for each in side if column_type(each.dtype) != "other" and each.name not in taken]
        for side in (ours, theirs)
    ]
    shared = [name for name in usable[0] if name in usable[1]]
    ids = {
        name
        for side in (ours, theirs)
        for name in _identifiers(side, shared)
        if _is_id_in_both(ours[name], theirs[name])
    }
    if not (names := [name for name in shared if name not in ids]):
        raise InvalidRequest(
            f"The tables have no column in common to compare. One has {listed(ours.columns)}, and the reference "
            f"{listed(theirs.columns)}.{' Name an identifier in columns to compare it.' * bool(ids)}",
            "/reference",
        )
    warnings = []
    if lone := sorted(set(usable[0]) ^ set(usable[1])):
        message = f"Only one of the tables has {listed(lone)}, so these columns were not compared."
        warnings.append(ResultWarning(code="columns_not_shared", message=message))
    if ids:
        message = (
            f"These columns look like ids, so they were not compared: {listed(sorted(ids))}. To compare one, name it "
            "in columns."
        )
        warnings.append(ResultWarning(code="identifier_left_out", message=message))
    return names, warnings


def accept(request: DriftRequest, storage: Storage, limits: Limits) -> Accepted:
    theirs = _reference(request, storage, limits)
    ours = _rows(request, request, storage, limits)  # last, so that the run records this dataset as its own
    names, warnings = (
        (list(dict.fromkeys(request.columns)), []) if request.columns else _shared_columns(request, ours, theirs)
    )
    asked = enumerate(request.categorical)
    codes, columns = {find_column(ours, name, pointer_to("categorical", i)).name for i, name in asked}, {}
    for place, name in enumerate(names):
        pointer = pointer_to("columns", place) if request.columns else "/columns"
        own = find_column(ours, name, pointer)
        columns[f"x{place}"] = _stacked(own, find_column(theirs, name, pointer), pointer, own.name in codes)
    if request.groups:
        keys = pl.concat(
            as_keys(find_column(side, request.groups, "/groups"), "/groups").cast(pl.String) for side in (ours, theirs)
        )
        if keys.has_nulls():
            raise InvalidRequest(
                f"Column {quoted(request.groups)} has missing values. Give each row a group.", "/groups"
            )
        columns["group"] = keys.rank("dense")
    frame, options = pl.DataFrame(columns), CheckedOptions.taken_from(request)
    plan = DriftPlan(options=options, columns=names, n=ours.height, tolerance=request.tolerance, warnings=warnings)
    shown = request.model_dump(mode="json", exclude={"data": True, "reference": {"data"}}) | {"columns": names}
    cost = Cost(frame.width * (frame.height * _SECONDS_PER_CELL + _SECONDS_PER_COLUMN), frame.height * _BYTES_PER_ROW)
    return Accepted(shown, plan, Table.of(frame), 1, cost, request.timeout_seconds)
