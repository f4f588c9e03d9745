"""A file's bytes in, a typed table out. The format is told by the content, as names are often wrong."""

import re
from collections.abc import Collection

import polars as pl

from evalserve_service.schemas.datasets import ReadAs, ReadOptions
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.archives import GZIP, ZIP, gunzip, unzip
from evalserve_service.tables.cells import with_dates, with_missing, with_types, without_empty_rows
from evalserve_service.tables.columnar import ARROW_FILE, ARROW_STREAM, read_arrow, read_parquet
from evalserve_service.tables.columns import as_plain_text, find_column
from evalserve_service.tables.delimited import read_delimited
from evalserve_service.tables.found import Found, check_unpacked
from evalserve_service.tables.inspect_logs import is_eval_log, is_json_log, read_eval_log, read_json_log
from evalserve_service.tables.layout import with_names, without_repeated_headers
from evalserve_service.tables.learners import ARFF_START, LIBSVM_START, read_arff, read_libsvm
from evalserve_service.tables.odd_rows import refuse_totals, refuse_units
from evalserve_service.tables.records import JSON_START, read_records
from evalserve_service.tables.root_trees import ROOT, read_root
from evalserve_service.tables.text import as_text
from evalserve_service.tables.trec import read_trec, trec_format
from evalserve_service.tables.workbook import XLS, read_workbook

# Each would pass for a table of one column. A failed download often leaves a web page under the table's name.
_DOCUMENTS = {
    "a PDF document": rb"%PDF-\d",
    "a web page (HTML)": rb"(\xef\xbb\xbf)?\s*<(!doctype html|!--|(html|head|body|table|meta)[\s>])",
    "an XML document": rb"(\xef\xbb\xbf)?\s*<\?xml\s",
    "an RTF document": rb"\{\\rtf",
}
_OF_OTHER_PROGRAMS = {
    "an SPSS file": rb"\$FL[23]@\(#\)",
    "a Stata file": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf|HEADER RECORD\*{7}LIB",
}


def read_table(
    content: bytes, filename: str | None, options: ReadOptions, limits: Limits, as_written: Collection[str] = ()
) -> tuple[pl.DataFrame, ReadAs]:
    """The table has integers, Float64 without NaN, booleans, trimmed text, dates, times without a zone, and lists.

    A small file can take any amount of memory on the way, so call this only in a child that is limited. Text in the
    columns `as_written` stays text.
    """
    content = gunzip(content, limits) if (packed := content.startswith(GZIP)) else content
    content, member = (
        unzip(content, limits) if content.startswith(ZIP) and not is_eval_log(content) else (content, None)
    )
    if member and content.startswith(GZIP):
        content, packed = gunzip(content, limits), True
    found = _read_cells(content, member or filename or "", options, limits)
    check_unpacked(sum(map(_full_size, found.cells)), limits)

    # In other formats a row of gaps was written on purpose, and may be a row without output.
    cells = without_empty_rows(found.cells) if found.is_sheet else found.cells
    read_as, has_header = found.read_as, options.header is not False
    if found.is_sheet and has_header and cells.height:
        cells = without_repeated_headers(cells, found.header)
    above, below = options.skip_rows_after_header or 0, options.skip_footer or 0
    cells = cells.slice(above, max(cells.height - above - below, 0))
    if cells.is_empty():
        but = " but those that the read options skip" if above or below else ""
        raise InvalidRequest(f"The file has no rows of data{but}. It needs a header and at least one row.", "/file")
    limits.check("max_rows", cells.height, "rows", "/file")
    table, read_as.index_dropped = with_names(cells, found.header)

    as_written = {*as_written, *(find_column(table, name, "/text").name for name in options.text)}
    if found.is_typed:
        table = _with_options(table, options)
    else:
        typed, read_as.decimal = with_types(table, options, read_as.separator)
        texts = pl.DataFrame([column for column in table if column.name in as_written and column.dtype == pl.String])
        table = typed.with_columns(with_missing(texts, options.missing)) if texts.width else typed
    table = table.with_columns(pl.col(pl.Float64).fill_nan(None))
    if found.is_sheet and has_header and options.skip_rows_after_header is None:
        refuse_units(table)
    if found.is_sheet and options.skip_footer is None:
        refuse_totals(table)
    read_as.gzip, read_as.zip_member, read_as.header = packed, member, has_header if found.is_sheet else None
    read_as.missing, read_as.text, read_as.day_first = options.missing, options.text, options.day_first
    read_as.skip_rows_after_header, read_as.skip_footer = above, below
    return table, read_as


def _read_cells(content: bytes, filename: str, options: ReadOptions, limits: Limits) -> Found:
    if re.match(rb"PAR1[^\x20-\x7e]", content):
        return read_parquet(content, limits)
    if content.startswith((ARROW_FILE, ARROW_STREAM)):
        return read_arrow(content, limits)
    if content.startswith(ROOT):
        return read_root(content, options.sheet, limits)
    if is_eval_log(content):
        return read_eval_log(content, limits)
    if content.startswith((ZIP, XLS)):
        return read_workbook(content, options, limits)
    if kind := next((kind for kind, start in _DOCUMENTS.items() if re.match(start, content, re.IGNORECASE)), None):
        raise InvalidRequest(f"The file is {kind}, not a table. Export the table as CSV, Excel or Parquet.", "/file")
    if kind := next((kind for kind, start in _OF_OTHER_PROGRAMS.items() if re.match(start, content)), None):
        raise InvalidRequest(f"The file is {kind}, which cannot be read here. Export it as CSV or Parquet.", "/file")
    if options.header is None and not options.separator and (trec := trec_format(content, filename)):
        return read_trec(content, trec, limits)
    text, encoding = as_text(content, options.encoding)
    if is_json_log(text):
        found = read_json_log(text, limits)
    elif JSON_START.match(text) or filename.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")):
        found = read_records(text, options.decimal or ".", limits)
    elif ARFF_START.match(text):
        found = read_arff(text, limits)
    elif LIBSVM_START.match(text):
        found = read_libsvm(text, limits)
    else:
        found = read_delimited(text, options, limits)
    found.read_as.encoding = encoding
    return found


def _full_size(column: pl.Series) -> int:
    """In bytes, once each cell has its own copy of a text that many share."""
    if column.dtype == pl.List:
        return _full_size(column.explode())
    if column.dtype == pl.Struct:
        return sum(map(_full_size, column.struct.unnest()))
    column = as_plain_text(column)
    return int(column.str.len_bytes().cast(pl.Int64).sum()) if column.dtype == pl.String else 8 * len(column)


def _with_options(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """A file that declares its types keeps them, but for what the caller says."""
    table = with_missing(table, options.missing)
    return table if options.day_first is None else with_dates(table, options.day_first)
