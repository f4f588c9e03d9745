"""CSV and its kin. The first rows say where the table begins and how wide it is; PyArrow reads it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, pairwise

import polars as pl
import pyarrow as pa
import pyarrow.csv

from evalserve_service.schemas.datasets import ReadAs, ReadOptions
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.cells import trimmed
from evalserve_service.tables.dialect import QUOTED, propose_separator, sample_of, without_padding
from evalserve_service.tables.found import Found, check_shape, refusing_damage
from evalserve_service.tables.layout import Row, find_header, first_rows
from evalserve_service.tables.numbers import is_number

_EXCEL_HINT = re.compile(r'\n"?sep=([\t !#-~])"?[,;]*\r?\n')

csv.field_size_limit(2**31 - 1)


def read_delimited(text: str, options: ReadOptions, limits: Limits) -> Found:
    if "\r" in text and re.search(r"\r(?!\n)", text):
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = "\n" + text  # so that every line, the first too, follows a line end
    if text.startswith("\n# ") and options.skip_footer is None:  # numpy.savetxt's footer is a comment too
        text = re.sub(r"(\n# [^\n]*+){1,100}+\s*+\Z", "", text) or text
    hint = _EXCEL_HINT.match(text)
    first_line = max(options.skip_rows or 0, bool(hint)) + 1
    sample = sample_of(text, _line_start(text, first_line))
    separator = options.separator or (hint[1] if hint else propose_separator(sample, options.decimal))
    separator = separator if len(separator) == 1 else "\t"
    text = without_padding(text, separator, sample)

    head = first_rows(_rows(text, separator, first_line), limits)
    header, rows = find_header(head if options.header is False else _without_hash(head, separator), options)
    read_as = ReadAs(format="csv", separator=separator, skip_rows=header.line - 1)
    if not rows:
        return Found(header.cells, pl.DataFrame(), read_as)
    names = _names(header, rows, separator, text)
    check_shape(text.count("\n") - rows[0].line - (options.skip_footer or 0), len(names), limits)
    cells = _cells(text, separator, rows[0].line, len(names), options.skip_footer or 0)
    if names[: len(header.cells)] == header.cells and any(
        each.count() for each in cells.get_columns()[len(header.cells) :]
    ):
        row = next(row for row in _rows(text, separator, rows[0].line) if any(row.cells[len(header.cells) :]))
        raise _ragged(row, len(header.cells), separator)
    return Found(names, cells, read_as, is_sheet=True)


def _cells(text: str, separator: str, first_line: int, width: int, skip_footer: int) -> pl.DataFrame:
    """Only the rows of the footer may have another width."""
    start, mark, names = _line_start(text, first_line), re.escape(separator), [str(i) for i in range(width)]
    if '"' in text:  # PyArrow would let an open quotation mark swallow the rest of the file
        sound = re.compile(rf'(?:[^"]++|(?<=[{mark}\n]){QUOTED}(?=[{mark}\r\n]|\Z)|(?<![{mark}\n])")*+')
        if (end := sound.match(text, start).end()) < len(text):  # type: ignore[union-attr]
            raise _bad_quotes(text.count("\n", 0, end))
    ragged: list[str] = []

    def on_ragged(row: pa.csv.InvalidRow) -> str:
        ragged.extend([row.text] if re.search(rf'[^{mark}\s"]', row.text) else [])
        return "skip" if len(ragged) <= skip_footer else "error"

    with refusing_damage("CSV"):
        body = text[start:].encode()
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(body),
                pa.csv.ReadOptions(column_names=names, block_size=min(max(len(body) // 4, 2**22), 2**30)),
                pa.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in text, invalid_row_handler=on_ragged),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    check_utf8=False,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        finally:
            if ragged:
                line = text.count("\n", 0, min(_position(text, start, each) for each in ragged[: skip_footer + 9]))
                if len(rest := list(islice(_rows(text, separator, line), skip_footer + 1))) > skip_footer:
                    raise _ragged(rest[0], width, separator)
    cells = pl.DataFrame(table)
    if not text.isascii() or any(blank in text for blank in ' \t"' if blank != separator):
        cells = pl.DataFrame(map(trimmed, cells))
    # The footer's ragged rows count towards skip_footer too.
    return pl.concat([cells, pl.DataFrame(dict.fromkeys(names, ["footer"] * len(ragged)))]) if ragged else cells


def _rows(text: str, separator: str, first_line: int) -> Iterator[Row]:
    """The rows that are not empty, from a line on: for the look at the first ones, and for messages."""
    lines = (line[0] for line in re.compile(r"[^\n]*\n|[^\n]+").finditer(text, _line_start(text, first_line)))
    reader, line = csv.reader(lines, delimiter=separator, strict=True), first_line
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise _bad_quotes(line) from error


def _without_hash(head: list[Row], separator: str) -> list[Row]:
    """numpy.savetxt puts `# ` before its header, which is the last comment above rows of numbers."""
    for position, (row, below) in enumerate(pairwise(head)):
        if not row.cells[0].startswith("#"):
            break
        names = [*row.cells[0][1:].split(), *row.cells[1:]]
        names = " ".join(names).replace(",", " ").split() if separator == " " else names
        fits = (separator == " " or row.cells[0][1:2] == " ") and len(names) == len(below.cells)
        if fits and all(map(is_number, below.cells)) and not any(map(is_number, names)):
            return [Row(row.line, names), *head[position + 1 :]]
    return head


def _names(header: Row, rows: list[Row], separator: str, text: str) -> list[str]:
    """The header, as wide as the rows. Either may end in a spare separator, and R gives row names no heading."""
    names, width = header.cells, len(rows[0].cells)
    if width <= len(names):
        return names if any(names[width:]) else names[:width]
    if not any(cell for row in rows for cell in row.cells[len(names) :]):
        return names + [""] * (width - len(names)) if all(len(row.cells) == width for row in rows[:2]) else names
    is_quoted = text.startswith('"', _line_start(text, rows[0].line))
    distinct = len({row.cells[0] for row in rows if len(row.cells) == width}) == len(rows) > 1
    return ["", *names] if width == len(names) + 1 and distinct and (is_quoted or separator in "\t ") else names


def _line_start(text: str, line: int) -> int:
    start = 0
    for _ in range(line):
        if not (start := text.find("\n", start) + 1):
            return len(text)
    return start


def _position(text: str, start: int, row: str) -> int:
    found = re.compile(rf"\n{re.escape(row)}\r?$", re.MULTILINE).search(text, start - 1)
    return found.start() + 1 if found else start


def _bad_quotes(line: int) -> InvalidRequest:
    return InvalidRequest(
        f"Line {line} has a quotation mark that is not closed, or text after a closing one. Inside a quoted cell, "
        "write a quotation mark twice. If the line is above the header, set the read option skip_rows.",
        "/file",
    )


def _ragged(row: Row, width: int, separator: str) -> InvalidRequest:
    cells = "1 cell" if len(row.cells) == 1 else f"{len(row.cells)} cells"
    return InvalidRequest(
        f"Line {row.line} ({quoted(separator.join(row.cells))}) has {cells} where {width} are expected. Fix the line, "
        f"and put quotation marks around a cell that holds {quoted(separator)}. Or set the read option separator for "
        "a different separator, decimal for a single column with decimal commas, skip_rows for lines above the "
        "header, or skip_footer for a footer.",
        "/file",
    )
