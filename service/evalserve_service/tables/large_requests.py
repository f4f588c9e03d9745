"""A bound on the requests that hold much memory at the same time."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf

from evalserve_service.schemas.errors import Busy

LARGE_BYTES = 8 * 2**20


@dataclass(eq=False)
class Account:
    """What one request has in memory."""

    places: "Places"
    n_bytes: int = 0
    is_answering: bool = False  # it is too late to refuse it
    # While it waits for its caller: from when that one counts as slow, and how to end the request.
    slow_from: float = inf
    cut_off: Callable[[], object] = lambda: None


class Places:
    def __init__(self, count: int) -> None:
        self._count = count
        self._lock = threading.Lock()
        self._holders: set[Account] = set()

    def take(self, account: Account, only_look: bool = False) -> bool:
        """If none is free, a request whose caller is slow loses its place."""
        with self._lock:
            if len(self._holders) >= self._count:
                slowest = min(self._holders, key=lambda holder: holder.slow_from)
                if slowest.slow_from > time.monotonic():
                    return False
                if not only_look:
                    self._holders.remove(slowest)
                    slowest.cut_off()
            if not only_look:
                self._holders.add(account)
            return True

    def give_back(self, account: Account) -> None:
        with self._lock:
            self._holders.discard(account)


_account: ContextVar[Account] = ContextVar("account")


@contextmanager
def accounting(places: Places) -> Iterator[Account]:
    """Spans one request. Once that has been charged for `LARGE_BYTES`, it holds one of `places` to its end."""
    token = _account.set(account := Account(places))
    try:
        yield account
    finally:
        account.is_answering = True  # a thread that outlives the request must take no place
        settle()
        _account.reset(token)


def try_to_charge(n_bytes: int, only_look: bool = False) -> bool:
    account = _account.get(None)
    if account is None or account.is_answering:
        return True
    if account.n_bytes <= LARGE_BYTES < account.n_bytes + n_bytes and not account.places.take(account, only_look):
        return False
    account.n_bytes += 0 if only_look else n_bytes
    return True


def charge(n_bytes: int, only_look: bool = False) -> None:
    """Call before keeping `n_bytes` in memory. With `only_look` it refuses alike, but holds no place."""
    if not try_to_charge(n_bytes, only_look):
        raise Busy(
            "Too many large requests are in flight. Try again shortly, or raise EVALSERVE_MAX_LARGE_REQUESTS.",
            code="too_many_large_requests",
        )


def settle() -> None:
    """The request has let go of its data."""
    if (account := _account.get(None)) and account.n_bytes > LARGE_BYTES:
        account.n_bytes = 0
        account.places.give_back(account)
