import pytest

from evalserve_db.database import Database
from evalserve_db.migrate import migrate


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    migrate(database)
    yield database
    database.close()
