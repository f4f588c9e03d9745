"""Everything that the API calls, put together."""

import threading

from evalserve_db.database import Database
from evalserve_service.settings import Settings
from evalserve_service.signals import Signals
from evalserve_service.store.datasets import DatasetStore
from evalserve_service.store.runs import RunStore
from evalserve_service.store.submissions import Submissions


class Service:
    """Touches the database only when it is called, so an app can be built just to read its schema."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database_url.get_secret_value())
        self.signals = Signals()
        self.stopping = threading.Event()
        self.runs = RunStore(self.database, self.signals)
        self.datasets = DatasetStore(self.database, settings)
        self.submissions = Submissions(self.database, self.signals, settings, self.runs, self.datasets)
