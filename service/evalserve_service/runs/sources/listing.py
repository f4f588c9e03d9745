"""What registering finds out about a file or a folder, from the footers alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

import msgspec
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from evalserve_service.runs.sources.filesystems import overlapped
from evalserve_service.runs.sources.folders import data_files
from evalserve_service.runs.sources.roots import Entry, Root, checked_path, tail_checksum
from evalserve_service.runs.store.packed_tables import pack_table
from evalserve_service.schemas.datasets import ColumnInfo, ReadOptions
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.appending import Types, widened
from evalserve_service.tables.cells import trimmed, with_types
from evalserve_service.tables.columnar import PARQUET_OPTIONS, flattened, plain_columns
from evalserve_service.tables.columns import column_type

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class File(msgspec.Struct):
    path: str
    size: int
    modified: int
    checksum: int
    row_groups: list[int]  # their rows
    first_row: int = 0

    @property
    def entry(self) -> Entry:
        return Entry(self.path, self.size, self.modified)


class Listing(msgspec.Struct):
    """It is stored, so a new field needs a default."""

    source: str
    files: list[File]
    types: bytes  # a table without rows
    partitions: bytes  # a table with a row for each file, and the values in its folders' names


@dataclass(frozen=True)
class _Footer:
    file: File
    schema: pa.Schema
    nulls: Counter[str]


def with_plain_types(table: pa.Table) -> Iterator[pl.Series]:
    """The columns as an upload has them, but a decimal's type follows from its digits, and not from its values."""
    table = flattened(table)
    for place, field in enumerate(table.schema):
        if pa.types.is_decimal(kind := field.type):
            plain = pa.float64() if kind.scale else pa.int64() if kind.precision <= 18 else pa.string()
            table = table.set_column(place, field.name, table[place].cast(pa.string()).cast(plain))
    for column in plain_columns(table):
        yield column.fill_nan(None) if column.dtype.is_float() and column.is_nan().any() else column


def _footer(root: Root, entry: Entry) -> _Footer:
    with root.naming_faults(entry.path), root.open(entry.path) as opened:
        file, nulls = pq.ParquetFile(opened, **PARQUET_OPTIONS), Counter[str]()
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        for chunk in (group.column(number) for group in groups for number in range(group.num_columns)):
            nulls[chunk.path_in_schema] += (chunk.statistics.null_count or 0) if chunk.is_stats_set else 0
        sizes = [group.num_rows for group in groups]
        return _Footer(File(*entry, tail_checksum(opened), sizes), file.schema_arrow.remove_metadata(), nulls)


def _types_of(root: Root, footer: _Footer, limits: Limits) -> Types:
    with root.naming_faults(footer.file.path):
        empty = flattened(footer.schema.empty_table())
        limits.check("max_columns", empty.num_columns, "columns", "/path")
        if twice := [name for name, count in Counter(empty.column_names).items() if count > 1]:
            raise InvalidRequest(f"{quoted(footer.file.path, 200)} has two columns named {listed(twice)}.", "/path")
        columns = zip(with_plain_types(empty), empty.schema.types, strict=True)
        return {column.name: None if pa.types.is_null(kind) else column.dtype for column, kind in columns}


def _merged(types: Types, own: Types, first: str, path: str) -> Types:
    names = f"The files {quoted(first, 200)} and {quoted(path, 200)}"
    if odd := sorted(set(types) ^ set(own)):
        raise InvalidRequest(f"{names} have different columns: only one has {listed(odd)}.", "/path", "schemas_differ")
    for name in types:
        try:
            types |= widened({name: types[name]}, own, "/path")
        except InvalidRequest:
            detail = f"{names} have different types in the column {quoted(name)}: {types[name]} and {own[name]}."
            raise InvalidRequest(detail, "/path", "schemas_differ") from None
    return types


def _partitions(files: Sequence[File], folder: str) -> pl.DataFrame:
    """Hive's: a folder named key=value gives its rows a column."""
    found: list[dict[str, str | None]] = []
    for file in files:
        pairs = (step.split("=", 1) for step in file.path[len(folder) :].split("/")[:-1] if "=" in step[1:])
        found.append({unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs})
        if found[-1].keys() != found[0].keys():
            detail = f"The files {quoted(files[0].path, 200)} and {quoted(file.path, 200)} have different partitions."
            raise InvalidRequest(detail, "/path", "schemas_differ")
    texts = pl.DataFrame([trimmed(pl.Series(key, [each[key] for each in found], pl.String)) for key in found[0]])
    return with_types(texts, ReadOptions(decimal="."), None)[0] if texts.width else texts


def list_path(root: Root, path: str, limits: Limits) -> tuple[Listing, list[ColumnInfo]]:
    with root.naming_faults(path := checked_path(path)):
        entries = data_files(root, path)
    files, nulls, n_rows, schemas = list[File](), Counter[str](), 0, list[pa.Schema]()
    types: Types = {}
    for footer in overlapped(partial(_footer, root), entries):
        if not any(footer.file.row_groups):  # writers leave such files, with types that nothing decided
            continue
        if footer.schema not in schemas:
            own = _types_of(root, footer, limits)
            types = _merged(types, own, files[0].path, footer.file.path) if files else own
            schemas = [footer.schema, *schemas[:8]]
        footer.file.first_row, n_rows = n_rows, n_rows + sum(footer.file.row_groups)
        limits.check("max_source_rows", n_rows, "rows", "/path")
        files.append(footer.file)
        nulls += footer.nulls
    if not files:
        raise InvalidRequest(f"{quoted(path, 200)} holds no rows.", "/path")
    partitions = _partitions(files, path)
    for column in partitions:
        nulls[column.name] = sum(sum(files[number].row_groups) for number in column.is_null().arg_true())
    schema = pl.Schema({name: dtype or pl.String for name, dtype in types.items()} | dict(partitions.schema))
    columns = [ColumnInfo(name=name, type=column_type(dtype), n_missing=nulls[name]) for name, dtype in schema.items()]
    return Listing(root.name, files, pack_table(pl.DataFrame(schema=schema)), pack_table(partitions)), columns
