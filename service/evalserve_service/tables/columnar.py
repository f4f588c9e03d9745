"""Parquet and Arrow, which PyArrow reads."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evalserve_service.schemas.datasets import ReadAs
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.labels import EXACT_BELOW
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.cells import trimmed
from evalserve_service.tables.found import Found, check_shape, refusing_damage

ARROW_FILE, ARROW_STREAM = b"ARROW1\0", b"\xff\xff\xff\xff"
# In nanoseconds, Spark's INT96 times would wrap round after the year 2262.
PARQUET_OPTIONS = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}


def read_parquet(content: bytes, limits: Limits) -> Found:
    with refusing_damage("Parquet"):
        file = pq.ParquetFile(pa.BufferReader(content), **PARQUET_OPTIONS)
        check_shape(file.metadata.num_rows, file.metadata.num_columns, limits)
        return found_in(file.read(), ReadAs(format="parquet"), limits)


def read_arrow(content: bytes, limits: Limits) -> Found:
    with refusing_damage("Arrow"):
        reader = (pa.ipc.open_file if content.startswith(ARROW_FILE) else pa.ipc.open_stream)(content)
        return found_in(reader.read_all(), ReadAs(format="arrow"), limits)


def found_in(table: pa.Table, read_as: ReadAs, limits: Limits) -> Found:
    table = flattened(_with_range_index(table))
    check_shape(table.num_rows, table.num_columns, limits)
    columns = map(_in_its_order, plain_columns(table), table.columns)
    cells = pl.DataFrame({str(i): each for i, each in enumerate(columns)})
    return Found(table.column_names, cells, read_as, is_typed=True)


def _in_its_order(column: pl.Series, values: pa.ChunkedArray) -> pl.Series:
    """An ordered category of text becomes an Enum."""
    if not (column.dtype == pl.String and pa.types.is_dictionary(values.type) and values.type.ordered):
        return column
    orders = {tuple(trimmed(_plain(column.name, chunk.dictionary)).drop_nulls()) for chunk in values.chunks}
    return column.cast(pl.Enum(list(dict.fromkeys(orders.pop())))) if len(orders) == 1 else column


def flattened(table: pa.Table) -> pa.Table:
    """A record's fields become columns such as `scores.cat`."""
    table.validate(full=True)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def plain_columns(table: pa.Table) -> Iterator[pl.Series]:
    for name, values in zip(table.column_names, table.columns, strict=True):
        yield trimmed(_plain(name, values)).alias(name)


def _with_range_index(table: pa.Table) -> pa.Table:
    """Of an index that counts, pandas writes only a note. One with a name is a column like any other."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None and str(index["name"]) not in table.column_names:
            steps = index["start"], index["stop"], index["step"]
            if len(range(*steps)) == table.num_rows:
                return table.append_column(str(index["name"]), pa.arange(*steps))
    return table


def _plain(name: str, values: pa.ChunkedArray | pa.Array) -> pl.Series:
    """One of the few types that the rest of the service knows."""
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(name, values.cast(kind.storage_type))
    if pa.types.is_dictionary(kind):
        chunks = getattr(values, "chunks", [values]) or [pa.array([], kind)]
        return pl.concat([_plain(name, chunk.dictionary).gather(pl.Series(chunk.indices)) for chunk in chunks])
    if pa.types.is_nested(kind):
        return _nested(name, values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values)
    if pa.types.is_decimal(kind):
        return _decimals(pl.Series(values.cast(pa.string())), kind.scale)
    column = pl.Series(values.cast(pa.timestamp(kind.unit)) if pa.types.is_timestamp(kind) else values)  # in UTC
    dtype = column.dtype
    if dtype in (pl.Float32, pl.Float16):
        return _as_written(column)
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype == pl.Binary:
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:
            return column.bin.encode("hex")
    if dtype in (pl.Date, pl.Datetime) and column.dt.year().is_between(1, 9999).sum() != column.count():
        raise InvalidRequest(f"Column {quoted(name)} holds a date outside the years 1 to 9999. Fix it.", "/file")
    return column.cast(pl.String) if dtype in (pl.Time, pl.Null) else column


def _nested(name: str, values: pa.Array) -> pl.Series:
    """Lists and records of plain values. A map becomes a list of keys and values."""
    kind, gaps = values.type, values.is_null()
    if pa.types.is_struct(kind):
        fields = [_plain(name, field).rechunk().to_arrow() for field in values.flatten()]
        return pl.Series(pa.StructArray.from_arrays(fields, [field.name for field in kind], mask=gaps))
    if pa.types.is_map(kind):
        values = values.cast(pa.list_(pa.struct([("key", kind.key_type), ("value", kind.item_type)])))
    offsets = np.append(0, pc.list_value_length(values).fill_null(0).to_numpy().cumsum())
    items = _plain(name, pc.list_flatten(values)).rechunk().to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(offsets, items, mask=gaps))


def _decimals(text: pl.Series, scale: int) -> pl.Series:
    """Long ids keep every digit, as whole numbers or as text."""
    numbers = text.cast(pl.Float64)
    if scale and not (numbers.abs() >= EXACT_BELOW).any() and numbers.n_unique() == text.n_unique():
        return numbers
    text = text.str.replace(r"^0E.*", "0").str.replace(r"\.0*$|(\.\d*[1-9])0+$", "$1")
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == text.null_count() else text


def _as_written(column: pl.Series) -> pl.Series:
    """0.7 in single precision is just under 0.7, and would fall on the wrong side of that threshold."""
    numbers = exact = column.cast(pl.Float64)
    for places in (6,) if column.dtype == pl.Float32 else range(6, 0, -1):
        short = exact.round(places)
        numbers = short.zip_with((short.cast(column.dtype) == column).fill_null(False), numbers)
    return numbers
