"""Children that take over brief work while requests overlap, as threads would only take turns at the interpreter."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar, cast

from evalserve_service.runs.processes.calls import serve_calls
from evalserve_service.runs.processes.forkserver import Child, ForkServer

Value = TypeVar("Value")


class Overflow:
    def __init__(self, server: ForkServer, most_children: int) -> None:
        self._server, self._room = server, threading.Semaphore(most_children)
        self._idle: list[Child] = []
        self._requests: set[object] = set()

    @contextmanager
    def request(self) -> Iterator[None]:
        self._requests.add(token := object())
        try:
            yield
        finally:
            self._requests.remove(token)

    def call(self, function: Callable[[], Value]) -> Value:
        """`function` must change nothing: if no child is idle, or the child fails, it is called here."""
        if len(self._requests) > 1 and (child := self._take()):
            try:
                child.channel.send(function)
                value, error = child.channel.receive()
            except (EOFError, ConnectionError):
                child.kill()
                self._room.release()
            else:
                self._idle.append(child)
                if error is None:
                    return cast(Value, value)
        return function()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()

    def _take(self) -> Child | None:
        with suppress(IndexError):
            return self._idle.pop()
        if self._room.acquire(blocking=False):  # no request waits for a child to start
            threading.Thread(target=self._add_child, name="overflow", daemon=True).start()
        return None

    def _add_child(self) -> None:
        try:
            self._idle.append(Child(self._server, serve_calls))
        except OSError:
            self._room.release()
