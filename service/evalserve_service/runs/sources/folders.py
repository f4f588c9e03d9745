"""Which of the files at a path hold its rows."""

import re
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

from evalserve_service.runs.sources.filesystems import filesystem_of, overlapped
from evalserve_service.runs.sources.roots import Entry, Root
from evalserve_service.schemas.errors import InvalidRequest, OverLimit, quoted

MOST_FILES = 200_000
# Hive gives its files no ending, Spark may give .c000, and pandas suggests .parquet.gzip.
_PARQUET_NAME = re.compile(r"[^.]*|.*(\.(parquet|parq|pqt?)|[.-]c\d{3})(\.(gz|gzip|snappy|zstd?|lz4|br|brotli))?", re.I)
_LOG_FOLDERS = ("_delta_log", ".hoodie", "_spark_metadata")
_TABLE_LOG = re.compile(rf"(^|/)(({'|'.join(map(re.escape, _LOG_FOLDERS))})/|metadata/[^/]*\.metadata\.json(\.gz)?$)")
_BEING_WRITTEN = re.compile(r"(^|/)(_temporary|__magic[^/=]*|\.(spark|hive)-staging[^/]*)/")


def _with_log(path: str, how: str) -> InvalidRequest:
    return InvalidRequest(
        f"{quoted(path)} {how} a Delta, Iceberg or Hudi table or the output of a Spark stream, whose files also hold "
        "rows that were replaced or deleted. Export it as plain Parquet.",
        "/path",
    )


def _has_log(root: Root, folder: str) -> bool:
    if any(root.is_folder(f"{folder}/{name}".lstrip("/")) for name in _LOG_FOLDERS):
        return True
    return any(_TABLE_LOG.search(each.path) for each in root.entries(f"{folder}/metadata".lstrip("/")))


def _lies_in_table(root: Root, path: str) -> bool:
    if any(_has_log(root, "/".join(folder.parts)) for folder in PurePosixPath(path).parents):
        return True
    own = filesystem_of(root.location)[1]
    for folder in (each for each in PurePosixPath(own).parents if each.name):
        with suppress(OSError, InvalidRequest):  # the operator may have given access to the root alone
            if _has_log(Root(root.name, f"{root.location.removesuffix(own)}{folder}"), ""):
                return True
    return False


def _is_hidden(path: str) -> bool:
    """Writers mark what is no data by a leading _ or point."""
    *folders, name = path.split("/")
    steps = (name, *(each for each in folders if "=" not in each))
    return not name or name.endswith("$folder$") or any(step.startswith(("_", ".")) for step in steps)


def _refuse_if_parquet(root: Root, entry: Entry) -> None:
    """A copy would count its rows twice, and to pass over a file that is still being written would lose them."""
    with root.naming_faults(entry.path), root.open(entry.path) as file:
        is_parquet = file.read(4) == b"PAR1" if entry.size else ".parquet." in entry.path.rpartition("/")[2]
    if is_parquet:
        raise InvalidRequest(
            f"{quoted(entry.path, 200)} is Parquet with another file extension, as a backup or an unfinished file is. "
            "Move it away or, if it belongs to the data, rename it to end in .parquet.",
            "/path",
        )


def data_files(root: Root, path: str) -> list[Entry]:
    if _lies_in_table(root, path):
        raise _with_log(path, "lies within")
    if path and (entry := root.entry(path)):
        return [entry]
    entries = list(islice(root.entries(path), MOST_FILES + 1))
    if len(entries) > MOST_FILES:
        raise OverLimit(f"{quoted(path)} holds over {MOST_FILES:,} files. Register a folder within it.", "/path")
    if any(_TABLE_LOG.search(each.path) for each in entries):
        raise _with_log(path, "is or holds")
    if found := next(filter(None, (_BEING_WRITTEN.search(each.path) for each in entries)), None):
        raise InvalidRequest(
            f"A job is still writing {quoted(path)}, or has failed: it holds {quoted(found[2])}. "
            "Wait until the job has ended, or run it again.",
            "/path",
        )
    kept, others = list[Entry](), list[Entry]()
    for each in entries:
        if not _is_hidden(below := each.path[len(path) :].lstrip("/")):
            (kept if _PARQUET_NAME.fullmatch(below.rpartition("/")[2]) else others).append(each)
    list(overlapped(partial(_refuse_if_parquet, root), others))
    if not kept:
        raise InvalidRequest(f"The source {quoted(root.name)} has no Parquet file at {quoted(path, 200)}.", "/path")
    # So that day=9 comes before day=10.
    return sorted(kept, key=lambda each: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), each.path), each.path))
