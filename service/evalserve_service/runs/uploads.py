"""What callers send. A file, or a large body, can take any memory to read, so a child with limits reads it."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

import msgspec
import polars as pl
import pyarrow as pa

from evalserve_service.runs.processes.calls import Calls, Crashed, Crowded
from evalserve_service.runs.processes.forkserver import READERS
from evalserve_service.runs.store.packed_tables import PackedTable, pack_in_parts
from evalserve_service.schemas.datasets import ColumnInfo, NewDataset, NewRows, ReadAs, ReadOptions, SourceDataset
from evalserve_service.schemas.errors import Busy, InvalidRequest, TooLarge
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.parsing import Model, checked, parse_json
from evalserve_service.tables.appending import Types, conformed, types_of
from evalserve_service.tables.cells import with_dates
from evalserve_service.tables.columns import read_named
from evalserve_service.tables.describe import describe_columns
from evalserve_service.tables.large_requests import charge
from evalserve_service.tables.reading import read_table
from evalserve_service.tables.records import table_of_columns
from evalserve_service.tables.table import Table

Value = TypeVar("Value")

_MOST_SECONDS = 600
_SMALL_BYTES, _LARGE_BYTES, _FEW_OBJECTS = 2 * 2**20, 32 * 2**20, 10_000
_SMALLER = "Send fewer rows or columns, or send them as Parquet"
_readers = Calls(READERS)


@dataclass(frozen=True)
class PackedRows:
    table: PackedTable
    columns: list[ColumnInfo]
    types: Types
    pointer: str  # where the request holds them
    name: str | None
    read_as: ReadAs | None


@dataclass(frozen=True)
class Upload:
    content: bytes
    filename: str
    options: ReadOptions

    @property
    def name(self) -> str | None:
        return self.filename.replace("\0", "")[:200] or None

    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def read(self, names: Sequence[str], limits: Limits, if_there: Sequence[str] = ()) -> pl.DataFrame:
        """The columns that these names may stand for."""
        return pl.DataFrame(_in_a_child(partial(_read, self, names, if_there), limits))

    def packed(self, types: Types | None, limits: Limits) -> PackedRows:
        """`types` are those of the dataset that the rows are to join, if there is one."""
        return _in_a_child(partial(_pack_file, self, types), limits)


@dataclass(frozen=True)
class InlineRows:
    """The body of a `NewRows`, or of a `NewDataset`."""

    content: bytes

    def packed(self, types: Types | None, limits: Limits) -> PackedRows:
        return _in_a_child(partial(_pack_inline, self.content, types), limits, what="request", pointer="")

    def as_source(self, limits: Limits) -> SourceDataset | None:
        """If it names a path rather than holding rows."""
        try:
            fields = msgspec.json.decode(
                self.content[:_SMALL_BYTES].removeprefix(BOM_UTF8), type=dict[str, msgspec.Raw]
            )
        except (msgspec.MsgspecError, RecursionError):
            return None
        return _parse(SourceDataset, self.content, limits) if fields.keys() & {"source", "path"} else None


def _read(upload: Upload, names: Sequence[str], if_there: Sequence[str], limits: Limits) -> pa.Table:
    frame, _ = read_table(upload.content, upload.filename, upload.options, limits)
    return read_named(Table.of(frame), [*names, *(name for name in if_there if name in frame)]).to_arrow()


def _texts(types: Types | None) -> set[str]:
    return {name for name, dtype in (types or {}).items() if dtype == pl.String}


def _packed(
    frame: pl.DataFrame, types: Types | None, pointer: str, name: str | None, read_as: ReadAs | None
) -> PackedRows:
    frame = conformed(frame, types, pointer) if types else frame
    return PackedRows(pack_in_parts(frame), describe_columns(frame), types_of(frame), pointer, name, read_as)


def _pack_file(upload: Upload, types: Types | None, limits: Limits) -> PackedRows:
    frame, read_as = read_table(upload.content, upload.filename, upload.options, limits, _texts(types))
    return _packed(frame, types, "/file", upload.name, read_as)


def _pack_inline(body: bytes, types: Types | None, limits: Limits) -> PackedRows:
    rows = _parse(NewRows if types else NewDataset, body, limits)
    frame = with_dates(table_of_columns(rows.data, limits), None, but_for=_texts(types))
    return _packed(frame, types, "/data", getattr(rows, "name", None), None)


def parse_request(model: type[Model], body: bytes, limits: Limits) -> Model:
    # A list or a text takes some twenty times its bytes in memory, and a number up to ten times.
    has_many_objects = len(body) > _SMALL_BYTES and any(
        next(islice(re.finditer(mark, body), _FEW_OBJECTS, None), None) for mark in (rb"\[", rb"\{", b'"')
    )
    if has_many_objects or len(body) > _LARGE_BYTES:
        return _in_a_child(partial(_parse, model, body), limits, what="request", pointer="")
    return _parse(model, body, limits)


def _parse(model: type[Model], body: bytes, _: Limits) -> Model:
    return checked(partial(parse_json, model, body), model)


def _in_a_child(work: Callable[[Limits], Value], limits: Limits, what: str = "file", pointer: str = "/file") -> Value:
    bare = limits.without_secrets()
    try:
        return _readers.call(partial(work, bare), limits.max_read_memory_mb * 2**20, _MOST_SECONDS, charge)
    except Crowded:
        detail = "Too many large files are being read. Try again shortly, or raise EVALSERVE_MAX_READ_MEMORY_MB."
        raise Busy(detail, code="too_many_large_requests") from None
    except MemoryError:
        raise TooLarge(
            f"Reading the {what} takes more memory than the machine or the limit of {limits.max_read_memory_mb:,} MB "
            f"allows. {_SMALLER}; or raise EVALSERVE_MAX_READ_MEMORY_MB.",
            pointer,
        ) from None
    except TimeoutError:
        raise TooLarge(f"The {what} was not read within {_MOST_SECONDS} s. {_SMALLER}.", pointer) from None
    except Crashed:
        raise InvalidRequest(
            f"The process that read the {what} died. Either it needs more memory than the machine has, or it is "
            f"damaged. {_SMALLER}.",
            pointer,
        ) from None
