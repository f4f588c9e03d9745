"""The rows that a request's `where` keeps."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from evalserve_service.schemas.base import Label
from evalserve_service.schemas.errors import InvalidRequest, NoRowLeft, listed, pointer_to, quoted
from evalserve_service.schemas.labels import EXACT_BELOW, as_label_text, as_number, label_text
from evalserve_service.schemas.rows import Range, Where
from evalserve_service.tables.columns import as_order, column_type, find_column
from evalserve_service.tables.dates import as_moment
from evalserve_service.tables.spellings import refuse_lost_zeros

_MOMENT = pl.Datetime("us")


def rows_where(table: pl.DataFrame, where: Where | None) -> pl.Series:
    """Which rows hold one of the listed values, or lie in the range, in every named column."""
    chosen = pl.repeat(True, table.height, eager=True)
    for name, wanted in (where or {}).items():
        pointer = pointer_to("where", name)
        column = find_column(table, name, pointer)
        if isinstance(wanted, Range):
            column = as_order(column, pointer, "numbers or dates for a range")
            chosen &= _in_range(column, wanted, pointer)
        else:
            chosen &= (_at_times if column_type(column.dtype) == "date" else _among)(column, wanted, pointer)
        if not chosen.any():
            raise NoRowLeft(f"No row is left once {quoted(name)} must {_unmet(column, wanted)}.", pointer)
    return chosen


def _unmet(column: pl.Series, wanted: Range | Sequence[Label | None]) -> str:
    if isinstance(wanted, Range):
        return f"lie in that range. The column runs from {column.min()!s} to {column.max()!s}"
    held = as_label_text(column.drop_nulls().unique(maintain_order=True).head(20))
    return f"be one of [{listed(wanted)}]. That column holds {listed(held)}"


def _in_range(column: pl.Series, wanted: Range, pointer: str) -> pl.Series:
    is_time, inside = column_type(column.dtype) == "date", column.is_not_null()
    for field, given in (("from", wanted.start), ("before", wanted.before)):
        if given is None:
            continue
        end = as_moment(given) if is_time else as_number(given) if isinstance(given, str) else given
        if end is None or column.dtype == pl.Boolean:
            kind = "times, so this value must be a time, such as 2026-01-31 or 2026-01-31T12:00:00Z"
            kind = (
                kind
                if is_time
                else "true and false"
                if end is not None
                else ("numbers, so this value must be a number")
            )
            raise InvalidRequest(f"Column {quoted(column.name)} holds {kind}.", f"{pointer}/{field}")
        values = column.cast(_MOMENT) if is_time else column
        if isinstance(end, int) and values.dtype.is_integer() and abs(end) < 2**100:
            is_below = values.cast(pl.Int128) < pl.Series([end], dtype=pl.Int128)  # long ids keep every digit
        else:
            is_below = values < end if is_time else values.cast(pl.Float64) < float(str(end))
        inside &= (is_below if field == "before" else ~is_below).fill_null(False)
    return inside


def _at_times(column: pl.Series, values: Sequence[Label | None], pointer: str) -> pl.Series:
    """A day without a time of day stands for all of that day."""
    days, moments = list[datetime](), list[datetime]()
    for value in (value for value in values if value is not None):
        if (moment := as_moment(value)) is None or len(str(value).strip()) < len("2026-01-31"):
            detail = (
                f"Column {quoted(column.name)} holds times, and {quoted(value)} is not a time. Write times as "
                "2026-01-31."
            )
            raise InvalidRequest(detail, pointer)
        (days if len(str(value).strip()) == len("2026-01-31") else moments).append(moment)
    times = column.cast(_MOMENT)
    found = times.dt.truncate("1d").is_in(pl.Series(days, dtype=_MOMENT).implode())
    return (found | times.is_in(pl.Series(moments, dtype=_MOMENT).implode())).fill_null(None in values)


def _among(column: pl.Series, values: Sequence[Label | None], pointer: str) -> pl.Series:
    """Values are compared as labels are."""
    cells, wanted = as_label_text(column), [None if value is None else label_text(value) for value in values]
    if column.dtype == pl.Boolean:  # The file may have said TRUE.
        wanted = [value and value.lower() for value in wanted]
    _refuse_other_case(cells, wanted, pointer)
    if not column.dtype.is_numeric():
        _refuse_other_digits(cells, values, pointer)
    if column.dtype.is_float():
        refuse_lost_zeros(pl.Series(wanted, dtype=pl.String), column, pointer)
    return cells.is_in(pl.Series(wanted, dtype=pl.String).implode(), nulls_equal=True)


def _refuse_other_digits(cells: pl.Series, values: Sequence[Label | None], pointer: str) -> None:
    """A filter on 1 must not quietly lose the rows that say `01`. Text that the column holds is meant as it is."""
    texts = {
        label_text(value): value for value in values if value is not None and as_number(label_text(value)) is not None
    }
    if not texts:
        return
    held = cells.drop_nulls().unique(maintain_order=True)
    exact = set(held.filter(held.is_in(pl.Series(list(texts)).implode())))
    numbers = [float(text) for text, value in texts.items() if not (isinstance(value, str) and text in exact)]
    numbers = [each for each in numbers if abs(each) < EXACT_BELOW]
    is_near = held.cast(pl.Float64, strict=False).is_in(pl.Series(numbers, dtype=pl.Float64).implode())
    if near := [each for each in held.filter(is_near) if each not in exact]:
        raise InvalidRequest(
            f"Column {quoted(cells.name)} holds the text {listed(near)}, which equals a listed number but is written "
            "differently. List each value as text, as the column spells it.",
            pointer,
        )


def _refuse_other_case(cells: pl.Series, wanted: Sequence[str | None], pointer: str) -> None:
    """A filter on `test` must not quietly lose the rows that say `Test`, unless it is a filter on `Test` too."""
    asked = pl.Series(wanted, dtype=pl.String).drop_nulls()
    held = cells.drop_nulls().unique(maintain_order=True)
    near = held.filter(held.str.to_lowercase().is_in(asked.str.to_lowercase().implode()) & ~held.is_in(asked.implode()))
    if len(near):
        raise InvalidRequest(
            f"Column {quoted(cells.name)} also holds {listed(near)}, which differs from a listed value only in case. "
            "List it too, or spell the column's values alike.",
            pointer,
        )
