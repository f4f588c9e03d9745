"""Finds the rows of a sheet that are not data: units at the top, totals at the bottom."""

import math
import re

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.tables.numbers import is_mostly_numbers, looks_like_number

_TOTALS = re.compile(
    r"(grand |sub-?)?(totals?|sum|mean|average|avg|overall|all|summe|gesamt\w*|mittelwert|somme|moyenne|totale|totaal)"
    r"(?P<more> .{0,20})?:?",
    re.IGNORECASE,
)


def refuse_units(table: pl.DataFrame) -> None:
    """Refuse a first row that has no number, but words at the top of number columns."""
    if table.height < 3 or any(column.dtype.is_numeric() and column[0] is not None for column in table):
        return
    tops = pl.Series(
        [column[0] for column in table if column.dtype == pl.String and is_mostly_numbers(column[1:50])],
        dtype=pl.String,
    ).drop_nulls()
    if not looks_like_number(tops).any() and (len(tops) > 1 or tops.str.contains(r"^[\[(]").any()):
        raise InvalidRequest(
            f"The row below the header has {listed(tops, 4)} above numbers. Set the read option "
            "skip_rows_after_header to 1 if it holds units, or to 0 to keep it. If it is the header, set skip_rows.",
            "/skip_rows_after_header",
        )


def refuse_totals(table: pl.DataFrame) -> None:
    """Refuse a table that ends in totals, be they named so or only the sums of the rows above."""
    for count in (3, 2, 1):
        row = table.height - count
        if row >= 2 and (sign := _sign_of_totals(table, row)):
            raise InvalidRequest(
                f"Data row {row + 1} looks like totals: {sign}. Set the read option skip_footer to {count} to leave "
                "out the rows from there on, or to 0 to keep them.",
                "/skip_footer",
            )


def _sign_of_totals(table: pl.DataFrame, row: int) -> str | None:
    cells = [(column, column[row]) for column in table]
    numbers = [(column, value) for column, value in cells if column.dtype.is_numeric() and value is not None]
    for column, value in cells:
        if isinstance(value, str) and (named := _TOTALS.fullmatch(value)) and not (column.head(row) == value).any():
            gaps = any(cell is None and not other.head(row).has_nulls() for other, cell in cells)
            sums = sum(_is_near(number, other.head(row).sum(), other.head(row).mean()) for other, number in numbers)
            is_plain = value.lower().rstrip("s:") in ("total", "grand total")
            if named["more"]:  # as in All Saints or Total knee, so a gap alone says nothing
                gaps = gaps and any(_is_sum(number, other.head(row)) for other, number in numbers)
            if is_plain or gaps or (row >= 3 and 2 * sums > len(numbers)) or is_mostly_numbers(column.head(row)):
                return f"it holds {quoted(value)} in column {quoted(column.name)}"
    if row < table.height - 1 or row < 3 or not numbers:
        return None
    # In a few rows of small whole numbers, a sum can be chance.
    can_tell = row >= 5 or any(value % 1 for _, value in numbers)
    is_sum = can_tell and all(_is_sum(value, column.head(row)) for column, value in numbers)
    if is_sum or _are_means(numbers, row):
        column, value = numbers[0]
        return f"its {quoted(value)} is the {'sum' if is_sum else 'mean'} of column {quoted(column.name)} above it"
    return None


def _are_means(numbers: list[tuple[pl.Series, float]], row: int) -> bool:
    """A rounded mean can be told from chance only by its fraction below whole numbers."""
    columns = ((column.head(row).drop_nulls().cast(pl.Float64), value) for column, value in numbers)
    gaps, stands_out = [], False
    for above, value in columns:
        spread, mean = above.std(), above.mean()
        if not isinstance(spread, float) or not isinstance(mean, float) or not abs(value - mean) <= 0.05 * spread:
            return False
        gaps += [abs(value - mean) / spread] if spread and value % 1 else []
        stands_out |= bool(value % 1) and bool((above == above.floor()).all())
    return stands_out or (row >= 10 and len(gaps) > 1 and max(gaps) < 1e-6)


def _is_near(value: float, *targets: object) -> bool:
    return any(isinstance(target, int | float) and math.isclose(value, target, rel_tol=1e-3) for target in targets)


def _is_sum(value: float, above: pl.Series) -> bool:
    return _is_near(value, above.sum()) and (above.cast(pl.Float64).abs() < abs(value)).all()
