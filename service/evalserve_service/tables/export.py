"""Tables out, as downloads."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from evalserve_service.tables.columns import column_type

ExportFormat = Literal["json", "csv", "parquet"]

_BYTES_PER_PIECE, _BYTES_PER_ROW_GROUP = 16 * 2**20, 64 * 2**20
_BYTES_PER_CELL = 16


def export_pieces(frames: Iterable[pl.DataFrame], format: ExportFormat) -> Iterator[bytes]:
    """One file of these frames, of which there is at least one.

    JSON is an array with one object a row. CSV is safe to open in a spreadsheet; the others are exact.
    """
    return {"json": _json, "csv": _csv, "parquet": _parquet}[format](iter(frames))


def _slices(frames: Iterable[pl.DataFrame], most_bytes: int = _BYTES_PER_PIECE) -> Iterator[pl.DataFrame]:
    """Written out, a table is many times its size in memory, where rows share their texts and the columns' names."""
    for frame in frames:
        width = sum(len(name) + _BYTES_PER_CELL for name in frame.columns)
        texts = (column.str.len_bytes().to_numpy() for column in frame.select(pl.selectors.string().fill_null("")))
        sizes = sum(texts, np.full(frame.height, width, np.int64))
        starts = np.flatnonzero(np.diff(sizes.cumsum() // most_bytes, prepend=-1)).tolist()
        yield from (frame[start:end] for start, end in pairwise([*starts, frame.height]))


def _json(frames: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    yield b"["
    for number, rows in enumerate(_slices(frames)):
        yield (b"," if number else b"") + rows.write_json().encode()[1:-1]
    yield b"]"


def _csv(frames: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    first = next(frames)
    header = _inert(pl.Series(first.columns, dtype=pl.String))
    yield pl.DataFrame([header.to_list()], orient="row").write_csv(include_header=False).encode()
    for rows in _slices(chain([first], frames)):
        cells = pl.DataFrame([_csv_cells(column).alias(str(i)) for i, column in enumerate(rows)])
        yield cells.write_csv(include_header=False).encode()


class _Outbox(io.RawIOBase):
    """A file that keeps only what has not been taken out."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self._pieces.append(bytes(content))
        return len(content)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _parquet(frames: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    first, outbox = next(frames), _Outbox()
    with pq.ParquetWriter(outbox, schema := first.clear().to_arrow().schema, compression="zstd") as writer:
        for rows in _slices(chain([first], frames), _BYTES_PER_ROW_GROUP):
            writer.write_table(rows.to_arrow().cast(schema))
            yield outbox.take()
    yield outbox.take()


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
