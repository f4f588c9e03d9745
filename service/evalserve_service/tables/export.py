"""Tables out, as downloads."""

import io
from typing import Literal

import polars as pl

from evalserve_service.tables.columns import column_type

ExportFormat = Literal["json", "csv", "parquet"]


def export_table(table: pl.DataFrame, format: ExportFormat) -> bytes:
    """JSON is an array with one object a row. CSV is safe to open in a spreadsheet; the others are exact."""
    file = io.BytesIO()
    if format == "parquet":
        table.write_parquet(file)
    elif format == "json":
        table.write_json(file)
    else:
        header = _inert(pl.Series(table.columns, dtype=pl.String))
        pl.DataFrame([header.to_list()], orient="row").write_csv(file, include_header=False)
        pl.DataFrame([_csv_cells(column).alias(str(i)) for i, column in enumerate(table)]).write_csv(
            file, include_header=False
        )
    return file.getvalue()


def _csv_cells(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    if column_type(column.dtype) == "other":
        return (
            column.to_frame("value")
            .select(pl.struct("value").struct.json_encode())
            .to_series()
            .str.slice(9)
            .str.head(-1)
        )
    return _inert(column) if column.dtype == pl.String else column


def _inert(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would run as a formula. A label such as -1, or a lone sign, stays.

    Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one, so those count too.
    """
    risky = r"""(^|[;\t\r\n])([\s"]*[-=+@])"""
    if not cells.str.contains(risky).any():
        return cells
    number = cells.str.contains(r"^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)?$")
    return cells.zip_with(number, cells.str.replace_all(risky, "$1'$2"))
