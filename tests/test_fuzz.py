"""A short seeded pass of simulations/fuzz.py."""

import pytest

from harness import servers
from simulations import fuzz
from simulations.fuzz_valid import FEATURES
from simulations.valid_requests import TASKS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def own_api(tmp_path_factory):
    with servers.serve(tmp_path_factory.mktemp("fuzz"), **fuzz.SETTINGS) as api:
        yield api


def test_valid_requests_of_every_kind_are_mostly_accepted_and_find_no_fault(own_api):
    tally = fuzz.fuzz_valid(own_api, 1000, seed=0)
    assert tally.findings == {}
    assert tally.statuses[200] + tally.statuses[201] > 750
    assert set(tally.accepted_with) >= {*FEATURES, *TASKS, "cross_validation"}


def test_generated_requests_get_no_5xx_and_answers_that_fit_the_schema(own_api):
    tally = fuzz.fuzz_requests(own_api, 300, seed=0)
    assert tally.findings == {}
    assert min(tally.statuses[status] for status in (200, 201, 404, 422)) > 0


def test_damaged_files_get_no_5xx(own_api):
    tally = fuzz.fuzz_files(own_api, 150, seed=0)
    assert tally.findings == {}
    assert min(tally.statuses[status] for status in (201, 422)) > 0
