"""Orders carried out by child processes of this one. A child can be killed without harm to any other."""

import threading
import time

from evalserve_service.runs.jobs import failures
from evalserve_service.runs.jobs.child import serve_orders
from evalserve_service.runs.jobs.orders import Finish, Order, Report, RunInput, Watcher, next_batch
from evalserve_service.runs.processes.forkserver import FITS, Child

_WATCH_SECONDS = 0.05


class _Child(Child):
    def __init__(self) -> None:
        super().__init__(FITS, serve_orders)
        self.run_id: str | None = None

    def perform(self, run: RunInput, order: Order, watcher: Watcher) -> Report:
        outcomes: dict[int, bytes] = {}
        try:
            report = self._follow(run, order, watcher, outcomes)
        except (EOFError, ConnectionError):
            self.kill()
            # Status 0 is an idle child that retired just as the order came.
            report = Report(crash=None if self.exit_code == 0 else failures.crashed(self.exit_code))
        except BaseException:
            self.kill()  # it is in the middle of an order
            raise
        report.outcomes = outcomes
        return report

    def _follow(self, run: RunInput, order: Order, watcher: Watcher, outcomes: dict[int, bytes]) -> Report:
        self.run_id = run.run_id
        allowed_bytes = self.resident_bytes() + run.memory_limit_mb * 2**20
        self.channel.send((run.run_id, run.memory_limit_mb, Finish(()) if isinstance(order, Finish) else order))
        to_send = iter(order.outcomes if isinstance(order, Finish) else ())
        next_look = time.monotonic() + _WATCH_SECONDS
        while not watcher.is_stopped():
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + _WATCH_SECONDS
                if self.resident_bytes() > allowed_bytes:
                    self.kill()
                    return Report(crash=failures.out_of_memory(run.memory_limit_mb))
            if not self.channel.poll(_WATCH_SECONDS):
                continue
            match self.channel.receive():
                case "input":
                    self.channel.send(run)
                case "outcomes":
                    self.channel.send(next_batch(to_send))
                case int(fits):
                    watcher.count_fits(fits)
                case (step, outcome):
                    outcomes[step] = outcome
                case Report() as report:
                    return report
        self.kill()
        return Report()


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

    def perform(self, run: RunInput, order: Order, watcher: Watcher) -> Report:
        child = self._take(run.run_id)
        report = child.perform(run, order, watcher)
        with self._lock:
            self._idle.append(child)
        return report

    def forget(self, run: RunInput) -> None:
        """Children drop a job by themselves once it goes unused."""

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().kill()
