"""Everything that the API calls, put together."""

from evalserve_service.node import Node
from evalserve_service.settings import Settings
from evalserve_service.store.datasets import DatasetStore
from evalserve_service.store.runs import RunStore
from evalserve_service.store.submissions import Submissions


class Service(Node):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.runs = RunStore(self.database, self.signals)
        self.datasets = DatasetStore(self.database, settings)
        self.submissions = Submissions(self.database, self.signals, settings, self.runs, self.datasets)
