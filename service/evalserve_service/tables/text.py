"""Bytes into text."""

from bs4 import UnicodeDammit

from evalserve_service.schemas.errors import InvalidRequest, quoted

_NO_TABLE = (
    "The file is not CSV, Parquet, Arrow, Excel, JSON, ARFF or LIBSVM. "
    "If it is text in an encoding other than UTF-8, UTF-16 or Windows-1252, name that in the read option encoding."
)
_NAMES = {"utf-8": "utf-8", "cp1252": "cp1252", "utf-16le": "utf-16", "utf-16be": "utf-16"}


def as_text(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text without a byte order mark, and the encoding that it came in."""
    if encoding is None:
        found = UnicodeDammit(content or b"\n", user_encodings=["utf-8", "cp1252"])
        text, encoding = found.unicode_markup or "", _NAMES.get(found.original_encoding or "")
        if encoding is None or found.contains_replacement_characters:
            raise InvalidRequest(_NO_TABLE, "/file")
    else:
        try:
            text = content.decode(encoding).removeprefix("\ufeff")
            text.encode()  # some encodings can spell half a surrogate pair
        except (LookupError, UnicodeError) as error:
            detail = f"The file cannot be read as {quoted(encoding)} ({error}). Fix the read option encoding."
            raise InvalidRequest(detail, "/encoding") from error
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InvalidRequest(
            f"Line {line} holds a NUL character, which a text file does not contain. {_NO_TABLE}", "/file"
        )
    return text, encoding
