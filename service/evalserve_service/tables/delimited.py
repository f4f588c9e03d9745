"""CSV and its kin, as a header and columns of cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import clevercsv
import polars as pl

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.limits import Limits
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.tables.cells import trimmed
from evalserve_service.tables.layout import HEAD_ROWS, Row, find_header
from evalserve_service.tables.sizes import check_shape

_FRACTION = re.compile(r"-?(0\.\d+|\d*\.(\d{1,2}|\d{4,}))([eE][-+]?\d+)?")
_NUMBER = re.compile(r"(-?\d*\.?\d{1,25}([eE][-+]?\d+)?)?")
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*"?')
_EXCEL_HINT = re.compile(rb'"?sep=([\t !#-~])"?[,;]*\r?\n')

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Delimited:
    header: list[str]
    cells: pl.DataFrame
    separator: str
    skip_rows: int


def read_delimited(text: bytes, options: ReadOptions, limits: Limits) -> Delimited:
    if b"\r" in text and re.search(rb"\r(?!\n)", text):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    hint = _EXCEL_HINT.match(text)
    skipped = max(options.skip_rows or 0, 1 if hint else 0)
    separator = options.separator or (
        hint[1].decode() if hint else _sniff(text, _line_start(text, skipped + 1), options.decimal)
    )
    separator = separator if len(separator) == 1 else "\t"

    head = _head(text, separator, skipped + 1, limits)
    header, *first_rows = head[find_header(head, options.skip_rows) :]
    if not first_rows:
        return Delimited(header.cells, pl.DataFrame(), separator, header.line - 1)
    names = _names(header, first_rows, separator, text)
    # A line end is left ahead, or Polars might take the first cell for the signature of a compressed file.
    body = text[_line_start(text, first_rows[0].line) - 1 : _end_of_data(text)]
    if len(body) > min(limits.max_rows, limits.max_unpacked_bytes // (8 * len(names))):
        check_shape(body.count(b"\n") - (options.skip_footer or 0), len(names), limits)

    fractions = _fraction_columns(first_rows, len(names)) if options.decimal != "," else set()
    cells = read_regular(body, separator, len(names), fractions)
    if cells is None:
        cells = read_by_row(_rows(text, separator, first_rows[0].line), len(names), separator, options.skip_footer or 0)
    beyond = [
        column for column in cells.get_columns()[len(header.cells) :] if not names[-1] and names[0] == header.cells[0]
    ]
    if any(column.count() for column in beyond):
        row = next(row for row in _rows(text, separator, first_rows[0].line) if any(row.cells[len(header.cells) :]))
        raise _ragged(row, len(header.cells), separator)
    return Delimited(names, cells, separator, header.line - 1)


def read_regular(body: bytes, separator: str, width: int, fractions: set[int]) -> pl.DataFrame | None:
    """The fast path, which parses the columns in `fractions` as numbers. None if a line needs a closer look."""
    if b'"' in body and re.search(rf'"(?:(?<=[{re.escape(separator)} \n] ")|(?<=\\"))'.encode(), body):
        return None
    schema = {str(i): pl.Float64 if i in fractions else pl.String for i in range(width)}
    try:
        cells = pl.read_csv(body, skip_lines=1, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return read_regular(body, separator, width, set()) if fractions else None
    if cells.to_series(-1).has_nulls():  # Polars pads a short line without a word.
        within = sum(
            column.str.count_matches(separator, literal=True).sum() for column in cells if column.dtype == pl.String
        )
        empty = 0 if b'"' in body else len(re.findall(rb"\n(?=\r?\n)", body))
        if body.count(separator.encode()) - within != (cells.height - empty) * (width - 1):
            return None
    may_be_padded = not body.isascii() or any(mark.encode() in body for mark in ' \t"' if mark != separator)
    return pl.DataFrame(map(trimmed, cells)) if may_be_padded else cells


def read_by_row(rows: Iterator[Row], width: int, separator: str, skip_footer: int) -> pl.DataFrame:
    """The plain path, which knows each row's line. Only the rows of the footer may have another width."""

    def even_rows() -> Iterator[list[str]]:
        ragged: tuple[int, Row] | None = None
        for position, row in enumerate(rows):
            if len(row.cells) != width:
                ragged = ragged or (position, row)
            if ragged and position - ragged[0] >= skip_footer:
                raise _ragged(ragged[1], width, separator)
            yield row.cells if len(row.cells) == width else (row.filled + [""] * width)[:width]

    even, schema = even_rows(), {str(i): pl.String for i in range(width)}
    batches = iter(lambda: list(islice(even, 1 + 500_000 // width)), [])
    cells = pl.concat([pl.DataFrame(batch, schema=schema, orient="row") for batch in batches], rechunk=True)
    return cells.select(pl.all().replace("", None))


def _sniff(text: bytes, start: int, decimal: str | None) -> str:
    sample = text[start : start + 4096].decode(errors="ignore")
    if len(text) > start + 4096:
        sample = sample.rpartition("\n")[0] or sample
    sample = _QUOTED_CELL.sub('"x"', sample)
    present = [mark for mark in ",;\t|" if mark in sample]
    if present == [decimal] and "," not in sample.lstrip().partition("\n")[0]:
        return ";"  # One column of decimal commas.
    if len(present) < 2:
        return present[0] if present else " " if '" "' in sample else ","
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=present)
    if dialect is None or not dialect.delimiter:
        raise InvalidRequest(
            f"The separator could be any of {listed(present)}. Set the read option separator.",
            "/separator",
        )
    return str(dialect.delimiter)


def _rows(text: bytes, separator: str, first_line: int) -> Iterator[Row]:
    """The rows that are not empty, from a line on."""
    file = io.BytesIO(text)
    file.seek(_line_start(text, first_line))
    padding = re.compile(rf'" +(?={re.escape(separator)}|\r?$)' if separator != " " else r'" +(?=\r?$)')
    lines = (padding.sub('"', line) if '" ' in line else line for line in map(bytes.decode, file))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InvalidRequest(
            f"Line {line} has a quotation mark that is not closed, or text after a closing one. Inside a quoted cell, "
            "write a quotation mark twice. If the line is above the header, set the read option skip_rows.",
            "/file",
        ) from error


def _head(text: bytes, separator: str, first_line: int, limits: Limits) -> list[Row]:
    start = _line_start(text, first_line)
    end = text.find(b"\n", start)
    # Checked on the bytes, before a list of that many cells is made.
    limits.check(
        "max_columns", text.count(separator.encode(), start, end if end >= 0 else None) // 2, "or more columns", "/file"
    )
    head: list[Row] = []
    for row in _rows(text, separator, first_line):
        limits.check("max_columns", len(row.cells), "columns", "/file")
        head.append(row)
        if len(head) >= HEAD_ROWS or (len(head) >= 10 and len(head) * len(row.cells) > 50_000):
            break
    return head


def _names(header: Row, rows: list[Row], separator: str, text: bytes) -> list[str]:
    """The header, as wide as the rows. Either may end in a spare separator, and R gives row names no heading."""
    names, width = header.cells, len(rows[0].cells)
    if width <= len(names):
        return names if any(names[width:]) else names[:width]
    if not any(cell for row in rows for cell in row.cells[len(names) :]):
        return names + [""] * (width - len(names)) if all(len(row.cells) == width for row in rows[:2]) else names
    is_quoted = text.startswith(b'"', _line_start(text, rows[0].line))
    distinct = len({row.cells[0] for row in rows if len(row.cells) == width}) == len(rows) > 1
    return ["", *names] if width == len(names) + 1 and distinct and (is_quoted or separator in "\t ") else names


def _fraction_columns(rows: list[Row], width: int) -> set[int]:
    """Columns that begin as measurements with a decimal point: no codes, and no thousands."""
    columns = zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    return {
        i
        for i, cells in enumerate(columns)
        if any(_FRACTION.fullmatch(cell) and not cell.endswith(".0") for cell in cells)
        and all(map(_NUMBER.fullmatch, cells))
    }


def _line_start(text: bytes, line: int) -> int:
    start = 0
    for _ in range(line - 1):
        start = text.find(b"\n", start) + 1
        if not start:
            return len(text)
    return start


def _end_of_data(text: bytes) -> int:
    tail = text[-4096:]
    return len(text) - len(tail) + len(tail.rstrip(b"\r\n"))


def _ragged(row: Row, width: int, separator: str) -> InvalidRequest:
    return InvalidRequest(
        f"Line {row.line} ({quoted(separator.join(row.cells))}) has {len(row.cells)} cells where {width} are expected. "
        f"Correct the line, and put quotation marks around a cell that holds {quoted(separator)}. Or set the read "
        "option separator if it is another, decimal for a lone column of decimal commas, skip_rows for lines above "
        "the header, or skip_footer for a footer.",
        "/file",
    )
