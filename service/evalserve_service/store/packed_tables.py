"""A table's stored form: its rows in parts, each an Arrow stream, and an index that says what each part holds."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl
from pydantic import BaseModel

from evalserve_service.store.large_requests import charge
from evalserve_service.table import Table

_PART_BYTES = 32 * 2**20
_FEWEST_ROWS = 500  # a part of a wide table costs time for each column


class PartEntry(BaseModel):
    n_rows: int
    column_bytes: list[int]
    """Unpacked."""


class TableIndex(BaseModel):
    columns: list[str]
    parts: list[PartEntry]


@dataclass(frozen=True)
class PackedTable:
    index: TableIndex
    contents: list[bytes]

    def blobs(self, name: str) -> dict[str, bytes]:
        parts = {_part_name(name, number): content for number, content in enumerate(self.contents)}
        return parts | {index_name(name): self.index.model_dump_json().encode()}


def index_name(name: str) -> str:
    """Before format 0003 a table was one part, and had no index."""
    return f"{name}.index"


def _part_name(name: str, number: int) -> str:
    return f"{name}.{number}" if number else name


def pack_table(table: pl.DataFrame) -> bytes:
    """As an Arrow stream: Parquet is no smaller on scores, and far slower to write for a small table."""
    file = io.BytesIO()
    table.write_ipc_stream(file, compression="lz4")
    return file.getvalue()


def unpack_table(content: bytes, columns: list[int] | None = None) -> pl.DataFrame:
    """`columns` are positions, in rising order. The others are not decompressed."""
    return pl.read_ipc_stream(content, columns=columns)


def _column_bytes(frame: pl.DataFrame) -> list[int]:
    # A text's view takes 16 bytes that Polars does not count.
    return [int(column.estimated_size()) + 16 * len(column) * (column.dtype == pl.String) for column in frame]


def pack_in_parts(frame: pl.DataFrame) -> PackedTable:
    sizes = _column_bytes(frame)
    if sum(sizes) <= _PART_BYTES:
        entries, pieces = [PartEntry(n_rows=frame.height, column_bytes=sizes)], [frame]
    else:
        pieces = list(frame.iter_slices(max(_FEWEST_ROWS, frame.height * _PART_BYTES // sum(sizes))))
        entries = [PartEntry(n_rows=piece.height, column_bytes=_column_bytes(piece)) for piece in pieces]
    return PackedTable(TableIndex(columns=frame.columns, parts=entries), list(map(pack_table, pieces)))


@dataclass(frozen=True)
class _StoredPart:
    name: str
    entry: PartEntry
    columns: Sequence[str]
    load: Callable[[str], bytes]

    @property
    def n_rows(self) -> int:
        return self.entry.n_rows

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        wanted = set(self.columns if columns is None else columns)
        places = [place for place, name in enumerate(self.columns) if name in wanted]
        charge(sum(self.entry.column_bytes[place] for place in places))
        return unpack_table(self.load(self.name), None if columns is None else places)


def stored_table(name: str, index: TableIndex, load: Callable[[str], bytes]) -> Table:
    """Its rows stay where they are until they are read. `load` gives a blob by its name."""
    parts = [_StoredPart(_part_name(name, i), entry, index.columns, load) for i, entry in enumerate(index.parts)]
    return Table(index.columns, parts)
