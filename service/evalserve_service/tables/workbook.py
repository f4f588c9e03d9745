"""A sheet of an xlsx workbook, as a header and columns of cells."""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass

import fastexcel
import polars as pl

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.limits import Limits
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.tables.cells import trimmed
from evalserve_service.tables.layout import HEAD_ROWS, Row, find_header
from evalserve_service.tables.sizes import check_shape, check_unpacked

_FILLED_CELL = rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]{1,9})(\d{1,18})["'][^>/]*>"""
_SHARED_CELL = rb"""\bt=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})<"""
_BYTES_PER_CELL = 32  # in the reader's grid, which spans the sheet's farthest cells
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, fastexcel.FastExcelError)


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    cells: pl.DataFrame
    name: str
    all_names: list[str]
    skip_rows: int


def read_sheet(content: bytes, options: ReadOptions, limits: Limits) -> Sheet:
    try:
        _check_size(content, limits)
        book = fastexcel.read_excel(content)
        name = _sheet_name(book, options.sheet)
        grid = _grid(book, name, options.decimal or ".")
    except _DAMAGE as error:
        raise InvalidRequest(
            f"The file is a zip archive, but no xlsx workbook that can be read: {quoted(str(error))}. "
            "Save it again as xlsx or CSV.",
            "/file",
        ) from error
    grid = grid.select(column for column in grid if column.null_count() < grid.height)
    filled = grid.select(pl.any_horizontal(False, pl.all().is_not_null())).to_series().arg_true()
    first = filled.filter(filled >= (options.skip_rows or 0)).head(HEAD_ROWS)
    head = [Row(position + 1, [cell or "" for cell in grid.row(position)]) for position in first]
    header = head[find_header(head, options.skip_rows)]
    check_shape(grid.height - header.line - (options.skip_footer or 0), grid.width, limits)
    return Sheet(header.cells, grid.slice(header.line), name, book.sheet_names, header.line - 1)


def _check_size(content: bytes, limits: Limits) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = archive.infolist()
        check_unpacked(sum(part.file_size for part in parts), limits)
        shared = b"".join(archive.read(part) for part in parts if part.filename.lower().endswith("sharedstrings.xml"))
        lengths = dict(enumerate(map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:])))
        for part in parts:
            rows = columns = text = 0
            with archive.open(part) as file:  # Fails on a part that is longer than it says.
                while chunk := file.read(2**22):
                    if cells := re.findall(_FILLED_CELL, chunk):
                        letters, numbers = zip(*cells, strict=True)
                        rows = max(rows, *map(int, set(numbers)))
                        columns = max(columns, *map(_column_number, set(letters)))
                        text += sum(lengths.get(int(index), 0) for index in re.findall(_SHARED_CELL, chunk))
                        check_unpacked(_BYTES_PER_CELL * rows * columns + text, limits)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _sheet_name(book: fastexcel.ExcelReader, asked: str | None) -> str:
    names = book.sheet_names
    if asked is None:
        return names[0] if len(names) == 1 else _only_table(book)
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    found = (by_position | {name.strip().casefold(): name for name in names}).get(asked.strip().casefold())
    if found is None:
        raise InvalidRequest(f"There is no sheet {quoted(asked)}. The sheets are {listed(names)}.", "/sheet")
    return found


def _only_table(book: fastexcel.ExcelReader) -> str:
    """A hidden sheet is passed over, and so is one of notes, which has a single row or column."""
    filled, tables = [], []
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, n_rows=2, dtypes="string")
        if sheet.visible == "visible" and sheet.width:
            filled.append(name)
            tables += [name] if min(sheet.width, sheet.height) > 1 else []
    if not filled:
        raise InvalidRequest("The workbook is empty. It needs a header row and rows of data.", "/file")
    if len(found := tables or filled) > 1:
        raise InvalidRequest(f"The sheets {listed(found)} all hold data. Name one in the read option sheet.", "/sheet")
    return found[0]


def _grid(book: fastexcel.ExcelReader, name: str, decimal: str) -> pl.DataFrame:
    """Every cell as text. The reader's own text has nine decimals and no error values, so both are put back."""
    batch, errors = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_arrow_with_errors()
    texts = pl.DataFrame(batch).get_columns()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    faults: dict[int, dict[int, str]] = {}
    for error in errors.errors if errors else ():
        row, column = error.offset_position
        kind = error.detail.rpartition("(")[2].rstrip(")'")
        faults.setdefault(column, {})[row] = _ERRORS.get(kind, "#VALUE!")
    for position, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        shown = text.cast(pl.Float64, strict=False)
        exact = number.cast(pl.String).zip_with((shown != number).fill_null(False), text)
        if decimal == ",":
            exact = exact.str.replace(".", ",", literal=True).zip_with(shown.is_not_null(), exact)
        if position in faults:
            exact = exact.scatter(list(faults[position]), list(faults[position].values()))
        texts[position] = trimmed(exact).alias(str(position))
    return pl.DataFrame(texts)
