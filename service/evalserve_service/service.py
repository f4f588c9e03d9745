"""Everything that the API calls, put together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from evalserve_service.runs.comparisons import Comparisons
from evalserve_service.runs.datasets import Datasets
from evalserve_service.runs.follow_ups import FollowUps
from evalserve_service.runs.node import Node
from evalserve_service.runs.processes.forkserver import FITS
from evalserve_service.runs.processes.overflow import Overflow
from evalserve_service.runs.store.datasets import DatasetStore
from evalserve_service.runs.store.new_runs import NewRuns
from evalserve_service.runs.store.runs import RunStore
from evalserve_service.runs.store.summaries import Summaries
from evalserve_service.runs.submissions import Named, Submissions
from evalserve_service.settings import Settings
from evalserve_service.tables.builtin import BUILT_IN

_MOST_OVERFLOW_CHILDREN = 3  # with more, HTTP and the commits are the limit


class Project:
    """What a request can reach. There is no other way to a run or a dataset, so no route can leave its project."""

    def __init__(self, node: Node, name: str, overflow: Overflow) -> None:
        database, settings = node.database, node.settings
        self.runs = RunStore(database, node.signals, name)
        self.datasets = Datasets(DatasetStore(database, name, BUILT_IN), settings, settings.sources_of(name))
        self.summaries = Summaries(database, name)
        new_runs = NewRuns(database, node.signals, self.runs, settings.max_queued_runs)
        self.submissions = Submissions(settings, new_runs, self.runs, self.datasets, overflow)
        self.follow_ups = FollowUps(settings, self.submissions, self.runs, self.datasets)
        self.comparisons = Comparisons(settings, self.submissions, Named(self.datasets, self.runs))


class Service(Node):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._overflow = Overflow(FITS, min(settings.cores, _MOST_OVERFLOW_CHILDREN) * (settings.cores > 1))
        self.projects = {name: Project(self, name, self._overflow) for name in settings.access}

    @contextmanager
    def running(self, with_worker: bool) -> Iterator[None]:
        with closing(self._overflow), super().running(with_worker):
            yield
