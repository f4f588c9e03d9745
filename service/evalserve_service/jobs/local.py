"""Orders carried out by child processes of this one. A child can be killed without harm to any other."""

import threading
from collections.abc import Callable
from contextlib import suppress

import psutil

from evalserve_service.jobs import failures, forkserver
from evalserve_service.jobs.orders import Order, Report, RunInput

_WATCH_SECONDS = 0.05


class _Child:
    def __init__(self) -> None:
        self._pipe, theirs = forkserver.context.Pipe()
        self._process = forkserver.context.Process(target=forkserver.be_a_child, args=(theirs,))
        with theirs:
            self._process.start()
        self._handle = psutil.Process(self._process.pid)
        self.run_id: str | None = None

    def _resident_bytes(self) -> int:
        try:
            return int(self._handle.memory_info().rss)
        except psutil.NoSuchProcess:
            return 0

    def is_usable(self) -> bool:
        """An idle child sends nothing, so its pipe is readable only if it has died."""
        return not self._pipe.closed and not self._pipe.poll()

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()
        self._pipe.close()
        self._process.join(1)

    def perform(self, run: RunInput, order: Order, stopped: Callable[[], bool]) -> Report:
        self.run_id = run.run_id
        outcomes: dict[int, bytes] = {}
        allowed_bytes = self._resident_bytes() + run.memory_limit_mb * 2**20
        try:
            self._pipe.send((run.run_id, run.memory_limit_mb, order))
            while not stopped():
                if not self._pipe.poll(_WATCH_SECONDS):
                    if self._resident_bytes() > allowed_bytes:
                        self.kill()
                        return Report(outcomes=outcomes, crash=failures.out_of_memory(run.memory_limit_mb))
                elif (message := self._pipe.recv()) is None:
                    self._pipe.send(run)
                elif isinstance(message, Report):
                    message.outcomes = outcomes
                    return message
                else:
                    outcomes.update([message])
        except (EOFError, OSError):
            self.kill()
            # Status 0 is an idle child that retired just as the order came.
            status = self._process.exitcode
            return Report(outcomes=outcomes, crash=None if status == 0 else failures.crashed(status))
        self.kill()
        return Report(outcomes=outcomes)


class LocalExecutor:
    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._lock = threading.Lock()
        self._idle = [_Child() for _ in range(cores)]

    def slots(self) -> int:
        return self._cores

    def _take(self, run_id: str) -> _Child:
        """An idle child, if possible one that has this run's job built."""
        while True:
            with self._lock:
                if not self._idle:
                    break
                child = max(self._idle, key=lambda child: child.run_id == run_id)
                self._idle.remove(child)
            if child.is_usable():
                return child
            child.kill()
        return _Child()

    def perform(self, run: RunInput, order: Order, stopped: Callable[[], bool]) -> Report:
        child = self._take(run.run_id)
        report = child.perform(run, order, stopped)
        with self._lock:
            self._idle.append(child)
        return report

    def forget(self, run: RunInput) -> None:
        """Children drop a job by themselves once it goes unused."""

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().kill()
