"""A source's root folder, and the checks that keep paths inside it."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import fs

from evalserve_service.runs.sources.filesystems import cause_of, filesystem_of, is_on_disk, may_pass
from evalserve_service.schemas.errors import InvalidRequest, ServiceError, quoted

_TAIL_BYTES = 2**16


class Entry(NamedTuple):
    path: str  # within the root
    size: int
    modified: int


def changed(path: str, how: str) -> InvalidRequest:
    detail = f"The file {quoted(path, 200)} {how} since the dataset was registered. Register the path again."
    return InvalidRequest(detail, code="source_changed")


def tail_checksum(file: pa.NativeFile) -> int:
    """S3 keeps whole seconds, so size and time may miss a change. A Parquet file ends in its statistics."""
    count = min(file.size(), _TAIL_BYTES)
    return zlib.crc32(file.read_at(count, file.size() - count))


def checked_path(path: str) -> str:
    """A caller's path, without empty steps."""
    steps = [step for step in path.split("/") if step not in ("", ".")]
    if ".." in steps or path.startswith("/") or "://" in path or "\0" in path:
        detail = (
            f"{quoted(path)} is not a path within the source. Write it from the source's root, without .. or a URL."
        )
        raise InvalidRequest(detail, "/path")
    return "/".join(steps)


def _if_marked(folder: str) -> list[Entry]:
    return [Entry(f"{folder}/", 0, 0)] * folder.rpartition("/")[2].startswith(("_", "."))


@dataclass(frozen=True)
class Root:
    name: str
    location: str  # the operator's, which no message shows

    @contextmanager
    def naming_faults(self, path: str) -> Iterator[None]:
        try:
            yield
        except (ServiceError, MemoryError):
            raise
        except FileNotFoundError:
            raise changed(path, "has gone") from None
        except Exception as error:  # a library's reader may fail on a damaged file in any way
            if isinstance(error, OSError) and (cause := cause_of(error)):
                detail = f"{quoted(path, 200)} in the source {quoted(self.name)} cannot be read: {cause}."
                raise InvalidRequest(detail, code="source_unavailable", may_pass=may_pass(error)) from None
            cause = quoted(str(error).replace(filesystem_of(self.location)[1], ""), 200)
            detail = f"The file {quoted(path, 200)} is damaged, cut short or not Parquet: {cause}. Write it again."
            raise InvalidRequest(detail, code="source_damaged") from None

    def _full(self, path: str) -> tuple[fs.FileSystem, str]:
        """Links are followed anew each time, as one may have been put in a file's place."""
        filesystem, top = filesystem_of(self.location)
        if not is_on_disk(self.location):
            return filesystem, f"{top}/{path}".rstrip("/")
        if not (real := Path(os.path.realpath(Path(top, path)))).is_relative_to(os.path.realpath(top)):
            raise InvalidRequest(f"{quoted(path, 200)} leads out of the source by a link.", "/path")
        return filesystem, str(real)

    def entry(self, path: str) -> Entry | None:
        """None unless it is a plain file."""
        filesystem, full = self._full(path)
        info = filesystem.get_file_info(full)
        return Entry(path, info.size, info.mtime_ns) if info.is_file else None

    def is_folder(self, path: str) -> bool:
        filesystem, full = self._full(path)
        return bool(filesystem.get_file_info(full).type == fs.FileType.Directory)

    def check_unchanged(self, entry: Entry) -> None:
        if (now := self.entry(entry.path)) is None:
            raise changed(entry.path, "has gone")
        # A store may list times in milliseconds, but gives whole seconds for one file.
        resolution_ns = 1 if is_on_disk(self.location) else 10**9
        if now.size != entry.size or abs(now.modified - entry.modified) >= resolution_ns:
            raise changed(entry.path, "has changed")

    def entries(self, folder: str) -> Iterator[Entry]:
        """All files in and below it, and the folders whose names mark them as a writer's own, with a / at the end."""
        filesystem, full = self._full(folder)
        if is_on_disk(self.location):
            yield from self._walk(folder, (full,)) if Path(full).is_dir() else ()
            return
        for info in filesystem.get_file_info(fs.FileSelector(full, allow_not_found=True, recursive=True)):
            path = f"{folder}{info.path.removeprefix(full)}".lstrip("/")
            yield from [Entry(path, info.size, info.mtime_ns)] if info.is_file else _if_marked(path)

    def _walk(self, folder: str, above: tuple[str, ...]) -> Iterator[Entry]:
        for child in Path(above[-1]).iterdir():
            _, full = self._full(path := f"{folder}/{child.name}".lstrip("/"))
            if full in above:
                raise InvalidRequest(f"{quoted(path, 200)} is a link to a folder that holds it.", "/path")
            if Path(full).is_dir():
                yield from _if_marked(path)
                yield from self._walk(path, (*above, full))
            elif entry := self.entry(path):
                yield entry

    def open(self, path: str) -> pa.NativeFile:
        filesystem, full = self._full(path)
        return filesystem.open_input_file(full)
