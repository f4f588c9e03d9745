"""A sheet of an Excel workbook, which calamine reads."""

import io
import zipfile
from datetime import date, datetime, time, timedelta

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from evalserve_service.schemas.datasets import ReadAs, ReadOptions
from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, listed, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.found import Found, check_shape, check_unpacked, refusing_damage
from evalserve_service.tables.layout import Row, find_header, first_rows

XLS = b"\xd0\xcf\x11\xe0"
_BYTES_PER_CELL = 32  # as a Python object


def read_workbook(content: bytes, options: ReadOptions, limits: Limits) -> Found:
    is_xls, decimal = content.startswith(XLS), options.decimal or "."
    with refusing_damage("Excel", "Save it again without a password, or as CSV."):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content) if is_xls else _with_errors_as_text(content))
        sheet = _only_table(book) if options.sheet is None else _named_sheet(book, options.sheet)
        check_unpacked(_BYTES_PER_CELL * sheet.height * sheet.width, limits)
        grid = [[_text(value, decimal) for value in row] for row in sheet.to_python()]
    top = sheet.start[0] if sheet.start else 0
    used = [place for place, column in enumerate(zip(*grid, strict=True)) if any(column)]
    rows = (Row(line, [row[place] for place in used]) for line, row in enumerate(grid, top + 1) if any(row))
    header, below = find_header(
        first_rows((row for row in rows if row.line > (options.skip_rows or 0)), limits), options
    )
    body = grid[below[0].line - top - 1 :] if below else []
    check_shape(len(body) - (options.skip_footer or 0), len(used), limits)
    cells = pl.DataFrame([pl.Series(str(place), [row[place] or None for row in body], pl.String) for place in used])
    read_as = ReadAs(
        format="xls" if is_xls else "xlsx", sheet=sheet.name, sheets=book.sheet_names, skip_rows=header.line - 1
    )
    return Found(header.cells, cells, read_as, is_sheet=True)


def _with_errors_as_text(content: bytes) -> io.BytesIO:
    """calamine would give an error value such as #DIV/0! as an empty cell, which would pass for a gap."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for name in dict.fromkeys(old.namelist()):
            new.writestr(name, old.read(name).replace(b' t="e"', b' t="str"') if "sheets/" in name else old.read(name))
    copy.seek(0)
    return copy


def _named_sheet(book: CalamineWorkbook, asked: str) -> CalamineSheet:
    names = book.sheet_names
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    found = (by_position | {name.strip().casefold(): name for name in names}).get(asked.strip().casefold())
    if found is None:
        hint = did_you_mean(asked, names)
        raise InvalidRequest(f"There is no sheet {quoted(asked)}.{hint} The sheets are {listed(names)}.", "/sheet")
    return book.get_sheet_by_name(found)


def _only_table(book: CalamineWorkbook) -> CalamineSheet:
    """A hidden sheet is passed over, and so is one of notes, which has a single row or column."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    shown = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible or len(sheets) == 1]
    if not (filled := [sheet for sheet in map(book.get_sheet_by_name, shown) if sheet.width]):
        raise InvalidRequest("The workbook is empty. It needs a header row and rows of data.", "/file")
    if len(found := [sheet for sheet in filled if min(sheet.width, sheet.height) > 1] or filled) > 1:
        names = listed(sheet.name for sheet in found)
        raise InvalidRequest(f"The sheets {names} all hold data. Name one in the read option sheet.", "/sheet")
    return found[0]


def _text(value: object, decimal: str) -> str:
    """A cell as a CSV would have it, so that one code gives the columns their types."""
    match value:
        case float():
            return str(int(value)) if value.is_integer() else repr(value).replace(".", decimal)
        case bool():
            return str(value).lower()
        case timedelta():
            return _text(value.total_seconds(), decimal)
        case date() if not isinstance(value, datetime):
            return str(datetime.combine(value, time()))
    return str(value).strip()
