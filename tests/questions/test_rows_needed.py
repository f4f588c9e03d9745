import numpy as np
import pytest
from scipy import stats

import evalserve
from simulations import question_coverage

pytestmark = pytest.mark.slow


def gate(grades, bound=0.8, **more):
    gates = [{"metric": "mean", "at_least": bound}]
    return evalserve.evaluate(task="per_row", scores=grades, gates=gates, **more).result["gates"][0]


@pytest.mark.parametrize(("right", "bound"), [(168, 0.8), (152, 0.8), (104, 0.5), (194, 0.95)])
def test_a_share_has_about_80_percent_power_there_by_the_binomial_distribution(right, bound):
    n = gate(np.arange(200) < right, bound)["rows_needed"]
    hits = np.arange(n + 1)
    decides = np.abs(hits - n * bound) > 1.96 * np.sqrt(n * bound * (1 - bound))  # Wilson's interval, inverted
    assert 0.74 < stats.binom.pmf(hits, n, right / 200) @ decides < 0.88


@pytest.mark.parametrize("name", ["Brier score, grouped", "difference in AUC", "a contrast"])
def test_samples_of_that_size_are_mostly_decided(name):
    assert 68 <= question_coverage.rows_needed(name, trials=80)[1] <= 94


def test_a_flawless_sample_needs_as_many_rows_as_a_pass_takes():
    n = gate([1] * 20, 0.95)["rows_needed"]
    assert [gate([1] * size, 0.95)["verdict"] for size in (n // 2, n + n // 4)] == ["inconclusive", "pass"]


def test_it_is_null_where_more_rows_would_not_help():
    grades = [1] * 168 + [0] * 32
    assert gate(grades, 0.84)["rows_needed"] is gate(grades, 0.5)["rows_needed"] is None
    few, many = (gate(grades + [None] * count, on_missing="drop")["rows_needed"] for count in (2, 20))
    assert (few > 1.3 * gate(grades)["rows_needed"], many) == (True, None)


def test_it_is_null_where_a_rule_holds_the_metric_at_the_bound():
    rng = np.random.default_rng(0)
    scores = rng.random(2000)
    rule, gates = {"rule": "precision_at_least", "value": 0.7}, [{"metric": "precision", "at_least": 0.7}]
    (found,) = evalserve.evaluate(rng.random(2000) < scores, scores, threshold=rule, gates=gates).result["gates"]
    assert (found["verdict"], found["rows_needed"], "lower_ci" in found["reason"]) == ("inconclusive", None, True)
