"""What a file format's reader returns, and the errors that it raises."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from evalserve_service.schemas.datasets import ReadAs
from evalserve_service.schemas.errors import InvalidRequest, ServiceError, TooLarge, quoted
from evalserve_service.schemas.limits import Limits


@dataclass(frozen=True)
class Found:
    header: Sequence[str]  # as written, so names may be empty or come twice
    cells: pl.DataFrame
    read_as: ReadAs
    is_typed: bool = False  # the format declares its columns' types
    is_sheet: bool = False  # people may have put units, totals or a second header among its rows


@contextmanager
def refusing_damage(format_name: str, fix: str = "Save it again, or as CSV.") -> Iterator[None]:
    """Around a library's reader, which may fail on a damaged file in any way."""
    try:
        yield
    except (ServiceError, MemoryError):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        raise InvalidRequest(
            f"The {format_name} file is damaged, cut short or of a kind that cannot be read: "
            f"{quoted(str(error), 200)}. {fix}",
            "/file",
        ) from error


def check_unpacked(size: int, limits: Limits, pointer: str = "/file") -> None:
    if size > limits.max_unpacked_bytes:
        raise TooLarge(
            f"The table unpacks to more than {limits.max_unpacked_bytes // 2**20:,} MB, 16 times the request size "
            "limit. Send fewer rows or columns, or raise EVALSERVE_MAX_BODY_MB.",
            pointer,
        )


def check_shape(rows: int, columns: int, limits: Limits, pointer: str = "/file") -> None:
    """An empty or repeated cell takes no room in a file, but 8 bytes in a table."""
    limits.check("max_columns", columns, "columns", pointer)
    limits.check("max_rows", rows, "rows", pointer)
    check_unpacked(8 * rows * columns, limits, pointer)
