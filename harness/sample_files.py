"""One small table, and ways to save and read it."""

import io
import zipfile

import numpy as np
import polars as pl
import xlsxwriter
import xlwt

from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.reading import read_table

_random = np.random.default_rng(1)
TABLE = pl.DataFrame(
    {
        "outcome": _random.choice(["défaut", "sain"], 40),
        "risk": _random.random(40).round(4),
        "age": _random.integers(18, 90, 40),
        "site": ["Zürich", "Málaga"] * 20,
    }
)
CSV = TABLE.write_csv()


def read(content, limits=None, filename="data", **options):
    return read_with_notes(content, limits, filename, **options)[0]


def read_with_notes(content, limits=None, filename="data", **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(content, filename, ReadOptions(**options), limits or Limits())


def written(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def workbook(top=0, left=0, **sheets):
    """Each sheet is a list of rows; a cell that starts with # is that error value."""
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows, top):
                for column, cell in enumerate(cells, left):
                    if isinstance(cell, str) and cell.startswith("#"):
                        sheet.write_formula(row, column, "=1/0", None, cell)
                    else:
                        sheet.write(row, column, cell)
    return file.getvalue()


def old_workbook(rows):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    return written(book.save)


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def rezipped(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


ARFF = """% A comment
@RELATION 'the table'

@attribute outcome {défaut, sain}
@attribute 'risk' REAL
@attribute age integer
@attribute site string
@data
""" + TABLE.write_csv(include_header=False)
