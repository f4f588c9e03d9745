"""Folders on disk and in S3."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from pyarrow import fs

Item = TypeVar("Item")
Value = TypeVar("Value")

_AT_ONCE = 16
_S3 = "s3://"
_CONNECT_SECONDS, _STALL_SECONDS, _ATTEMPTS = 3, 10, 5
_OUTAGE = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SERVICE_UNAVAILABLE|SLOW_DOWN|THROTTLING|INTERNAL_FAILURE|REQUEST_TIMEOUT"
    r"|\w+ \(HTTP status (5\d\d|429)\))"
)
_DENIALS = ("ACCESS_DENIED", "INVALID_ACCESS_KEY_ID", "SIGNATURE_DOES_NOT_MATCH", "MISSING_AUTHENTICATION_TOKEN")


def is_on_disk(location: str) -> bool:
    return not location.startswith(_S3)


@cache
def _s3() -> fs.S3FileSystem:
    """The AWS library finds the credentials and the region itself."""
    return fs.S3FileSystem(
        endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
        connect_timeout=_CONNECT_SECONDS,
        request_timeout=_STALL_SECONDS,
        retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
    )


def filesystem_of(location: str) -> tuple[fs.FileSystem, str]:
    """Also the path on it."""
    return (fs.LocalFileSystem(), location) if is_on_disk(location) else (_s3(), location.removeprefix(_S3))


def overlapped(fetch: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    """As `map`, but a few at a time, since a request to a store mostly waits. A fault ends it."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for start in range(0, len(items), 4 * _AT_ONCE):
            yield from threads.map(fetch, items[start : start + 4 * _AT_ONCE])


def cause_of(error: OSError) -> str | None:
    """Why a disk or a store failed, in words that hold no path, address or key. None if the content is at fault."""
    if found := re.search(r"AWS Error ([A-Z_]+(?: \(HTTP status \d+\))?)", str(error)):
        if found[1] in _DENIALS or found[1].endswith(("401)", "403)")):
            return f"the store denied access ({found[1]}). Check the credentials in the AWS_* variables"
        if found[1] == "NETWORK_CONNECTION":
            return "the store does not answer. Check that it runs, and AWS_ENDPOINT_URL"
        return f"the store answered {found[1]}"
    return os.strerror(error.errno).lower() if error.errno else None


def may_pass(error: OSError) -> bool:
    """Whether a store is overloaded or out of reach."""
    return bool(_OUTAGE.search(str(error)))
