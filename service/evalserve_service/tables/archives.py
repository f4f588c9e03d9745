"""A table inside gzip or zip."""

import gzip
import io
import re
import shutil
import zipfile
from typing import IO

from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.found import check_unpacked, refusing_damage

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_KEPT_UNMEASURED = 64 * 2**20
_OF_A_WORKBOOK = {"[content_types].xml", "xl/workbook.xml", "mimetype"}
_NO_TABLE = re.compile(r"(?i)__macosx/.*|(.*/)?(|\..*|_success|index|(readme|licen[cs]e)(\.txt)?|.*\.(md|names|pdf))")


def _unpacked(file: IO[bytes] | gzip.GzipFile, limits: Limits) -> bytes:
    """A large file is measured before it is kept, so that one past the limit takes little memory."""
    content, size = io.BytesIO(), 0
    while block := file.read(2**20):
        check_unpacked(size := size + len(block), limits)
        if size <= _KEPT_UNMEASURED:
            content.write(block)
    if size > content.tell():
        file.seek(content.tell())
        shutil.copyfileobj(file, content)
    return content.getvalue()


def gunzip(content: bytes, limits: Limits) -> bytes:
    with refusing_damage("gzip"), gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
        return _unpacked(file, limits)


def unzip(content: bytes, limits: Limits) -> tuple[bytes, str | None]:
    """The one table and its name. A workbook, which is a zip too, comes back as it is."""
    with refusing_damage("zip or xlsx"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
        if _OF_A_WORKBOOK & {name.lower() for name in archive.namelist()}:
            return content, None
        if len(names := [name for name in archive.namelist() if not _NO_TABLE.fullmatch(name)]) != 1:
            held = f"{len(names):,} files: {listed(names)}" if names else "no table"
            raise InvalidRequest(f"The zip holds {held}. Send one table, or a zip of one.", "/file")
        with archive.open(names[0]) as file:
            return _unpacked(file, limits), names[0]
