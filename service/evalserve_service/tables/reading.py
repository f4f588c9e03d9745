"""A file's bytes in, a typed table out. The format is told by the content, as names are often wrong."""

import re

import polars as pl

from evalserve_service.errors import InvalidRequest, quoted
from evalserve_service.limits import Limits
from evalserve_service.schemas.datasets import ReadAs, ReadOptions
from evalserve_service.tables.cells import as_dates, with_missing, with_types, without_empty_rows
from evalserve_service.tables.columnar import ARROW_FILE, ARROW_STREAM, read_arrow, read_parquet
from evalserve_service.tables.delimited import read_delimited
from evalserve_service.tables.layout import with_names, without_repeated_headers
from evalserve_service.tables.odd_rows import refuse_totals, refuse_units
from evalserve_service.tables.records import read_records
from evalserve_service.tables.text import as_utf8, gunzip
from evalserve_service.tables.workbook import read_sheet

_JSON_START = re.compile(rb"""\s*(\{\s*["}]|\[\s*[\[{\]])""")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def read_table(
    content: bytes, filename: str | None, options: ReadOptions, limits: Limits
) -> tuple[pl.DataFrame, ReadAs]:
    """The table has integers, Float64 without NaN, booleans, trimmed text, dates, times without a zone, and lists."""
    packed = content.startswith(b"\x1f\x8b")
    header, cells, read_as = _read_cells(
        gunzip(content, limits) if packed else content, filename or "", options, limits
    )
    is_sheet = read_as.format in ("csv", "xlsx")

    cells = without_empty_rows(cells)
    if is_sheet and cells.height:
        cells = without_repeated_headers(cells, header)
    above, below = options.skip_rows_after_header or 0, options.skip_footer or 0
    cells = cells.slice(above, max(cells.height - above - below, 0))
    if cells.is_empty():
        but = " but those that the read options skip" if above or below else ""
        raise InvalidRequest(f"The file has no rows of data{but}. It needs a header and at least one row.", "/file")
    limits.check("max_rows", cells.height, "rows", "/file")
    table, read_as.index_dropped = with_names(cells, header)

    if read_as.format in ("parquet", "arrow"):
        table = _with_options(table, options)
    else:
        table, read_as.decimal = with_types(table, options, read_as.separator)
    table = table.with_columns(pl.col(pl.Float64).fill_nan(None))
    if is_sheet and options.skip_rows_after_header is None:
        refuse_units(table)
    if is_sheet and options.skip_footer is None:
        refuse_totals(table)
    read_as.gzip, read_as.missing, read_as.day_first = packed, options.missing, options.day_first
    read_as.skip_rows_after_header, read_as.skip_footer = above, below
    return table, read_as


def _read_cells(
    content: bytes, filename: str, options: ReadOptions, limits: Limits
) -> tuple[list[str], pl.DataFrame, ReadAs]:
    if re.match(rb"PAR1[^\x20-\x7e]", content):
        return *read_parquet(content, limits), ReadAs(format="parquet")
    if content.startswith((ARROW_FILE + b"\0", ARROW_STREAM)):
        return *read_arrow(content, limits), ReadAs(format="arrow")
    if content.startswith(b"PK\x03\x04"):
        sheet = read_sheet(content, options, limits)
        read_as = ReadAs(format="xlsx", sheet=sheet.name, sheets=sheet.all_names, skip_rows=sheet.skip_rows)
        return sheet.header, sheet.cells, read_as
    if content.startswith(_OLD_OFFICE):
        raise InvalidRequest(
            f"{quoted(filename)} is an old xls workbook, or has a password. Save it as xlsx without one, or as CSV.",
            "/file",
        )
    text, encoding = as_utf8(content, options.encoding)
    if _JSON_START.match(text) or filename.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")):
        table, json_format = read_records(text, options.decimal or ".", limits)
        return table.columns, table, ReadAs(format=json_format, encoding=encoding)
    found = read_delimited(text, options, limits)
    read_as = ReadAs(format="csv", encoding=encoding, separator=found.separator, skip_rows=found.skip_rows)
    return found.header, found.cells, read_as


def _with_options(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """A file that declares its types keeps them, but for what the caller says."""
    table = with_missing(table, options.missing)
    if options.day_first is None:
        return table
    dates = (as_dates(column, options.day_first) for column in table if column.dtype == pl.String)
    return table.with_columns(column for column in dates if column is not None)
