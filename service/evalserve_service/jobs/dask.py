"""Orders carried out on a Dask cluster, where each worker thread drives a child just as the local executor does."""

import logging
import multiprocessing
import multiprocessing.util
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import distributed

from evalserve_service import monitoring
from evalserve_service.jobs import failures
from evalserve_service.jobs.local import LocalExecutor
from evalserve_service.jobs.orders import Order, Report, RunInput

_WATCH_SECONDS = 0.1
_SURVEY_SECONDS = 1
_CONNECT_SECONDS = 5


# A Dask worker's children. They start as they are needed, and Dask decides how many run at once.
_children = LocalExecutor(cores=0)
# At its exit a process waits for its children, so they must be ended first.
multiprocessing.util.Finalize(None, _children.close, exitpriority=0)


def _perform_on_dask_worker(run: RunInput, order: Order) -> Report:
    if multiprocessing.current_process().daemon:
        return Report(failure=failures.no_children_allowed())
    worker = distributed.get_worker()
    key = worker.get_current_task()

    def stopped() -> bool:
        # Dask cannot stop a task, but marks one that nobody wants: cancelled, or its client is gone.
        task = worker.state.tasks.get(key)
        return task is None or task.state == "cancelled" or worker.status.name.startswith("clos")

    return _children.perform(run, order, stopped)


class DaskExecutor:
    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None
        self._slots = 0
        self._lock = threading.Lock()
        # The runs' inputs on the cluster. Weak, as an order may still scatter one that has just been forgotten.
        self._scattered: weakref.WeakKeyDictionary[RunInput, Any] = weakref.WeakKeyDictionary()
        self._closing = threading.Event()
        threading.Thread(target=self._stay_connected, name="dask", daemon=True).start()

    def _stay_connected(self) -> None:
        while not self._closing.is_set():
            try:
                self._client = self._client or distributed.Client(  # type: ignore[no-untyped-call]
                    self._address, timeout=_CONNECT_SECONDS, set_as_default=False
                )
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
                # Sent to every worker now. One that joins later fetches it from a peer.
                data = self._scattered[run] = client.scatter(run, broadcast=True, hash=False, timeout=_CONNECT_SECONDS)
            return data

    def perform(self, run: RunInput, order: Order, stopped: Callable[[], bool]) -> Report:
        if (client := self._client) is None:
            return Report()
        try:
            future = client.submit(_perform_on_dask_worker, self._on_cluster(client, run), order, pure=False)
            try:
                return self._outcome(client, future, stopped)
            finally:
                future.release()
        except distributed.KilledWorker:
            return Report(crash=failures.crashed(None))
        except Exception as error:
            # A worker with the only copy of the data, or the scheduler, is gone. The order is given again.
            monitoring.log("dask_order_lost", logging.WARNING, run_id=run.run_id, cause=type(error).__name__)
            self._closing.wait(_SURVEY_SECONDS)
            return Report()

    def _outcome(self, client: Any, future: Any, stopped: Callable[[], bool]) -> Report:
        while not stopped() and client is self._client:
            with suppress(TimeoutError):
                report: Report = future.result(timeout=_WATCH_SECONDS)
                return report
        return Report()

    def forget(self, run: RunInput) -> None:
        if (data := self._scattered.pop(run, None)) is not None:
            data.release()

    def close(self) -> None:
        self._closing.set()
        self._disconnect()
