"""Gates on slices, where the positives were sampled far more often than the negatives."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import evalserve

PREVALENCE, NORTH_AMONG = 0.02, np.array([0.3, 0.6])


def drawn(seed, n=1200):
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % 2
    sites = np.where(rng.random(n) < NORTH_AMONG[labels], "north", "south")
    return labels, stats.norm.cdf(rng.normal(labels * 2.5 - 1.25)), sites


def gates(labels, scores, sites, gate, **more):
    asked = {"slices": {"site": sites}, "threshold": 0.5, "prevalence": PREVALENCE} | more
    gate = {"metric": "precision", "slice": {"by": "site", "value": "north"}, "at_least": 0.6} | gate
    return evalserve.evaluate(labels, scores, gates=[gate], **asked).result["gates"]


def test_a_gate_that_the_sample_passes_fails_in_deployment():
    assert gates(*drawn(0), {}, prevalence=None)[0]["verdict"] == "pass"
    assert [(each["verdict"], each["prevalence"]) for each in gates(*drawn(0), {})] == [("fail", PREVALENCE)]


def test_the_values_are_those_of_reweighted_rows():
    labels, scores, sites = rows = drawn(1)
    weights, north = np.array([1 - PREVALENCE, PREVALENCE])[labels], sites == "north"

    def precision(within, threshold=0.5):
        return sk.precision_score(labels[within], scores[within] >= threshold, sample_weight=weights[within])

    (at_point,) = gates(*rows, {"operating_point": {"rule": "youden"}})
    assert at_point["value"] == pytest.approx(precision(north, at_point["threshold"]))
    assert at_point["ci"][0] < at_point["value"] < at_point["ci"][1] < 0.6
    assert gates(*rows, {"contrast": "ratio"})[0]["value"] == pytest.approx(precision(north) / precision(~north))
    assert gates(*rows, {"metric": "average_precision"})[0]["value"] == pytest.approx(
        sk.average_precision_score(labels[north], scores[north], sample_weight=weights[north])
    )


def test_rows_without_output_count_at_the_same_prevalence():
    labels, scores, sites = drawn(2)
    (whole,) = gates(labels, scores, sites, {"at_least": 0.15})
    scores[:120] = np.nan
    (with_gaps,) = gates(labels, scores, sites, {"at_least": 0.15}, on_missing="drop")
    assert (whole["verdict"], with_gaps["verdict"]) == ("pass", "inconclusive")
    assert with_gaps["ci"][0] > 0.15


def test_the_interval_covers():
    hits, alarms = PREVALENCE * 0.6 * stats.norm.cdf(1.25), (1 - PREVALENCE) * 0.3 * stats.norm.cdf(-1.25)
    found = np.array([gates(*drawn(seed), {}, metrics=["precision"])[0]["ci"] for seed in range(150)])
    assert 0.92 <= np.mean((found[:, 0] <= hits / (hits + alarms)) & (hits / (hits + alarms) <= found[:, 1])) < 1


@pytest.mark.parametrize("within", [{"slice": None}, {}])
def test_accuracy_has_one_interval_whichever_class_is_named(within):
    labels, _, sites = drawn(3, 60)
    scores = np.where(labels & (np.arange(60) > 1), 0.9, 0.1)
    one, other = (gates(labels, scores, sites, within | {"metric": "accuracy", "class": each})[0] for each in (0, 1))
    assert one["ci"] == pytest.approx(other["ci"])


@pytest.mark.parametrize("metric", ["brier", "log_loss"])
def test_a_slice_in_which_no_negative_was_drawn_does_not_pass(metric):
    labels = np.arange(1000) % 2
    sites = np.where(labels & (np.arange(1000) < 400), "north", "south")
    (found,) = gates(labels, labels * 0.8 + 0.1, sites, {"metric": metric, "at_least": None, "at_most": 0.3})
    assert (found["verdict"], "only one class" in found["reason"]) == ("inconclusive", True)


@pytest.mark.parametrize("is_tied", [True, False])
def test_rare_negatives_that_look_like_positives_seldom_let_average_precision_pass(is_tied):
    def rows(seed, n):
        rng, labels = np.random.default_rng(seed), np.arange(n) % 2
        is_high = rng.random(n) < np.array([0.005, 0.95])[labels]
        return labels, 0.1 + 0.7 * is_high + 0.1 * rng.random(n) * (not is_tied)

    labels, scores = rows(0, 1_000_000)
    truth = sk.average_precision_score(labels, scores, sample_weight=np.array([0.99, 0.01])[labels])
    asked = {"prevalence": 0.01, "metrics": "roc_auc", "curves": []}
    verdicts = [
        evalserve.evaluate(*rows(seed, n), gates=[{"metric": "average_precision", "at_least": bound}], **asked).verdict
        for n, bound in ((400, truth), (20_000, truth - 0.2))
        for seed in range(1, 41)
    ]
    assert verdicts[:40].count("pass") <= 2
    assert verdicts[40:].count("pass") >= 36
