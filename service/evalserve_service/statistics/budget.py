"""A bound on work that cannot be killed, as it runs in the caller's process. The work checks it now and then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import psutil

_LOOK_SECONDS = 0.05


class OverBudget(Exception):
    """The work has taken more time or memory than it may."""


class _Budget:
    def __init__(self, seconds: float, n_bytes: int) -> None:
        self.next_look, self._deadline = time.monotonic() + _LOOK_SECONDS, time.monotonic() + seconds
        self._growth, self._most_bytes = n_bytes, 0

    def look(self) -> None:
        resident = psutil.Process().memory_info().rss
        self._most_bytes = self._most_bytes or resident + self._growth
        if time.monotonic() > self._deadline or resident > self._most_bytes:
            raise OverBudget
        self.next_look = time.monotonic() + _LOOK_SECONDS


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def budget(seconds: float, n_bytes: int) -> Iterator[None]:
    """`n_bytes` is what the whole process may grow by meanwhile."""
    token = _budget.set(_Budget(seconds, n_bytes))
    try:
        yield
    finally:
        _budget.reset(token)


def check_budget() -> None:
    if (current := _budget.get()) and time.monotonic() > current.next_look:
        current.look()
