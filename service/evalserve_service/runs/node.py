"""One evalserve process: its database and signals, and the threads that work, listen and keep house."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from prometheus_client import CollectorRegistry

from evalserve_db import notices, queue
from evalserve_db.database import Database, DatabaseUnavailable
from evalserve_db.migrate import migrate
from evalserve_service.runs.jobs.executor import Executor
from evalserve_service.runs.jobs.local import LocalExecutor
from evalserve_service.runs.jobs.sweeping import ScratchSpace, keep_sweeping
from evalserve_service.runs.jobs.worker import Worker
from evalserve_service.runs.monitoring import OVERALL, QueueDepth, counts_of
from evalserve_service.runs.signals import Signals
from evalserve_service.runs.store.conversion import convert_old_data
from evalserve_service.runs.store.housekeeping import keep_house
from evalserve_service.settings import Settings
from evalserve_service.statistics.compiling import always_compile, compile_all


class Node:
    """All that a worker on its own needs. It touches the database only once it is running."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database_url.get_secret_value())
        self.signals = Signals()
        self.stopping = threading.Event()

    @contextmanager
    def running(self, with_worker: bool) -> Iterator[None]:
        """Setting `stopping` hands the worker's runs back at once; leaving the block waits for that."""
        always_compile()
        migrate(self.database)
        convert_old_data(self.database)
        tasks: dict[str, Callable[[threading.Event], object]] = {
            "compiling": compile_all,
            "notices": partial(notices.listen, self.database, self.signals.send),
            "housekeeping": partial(keep_house, self.database, self.settings.retention_days),
        }
        if with_worker:
            tasks["worker"] = partial(Worker(self.database, self.signals, self.settings, self._executor()).run)
            tasks["sweeping"] = partial(keep_sweeping, self.database, self.signals, ScratchSpace.of(self.settings))
        threads = [threading.Thread(None, task, name, [self.stopping], daemon=True) for name, task in tasks.items()]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.stopping.set()
            for thread in threads:
                thread.join(timeout=5)
            self.database.close()

    def queue_depth(self, project: str | None) -> dict[str, int] | None:
        """Of one project, or of all. None if the database is down."""
        with suppress(DatabaseUnavailable), self.database.read() as connection:
            return queue.depth(connection, project)
        return None

    def prometheus_metrics(self, project: str | None) -> CollectorRegistry:
        """Of one project, or of all."""
        registry = CollectorRegistry()
        registry.register((OVERALL if project is None else counts_of(project)).registry)
        registry.register(QueueDepth(partial(self.queue_depth, project)))
        return registry

    def _executor(self) -> Executor:
        if self.settings.dask_scheduler is None:
            return LocalExecutor(self.settings.cores)
        from evalserve_service.runs.jobs.dask import DaskExecutor

        return DaskExecutor(self.settings.dask_scheduler)
