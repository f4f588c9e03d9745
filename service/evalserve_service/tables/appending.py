"""Rows that are to join a table: their columns take its order and its types."""

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, listed, quoted
from evalserve_service.schemas.labels import EXACT_BELOW, as_label_text
from evalserve_service.tables.columns import as_numbers, as_order, as_plain_text, column_type, find_column
from evalserve_service.tables.numbers import plain_numbers, without_missing_words

Types = dict[str, pl.DataType | None]  # None for a column that has had only gaps


def conformed(rows: pl.DataFrame, types: Types, pointer: str) -> pl.DataFrame:
    """Refuses a column that is missing, unknown, or of another kind."""
    columns = {}
    for name in types:
        try:
            columns[name] = find_column(rows, name, pointer, may_be_lists=True)
        except InvalidRequest:
            near = did_you_mean(name, set(rows.columns) - set(types)).replace("Did you mean", "Is it")
            detail = (
                f"The rows lack the dataset's column {quoted(name)}.{near} Send each column, with null for a missing "
                "value."
            )
            raise InvalidRequest(detail, pointer) from None
    used = {column.name for column in columns.values()}
    if unknown := [name for name in rows.columns if name not in used]:
        raise InvalidRequest(f"The dataset has no column {listed(unknown)}. It has {listed(types, 30)}.", pointer)
    if len(used) < len(types):
        raise InvalidRequest(f"Name each of the dataset's columns exactly: {listed(types, 30)}.", pointer)
    frame = pl.DataFrame({name: _of_kind(column.alias(name), types[name], pointer) for name, column in columns.items()})
    widened(types, types_of(frame), pointer)
    return frame


def _of_kind(column: pl.Series, dtype: pl.DataType | None, pointer: str) -> pl.Series:
    if dtype is None or column.dtype == dtype or not column.count():
        return column
    kind, is_text = column_type(dtype), column.dtype == pl.String
    if is_text and kind != "text" and not (column := without_missing_words(column)).count():
        return column
    if kind == "text" and column_type(column.dtype) != "other":
        return as_label_text(column)
    if kind == "date" and is_text:
        return as_order(column, pointer, "dates, as it does in the dataset")
    if kind == "number" and is_text:
        as_numbers(column, pointer)  # which names a cell that is no number
        column = column if (numbers := plain_numbers(column)) is None else numbers
    if (
        dtype.is_integer()
        and column.dtype.is_float()
        and ((column == column.floor()) & (column.abs() < EXACT_BELOW)).all()
    ):
        return column.cast(pl.Int64)
    if dtype.is_float():
        refuse_lost_digits(column, pointer)
    return column


def refuse_lost_digits(column: pl.Series, pointer: str) -> None:
    """For a column that is to become fractions."""
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= EXACT_BELOW).any():
        raise InvalidRequest(
            f"Column {quoted(column.name)} holds fractions in some rows and long whole numbers in others, which would "
            "lose digits. Write all of it as whole numbers, or as text.",
            pointer,
        )


def types_of(frame: pl.DataFrame) -> Types:
    return {column.name: as_plain_text(column).dtype if column.count() else None for column in frame}


def widened(old: Types, new: Types, pointer: str) -> Types:
    """The types that hold both: whole numbers can become fractions, and days times."""
    return {name: _wider(name, dtype, new[name], pointer) for name, dtype in old.items()}


def _wider(name: str, old: pl.DataType | None, new: pl.DataType | None, pointer: str) -> pl.DataType | None:
    if old is None or new is None or old == new:
        return new if old is None else old
    are_lists = (
        isinstance(old, pl.List) and isinstance(new, pl.List) and not (old.inner.is_nested() or new.inner.is_nested())
    )
    if are_lists or column_type(old) == column_type(new) != "other":
        return pl.concat([pl.DataFrame(schema={"": each}) for each in (old, new)], how="vertical_relaxed").dtypes[0]
    raise InvalidRequest(
        f"Column {quoted(name)} has the type {column_type(old)} in the dataset, but {column_type(new)} in these rows.",
        pointer,
    )
