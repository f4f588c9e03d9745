"""Orders carried out on a Dask cluster, where each worker thread drives a child just as the local executor does."""

import logging
import threading
import weakref
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any

import distributed

from evalserve_db.database import DatabaseUnavailable
from evalserve_service.runs import monitoring
from evalserve_service.runs.jobs import failures
from evalserve_service.runs.jobs.ledger import RunGone
from evalserve_service.runs.jobs.local import LocalExecutor
from evalserve_service.runs.jobs.orders import Finish, Order, Report, RunInput, Watcher, next_batch

_WATCH_SECONDS = 0.1
_SURVEY_SECONDS = 1
_CONNECT_SECONDS = 5
_FETCH_SECONDS = 600
_PROGRESS = "evalserve-progress"


# A Dask worker's children. They start as they are needed, and Dask decides how many run at once.
_children = LocalExecutor(cores=0)


class _TaskWatcher:
    """On a Dask worker, for the task of this thread."""

    def __init__(self) -> None:
        self.worker = distributed.get_worker()
        self._key = self.worker.get_current_task()

    def is_stopped(self) -> bool:
        # Dask cannot stop a task, but marks one that nobody wants: cancelled, or its client is gone.
        task = self.worker.state.tasks.get(self._key)
        return task is None or task.state == "cancelled" or self.worker.status.name.startswith("clos")

    def count_fits(self, done: int) -> None:
        self.worker.log_event(_PROGRESS, [self._key, done])


def _perform_on_dask_worker(run: RunInput, order: Order, *batches: Finish) -> tuple[Report, str]:
    """Also tells where it ran."""
    watcher = _TaskWatcher()
    if isinstance(order, Finish):
        order = Finish(outcome for batch in batches for outcome in batch.outcomes)
    return _children.perform(run, order, watcher), watcher.worker.address


def _scatter(client: Any, value: object) -> Any:
    return client.scatter(value, hash=False, timeout=_CONNECT_SECONDS)


class DaskExecutor:
    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None
        self._slots = 0
        self._lock = threading.Lock()
        # The runs' inputs on the cluster. Weak, as an order may still scatter one that has just been forgotten.
        self._scattered: weakref.WeakKeyDictionary[RunInput, Any] = weakref.WeakKeyDictionary()
        self._watchers: dict[str, Watcher] = {}  # by their tasks' keys
        self._closing = threading.Event()
        threading.Thread(target=self._stay_connected, name="dask", daemon=True).start()

    def _stay_connected(self) -> None:
        while not self._closing.is_set():
            try:
                if self._client is None:
                    self._client = distributed.Client(  # type: ignore[no-untyped-call]
                        self._address, timeout=_CONNECT_SECONDS, set_as_default=False
                    )
                    self._client.subscribe_topic(_PROGRESS, self._hear_progress)
                if self._client.status != "running":
                    raise OSError("the connection was lost")
                self._slots = sum(self._client.nthreads(callback_timeout=_CONNECT_SECONDS).values())
            except Exception as error:
                monitoring.log("dask_unavailable", logging.WARNING, cause=str(error))
                self._disconnect()
            self._closing.wait(_SURVEY_SECONDS)

    def _disconnect(self) -> None:
        client, self._client, self._slots = self._client, None, 0
        if client is not None:
            with suppress(Exception):
                client.close(timeout=2)

    def slots(self) -> int:
        return self._slots

    def _on_cluster(self, client: Any, run: RunInput) -> Any:
        with self._lock:
            data = self._scattered.get(run)
            if data is None or data.client is not client or data.status != "finished":
                data = self._scattered[run] = _scatter(client, run)
            return data

    def perform(self, run: RunInput, order: Order, watcher: Watcher) -> Report:
        if (client := self._client) is None:
            return Report()
        try:
            batches = []
            if isinstance(order, Finish):
                outcomes, order = iter(order.outcomes), Finish(())
                batches = [_scatter(client, Finish(batch)) for batch in iter(partial(next_batch, outcomes), [])]
            # Dask drops the copies of data that no task is using, and would move it again for each order. So only
            # a child that has yet to build the job gets it.
            report, address = self._submit(client, watcher, [run.without_data(), order, *batches])
            if report.needs_input:
                there = {"workers": [address], "allow_other_workers": True}
                report, _ = self._submit(client, watcher, [self._on_cluster(client, run), order, *batches], **there)
        except distributed.KilledWorker:
            return Report(crash=failures.crashed(None))
        except (RunGone, DatabaseUnavailable):
            raise
        except (OSError, CancelledError) as error:
            # A worker with the only copy of the data, or the scheduler, is gone. The order is given again.
            monitoring.log("dask_order_lost", logging.WARNING, run_id=run.run_id, cause=type(error).__name__)
            self._closing.wait(_SURVEY_SECONDS)
            return Report()
        except Exception as error:  # the task itself has failed, as it does where evalserve is not installed
            return Report(outage=failures.cluster_unusable(error)) if client.status == "running" else Report()
        return report

    def _submit(self, client: Any, watcher: Watcher, arguments: list[Any], **placing: Any) -> tuple[Report, str]:
        future = client.submit(_perform_on_dask_worker, *arguments, pure=False, **placing)
        self._watchers[future.key] = watcher
        # A timeout in `result` would abort the transfer, and can leave the client unable to fetch any other result.
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            while not watcher.is_stopped() and client is self._client:
                if done.wait(_WATCH_SECONDS):
                    answer: tuple[Report, str] = future.result(timeout=_FETCH_SECONDS)
                    return answer
            return Report(), ""
        finally:
            del self._watchers[future.key]
            future.release()

    def _hear_progress(self, event: tuple[float, tuple[str, int]]) -> None:
        _, (key, done) = event
        if watcher := self._watchers.get(key):
            watcher.count_fits(done)

    def forget(self, run: RunInput) -> None:
        if (data := self._scattered.pop(run, None)) is not None:
            data.release()

    def close(self) -> None:
        self._closing.set()
        self._disconnect()
