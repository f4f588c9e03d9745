"""Everything that the API calls, put together."""

from evalserve_service.datasets import Datasets
from evalserve_service.node import Node
from evalserve_service.settings import Settings
from evalserve_service.store.datasets import DatasetStore
from evalserve_service.store.new_runs import NewRuns
from evalserve_service.store.runs import RunStore
from evalserve_service.submissions import Submissions
from evalserve_service.tables.builtin import BUILT_IN


class Service(Node):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.runs = RunStore(self.database, self.signals)
        self.datasets = Datasets(DatasetStore(self.database, BUILT_IN), settings)
        new_runs = NewRuns(self.database, self.signals, self.runs, settings.max_queued_runs)
        self.submissions = Submissions(settings, new_runs, self.runs, self.datasets)
