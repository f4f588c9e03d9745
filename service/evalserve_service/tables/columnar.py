"""Parquet and Arrow. PyArrow reads them, as it tells sizes first and checks a damaged file's offsets."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evalserve_service.errors import InvalidRequest, quoted
from evalserve_service.limits import Limits
from evalserve_service.tables.cells import trimmed
from evalserve_service.tables.sizes import check_shape, check_unpacked

ARROW_FILE, ARROW_STREAM = b"ARROW1", b"\xff\xff\xff\xff"
_TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def read_parquet(content: bytes, limits: Limits) -> tuple[list[str], pl.DataFrame]:
    with _refusing_damage("Parquet"):
        footer = pq.read_metadata(pa.BufferReader(content))
        groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
        check_shape(max(footer.num_rows, sum(group.num_rows for group in groups)), footer.num_columns, limits)
        check_unpacked(sum(group.total_byte_size for group in groups), limits)
        leaves = [footer.schema.column(i) for i in range(footer.num_columns)]
        lists = [i for i, leaf in enumerate(leaves) if leaf.max_repetition_level]
        check_unpacked(sum(8 * group.column(i).num_values for group in groups for i in lists), limits)
        check_unpacked(sum(max(leaf.length, 0) for leaf in leaves) * footer.num_rows, limits)
        # Repeated text stays packed until its full size is known.
        text = [i for i, leaf in enumerate(leaves) if leaf.physical_type == "BYTE_ARRAY"]
        file = pq.ParquetFile(
            pa.BufferReader(content), metadata=footer, read_dictionary=text, page_checksum_verification=True
        )
        return _as_polars(file.read(), limits)


def read_arrow(content: bytes, limits: Limits) -> tuple[list[str], pl.DataFrame]:
    with _refusing_damage("Arrow"):
        is_file = content.startswith(ARROW_FILE)
        reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content)
        messages = _file_messages(content) if is_file else pa.ipc.MessageReader.open_stream(content)
        batches = [_batch_size(message) for message in messages if message.type != "schema"]
        check_shape(sum(rows for rows, _ in batches), len(reader.schema), limits)
        check_unpacked(sum(size for _, size in batches), limits)
        return _as_polars(reader.read_all(), limits)


@contextmanager
def _refusing_damage(format_name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:  # of which PyArrow's is also an ArrowException
        raise
    except (
        pa.ArrowException,
        OSError,
        EOFError,
        ValueError,
        struct.error,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise InvalidRequest(
            f"The {format_name} file is damaged, cut short or of a kind that cannot be read: {quoted(str(error))}. "
            "Save it again, or as CSV.",
            "/file",
        ) from error


def _as_polars(table: pa.Table, limits: Limits) -> tuple[list[str], pl.DataFrame]:
    """A record's fields become columns such as `scores.cat`."""
    table.validate(full=True)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    check_shape(table.num_rows, table.num_columns, limits)
    check_unpacked(sum(_full_size(chunk) for column in table.columns for chunk in column.chunks), limits)
    columns = {
        str(i): _plain(name, column)
        for i, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True))
    }
    return table.column_names, pl.DataFrame(columns)


def _full_size(chunk: pa.Array) -> int:
    """Bytes, once each cell has its own copy of a text that many share."""
    if pa.types.is_struct(chunk.type):
        return sum(map(_full_size, chunk.flatten()))
    if pa.types.is_nested(chunk.type) and hasattr(chunk, "values"):
        return _full_size(chunk.values)
    if pa.types.is_dictionary(chunk.type) and chunk.type.value_type in _TEXT:
        return int(pc.sum(pa.array(_lengths(chunk.dictionary)).take(chunk.indices)).as_py() or 0)
    return int(_lengths(chunk).sum() if chunk.type in _TEXT else chunk.get_total_buffer_size())


def _lengths(texts: pa.Array) -> pl.Series:
    return pl.Series(texts).cast(pl.Binary).bin.size().cast(pl.Int64)


def _plain(name: str, values: pa.ChunkedArray) -> pl.Series:
    """One of the few types that the rest of the service knows."""
    if isinstance(values.type, pa.BaseExtensionType):
        values = values.cast(values.type.storage_type)
    if pa.types.is_dictionary(values.type):
        chunks = values.chunks or [pa.array([], values.type)]
        levels = [_plain(name, pa.chunked_array([chunk.dictionary])) for chunk in chunks]
        return pl.concat([each.gather(pl.Series(chunk.indices)) for each, chunk in zip(levels, chunks, strict=True)])
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp(values.type.unit))  # UTC
    if pa.types.is_decimal(values.type):
        text = pl.Series(values.cast(pa.string()))
        whole = text.cast(pl.Int64, strict=False)
        return (
            text.cast(pl.Float64) if values.type.scale else whole if whole.null_count() == text.null_count() else text
        )
    column = pl.Series(values)
    dtype = column.dtype
    if dtype in (pl.Float32, pl.Float16):
        # 0.7 in single precision is just under 0.7, and would fall on the wrong side of that threshold.
        exact = column.cast(pl.Float64)
        short = exact.round(6)
        return short.zip_with((short.cast(dtype) == column).fill_null(False), exact)
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype == pl.Binary:
        try:
            return trimmed(column.cast(pl.String))
        except pl.exceptions.PolarsError:
            return column.bin.encode("hex")
    if dtype in (pl.Date, pl.Datetime) and not column.dt.year().is_between(1, 9999).sum() == column.count():
        raise InvalidRequest(f"Column {quoted(name)} holds a date outside the years 1 to 9999. Correct it.", "/file")
    if dtype.is_nested() and any(kind in str(dtype) for kind in ("Binary", "Extension")):
        raise InvalidRequest(f"Column {quoted(name)} holds lists of bytes. Save the file without it.", "/file")
    return column.cast(pl.String) if dtype in (pl.Time, pl.Null) else trimmed(column)


def _file_messages(content: bytes) -> Iterator[pa.ipc.Message]:
    """The dictionaries and batches that an Arrow file's footer lists (File.fbs of the Arrow format)."""
    footer = content[-10 - _number("<i", content, len(content) - 10) : -10]
    for field in (2, 3):
        for block in _structs(footer, _child(footer, _number("<I", footer, 0), field), 24):
            yield pa.ipc.read_message(pa.py_buffer(content).slice(min(_number("<Q", footer, block), len(content))))


def _batch_size(message: pa.ipc.Message) -> tuple[int, int]:
    """Rows and unpacked bytes (Message.fbs). A compressed buffer starts with its full length."""
    header, body = message.metadata.to_pybytes(), memoryview(message.body or b"")
    batch = _child(header, _number("<I", header, 0), 2)
    if message.type == "dictionary":
        batch = _child(header, batch, 1)
    length = _field(header, batch, 0)
    rows = _number("<Q", header, length) if length and message.type != "dictionary" else 0
    values = max((_number("<Q", header, node) for node in _structs(header, _child(header, batch, 1), 16)), default=0)
    if not _field(header, batch, 3):
        return rows, max(len(body), values)
    buffers = [struct.unpack_from("<qq", header, at) for at in _structs(header, _child(header, batch, 2), 16)]
    return rows, max(sum(max(_number("<q", body, start), size) for start, size in buffers if size), values)


def _number(layout: str, buffer: bytes | memoryview, position: int) -> int:
    return int(struct.unpack_from(layout, buffer, position)[0])


def _field(buffer: bytes, table: int, field: int) -> int:
    """Where a FlatBuffers table keeps a field; 0 if it has none."""
    layout = table - _number("<i", buffer, table)
    slot = 4 + 2 * field
    offset = _number("<H", buffer, layout + slot) if slot < _number("<H", buffer, layout) else 0
    return table + offset if offset else 0


def _child(buffer: bytes, table: int, field: int) -> int:
    position = _field(buffer, table, field)
    return position + _number("<I", buffer, position) if position else 0


def _structs(buffer: bytes, vector: int, size: int) -> range:
    return range(vector + 4, vector + 4 + size * _number("<I", buffer, vector), size) if vector else range(0)
