"""A bound on the requests that hold much memory at the same time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from evalserve_service.errors import Busy

LARGE_BYTES = 8 * 2**20


@dataclass
class _Account:
    places: threading.Semaphore
    n_bytes: int = 0


_account: ContextVar[_Account] = ContextVar("account")


@contextmanager
def accounting(places: threading.Semaphore) -> Iterator[None]:
    """Spans one request. Once that has been charged for `LARGE_BYTES`, it holds one of `places` to its end."""
    token = _account.set(_Account(places))
    try:
        yield
    finally:
        settle()
        _account.reset(token)


def _take_place(account: _Account) -> None:
    if not account.places.acquire(blocking=False):
        raise Busy(
            "Too many large requests are in flight. Try again shortly, or raise EVALSERVE_MAX_LARGE_REQUESTS.",
            code="too_many_large_requests",
        )


def check_room(n_bytes: int) -> None:
    """Refuses now what a charge of `n_bytes` would, but holds no place."""
    if (account := _account.get(None)) and account.n_bytes <= LARGE_BYTES < account.n_bytes + n_bytes:
        _take_place(account)
        account.places.release()


def charge(n_bytes: int) -> None:
    """Call before keeping `n_bytes` in memory."""
    if account := _account.get(None):
        if account.n_bytes <= LARGE_BYTES < account.n_bytes + n_bytes:
            _take_place(account)
        account.n_bytes += n_bytes


def settle() -> None:
    """The request has let go of its data."""
    if (account := _account.get(None)) is not None and account.n_bytes > LARGE_BYTES:
        account.n_bytes = 0
        account.places.release()
