"""Thresholds that a rule chooses, and what a rule makes best."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import evalserve
from evalserve_service.evaluation.downloads import long_table
from tests.evaluation.calls import accept, calibrated, codes, evaluate, finish, refusal, values

LABELS, SCORES = calibrated(1500)
SITE = np.random.default_rng(1).choice(["a", "b"], 1500)
ONE = {"labels": LABELS, "scores": SCORES}
COSTLY = {"rule": "lowest_cost", "cost_fp": 2, "cost_fn": 5}


def test_the_matrix_slices_gates_and_download_follow_a_chosen_threshold():
    gates = [
        {"metric": "recall", "at_least": 0.5, "slice": {"by": "site", "value": "a"}},
        {"metric": "auc", "at_least": 0},
    ]
    done = finish(accept(**ONE, threshold=COSTLY, operating_points=[COSTLY], slices={"site": SITE}, gates=gates))
    model, threshold = done.result.models[0], done.result.models[0].operating_points[0].threshold
    called = threshold <= SCORES
    assert model.confusion_matrix.counts == sk.confusion_matrix(LABELS, called).tolist()
    for part in model.slices:
        rows = part.value == SITE
        assert (part.threshold, values(part)["f1"]) == (
            threshold,
            pytest.approx(sk.f1_score(LABELS[rows], called[rows])),
        )
    assert [(gate.threshold, gate.verdict) for gate in done.result.gates] == [(threshold, "pass"), (None, "pass")]
    assert long_table(done.predictions).read()["prediction"].to_list() == called.astype(int).astype(str).tolist()
    assert "threshold_chosen_on_same_data" in codes(done.result)


def test_each_model_gets_its_own_threshold():
    models = [{"scores": SCORES}, {"scores": 7 * SCORES + 1}, {"scores": SCORES, "threshold": 0.9}]
    result = evaluate(labels=LABELS, models=models, threshold={"rule": "youden"}, weights=np.arange(1500) % 3)
    first, moved, fixed = (model.confusion_matrix for model in result.models)
    assert (moved.threshold, moved.counts, fixed.threshold) == (7 * first.threshold + 1, first.counts, 0.9)


def test_a_rule_that_nothing_meets_decides_no_gate_on_counts():
    gates = [{"metric": "specificity", "at_least": 0.9}, {"metric": "roc_auc", "at_least": 0.6}]
    result = evaluate(**ONE, threshold={"rule": "precision_at_least", "value": 1, "bound": "lower_ci"}, gates=gates)
    assert [gate.verdict for gate in result.gates] == ["inconclusive", "pass"]
    assert "threshold_rule_not_met" in codes(result)


def test_a_rule_needs_scores():
    assert "needs scores" in refusal(labels=LABELS, predictions=LABELS, threshold=COSTLY).detail


OBJECTIVES = {
    "youden": lambda p: p.tp / (p.tp + p.fn) - p.fp / (p.fp + p.tn),
    "closest_to_corner": lambda p: np.hypot(p.fn / (p.tp + p.fn), p.fp / (p.fp + p.tn)),
    "equal_error": lambda p: (p.fn / (p.tp + p.fn) + p.fp / (p.fp + p.tn)) / 2,
    "best_f1": lambda p: p.metrics["f1"].value,
    "best_significance": lambda p: p.tp / np.sqrt(p.tp + p.fp),
    "lowest_cost": lambda p: (p.fp + p.fn) / (p.tp + p.fp + p.fn + p.tn),
}


def test_each_rule_gives_its_objective_with_an_interval():
    rules = [*({"rule": rule} for rule in OBJECTIVES), {"rule": "recall_at_least", "value": 0.9}]
    weights = 100.0 + 200 * (np.arange(1500) % 2)
    *points, floor = evaluate(**ONE, weights=weights, operating_points=rules, bootstrap=200).models[0].operating_points
    for point in points:
        low, high = point.objective.ci
        assert point.objective.value == pytest.approx(OBJECTIVES[point.rule](point))
        assert 0.6 * point.objective.value < low < point.objective.value < high < 1.4 * point.objective.value
    assert floor.objective is None


@pytest.mark.parametrize("rule", OBJECTIVES)
def test_no_rule_picks_a_count_below_zero(rule):
    rng, labels = np.random.default_rng(0), np.repeat([1, 0], 300)
    for _ in range(20):
        weights = np.where(rng.random(600) < 0.25, -1, 1) * np.where(labels, 1, 50)
        asked = {"weights": weights, "operating_points": [{"rule": rule}], "metrics": ["recall"], "curves": []}
        (point,) = evaluate(labels=labels, scores=rng.normal(3 * labels), **asked).models[0].operating_points
        assert min(point.tp, point.fp, point.fn, point.tn) >= 0


@pytest.mark.parametrize(("negatives", "flagged"), [(9, 0), (50, 10)])
def test_the_best_significance_needs_ten_rows_of_background(negatives, flagged):
    labels = np.arange(negatives + 100) >= negatives
    result = evaluate(labels=labels, scores=np.arange(len(labels)), operating_points=[{"rule": "best_significance"}])
    assert result.models[0].operating_points[0].fp == flagged
    assert any("random gap" in warning.message for warning in result.warnings) == (not flagged)


def test_negative_cells_give_no_metric_that_rests_on_them():
    found = values(evaluate(labels=[0, 0, 1, 1], predictions=[0, 1, 0, 1], weights=[3, -1, -1, 3]).models[0])
    assert {name: value for name, value in found.items() if value is not None} == {"prevalence": 0.5}


SHAPES = {
    "heavy tails": (stats.t(2), stats.t(2, 1.5)),
    "skewed": (stats.expon(), stats.gamma(2.5)),
    "flat top": (stats.uniform(), stats.uniform(0.3, 1)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_luck_of_a_chosen_threshold_is_allowed_for_whatever_the_scores_shape(shape):
    (negative, positive), labels, rng = SHAPES[shape], np.arange(200) % 2, np.random.default_rng(0)
    grid, held = np.linspace(-2, 6, 2001), []
    best = np.max(positive.sf(grid) + negative.cdf(grid)) / 2
    for _ in range(150):
        scores = np.where(labels, positive.rvs(200, rng), negative.rvs(200, rng))
        asked = {"labels": labels, "scores": scores, "metrics": ["balanced_accuracy"], "curves": []}
        model = evaluate(**asked, threshold={"rule": "youden"}).models[0]
        (point,) = evaluate(**asked, operating_points=[{"rule": "youden"}], bootstrap=200).models[0].operating_points
        at_threshold = (positive.sf(point.threshold) + negative.cdf(point.threshold)) / 2
        intervals = model.metrics["balanced_accuracy"].ci, point.metrics["balanced_accuracy"].ci
        held.append([low <= true <= high for (low, high), true in zip(intervals, (at_threshold, best), strict=True)])
    assert min(np.mean(held, axis=0)) >= 0.92


def test_a_cap_on_flags_at_a_prevalence_picks_what_it_would_on_reweighted_rows():
    rng, rule = np.random.default_rng(0), {"rule": "flag_at_most", "value": 0.3}
    labels = rng.random(1000) < (scores := rng.random(1000) ** 3)
    weights = np.where(labels, 0.6 / labels.mean(), 0.4 / (1 - labels.mean()))
    moved, weighted, plain = (
        evalserve.evaluate(labels, scores, threshold=rule, **more).model()["confusion_matrix"]["threshold"]
        for more in ({"prevalence": 0.6}, {"weights": weights}, {})
    )
    assert moved == weighted != plain
    assert np.average(scores >= moved, weights=weights) == pytest.approx(0.299, abs=0.001)
