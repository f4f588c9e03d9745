"""A metric is one declaration, and one that is incomplete does not get past its import."""

from math import inf

import numpy as np
import pytest
from scipy import special, stats

from evalserve_service.statistics import catalogue
from evalserve_service.statistics.means import loss
from evalserve_service.statistics.metric_type import MetricType, Parameter
from evalserve_service.statistics.statistic import Smooth
from evalserve_service.tasks.regression.metrics import RegressionPredictions
from harness.engine import evaluate

DELTA = Parameter("D", "Where the loss turns linear.", "above 0", lambda delta: delta > 0, "1")
WHOLE = {"needs": "values", "bounds": (0, inf), "direction": "lower", "test": "paired_delta"}


class WithoutResamples(Smooth):
    def __init__(self, predictions):
        self.value = 0

    def contributions(self):
        return np.zeros(1)


def declared(statistic=lambda p: None, definition="A metric.", **changes):
    fields = {name: value for name, value in (WHOLE | changes).items() if value is not ...}
    return MetricType("new", RegressionPredictions, definition, statistic, **fields)


@pytest.mark.parametrize(
    "fault",
    [
        {"needs": ...},
        {"bounds": ...},
        {"direction": ...},
        {"test": ...},
        {"no_interval": "It has a test, too."},
        {"definition": ""},
        {"bounds": (1, 0)},
        {"statistic": WithoutResamples},
        {"parameter": DELTA},
        {"statistic": lambda p, undeclared: None},
    ],
)
def test_an_incomplete_declaration_fails(fault):
    assert declared().name == "new"
    with pytest.raises(TypeError):
        declared(**fault)


@pytest.fixture
def declare(monkeypatch):
    def clear():
        catalogue.metrics_of.cache_clear()
        catalogue.find_metric.cache_clear()

    def declare(metric):
        monkeypatch.setattr(catalogue, "METRICS", [*catalogue.METRICS, metric])
        clear()

    yield declare
    clear()


def test_two_metrics_of_a_task_cannot_share_a_name(declare):
    declare(declared(aliases=("bias",)))
    with pytest.raises(TypeError, match="bias"):
        catalogue.metrics_of(RegressionPredictions)


def test_one_declaration_gives_a_loss_its_interval_test_slices_and_gates(declare):
    huber = lambda p, delta: special.huber(delta, p.errors)  # noqa: E731
    declare(loss("huber", RegressionPredictions, "Huber's loss.", huber, needs="values", parameter=DELTA))
    y, a, b = np.random.default_rng(0).normal(size=(3, 400))
    table = {"y": y, "a": y + a, "b": y + 2 * b, "half": np.arange(400) % 2}
    spec = {"labels": "y", "models": [{"name": name, "predictions": name} for name in "ab"], "metrics": ["huber@1"]}
    spec |= {"slices": {"half": "half"}, "gates": [{"metric": "huber@1", "versus": "b", "at_most": 0}]}
    result, resampled = evaluate(table, spec), evaluate(table, spec | {"bootstrap": 2000})
    losses = special.huber(1, a), special.huber(1, 2 * b)
    found = result.models[0].metrics["huber@1"]
    assert (found.value, found.std_error) == pytest.approx((losses[0].mean(), stats.sem(losses[0])))
    assert resampled.models[0].metrics["huber@1"].ci == pytest.approx(found.ci, rel=0.03)
    assert result.comparisons[0].p_value == pytest.approx(stats.ttest_rel(*losses).pvalue)
    assert result.models[0].slices[1].metrics["huber@1"].value == pytest.approx(losses[0][1::2].mean())
    assert result.verdict == "pass"
