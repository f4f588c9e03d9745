"""Bytes into text."""

import gzip
import io
import zlib

import charset_normalizer

from evalserve_service.errors import InvalidRequest, quoted
from evalserve_service.limits import Limits
from evalserve_service.tables.sizes import check_unpacked

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NO_TABLE = (
    "The file is not CSV, TSV, Parquet, Arrow, xlsx, JSON or JSON Lines. "
    "If it is text in an encoding other than UTF-8, UTF-16 or Windows-1252, name that in the read option encoding."
)


def gunzip(content: bytes, limits: Limits) -> bytes:
    """Counts the bytes first and keeps nothing, so that a file past the limit takes no memory."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while file.read(2**20):
                check_unpacked(file.tell(), limits)
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidRequest(f"The gzip file is damaged or cut short ({error}). Send it again.", "/file") from error


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 without a byte order mark, and the encoding that it came in."""
    if encoding is None:
        # A table is no prose, so the library's score for messy text is switched off.
        matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf"))
        if not matches:
            raise InvalidRequest(_NO_TABLE, "/file")
        encoding = min((match.encoding for match in matches), key=_ENCODINGS.index).replace("_", "-")
    try:
        is_ready = encoding == "utf-8" and content.isascii()
        text = content if is_ready else content.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        raise InvalidRequest(
            f"The file cannot be read as {quoted(encoding)} ({error}). Correct the read option encoding.", "/encoding"
        ) from error
    if (nul := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, nul) + 1
        raise InvalidRequest(f"Line {line} holds a NUL character, which text does not. {_NO_TABLE}", "/file")
    return text, encoding
