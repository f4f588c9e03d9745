"""What callers send. A file, or a large body, can take any memory to read, so a child with limits reads it."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

import polars as pl
import pyarrow as pa

from evalserve_service.errors import Busy, InvalidRequest, TooLarge
from evalserve_service.limits import Limits
from evalserve_service.processes.calls import Calls, Crashed, Crowded
from evalserve_service.processes.forkserver import READERS
from evalserve_service.schemas.datasets import ColumnInfo, ReadAs, ReadOptions
from evalserve_service.schemas.parsing import Model, checked, parse_json
from evalserve_service.store.large_requests import charge
from evalserve_service.store.packed_tables import PackedTable, pack_in_parts
from evalserve_service.table import Table
from evalserve_service.tables.columns import read_named
from evalserve_service.tables.describe import describe_columns
from evalserve_service.tables.reading import read_table

Value = TypeVar("Value")

_MOST_SECONDS = 600
_SMALL_BYTES, _LARGE_BYTES, _FEW_OBJECTS = 2 * 2**20, 32 * 2**20, 10_000
_SMALLER = "Send fewer rows or columns, or send them as Parquet"
_readers = Calls(READERS)


@dataclass(frozen=True)
class Upload:
    content: bytes
    filename: str
    options: ReadOptions

    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def read(self, names: Sequence[str], limits: Limits) -> pl.DataFrame:
        """The columns that these names may stand for."""
        return pl.DataFrame(_in_a_child(partial(_read, self, names), limits))

    def pack(self, limits: Limits) -> tuple[PackedTable, list[ColumnInfo], ReadAs]:
        return _in_a_child(partial(_pack, self), limits)


def _read(upload: Upload, names: Sequence[str], limits: Limits) -> pa.Table:
    frame, _ = read_table(upload.content, upload.filename, upload.options, limits)
    return read_named(Table.of(frame), names).to_arrow()


def _pack(upload: Upload, limits: Limits) -> tuple[PackedTable, list[ColumnInfo], ReadAs]:
    frame, read_as = read_table(upload.content, upload.filename, upload.options, limits)
    return pack_in_parts(frame), describe_columns(frame), read_as


def parse_request(model: type[Model], body: bytes, limits: Limits) -> Model:
    # A list or a text takes some twenty times its bytes in memory, and a number up to ten times.
    has_many_objects = len(body) > _SMALL_BYTES and any(
        next(islice(re.finditer(mark, body), _FEW_OBJECTS, None), None) for mark in (rb"\[", rb"\{", b'"')
    )
    if has_many_objects or len(body) > _LARGE_BYTES:
        return _in_a_child(partial(_parse, model, body), limits, what="request", pointer="")
    return _parse(model, body, limits)


def _parse(model: type[Model], body: bytes, _: Limits) -> Model:
    return checked(partial(parse_json, model, body))


def _in_a_child(work: Callable[[Limits], Value], limits: Limits, what: str = "file", pointer: str = "/file") -> Value:
    bare = Limits.model_construct(**{name: getattr(limits, name) for name in Limits.model_fields})  # without keys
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
