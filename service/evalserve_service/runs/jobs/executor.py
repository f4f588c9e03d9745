"""Where orders are carried out: on this machine, or on a Dask cluster."""

from typing import Protocol

from evalserve_service.runs.jobs.orders import Order, Report, RunInput, Watcher


class Executor(Protocol):
    def slots(self) -> int:
        """How many orders can be carried out at once just now."""

    def perform(self, run: RunInput, order: Order, watcher: Watcher) -> Report:
        """Blocks until the order is done, or soon after it is stopped. Called from many threads."""

    def forget(self, run: RunInput) -> None:
        """No more orders will come for this run."""

    def close(self) -> None: ...
