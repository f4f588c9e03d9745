import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from tests.evaluation.calls import calibrated, evaluate, values


@pytest.fixture(scope="module", params=["plain", "tied and weighted"])
def case(request):
    labels, scores = calibrated(3000)
    weights = np.ones(3000)
    if request.param != "plain":
        scores, weights = scores.round(2), np.random.default_rng(1).uniform(0.5, 30, 3000)
    model = evaluate(labels=labels, scores=scores, weights=weights, full_curves=True).models[0]
    return labels, scores, weights, model.curves


def test_roc_and_pr_equal_scikit_learn(case):
    labels, scores, weights, curves = case
    fpr, tpr, thresholds = sk.roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose([curves.roc.fpr, curves.roc.tpr], [fpr, tpr])
    assert curves.roc.threshold == [np.nextafter(scores.max(), 2), *thresholds[1:]]
    precision, recall, _ = sk.precision_recall_curve(labels, scores, sample_weight=weights)
    np.testing.assert_allclose([curves.pr.precision, curves.pr.recall], [precision[-2::-1], recall[-2::-1]])


def test_histograms_gain_and_net_benefit_equal_plain_sums(case):
    labels, scores, weights, curves = case
    histogram = curves.score_distribution
    for counts, rows in ((histogram.negative, labels == 0), (histogram.positive, labels == 1)):
        np.testing.assert_allclose(
            counts, np.histogram(scores[rows], histogram.edges, weights=weights[rows])[0], atol=1e-8
        )
    called = scores >= curves.gain.threshold[20]
    lift = np.average(labels[called], weights=weights[called]) / np.average(labels, weights=weights)
    assert (curves.gain.flagged[20], curves.gain.lift[20]) == pytest.approx((np.average(called, weights=weights), lift))
    benefit = np.average((scores >= 0.2) * np.where(labels, 1, -0.25), weights=weights)
    assert curves.net_benefit.model[curves.net_benefit.threshold.index(0.2)] == pytest.approx(benefit)


def test_each_calibration_bin_holds_its_rows(case):
    labels, scores, weights, curves = case
    curve = curves.calibration
    bins = np.searchsorted(curve.edges[:-1], scores, side="right") - 1
    np.testing.assert_allclose(curve.counts, np.bincount(bins, weights))
    np.testing.assert_allclose(curve.observed, np.bincount(bins, weights * labels) / curve.counts)
    np.testing.assert_allclose(curve.predicted, np.bincount(bins, weights * scores) / curve.counts)
    if weights.max() == 1:
        wilson = stats.binomtest(labels[bins == 3].sum(), int(curve.counts[3])).proportion_ci(method="wilson")
        assert (curve.lower[3], curve.upper[3]) == pytest.approx(wilson)


@pytest.mark.parametrize("most", [2, 3, 7, 60, 500])
def test_a_thinned_curve_keeps_true_points_and_both_ends(most):
    labels, scores = calibrated(20_000)
    thin, full = (
        evaluate(labels=labels, scores=scores, curve_points=most, full_curves=f).models[0] for f in (False, True)
    )
    for name in ("roc", "pr"):
        kept, every = (
            list(zip(*getattr(m.curves, name).model_dump(exclude_defaults=True).values(), strict=True))
            for m in (thin, full)
        )
        assert len(kept) <= most
        assert set(kept) <= set(every)
        assert (kept[0], kept[-1]) == (every[0], every[-1])
    assert thin.metrics == full.metrics


def test_negative_weights_drop_points_without_a_precision():
    model = evaluate(labels=[0, 1, 1, 0], scores=[0.9, 0.8, 0.5, 0.1], weights=[-1, 2, 1, 3]).models[0]
    assert model.curves.pr.threshold == [0.1]
    assert values(model)["roc_auc"] is None
    assert "Negative weights" in model.metrics["roc_auc"].reason


def test_residuals_keep_the_extremes_and_count_every_row():
    actual = np.random.default_rng(0).normal(size=2000)
    residuals = np.random.default_rng(1).normal(size=2000)
    plot = evaluate(labels=actual, predictions=actual + residuals, curve_points=50).models[0].curves.residuals
    assert len(plot.residual) <= 50
    assert (min(plot.residual), max(plot.residual), sum(plot.counts)) == pytest.approx(
        (residuals.min(), residuals.max(), 2000)
    )


def test_each_class_is_scored_against_the_rest():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(3, size=300), rng.dirichlet(np.ones(4), 300)
    per_class = evaluate(labels=labels, class_scores=scores, classes=[0, 1, 2, 3]).models[0].per_class
    for code, part in enumerate(per_class[:3]):
        assert part.support == (labels == code).sum()
        assert values(part)["f1"] == pytest.approx(sk.f1_score(labels == code, scores.argmax(1) == code))
        assert np.trapezoid(part.curves.roc.tpr, part.curves.roc.fpr) == pytest.approx(
            sk.roc_auc_score(labels == code, scores[:, code])
        )
    assert (per_class[3].support, per_class[3].curves.roc, values(per_class[3])["roc_auc"]) == (0, None, None)
