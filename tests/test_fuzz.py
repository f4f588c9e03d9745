"""A short seeded pass of benchmarks/fuzz.py."""

import pytest

from benchmarks import fuzz
from tests import servers


@pytest.fixture(scope="module")
def own_api(tmp_path_factory):
    with servers.serve(tmp_path_factory.mktemp("fuzz"), **fuzz.SETTINGS) as api:
        yield api


def test_generated_requests_get_no_5xx_and_answers_that_fit_the_schema(own_api):
    tally = fuzz.fuzz_requests(own_api, 300, seed=0)
    assert tally.findings == {}
    assert min(tally.statuses[status] for status in (200, 201, 404, 422)) > 0


def test_damaged_files_get_no_5xx(own_api):
    tally = fuzz.fuzz_files(own_api, 150, seed=0)
    assert tally.findings == {}
    assert min(tally.statuses[status] for status in (201, 422)) > 0
