"""Wakes whoever waits in this process for news of a run, or for work."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# The topics for a run that can be claimed, and for files that may be left. Any other is the id of a run that has ended.
QUEUE, SCRATCH = "queue", "scratch"


class Signals:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: defaultdict[str, list[Callable[[], object]]] = defaultdict(list)

    @contextmanager
    def listening(self, topic: str, wake: Callable[[], object]) -> Iterator[None]:
        """`wake` is called from any thread, and must not block."""
        with self._lock:
            self._listeners[topic].append(wake)
        try:
            yield
        finally:
            with self._lock:
                self._listeners[topic].remove(wake)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    def send(self, *topics: str) -> None:
        with self._lock:
            for topic in topics:
                for wake in self._listeners.get(topic, ()):
                    wake()
