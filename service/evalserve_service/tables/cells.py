"""Text cells in, typed columns out. Every cell counts, not only the first few."""

from collections.abc import Collection

import polars as pl

from evalserve_service.schemas.datasets import DecimalMark, ReadOptions
from evalserve_service.tables.dates import date_readings
from evalserve_service.tables.numbers import (
    WrittenNumbers,
    decimal_mark,
    is_mostly_numbers,
    plain_numbers,
    without_missing_words,
)
from evalserve_service.tables.spellings import kept_as_text

_FRACTION = r"^-?(0\.\d+|\d*\.(\d{1,2}|\d{4,}))([eE][-+]?\d+)?$"
_NUMBER = r"^-?\d*\.?\d{1,25}([eE][-+]?\d+)?$"


def trimmed(column: pl.Series) -> pl.Series:
    """Without the spaces around text, and with null for empty text."""
    if column.dtype != pl.String:
        return column
    cells = column.str.strip_chars()
    return cells.set(empty, None) if (empty := cells == "").any() else cells


def without_empty_rows(table: pl.DataFrame) -> pl.DataFrame:
    if not table.width or any(column.null_count() == 0 for column in table):
        return table
    return table.filter(pl.any_horizontal(pl.all().is_not_null()))


def with_missing(table: pl.DataFrame, missing: list[str]) -> pl.DataFrame:
    """Null for the caller's own missing values. -999 also stands for -999.0."""
    if not missing:
        return table
    words = pl.Series(missing).str.strip_chars()
    numbers = words.cast(pl.Float64, strict=False).drop_nulls()
    text, number = pl.selectors.string() | pl.selectors.enum(), pl.selectors.numeric()
    return table.with_columns(
        pl.when(~text.cast(pl.String).is_in(words.implode())).then(text),
        pl.when(~number.cast(pl.Float64).is_in(numbers.implode())).then(number),
    )


def with_types(table: pl.DataFrame, options: ReadOptions, separator: str | None) -> tuple[pl.DataFrame, DecimalMark]:
    """Each text column as booleans, dates or numbers if all of its cells are that; and the decimal mark used."""
    table = with_missing(table, options.missing)
    columns = {column.name: column for column in table}
    point_seen = pl.Float64 in table.dtypes
    written = []
    for name, cells in columns.items():
        if cells.dtype != pl.String:
            continue
        if options.decimal != "," and (typed := _fractions(cells)) is not None:
            columns[name], point_seen = typed, True
        elif (typed := _whole_numbers(cells)) is not None or (typed := _flags_or_dates(cells, options)) is not None:
            columns[name] = typed
        elif is_mostly_numbers(cells):
            written.append(WrittenNumbers.of(cells))
    mark = options.decimal or decimal_mark(written, point_seen=point_seen, separator=separator)
    for column in written:
        # In a workbook or JSON, 1.234 is a number of the file's own, whatever mark some text cells have.
        keeps_its_points = separator is None and not options.decimal and column.could_be_thousands(".").any()
        columns[column.written.name] = column.read("." if keeps_its_points else mark)
    typed_table = pl.DataFrame(columns)
    columns |= {cells.name: cells for cells in kept_as_text(table, typed_table)}
    return with_missing(pl.DataFrame(columns), options.missing), mark


def with_dates(table: pl.DataFrame, day_first: bool | None, but_for: Collection[str] = ()) -> pl.DataFrame:
    texts = (column for column in table if column.dtype == pl.String and column.name not in but_for)
    return table.with_columns(dates for column in texts if (dates := as_dates(column, day_first)) is not None)


def as_dates(cells: pl.Series, day_first: bool | None) -> pl.Series | None:
    """None unless there is exactly one way to read all cells as dates."""
    whole = [dates for dates in date_readings(cells, day_first) if dates.null_count() == cells.null_count()]
    if len(whole) != 1:
        return None
    days = whole[0].cast(pl.Date)
    return days if (days.cast(whole[0].dtype) == whole[0]).all() else whole[0]


def _fractions(cells: pl.Series) -> pl.Series | None:
    """The quick way for a column that begins as measurements with a decimal point: no codes, and no thousands."""
    head = cells.head(100).drop_nulls()
    if not (head.str.contains(_FRACTION) & ~head.str.ends_with(".0")).any() or not head.str.contains(_NUMBER).all():
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == cells.null_count() else None


def _whole_numbers(cells: pl.Series) -> pl.Series | None:
    head = cells.head(20)
    if head.cast(pl.Int64, strict=False).null_count() > head.null_count():
        return None
    numbers = plain_numbers(cells)
    return numbers if numbers is not None and numbers.dtype.is_integer() else None


def _flags_or_dates(cells: pl.Series, options: ReadOptions) -> pl.Series | None:
    cells = without_missing_words(cells)
    first = cells.first(ignore_nulls=True)
    if first is None:
        return None
    if str(first).lower() in ("true", "false"):
        lower = cells.str.to_lowercase()
        return lower == "true" if lower.is_in(["true", "false"]).all() else None
    return as_dates(cells, options.day_first)
