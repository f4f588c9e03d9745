"""Operating points, prevalence, slices, comparisons and gates."""

from fractions import Fraction
from itertools import compress

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from evalserve_service.statistics.catalogue import METRICS
from harness.oracles import every_metric
from tests.evaluation.calls import accept, calibrated, codes, evaluate, values

LABELS, SCORES = calibrated(2000)
BLURRED = SCORES * np.random.default_rng(1).uniform(0.1, 1, 2000)
ONE = {"labels": LABELS, "scores": SCORES}
TWO = {"labels": LABELS, "models": [{"name": "new", "scores": SCORES}, {"name": "old", "scores": BLURRED}]}


def floor(aim, held, value):
    return (aim, held) if held >= Fraction(value) else None


# Each rule's merit in exact arithmetic, from tp, fp and the numbers of positives and negatives.
MERITS = [
    ({"rule": "youden"}, lambda tp, fp, p, n: tp / p - fp / n),
    ({"rule": "closest_to_corner"}, lambda tp, fp, p, n: -((1 - tp / p) ** 2) - (fp / n) ** 2),
    ({"rule": "equal_error"}, lambda tp, fp, p, n: -abs(1 - tp / p - fp / n)),
    ({"rule": "best_f1"}, lambda tp, fp, p, n: 2 * tp / (tp + fp + p)),
    ({"rule": "best_significance"}, lambda tp, fp, p, n: tp**2 / (tp + fp) if tp + fp else None),
    ({"rule": "lowest_cost", "cost_fn": 3}, lambda tp, fp, p, n: -fp - 3 * (p - tp)),
    ({"rule": "specificity_at_least", "value": 0.9}, lambda tp, fp, p, n: floor(tp, 1 - fp / n, "0.9")),
    ({"rule": "recall_at_least", "value": 0.7}, lambda tp, fp, p, n: floor(-fp, tp / p, "0.7")),
    ({"rule": "precision_at_least", "value": 0.6}, lambda tp, fp, p, n: floor(tp, tp / (tp + fp or 1), "0.6")),
    ({"rule": "flag_at_most", "value": 0.2}, lambda tp, fp, p, n: tp if 5 * (tp + fp) <= p + n else None),
]


@pytest.mark.parametrize("seed", range(12))
def test_every_rule_equals_a_search_in_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    labels = np.array([0, 0, 1] * 10)
    scores, weights = (rng.normal(labels, 1.2) * 3).round(), rng.integers(1, 4, 30) if seed % 2 else np.ones(30, int)
    rules = [rule for rule, _ in MERITS]
    points = evaluate(labels=labels, scores=scores, weights=weights, operating_points=rules).models[0].operating_points
    cuts = [np.inf, *np.unique(scores)[::-1]]
    counts = [[Fraction(int(weights[(scores >= cut) & (labels == c)].sum())) for c in (1, 0)] for cut in cuts]
    for point, (rule, merit) in zip(points, MERITS, strict=True):
        allowed = [each for each in counts if merit(*each, *counts[-1]) is not None]
        if rule["rule"] == "best_significance":
            backgrounds = [weights[(scores >= cut) & (labels == 0)] for cut in cuts]
            enough = [len(w) and w.sum() ** 2 >= 10 * (w**2).sum() for w in backgrounds]
            allowed = list(compress(counts, enough)) or allowed
        best = max(allowed, key=lambda each: merit(*each, *counts[-1]), default=[None, None])
        assert [point.tp, point.fp] == best, rule
        assert (point.reason is None) == bool(allowed)


def test_a_floor_can_be_held_to_the_lower_end_of_its_interval():
    rule = {"rule": "precision_at_least", "value": 0.6}
    plain, safe = evaluate(**ONE, operating_points=[rule, {**rule, "bound": "lower_ci"}]).models[0].operating_points
    assert stats.binomtest(int(safe.tp), int(safe.tp + safe.fp)).proportion_ci(method="wilson").low >= 0.6
    assert 0 < safe.tp < plain.tp


def test_a_point_has_intervals_from_the_bootstrap_alone():
    request = {**ONE, "operating_points": [{"rule": "specificity_at_least", "value": 0.95}]}
    plain, resampled = (evaluate(**request, bootstrap=b).models[0].operating_points[0] for b in (0, 400))
    assert plain.metrics["recall"].ci is None
    assert "bootstrap" in plain.metrics["recall"].reason
    fixed = evaluate(**ONE, threshold=plain.threshold).models[0].metrics["recall"]
    assert fixed.value == resampled.metrics["recall"].value
    assert np.ptp(resampled.metrics["recall"].ci) > 1.1 * np.ptp(fixed.ci)


@pytest.mark.parametrize("bootstrap", [0, 50])
def test_prevalence_equals_reweighting_the_classes(bootstrap):
    rule = {"rule": "precision_at_least", "value": 0.1}
    model = evaluate(**ONE, prevalence=0.02, operating_points=[rule], bootstrap=bootstrap).models[0]
    weights = np.where(LABELS, 0.02 / LABELS.mean(), 0.98 / (1 - LABELS.mean()))
    moved = values(model.at_prevalence)
    assert moved["average_precision"] == pytest.approx(
        sk.average_precision_score(LABELS, SCORES, sample_weight=weights)
    )
    assert moved["brier"] == pytest.approx(sk.brier_score_loss(LABELS, SCORES, sample_weight=weights))
    (point,) = model.operating_points
    precision = sk.precision_score(LABELS, point.threshold <= SCORES, sample_weight=weights)
    assert point.metrics_at_prevalence["precision"].value == pytest.approx(precision)
    assert 0.1 <= precision < 0.105


@pytest.mark.parametrize("more", [{}, {"bootstrap": 30}])
def test_a_slice_equals_an_evaluation_of_its_rows(more):
    site, weights, groups = np.arange(2000) % 11, np.arange(2000) % 3 + 1, np.arange(2000) // 40
    slices = evaluate(**ONE, weights=weights, groups=groups, slices={"site": site}, **more).models[0].slices
    assert [part.value for part in slices] == [str(value) for value in range(11)]
    rows = site == 10
    alone = evaluate(labels=LABELS[rows], scores=SCORES[rows], weights=weights[rows], groups=groups[rows], **more)
    assert (slices[10].n, slices[10].metrics) == (rows.sum(), alone.models[0].metrics)


def test_twins_in_a_group_add_no_certainty():
    plain = evaluate(**ONE).models[0].metrics
    twins = (
        evaluate(labels=LABELS.repeat(3), scores=SCORES.repeat(3), groups=np.arange(2000).repeat(3)).models[0].metrics
    )
    for name in ("roc_auc", "recall", "mcc", "brier", "calibration_slope"):
        assert np.ptp(twins[name].ci) == pytest.approx(np.ptp(plain[name].ci), rel=0.03)


def test_comparisons_cover_each_pair_and_the_bootstrap_adds_the_other_metrics():
    three = {**TWO, "models": [*TWO["models"], {"name": "same", "scores": SCORES}]}
    rows = [row for row in evaluate(**three).comparisons if row.metric == "roc_auc"]
    assert [(row.a, row.b) for row in rows] == [("new", "old"), ("new", "same"), ("old", "same")]
    assert rows[0].p_adjusted == pytest.approx(3 * rows[0].p_value)
    assert (rows[1].difference, rows[1].ci, rows[1].p_value) == (0, [0, 0], 1)
    tests = {row.metric: row.test for row in evaluate(**TWO, bootstrap=50).comparisons}
    assert (tests["roc_auc"], tests["accuracy"], tests["f1"]) == ("delong", "mcnemar", "paired_bootstrap")


def test_gates_follow_the_whole_interval():
    low, high = evaluate(**ONE).models[0].metrics["roc_auc"].ci
    bounds = [{side: bound} for side in ("at_least", "at_most") for bound in (low, (low + high) / 2, high + 1e-9)]
    result = evaluate(**ONE, gates=[{"metric": "auc", **bound} for bound in bounds])
    wanted = ["pass", "inconclusive", "fail", "inconclusive", "inconclusive", "pass"]
    assert ([gate.verdict for gate in result.gates], result.verdict) == (wanted, "fail")


def test_gates_on_a_point_a_slice_and_another_model_keep_their_order():
    rule = {"rule": "specificity_at_least", "value": 0.8}
    gates = [
        {"metric": "auc", "at_least": 0.9, "model": "new", "slice": {"by": "half", "value": 1.0}},
        {"metric": "recall", "at_least": 0, "versus": "old", "operating_point": rule},
        {
            "metric": "recall",
            "at_least": 0,
            "operating_point": {"rule": "precision_at_least", "value": 1, "bound": "lower_ci"},
            "model": "old",
        },
    ]
    request = {**TWO, "slices": {"half": np.arange(2000) % 2}, "gates": gates}
    result = evaluate(**request, bootstrap=200)
    assert [(gate.model, gate.verdict) for gate in result.gates] == [
        ("new", "fail"),
        ("new", "pass"),
        ("old", "inconclusive"),
    ]
    assert result.gates[0].value == pytest.approx(sk.roc_auc_score(LABELS[1::2], SCORES[1::2]))
    assert "threshold_chosen_on_same_data" in codes(result)
    assert accept(**request).request["bootstrap"] == 0


@pytest.mark.parametrize(
    ("rule", "metric"),
    [("specificity_at_least", "recall"), ("precision_at_least", "recall"), ("recall_at_least", "specificity")],
)
def test_a_floor_past_what_the_rows_can_show_passes_no_gate(rule, metric):
    def result(floor):
        gate = {"metric": metric, "at_least": 0.9, "operating_point": {"rule": rule, "value": floor}}
        return evaluate(labels=[0] * 200 + [1] * 200, scores=list(range(400)), gates=[gate], bootstrap=100)

    near, far = result(0.97), result(0.99)
    assert (near.verdict, "few_events" in codes(near)) == ("pass", False)
    assert (far.verdict, far.gates[0].ci[0], "few_events" in codes(far)) == ("inconclusive", 0, True)


def test_a_difference_at_such_a_floor_is_open_too_unless_the_models_agree():
    gate = {"metric": "recall", "at_least": 0, "model": "new", "versus": "old"}
    gate["operating_point"] = {"rule": "specificity_at_least", "value": 0.9999}
    same = [{"name": name, "scores": SCORES} for name in ("new", "old")]
    assert evaluate(**TWO, gates=[gate], bootstrap=100).verdict == "inconclusive"
    low, high = evaluate(labels=LABELS, models=same, gates=[gate], bootstrap=100).gates[0].ci
    assert -0.1 < low < 0 < high < 0.1


def test_a_slice_is_gated_at_the_threshold_of_all_rows():
    rule, low = {"rule": "specificity_at_least", "value": 0.8}, np.arange(2000) % 2 == 1
    scores, weights = np.where(low, SCORES / 2, SCORES), np.arange(2000) % 3
    gate = {"metric": "recall", "at_least": 0.4, "operating_point": rule, "slice": {"by": "low", "value": True}}
    request = {"weights": weights, "slices": {"low": low}, "gates": [gate], "operating_points": [rule]}
    result = evaluate(labels=LABELS, scores=scores, **request, bootstrap=200)
    called = scores >= result.models[0].operating_points[0].threshold
    (found,) = result.gates
    assert found.value == pytest.approx(sk.recall_score(LABELS[low], called[low], sample_weight=weights[low]))
    assert (found.verdict, found.ci[0] < found.value < found.ci[1]) == ("fail", True)


def test_gates_are_judged_at_the_prevalence_of_deployment():
    rule = {"rule": "specificity_at_least", "value": 0.9}
    gates = [{"metric": "precision", "at_least": 0.5, **more} for more in ({}, {"operating_point": rule})]
    gates += [{"metric": "auc", "at_least": 0.5}]
    result = evaluate(**ONE, threshold=0.5, prevalence=0.01, gates=gates, operating_points=[rule], bootstrap=100)
    model = result.models[0]
    assert model.metrics["precision"].ci[0] > 0.5
    assert [(gate.verdict, gate.prevalence) for gate in result.gates] == [("fail", 0.01)] * 2 + [("pass", None)]
    assert result.gates[0].ci == model.at_prevalence.metrics["precision"].ci
    assert result.gates[1].ci == model.operating_points[0].metrics_at_prevalence["precision"].ci


def test_the_metrics_called_free_of_prevalence_are_those_that_it_does_not_move():
    model = evaluate(**ONE, prevalence=0.01, max_fpr=0.2, metrics=every_metric("binary")).models[0]
    moved = values(model.at_prevalence)
    unmoved = {name for name, value in values(model).items() if value == pytest.approx(moved[name])}
    assert unmoved == {metric.name for metric in METRICS if metric.free_of_prevalence} - {"prevalence"}


def test_the_interval_at_youdens_point_allows_for_picking_the_best():
    labels, truth, covered = np.arange(200) % 2, stats.norm.cdf(0.75), 0
    for seed in range(150):
        scores = np.random.default_rng(seed).normal(1.5 * labels)
        model = evaluate(labels=labels, scores=scores, operating_points=[{"rule": "youden"}], bootstrap=200).models[0]
        low, high = model.operating_points[0].metrics["balanced_accuracy"].ci
        covered += low <= truth <= high
    assert 0.92 <= covered / 150 < 1


def test_at_such_a_floor_no_interval_is_narrower_than_at_a_fixed_threshold():
    rule = {"rule": "specificity_at_least", "value": 0.999}
    (point,) = evaluate(**ONE, operating_points=[rule], bootstrap=200).models[0].operating_points
    wilson = stats.binomtest(int(point.tp), int(point.tp + point.fp)).proportion_ci(method="wilson")
    assert point.metrics["precision"].ci[0] <= wilson.low + 1e-12
    assert point.metrics["specificity"].ci[0] < 0.999
