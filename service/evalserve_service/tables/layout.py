"""Finding the header in a sheet of cells, and naming the columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile

import polars as pl

from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.first_row import is_data
from evalserve_service.tables.numbers import is_mostly_numbers, is_number

_HEAD_ROWS = 100

_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1")


@dataclass(frozen=True)
class Row:
    line: int  # the first one, counted from 1
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_words(self) -> bool:
        return not any(is_number(cell) for cell in self.cells)


def first_rows(rows: Iterable[Row], limits: Limits) -> list[Row]:
    head: list[Row] = []
    for row in rows:
        limits.check("max_columns", len(row.cells), "columns", "/file")
        head.append(row)
        if len(head) >= _HEAD_ROWS or (len(head) >= 10 and len(head) * len(row.cells) > 50_000):
            break
    return head


def find_header(head: Sequence[Row], options: ReadOptions) -> tuple[Row, list[Row]]:
    """Of the first rows that are not empty: the header, and those below it. Titles and comments are passed over."""
    if not head:
        below = f" below the {options.skip_rows} lines of skip_rows" if options.skip_rows else ""
        raise InvalidRequest(f"The file is empty{below}. It needs a header line and rows of data.", "/file")
    if options.header is False:
        return _numbered(
            head if options.skip_rows is not None else list(dropwhile(partial(_is_above, head[-1]), head)) or head
        )
    start = 0
    if options.skip_rows is None:
        width = Counter(len(row.filled) for row in head[len(head) // 2 :]).most_common(1)[0][0]
        start = next((i for i, row in enumerate(head) if not _is_title(row, width)), 0)
        if start and not head[start].is_words:
            start = _above_numbers(head, start)
        if options.header is None and is_data(head[start].cells, [row.cells for row in head[start + 1 :]]):
            raise InvalidRequest(
                f"Line {head[start].line} holds data ({listed(head[start].filled, 4)}) where the names of the columns "
                "should be. Set the read option header to false if the file has no header, or to true if this line is "
                "the header.",
                "/header",
            )
        _refuse_better_header(head, start)
    return head[start], list(head[start + 1 :])


def _is_above(data: Row, row: Row) -> bool:
    """A comment, or a title of one cell. A row with all its cells is data, however few are filled."""
    return (
        row.cells[0].partition(" ")[0] == "#"
        or (len(row.cells) < len(data.cells) and row.cells[0][:1] == "#")
        or (len(row.cells) == 1 < len(data.cells) and row.is_words)
    )


def _numbered(rows: Sequence[Row]) -> tuple[Row, list[Row]]:
    """For a table without a header. A spare separator makes no column."""
    places = range(len(rows[0].cells))
    names = [f"column {i + 1}" if any(row.cells[i : i + 1] != [""] for row in rows) else "" for i in places]
    return Row(rows[0].line, names), list(rows)


def _above_numbers(head: Sequence[Row], start: int) -> int:
    """A row with numbers follows the titles. The last comment may be its header, if it is as wide."""
    above = head[start - 1]
    if not above.cells[0].startswith("#"):
        return 0
    return start - 1 if len(above.cells) == len(head[start].cells) else start


def _refuse_better_header(head: Sequence[Row], start: int) -> None:
    header = head[start]
    for position, row in enumerate(head[start + 1 : -1], start + 1):
        if not row.is_words:
            break
        if len(row.filled) > len(header.filled) + 1 or (len(row.filled) > len(header.filled) and header.cells[0]):
            if head[position + 1].is_words:
                continue
            raise InvalidRequest(
                f"Line {row.line} ({listed(row.filled, 4)}) looks more like the header than line {header.line} does. "
                f"Set the read option skip_rows to {row.line - 1} if it is, or to {header.line - 1} if it is not.",
                "/skip_rows",
            )


def with_names(table: pl.DataFrame, header: Sequence[str]) -> tuple[pl.DataFrame, bool]:
    """Columns under their header's names, and whether a column of row numbers was left out."""
    header = [" ".join(name.replace("\0", "").splitlines()).strip() for name in header]
    named = [
        (name, position, column)
        for position, (name, column) in enumerate(zip(header, table, strict=True), 1)
        if name or column.null_count() < len(column)
    ]
    kept = [
        (name or f"column {position}", column)
        for i, (name, position, column) in enumerate(named)
        if not ((name or i == 0) and len(named) > 1 and _INDEX_NAME.fullmatch(name) and _is_row_numbers(column))
    ]
    names = unique_names([name for name, _ in kept])
    return pl.DataFrame(dict(zip(names, (column for _, column in kept), strict=True))), len(kept) < len(named)


def unique_names(names: Sequence[str]) -> list[str]:
    """Twins are both numbered, so that a request can never get the wrong one."""
    counts, numbers, given = Counter(names), Counter[str](), dict[str, None]()
    for name in names:
        unique = name
        while counts[name] > 1 and (unique in counts or unique in given):
            numbers[name] += 1
            unique = f"{name} ({numbers[name]})"
        given[unique] = None
    return list(given)


def without_repeated_headers(table: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    """Files that were joined end to end repeat their header. But under the header 0,1 a row 0,1 is data."""
    pairs = [(column, name) for column, name in zip(table, header, strict=True) if name]
    if len(pairs) < 2 or any(column.dtype != pl.String for column, _ in pairs):
        return table
    repeated = pl.repeat(True, table.height, eager=True)
    for column, name in pairs:
        repeated &= column.eq_missing(name)
        if not repeated.any():
            return table
    rest, names = table.filter(~repeated), [name for _, name in pairs]
    if any(not is_number(name) and is_mostly_numbers(rest[column.name]) for column, name in pairs):
        return rest
    return table if any(rest[column.name].is_in(names).any() for column, _ in pairs) else rest


def _is_title(row: Row, width: int) -> bool:
    if row.cells[0].startswith("#") and len(row.filled) != width:
        return True
    # One name over the second of two columns is the header of a pandas Series.
    return len(row.filled) == 1 < width and (bool(row.cells[0]) or width > 2)


def _is_row_numbers(column: pl.Series) -> bool:
    whole = column.dtype.is_integer() or column.dtype == pl.String
    are_flags = len(column) > 4 and column.head(1000).n_unique() <= 2
    return whole and not are_flags and column.cast(pl.UInt32, strict=False).null_count() == 0
