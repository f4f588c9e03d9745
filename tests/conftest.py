"""Live servers for all tests.

EVALSERVE_TEST_POSTGRES_URL names a Postgres server on which the tests may create databases.
With EVALSERVE_TEST_REQUIRE_ALL=1 a skipped test is a failed one.
"""

import os

import pytest

from evalserve_service.statistics.compiling import always_compile
from harness import servers

always_compile()  # as a server does, with whose results many tests compare theirs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


def _fail_if_skipped(report):
    if report.skipped and os.environ.get("EVALSERVE_TEST_REQUIRE_ALL") == "1":
        report.outcome, report.longrepr = "failed", f"Skipped, though all tests are required: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres_server():
    return servers.POSTGRES_URL or pytest.skip("EVALSERVE_TEST_POSTGRES_URL is not set")


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        yield servers.sqlite_url(tmp_path)
    else:
        with servers.scratch_postgres(request.getfixturevalue("postgres_server")) as url:
            yield url


@pytest.fixture(scope="session")
def sqlite_api(tmp_path_factory):
    with servers.serve(tmp_path_factory.mktemp("sqlite")) as client:
        yield client


@pytest.fixture(scope="session")
def postgres_api(postgres_server, tmp_path_factory):
    with (
        servers.scratch_postgres(postgres_server) as url,
        servers.serve(tmp_path_factory.mktemp("postgres"), database_url=url) as client,
    ):
        yield client


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def api(request):
    """An httpx.Client on a live server with a worker, on each database. All tests share it."""
    return request.getfixturevalue(f"{request.param}_api")
