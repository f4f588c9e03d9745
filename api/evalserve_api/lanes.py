"""A thread pool for each kind of slow work, so that it blocks neither the other kinds nor plain reads."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from evalserve_service.schemas.errors import Busy

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Lane:
    def __init__(self, threads: int, most_waiting: int, when_full: str) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="lane")
        self._room = threading.Semaphore(threads + most_waiting)
        self._when_full = when_full

    async def run(self, work: Callable[[], Value]) -> Value:
        if not self._room.acquire(blocking=False):
            raise Busy(self._when_full)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, contextvars.copy_context().run, work)
        finally:
            self._room.release()

    def route(self, answer: Callable[Arguments, Value]) -> Callable[Arguments, Coroutine[Any, Any, Value]]:
        @wraps(answer)
        async def in_lane(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
            return await self.run(partial(answer, *arguments, **named))

        return in_lane


COMPUTING = Lane(32, 1000, "Too many requests are waiting to be computed. Try again shortly.")
FILES = Lane(8, 200, "Too many files are waiting to be read. Try again shortly.")
PICTURES = Lane(2, 60, "Too many pictures are being drawn. Try again, or ask for format=vega-lite.")
