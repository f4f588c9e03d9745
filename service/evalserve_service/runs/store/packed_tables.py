"""A table's stored form: its rows in parts, each an Arrow stream, and an index that says what each part holds."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import polars as pl
import pyarrow as pa
from pydantic import BaseModel

from evalserve_service.tables.large_requests import charge
from evalserve_service.tables.table import Table

Value = TypeVar("Value")

_PART_BYTES = 32 * 2**20
_FEWEST_ROWS = 500  # a part of a wide table costs time for each column
_MOST_READ_TOGETHER = 500
_SAMPLE_CELLS, _WORTHWHILE = 20_000, 0.7

Load = Callable[[list[str]], list[bytes]]  # blobs by their names


class PartEntry(BaseModel):
    n_rows: int
    column_bytes: list[int]
    """Unpacked."""


class TableIndex(BaseModel):
    columns: list[str]
    parts: list[PartEntry]

    @property
    def n_bytes(self) -> int:
        return sum(sum(part.column_bytes) for part in self.parts)


@dataclass(frozen=True)
class PackedTable:
    index: TableIndex
    contents: list[bytes]

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.index.parts)

    def blobs(self, name: str) -> dict[str, bytes]:
        return by_part_name(name, self.contents) | {index_name(name): self.index.model_dump_json().encode()}


def index_name(name: str) -> str:
    return f"{name}.index"


def part_name(name: str, number: int) -> str:
    return f"{name}.{number}" if number else name


def by_part_name(name: str, parts: Sequence[Value]) -> dict[str, Value]:
    return {part_name(name, number): part for number, part in enumerate(parts)}


def pack_table(table: pl.DataFrame) -> bytes:
    """As an Arrow stream: Parquet is no smaller on scores, and far slower to write for a small table.

    Scores with all their digits hardly shrink, and compressing them takes longer than storing what it saves.
    """
    sample = table.head(max(_SAMPLE_CELLS // max(table.width, 1), _FEWEST_ROWS))
    packed = _stream(sample, "lz4")
    if sample.height == table.height:
        return packed
    return _stream(table, "lz4" if len(packed) < _WORTHWHILE * sum(_column_bytes(sample)) else None)


def _stream(table: pl.DataFrame, compression: Literal["lz4"] | None) -> bytes:
    """Arrow's writer is quicker than that of Polars, and does not cut a column into pieces."""
    rows, options = table.rechunk().to_arrow(), pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(file := io.BytesIO(), rows.schema, options=options) as writer:
        writer.write_table(rows)
    return file.getvalue()


def unpack_table(content: bytes, columns: list[int] | None = None) -> pl.DataFrame:
    """`columns` are positions, in rising order. The others are not decompressed."""
    stream = pa.ipc.open_stream(content)
    if columns is None and all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in stream.schema.types):
        return pl.DataFrame(stream.read_all())  # Arrow leaves the numbers where they are, and Polars copies them twice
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
class _StoredParts:
    """One part, or several small ones that are read together."""

    entries: Mapping[str, PartEntry]
    columns: Sequence[str]
    load: Load
    types: pl.Schema | None

    @property
    def n_rows(self) -> int:
        return sum(entry.n_rows for entry in self.entries.values())

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        wanted = set(self.columns if columns is None else columns)
        places = [place for place, name in enumerate(self.columns) if name in wanted]
        charge(sum(entry.column_bytes[place] for entry in self.entries.values() for place in places))
        frames = [
            unpack_table(each, None if len(places) == len(self.columns) else places)
            for each in self.load(list(self.entries))
        ]
        return pl.concat([_with_types(each, self.types) for each in frames], rechunk=True) if self.types else frames[0]


def _with_types(frame: pl.DataFrame, types: pl.Schema) -> pl.DataFrame:
    if all(types[name] == dtype for name, dtype in frame.schema.items()):
        return frame
    return pl.DataFrame([as_type(column, types[column.name]) for column in frame])


def as_type(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A column of gaps takes any type."""
    return (
        column.cast(dtype)
        if column.count()
        else pl.repeat(None, len(column), dtype=dtype, eager=True).alias(column.name)
    )


def stored_table(
    columns: Sequence[str], entries: Mapping[str, PartEntry], load: Load, types: pl.Schema | None = None
) -> Table:
    """Its rows stay where they are until they are read. With `types`, the parts' own may be narrower."""
    groups: list[dict[str, PartEntry]] = []
    room = 0
    for name, entry in entries.items():
        if not (types and groups) or sum(entry.column_bytes) > room or len(groups[-1]) == _MOST_READ_TOGETHER:
            groups.append({})
            room = _PART_BYTES
        groups[-1][name] = entry
        room -= sum(entry.column_bytes)
    return Table(columns, [_StoredParts(group, columns, load, types) for group in groups])
