from functools import cache

import pytest

from tests.plots.cases import CASES, finished_run


@pytest.fixture(scope="session")
def plots_path(sqlite_api):
    """The path of a case's plots. Its run is made on first use."""
    return cache(lambda case: f"/v1/runs/{finished_run(sqlite_api, *CASES[case])['id']}/plots")
