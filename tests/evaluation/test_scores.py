"""Scores in any form give what the same probabilities give, or a refusal that names the field that settles it."""

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from tests.evaluation.calls import calibrated, evaluate, file_refusal, from_file, refusal, values

RNG = np.random.default_rng(1)
Y, P = calibrated(400)
AUC = metrics.roc_auc_score(Y, P)


def first(**fields):
    return values(evaluate(**fields).models[0])


@pytest.mark.parametrize(
    ("scores", "fields", "threshold"),
    [
        (100 * P, {"score_type": "percent"}, 30),
        (1 - P, {"direction": "lower"}, 0.7),
        (100 - 100 * P, {"score_type": "percent", "direction": "lower"}, 70),
        (-special.logit(P), {"score_type": "logit", "direction": "lower"}, 0.7),
    ],
)
def test_each_form_of_a_probability_gives_the_same(scores, fields, threshold):
    assert first(labels=Y, scores=scores, **fields) == pytest.approx(first(labels=Y, scores=P))
    found = evaluate(labels=Y, scores=scores, threshold=threshold, **fields).models[0]
    assert values(found) == pytest.approx(first(labels=Y, scores=P, threshold=0.3))
    assert found.confusion_matrix.threshold == threshold


def test_a_chosen_threshold_is_in_the_callers_units():
    rule = {"rule": "best_f1"}
    plain = evaluate(labels=Y, scores=P, threshold=rule).models[0]
    turned = evaluate(labels=Y, scores=700 - 300 * P, direction="lower", threshold=rule).models[0]
    assert turned.confusion_matrix.threshold == pytest.approx(700 - 300 * plain.confusion_matrix.threshold)
    assert turned.confusion_matrix.counts == plain.confusion_matrix.counts


def test_scores_from_0_to_100_need_their_type():
    assert refusal(labels=Y, scores=100 * P).pointer == "/score_type"
    assert refusal(labels=Y, class_scores=np.column_stack([100 - 100 * P, 100 * P])).pointer == "/score_type"
    found = first(labels=Y, scores=100 * P, score_type="score")
    assert (found["roc_auc"], found.get("brier")) == (pytest.approx(AUC), None)


def test_a_threshold_for_probabilities_is_refused_beside_percent():
    assert refusal(labels=Y, scores=100 * P, score_type="percent", threshold=0.5).pointer == "/threshold"


@pytest.mark.parametrize("scores", [300 + 500 * P, np.log(P), 1 + 4 * P])
def test_scores_on_one_side_of_0_have_no_default_cut(scores):
    model = evaluate(labels=Y, scores=scores).models[0]
    assert (model.confusion_matrix, model.metrics["recall"].value) == (None, None)
    assert "threshold" in model.metrics["recall"].reason
    assert model.metrics["roc_auc"].value == pytest.approx(AUC)
    cut = np.median(scores)
    assert first(labels=Y, scores=scores, threshold=cut)["f1"] == pytest.approx(metrics.f1_score(Y, scores >= cut))


def test_two_raw_columns_are_scored_by_their_difference():
    shift = RNG.normal(0, 9, len(Y))
    found = first(labels=Y, class_scores=np.column_stack([shift, shift + special.logit(P)]))
    assert (found["roc_auc"], found["accuracy"]) == pytest.approx((AUC, metrics.accuracy_score(Y, P >= 0.5)))


def test_probabilities_that_do_not_sum_to_1_give_no_loss():
    rows, labels = RNG.dirichlet([2, 2, 2], 300), RNG.integers(0, 3, 300)
    loss = evaluate(labels=labels, class_scores=np.sqrt(rows)).models[0].metrics["log_loss"]
    assert loss.value is None
    assert "sum" in loss.reason
    assert first(labels=labels, class_scores=rows.round(2).clip(0.01))["log_loss"] == pytest.approx(
        metrics.log_loss(labels, rows), abs=0.02
    )


def test_log_probabilities_are_no_logits():
    assert refusal(labels=Y, scores=np.log(1 - P), score_type="logit").pointer == "/score_type"
    assert first(labels=Y, scores=special.logit(P) - 8, score_type="logit")["roc_auc"] == pytest.approx(AUC)


def test_the_confidence_in_a_predicted_label():
    given = {"labels": Y, "predictions": (P >= 0.5).astype(int), "scores": np.maximum(P, 1 - P)}
    assert refusal(**given).pointer == "/score_type"
    assert first(**given, score_type="confidence") == pytest.approx(first(labels=Y, scores=P))
    assert first(labels=Y, predictions=(P >= 0.3).astype(int), scores=P)["roc_auc"] == pytest.approx(AUC)


def test_fractions_beside_labels_of_0_and_1_need_the_task():
    assert refusal(labels=Y, predictions=P).pointer == "/task"
    assert first(labels=Y, predictions=P, task="regression")["mae"] == pytest.approx(np.abs(Y - P).mean())


def test_ranks_need_a_direction():
    relevance, queries, ranks = RNG.integers(0, 3, (20, 5)), np.repeat(np.arange(20), 5), np.tile([1, 2, 3, 4, 5], 20)
    given = {"task": "ranking", "labels": relevance.ravel(), "queries": queries, "metrics": ["ndcg@5"]}
    assert refusal(**given, scores=ranks).pointer == "/direction"
    for direction, sign in (("lower", -1), ("higher", 1)):
        expected = metrics.ndcg_score(relevance[relevance.any(1)], sign * ranks.reshape(20, 5)[relevance.any(1)])
        assert first(**given, scores=ranks, direction=direction)["ndcg@5"] == pytest.approx(expected)
    assert first(**given, scores=RNG.integers(1, 5, 100))["ndcg@5"] > 0


def test_a_column_named_rank_needs_a_direction():
    data = {"y": Y, "risk_rank": 1 + np.argsort(np.argsort(-P))}
    assert file_refusal(data, labels="y", scores="risk_rank").pointer == "/direction"
    found = from_file(data, labels="y", scores="risk_rank", direction="lower", threshold=50).models[0]
    assert values(found)["roc_auc"] == pytest.approx(AUC)
    assert values(found)["precision"] == pytest.approx(Y[np.argsort(-P)[:50]].mean())


def test_a_relevance_below_0_counts_as_0():
    given = {"task": "ranking", "queries": [1, 1, 1, 2, 2], "scores": [0.9, 0.5, 0.1, 0.7, 0.2]}
    assert first(labels=[-2, 1, 0, -1, 2], **given) == first(labels=[0, 1, 0, 0, 2], **given)


@pytest.mark.parametrize("ranks", [[1, 2.5, 2.5, 4, 5, 6, 7, 8], [1.5, 1.5, 3, 4, 5, 6, 7, 8], [1, 2, 3] + [999] * 5])
def test_ranks_with_ties_or_a_mark_for_the_rest(ranks):
    given = {"task": "ranking", "labels": Y[:80], "queries": np.arange(80) // 8}
    assert refusal(**given, scores=ranks * 10).pointer == "/direction"


@pytest.mark.parametrize("scores", [np.log(1 - P)[:40], np.log(1 - P).round(1)])
def test_few_or_rounded_log_probabilities(scores):
    assert refusal(labels=Y[: len(scores)], scores=scores, score_type="logit").pointer == "/score_type"


def test_a_threshold_on_another_scale_than_the_scores():
    assert refusal(labels=Y, scores=35 * P, threshold=0.5).pointer == "/score_type"
    assert refusal(labels=Y, scores=P, threshold=50).pointer == "/threshold"
