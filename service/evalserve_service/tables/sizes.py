"""Refusing a table that is too large before it is built."""

from evalserve_service.errors import TooLarge
from evalserve_service.limits import Limits


def check_unpacked(size: int, limits: Limits) -> None:
    if size > limits.max_unpacked_bytes:
        raise TooLarge(
            f"The file unpacks to more than {limits.max_unpacked_bytes // 2**20:,} MB, 16 times the largest request. "
            "Send fewer rows or columns, or raise EVALSERVE_MAX_BODY_MB.",
            "/file",
        )


def check_shape(rows: int, columns: int, limits: Limits) -> None:
    """An empty or repeated cell takes no room in a file, but 8 bytes in a table."""
    limits.check("max_columns", columns, "columns", "/file")
    limits.check("max_rows", rows, "rows", "/file")
    check_unpacked(8 * rows * columns, limits)
