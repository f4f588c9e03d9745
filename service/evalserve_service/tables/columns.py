"""A table's columns as a request names and uses them."""

import math
import re
from collections.abc import Sequence

import polars as pl

from evalserve_service.schemas.datasets import ColumnType
from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, listed, quoted
from evalserve_service.schemas.labels import label_text
from evalserve_service.tables.dates import date_readings
from evalserve_service.tables.numbers import is_mostly_numbers, looks_like_number, without_missing_words
from evalserve_service.tables.spellings import needs_its_zeros
from evalserve_service.tables.table import Table


def column_type(dtype: pl.DataType) -> ColumnType:
    if dtype.is_numeric():
        return "number"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "text" if dtype in (pl.String, pl.Enum, pl.Null) else "other"


def as_plain_text(column: pl.Series) -> pl.Series:
    """A table holds an ordered category as an Enum. For all but its order, it is text like any other."""
    return column.cast(pl.String) if column.dtype == pl.Enum else column


def category_order(table: pl.DataFrame, name: str) -> list[str]:
    """Of the column with exactly this name. Empty unless it is an ordered category."""
    dtype = table.schema.get(name)
    return list(map(label_text, dtype.categories)) if isinstance(dtype, pl.Enum) else []


def _loosely(name: str) -> str:
    """numpy.savetxt writes `# ` before the first name."""
    return label_text(name).casefold().removeprefix("# ")


def meant_columns(columns: Sequence[str], names: Sequence[str]) -> list[str] | None:
    """Those that these names may stand for. None if a name has none."""
    if set(names) <= set(columns):
        return list(filter(set(names).__contains__, columns))
    wanted = set(map(_loosely, names))
    meanings = {name: wanted & {_loosely(name), _loosely(name.rpartition(".")[0])} for name in columns}
    return [name for name in meanings if meanings[name]] if wanted <= set().union(*meanings.values()) else None


def read_named(table: Table, names: Sequence[str]) -> pl.DataFrame:
    """The columns that these names may stand for. If one has none, or none is named, all: a refusal follows."""
    return table.read(meant_columns(table.columns, names) or None)


def record_fields(table: pl.DataFrame, name: str) -> dict[str, pl.Series]:
    """The columns `name.field` that a record became, unless a column has the name itself."""
    if any(_loosely(other) == _loosely(name) for other in table.columns):
        return {}
    split = ((*column.name.rpartition("."), column) for column in table)
    return {field: column for record, dot, field, column in split if dot and _loosely(record) == _loosely(name)}


def find_column(table: pl.DataFrame, name: str, pointer: str, may_be_lists: bool = False) -> pl.Series:
    """The column of exactly this name or, failing that, the one that has it but for case and outer spaces."""
    column: pl.Series | None = table.get_column(name, default=None)
    if column is None:
        close = [other for other in table.columns if _loosely(other) == _loosely(name)]
        if not close and (twins := [other for other in table.columns if _is_numbered_twin(other, name)])[1:]:
            detail = (
                f"{len(twins)} columns are named {quoted(name)}, so they became {listed(twins)}. Name one of these."
            )
            raise InvalidRequest(detail, pointer)
        if not close:
            raise InvalidRequest(
                f"There is no column {quoted(name)}.{did_you_mean(name, table.columns)} "
                f"The columns are {listed(table.columns, 30)}.{_layout_hint(table, name)}",
                pointer,
            )
        if len(close) > 1:
            raise InvalidRequest(
                f"{quoted(name)} could be any of the columns {listed(close)}. Spell the name exactly.", pointer
            )
        column = table[close[0]]
    if column_type(column.dtype) == "other" and not may_be_lists:
        raise InvalidRequest(
            f"Column {quoted(column.name)} holds lists or records. Save it as columns of single values.", pointer
        )
    return as_plain_text(column)


def _is_numbered_twin(column: str, name: str) -> bool:
    numbered = re.fullmatch(r"(?s)(.*) \(\d+\)", column)
    return numbered is not None and _loosely(numbered[1]) == _loosely(name)


def _layout_hint(table: pl.DataFrame, name: str) -> str:
    for position, cells in enumerate(table.head(20).select(pl.col(pl.String).str.to_lowercase()).iter_rows(), 1):
        if name.strip().lower() in cells:
            return (
                f" Data row {position} holds that name; if it is the header, see the read options skip_rows and header."
            )
    return " If that should be several columns, set the read option separator." if table.width == 1 else ""


def as_numbers(column: pl.Series, pointer: str, rows: pl.Series | None = None) -> pl.Series:
    """Finite Float64, null where missing. `rows` are the cells' positions in the table, if some were filtered out."""
    if column_type(column.dtype) in ("date", "other"):
        raise InvalidRequest(f"Column {quoted(column.name)} must hold numbers, but holds {column.dtype}.", pointer)
    if column.dtype == pl.String:
        cells = without_missing_words(column.str.strip_chars())
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            raise InvalidRequest(
                f"Column {quoted(column.name)} must hold numbers, but {_first_word(cells, rows)}", pointer
            )
    else:
        numbers = column.cast(pl.Float64)
    if math.isfinite(numbers.sum()) or numbers.is_finite().all():  # the sum is far quicker
        return numbers
    if (infinite := numbers.is_infinite()).any():
        raise InvalidRequest(
            f"Column {quoted(column.name)} must hold finite numbers, but {_first_cell(column, infinite, rows)}. "
            "Put a large number in its place, or leave the cell empty.",
            pointer,
        )
    return numbers.fill_nan(None)


def stray_word(column: pl.Series, rows: pl.Series | None = None) -> str | None:
    """What keeps a text column that is mostly numbers, or dates, from being that."""
    if column.dtype != pl.String:
        return None
    if complaint := _stray_among_dates(column, rows):
        return complaint
    if not is_mostly_numbers(column):
        return None
    cells = without_missing_words(column)
    if cells.cast(pl.Float64, strict=False).null_count() == cells.null_count():
        # Codes such as 007 are text on purpose; many different fractions are not.
        if cells.filter(cells.str.contains(r"\.[0-9]*[1-9]")).n_unique() <= 20 or needs_its_zeros(cells):
            return None
        return f"Column {quoted(column.name)} holds numbers as text. Save it as numbers."
    if _is_code_list(cells):
        return None
    return f"Column {quoted(column.name)} is mostly numbers, but {_first_word(cells, rows)}"


def refuse_stray_words(column: pl.Series, pointer: str, rows: pl.Series | None = None) -> None:
    """One bad cell must not turn a column of numbers or dates into a category."""
    if complaint := stray_word(column, rows):
        raise InvalidRequest(complaint, pointer)


def as_order(column: pl.Series, pointer: str, needs: str = "numbers or dates to order rows by") -> pl.Series:
    """Numbers or dates, null where missing. Text is never sorted by the alphabet."""
    if column.dtype != pl.String:
        return column.fill_nan(None) if column.dtype.is_float() else column
    cells = without_missing_words(column.str.strip_chars())
    for dtype in (pl.Int128, pl.Float64):
        if (numbers := cells.cast(dtype, strict=False)).null_count() == cells.null_count():
            return numbers
    readings = date_readings(cells.str.replace(r"^(\d{4}-\d\d)$", "${1}-01"))
    whole = [dates for dates in readings if dates.null_count() == cells.null_count()]
    if len(whole) == 1:
        return whole[0]
    refuse_stray_words(cells, pointer)
    unread = cells.is_not_null() & (min(readings, key=pl.Series.null_count).is_null() if readings else True)
    raise InvalidRequest(
        f"Column {quoted(column.name)} must hold {needs}, but "
        f"{_first_cell(cells, unread, None)}. Write all dates in one form, such as 2024-01-31.",
        pointer,
    )


def _stray_among_dates(column: pl.Series, rows: pl.Series | None) -> str | None:
    head = column.head(1_000).drop_nulls()
    if not date_readings(head.filter(head.str.contains(r"\d")).head(1)):
        return None
    cells = without_missing_words(column)
    readings = date_readings(cells.set(~cells.str.contains(r"\d").fill_null(True), None))
    best = min(readings, key=pl.Series.null_count)
    if best.count() < cells.count() < 2 * best.count():
        unread = cells.is_not_null() & best.is_null()
        return (
            f"Column {quoted(column.name)} is mostly dates, but {_first_cell(cells, unread, rows)}. "
            "Write all dates in one form, or read the file with that text as the read option missing."
        )
    if [dates.count() for dates in readings] == [cells.count()] * 2:
        return (
            f"In column {quoted(column.name)}, {_first_cell(cells, readings[0] != readings[1], rows)}, which may have "
            "the day or the month first. Read the file with the read option day_first, or write dates as 2024-01-31."
        )
    return None


def _is_code_list(cells: pl.Series) -> bool:
    """A scale such as 0, 1, 2 and 3+, or numbers among many codes such as V45 and E879, is a category."""
    levels = cells.drop_nulls().unique()
    is_scale = len(levels) <= 12 and levels.str.contains(r"^\d{1,2}(\+|[A-Ea-e]|[ -]?(or )?more)?$").all()
    return is_scale or levels.str.contains(r"^[A-Za-z].*\d").sum() >= 10


def _first_word(cells: pl.Series, rows: pl.Series | None) -> str:
    unread = cells.is_not_null() & cells.cast(pl.Float64, strict=False).is_null()
    words = unread & ~looks_like_number(cells)
    if words.any():
        return (
            f"{_first_cell(cells, words, rows)}. Fix the cell or, if it stands for no value, "
            "read the file with that text as the read option missing."
        )
    return (
        f"{_first_cell(cells, unread, rows)}. Write all numbers in the column in the same format and without units, "
        "or read the file with the right read option decimal."
    )


def _first_cell(column: pl.Series, bad: pl.Series, rows: pl.Series | None) -> str:
    position = bad.arg_true()[0]
    row = position if rows is None else rows[position]
    return f"data row {row + 1} holds {quoted(column[position])}"
