"""Short seeded runs of the coverage benchmarks. Each limit lies about three standard errors from its target."""

import numpy as np
import pytest

from simulations import gate_coverage, monitoring_coverage, skewed_coverage, validation_coverage
from simulations.worlds import WORLDS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name",
    [
        *("normal errors", "a checklist of six signs", "journey times", "daily rainfall"),
        *("Pareto errors, index 3", "4% of frauds disguised"),
    ],
)
def test_no_interval_misses_often_without_a_warning(name):
    coverage, silent, warned = skewed_coverage.simulate(name, trials=400, population=500_000)
    assert silent <= 0.085
    assert np.median(list(coverage.values())) >= 0.92
    assert warned <= 0.05 or not WORLDS[name].is_mild


def test_intervals_over_folds_cover_where_a_class_is_rare_and_corrected_t_does_not():
    cell = validation_coverage.CELLS["5 folds, 5% positive"]._replace(rows=600)
    covered, by_folds, alarms = validation_coverage.simulate(cell, trials=100, sets=100)
    assert min(covered.values()) >= 88 > 75 > min(by_folds.values())
    assert max(alarms.values()) <= 10


@pytest.mark.parametrize("design", ["weighted", "grouped"])
def test_contrasts_cover(design):
    difference, ratio, alarms = monitoring_coverage.contrasts((False, 600, 0.5, design), trials=150)
    assert min(difference, ratio) >= 89.5
    assert alarms <= 10.5


@pytest.mark.parametrize("days", ["days differ five times as much", "500 to 5,000 rows a day"])
def test_a_steady_model_is_seldom_called_worse_and_a_drop_is_found(days):
    alarms, found = monitoring_coverage.changes(days, trials=5000)
    assert alarms <= 5
    assert found >= 90


@pytest.mark.parametrize("correlation", [0.7, 0.9])
def test_days_that_follow_each_other_are_seldom_called_worse(correlation):
    assert monitoring_coverage.changes(f"days correlated at {correlation}", trials=1000)[0] <= 7


@pytest.mark.parametrize(
    "name", ["labels sampled by score", "versus: 1% of rows differ", "20 sites, one in ten blind", "stars, rarely one"]
)
def test_a_gate_seldom_passes_falsely(name):
    assert max(false for false, _ in gate_coverage.simulate(name, trials=200, population=300_000).values()) <= 0.07
