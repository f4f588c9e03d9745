"""Calling a function in a child, under limits on memory and time."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar, cast

from evalserve_service.runs import monitoring
from evalserve_service.runs.processes.channel import Channel
from evalserve_service.runs.processes.forkserver import Child, ForkServer
from evalserve_service.schemas.errors import ServiceError

Value = TypeVar("Value")

_WATCH_SECONDS = 0.02
_MOST_IDLE = 2
_MOST_IDLE_BYTES = 600 * 2**20


class Crowded(MemoryError):
    """The call was within the limit alone, but not together with the others."""


class Crashed(Exception):
    """The child died."""


class Fault(Exception):
    """The function raised an error that is no refusal. The child has logged it."""


class Calls:
    def __init__(self, server: ForkServer) -> None:
        self._server = server
        self._lock = threading.Lock()
        self._idle: list[Child] = []
        self._growth: dict[Child, int] = {}  # of the children at work, in bytes

    def call(
        self, function: Callable[[], Value], most_bytes: int, seconds: float, admit: Callable[[int], None]
    ) -> Value:
        """Raises the function's `ServiceError`, or MemoryError, TimeoutError, `Crashed` or `Fault`.

        All calls share `most_bytes`, and the largest gives way. `admit` is told the size of the answer first.
        """
        child, is_sound = self._take(), False
        try:
            self._watch(child, function, most_bytes, time.monotonic() + seconds)
            value, error = child.channel.receive(admit)
            is_sound = error is None or isinstance(error, ServiceError)
        except (EOFError, ConnectionError):
            raise Crashed from None
        finally:
            self._put_back(child, is_sound and child.resident_bytes() < _MOST_IDLE_BYTES)
        if error is not None:
            raise error
        return cast(Value, value)

    def _take(self) -> Child:
        while True:
            with self._lock:
                child = self._idle.pop() if self._idle else None
            if child is None or child.is_usable():
                return child or Child(self._server, serve_calls)
            child.kill()

    def _put_back(self, child: Child, is_worth_keeping: bool) -> None:
        with self._lock:
            self._growth.pop(child, None)
            if is_worth_keeping and len(self._idle) < _MOST_IDLE:
                self._idle.append(child)
                return
        child.kill()

    def _watch(self, child: Child, function: Callable[[], object], most_bytes: int, deadline: float) -> None:
        before = child.resident_bytes()
        child.channel.send(function)
        while not child.channel.poll(_WATCH_SECONDS):
            with self._lock:
                own = self._growth[child] = child.resident_bytes() - before
                if sum(self._growth.values()) > most_bytes and own == max(self._growth.values()):
                    del self._growth[child]
                    raise MemoryError if own > most_bytes else Crowded
            if time.monotonic() > deadline:
                raise TimeoutError


def _answer(function: Callable[[], object]) -> tuple[object, BaseException | None]:
    try:
        return function(), None
    except ServiceError as refusal:
        return None, refusal
    except MemoryError:
        return None, MemoryError()
    except BaseException as error:  # a panic in Polars is no Exception
        monitoring.log_fault("child_fault", error)
        return None, Fault(type(error).__name__)


def serve_calls(channel: Channel) -> None:
    monitoring.configure_logging()
    while True:
        channel.send(_answer(channel.receive()))
