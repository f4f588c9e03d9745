"""The files of evaluations in parts, on disk or in S3. A file is there whole, or not at all."""

import errno
import os
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
from pyarrow import fs

from evalserve_service.runs.sources.filesystems import cause_of, filesystem_of, is_on_disk, may_pass, overlapped
from evalserve_service.schemas.errors import ServiceError

Value = TypeVar("Value")


def lost() -> ServiceError:
    detail = (
        "A file of this run is missing from EVALSERVE_SCRATCH. All Dask workers must reach the same folder or bucket, "
        "and nothing else may clean it."
    )
    return ServiceError(detail, code="scratch_unavailable")


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise lost() from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            detail = "The disk of EVALSERVE_SCRATCH is full. Free some space, or name a larger one."
            raise ServiceError(detail, code="scratch_full") from None
        detail = f"EVALSERVE_SCRATCH cannot be used: {cause_of(error) or 'a file there is damaged'}."
        raise ServiceError(detail, code="scratch_unavailable", may_pass=may_pass(error)) from None


def is_private(folder: Path) -> bool:
    found = folder.lstat()
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & stat.S_IWOTH


def _make_private(folder: Path) -> None:
    """The files hold callers' data, and the temporary folder is open to all."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not is_private(folder):
        raise PermissionError(errno.EACCES, "")


@dataclass(frozen=True)
class Scratch:
    location: str

    def within(self, folder: str) -> "Scratch":
        return Scratch(f"{self.location}/{folder}")

    def _place(self, name: str) -> tuple[fs.FileSystem, str]:
        return filesystem_of(f"{self.location}/{name}".rstrip("/"))

    @contextmanager
    def _writing(self, name: str) -> Iterator[pa.NativeFile]:
        filesystem, path = self._place(name)
        on_disk = is_on_disk(self.location)
        with _naming_faults():
            if on_disk:
                _make_private(Path(self.location).parent)
                Path(path).parent.mkdir(parents=True, exist_ok=True)
            draft = f"{path}.{uuid.uuid4().hex}" if on_disk else path
            with filesystem.open_output_stream(draft, compression=None) as file:
                yield file
            if on_disk:
                Path(draft).replace(path)

    def write(self, name: str, content: bytes) -> None:
        with self._writing(name) as file, pa.CompressedOutputStream(file, "lz4") as packed:
            packed.write(content)

    def read(self, name: str) -> bytes:
        filesystem, path = self._place(name)
        with _naming_faults(), filesystem.open_input_stream(path, compression="lz4") as file:
            return bytes(file.read())

    def write_batches(self, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        with self._writing(name) as file, pa.ipc.new_file(file, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)

    def read_batch(self, name: str, number: int | None = None) -> pa.RecordBatch:
        """By its number, or the only one. On disk that one is mapped, as a pass may need few of its columns."""
        filesystem, path = self._place(name)
        is_mapped = number is None and is_on_disk(self.location)
        with _naming_faults(), pa.memory_map(path) if is_mapped else filesystem.open_input_file(path) as file:
            return pa.ipc.open_file(file).get_batch(number or 0)

    def each(self, read: Callable[[int], Value], numbers: range) -> Iterator[Value]:
        return map(read, numbers) if is_on_disk(self.location) else overlapped(read, numbers)

    def has(self, name: str) -> bool:
        filesystem, path = self._place(name)
        with _naming_faults():
            return bool(filesystem.get_file_info(path).is_file)

    def names(self, folder: str = "") -> set[str]:
        filesystem, path = self._place(folder)
        with _naming_faults():
            return {info.base_name for info in filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))}

    def remove(self, folder: str) -> None:
        filesystem, path = self._place(folder)
        with _naming_faults(), suppress(FileNotFoundError):
            filesystem.delete_dir(path)
