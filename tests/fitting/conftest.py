import pytest
from threadpoolctl import ThreadpoolController


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """As in a worker's child. On a busy machine, threads that wait for each other make small fits ten times slower."""
    with ThreadpoolController().limit(limits=1):
        yield
