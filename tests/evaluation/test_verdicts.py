"""A gate does not pass on what the rows happen to lack. `simulations/gate_coverage.py` measures the rates in full."""

import numpy as np
import pytest
from scipy import stats

from evalserve_service.statistics.sample import Sample
from evalserve_service.statistics.scope import WHOLE
from evalserve_service.statistics.unseen import ends_with_unseen
from simulations import gate_coverage
from tests.evaluation.calls import calibrated, evaluate


@pytest.mark.parametrize(
    "values",
    [np.repeat([1.0, 0], [57, 3]), np.full(12, 0.8), np.random.default_rng(0).beta(6, 1, 25), np.tile([0.5, 1, 1], 4)],
)
def test_the_lower_end_is_the_quantile_under_dirichlet_weights(values):
    n, mean = len(values), values.mean()
    drawn = np.random.default_rng(0).dirichlet(np.ones(n + 1), 200_000) @ np.append(values, 0)
    spread = Sample(n).spread(WHOLE, lambda: (values - mean) / np.sqrt(n * (n - 1)))
    low, _ = ends_with_unseen(mean, spread, (-mean, 1 - mean), n, 0.95)
    assert mean - low == pytest.approx(mean - np.quantile(drawn, 0.025), rel=0.04)


@pytest.mark.parametrize(
    "name", ["labels sampled by score", "20 sites, one in ten blind", "versus: 1% of rows differ", "stars, rarely one"]
)
def test_false_passes_are_rare(name):
    assert max(false for false, _ in gate_coverage.simulate(name, 60, population=200_000).values()) <= 0.07


def verdict(gate, **fields):
    return evaluate(**fields, gates=[gate]).verdict


def test_an_unseen_row_weighs_as_the_design_has_it():
    labels, called = [1] * 100 + [0] * 200, [1] * 200 + [0] * 100
    gate = {"metric": "recall", "at_least": 0.95}
    by_prediction = evaluate(labels=labels, predictions=called, weights=[1] * 200 + [200] * 100).models[0].metrics
    assert by_prediction["recall"].ci[0] < 0.33
    assert by_prediction["precision"].ci == pytest.approx(stats.binomtest(100, 200).proportion_ci(method="wilson"))
    assert verdict(gate, labels=labels, predictions=called, weights=[1] * 100 + [200] * 200) == "pass"


@pytest.mark.parametrize("metric", ["recall", "f1", "mcc", "accuracy", "roc_auc", "brier"])
@pytest.mark.parametrize("bootstrap", [0, 200])
def test_one_row_does_not_make_a_model_better(metric, bootstrap):
    models = [
        {"name": name, "scores": [0.9] * count + [0.1] * (120 - count)} for name, count in (("new", 51), ("old", 50))
    ]
    gate = {"metric": metric, "model": "new", "versus": "old", "at_most" if metric == "brier" else "at_least": 0}
    assert (
        verdict(gate, labels=[1] * 60 + [0] * 60, models=models, threshold=0.5, bootstrap=bootstrap) == "inconclusive"
    )


def test_another_gate_changes_nothing():
    labels, scores = calibrated(500)
    rows = {"labels": labels, "models": [{"name": "a", "scores": scores}, {"name": "b", "scores": scores**2}]}
    rows |= {"threshold": 0.4, "operating_points": [{"rule": "youden"}]}
    gate = {"metric": "balanced_accuracy", "model": "a", "at_least": 0.6}
    others = [gate | {"operating_point": {"rule": "youden"}}, gate | {"versus": "b", "at_least": 0}]
    alone, beside = (evaluate(**rows, gates=gates) for gates in ([gate], [gate, *others]))
    assert (alone.gates[0], alone.models, alone.comparisons) == (beside.gates[0], beside.models, beside.comparisons)
    assert all(each.ci for each in beside.gates)


def test_ten_good_sites_pass():
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.4
    rows = {"labels": labels, "scores": rng.normal(1.85 * labels), "groups": np.arange(2000) // 200}
    assert verdict({"metric": "roc_auc", "at_least": 0.7}, **rows) == "pass"


def test_a_few_hits_get_the_exact_lower_end():
    result = evaluate(
        labels=[1] * 2 + [0] * 38, predictions=[1] * 40, gates=[{"metric": "precision", "at_least": 0.01}]
    )
    assert result.gates[0].ci[0] == pytest.approx(stats.binomtest(2, 40).proportion_ci().low)


def test_walds_interval_decides_no_gate():
    rows = {
        "labels": [0] * 30 + [1] * 30,
        "scores": [*range(29), 30.5, *range(30, 60)],
        "auc_interval": "wald",
        "score_type": "score",
    }
    result = evaluate(**rows, gates=[{"metric": "roc_auc", "at_least": 0.97}])
    assert (result.models[0].metrics["roc_auc"].ci[0] > 0.97, result.verdict) == (True, "inconclusive")


def chosen(labels, scores, **rule):
    return (
        evaluate(labels=labels, scores=scores, operating_points=[rule], metrics=["recall"], curves=[])
        .models[0]
        .operating_points[0]
    )


@pytest.mark.parametrize(("n", "floor"), [(80, 0.9), (500, 0.99), (40, 0.2), (3000, 0.8)])
def test_a_sure_recall_is_the_binomial_order_statistic(n, floor):
    point = chosen([0, 1] * n, np.arange(2 * n) - n, rule="recall_at_least", value=floor, bound="lower_ci")
    assert point.tp == stats.binom.isf(0.025, n, floor) + 1


def test_a_sure_precision_is_seldom_found_where_none_is_and_mostly_where_one_is():
    rng = np.random.default_rng(0)

    def is_found(best):
        scores = rng.random(500)
        labels = rng.random(500) < np.where(scores > 0.5, best, 0.2)
        return chosen(labels, scores, rule="precision_at_least", value=0.8, bound="lower_ci").threshold is not None

    assert sum(is_found(0.799) for _ in range(300)) <= 10
    assert sum(is_found(0.92) for _ in range(30)) >= 27


def test_the_best_significance_is_that_at_the_prevalence():
    labels, scores = calibrated(2000)
    weights = np.where(labels, 0.02 / labels.mean(), 0.98 / (1 - labels.mean()))
    asked = {"labels": labels, "scores": scores, "operating_points": [{"rule": "best_significance"}]}
    moved, weighted = (
        evaluate(**asked, **each).models[0].operating_points[0] for each in ({"prevalence": 0.02}, {"weights": weights})
    )
    assert (moved.threshold, moved.objective.value) == pytest.approx((weighted.threshold, weighted.objective.value))


def test_a_contrast_within_groups_is_as_narrow_as_the_paired_t_interval():
    rng = np.random.default_rng(0)
    errors = rng.gamma(3, 2, (150, 1)) + rng.uniform(0, 0.6, (150, 2)) + [0, 0.15]
    rows = {"labels": np.full(300, 0.5), "predictions": 0.5 + errors.ravel(), "groups": np.arange(300) // 2}
    result = evaluate(
        **rows, slices={"eye": [0, 1] * 150}, contrasts=[{"by": "eye", "metric": "mae", "reference": [0]}]
    )
    expected = stats.ttest_rel(errors[:, 1], errors[:, 0]).confidence_interval()
    assert result.models[0].contrasts[0].ci == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("reference", [None, ["web"], ["phone"]])
def test_a_slice_with_one_value_has_a_reason_and_passes_no_gate(reference):
    labels, scores = calibrated(300)
    contrasts = [{"by": "app", "metric": "roc_auc", "reference": reference}, {"by": "sex", "metric": "roc_auc"}]
    gate = {
        "metric": "roc_auc",
        "slice": {"by": "app"},
        "contrast": "difference",
        "reference": reference,
        "at_least": -0.99,
    }
    result = evaluate(
        labels=labels,
        scores=scores,
        slices={"app": ["web"] * 300, "sex": ["f", "m"] * 150},
        contrasts=contrasts,
        gates=[gate],
    )
    assert [(each.by, bool(each.ci), bool(each.reason)) for each in result.models[0].contrasts][:2] == [
        ("app", False, True),
        ("sex", True, False),
    ]
    assert result.verdict == "inconclusive"
