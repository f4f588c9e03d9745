"""Logits give what their probabilities would, but never round to a tie."""

import numpy as np
import pytest
from scipy import special

from tests.evaluation.calls import codes, evaluate, refusal, stored, values

RANDOM = np.random.default_rng(0)
LABELS, CLASSES = RANDOM.integers(2, size=400), RANDOM.integers(4, size=400)
LOGITS = RANDOM.normal(2 * LABELS - 1, 2)
CLASS_LOGITS = RANDOM.normal(2 * np.eye(4)[CLASSES], 2) + RANDOM.normal(0, 50, (400, 1))


def leaves(part):
    if isinstance(part, dict | list):
        items = (value for key, value in part.items() if key != "score_type") if isinstance(part, dict) else part
        return [leaf for item in items for leaf in leaves(item)]
    return [part]


def assert_same(one, other):
    assert leaves(one.model_dump()) == pytest.approx(leaves(other.model_dump()))


def test_all_answers_on_two_classes_are_those_of_the_sigmoid():
    asked = {"labels": LABELS, "threshold": 0.3, "prevalence": 0.1, "operating_points": [{"rule": "youden"}]}
    asked |= {"slices": {"half": np.arange(400) % 2}, "bootstrap": 100, "weights": RANDOM.random(400)}
    result = evaluate(**asked, scores=LOGITS, score_type="logit")
    assert result.models[0].score_type == "logit"
    assert_same(result, evaluate(**asked, scores=special.expit(LOGITS)))
    pairs = np.column_stack([np.zeros(400), LOGITS]) + RANDOM.normal(size=(400, 1))
    assert_same(result, evaluate(**asked, class_scores=pairs, score_type="logit"))
    assert_same(result, evaluate(**asked, class_scores=pairs[:, ::-1], classes=[1, 0], score_type="logit"))


@pytest.mark.parametrize("scores", [CLASS_LOGITS, special.log_softmax(CLASS_LOGITS, axis=1)])
def test_all_answers_on_more_classes_are_those_of_the_softmax(scores):
    asked = {"labels": CLASSES, "metrics": ["default", "ece", "top_k_accuracy@2"]}
    probabilities = special.softmax(CLASS_LOGITS, axis=1)
    assert_same(
        evaluate(**asked, class_scores=scores, score_type="logit"), evaluate(**asked, class_scores=probabilities)
    )


def test_large_logits_keep_their_order():
    result = evaluate(
        labels=[0, 0, 1, 1], scores=[39, 40, 41, 42], score_type="logit", operating_points=[{"rule": "youden"}]
    )
    point = result.models[0].operating_points[0]
    assert (values(result.models[0])["roc_auc"], point.tp, point.fp) == (1, 2, 0)
    assert "threshold_saturated" in codes(result)
    rows = [[900, 0, 0], [800, 0, 0], [0, 900, 0], [0, 0, 900]]
    model = evaluate(labels=[0, 1, 1, 2], class_scores=rows, score_type="logit").models[0]
    assert values(model.per_class[0])["roc_auc"] == 1


def test_a_stored_run_keeps_its_logits():
    request = {"labels": CLASSES, "class_scores": CLASS_LOGITS, "score_type": "logit"}
    assert evaluate(runs=[stored(**request)]) == evaluate(**request)


def test_one_column_of_log_probabilities_is_refused_and_rare_logits_are_not():
    assert "log-probabilities" in refusal(labels=LABELS, scores=special.log_expit(LOGITS), score_type="logit").detail
    for shift in np.linspace(3, 7, 20):
        assert evaluate(labels=LABELS, scores=LOGITS - shift, score_type="logit").models[0].score_type == "logit"


@pytest.mark.parametrize("threshold", [-1, 0, 1, 2])
def test_a_threshold_on_the_scale_of_the_logits_is_refused(threshold):
    assert refusal(labels=LABELS, scores=LOGITS, score_type="logit", threshold=threshold).pointer == "/threshold"


def test_a_stored_pair_of_columns_gives_logits_only_if_their_difference_was_kept():
    raw = {"labels": [0, 0, 1, 1], "class_scores": [[5, 1], [9, 7], [0, 1], [-3, -1]]}
    assert evaluate(runs=[stored(**raw)], score_type="logit") == evaluate(**raw, score_type="logit")
    shares = stored(labels=[0, 1], class_scores=[[0.8, 0.2], [0.3, 0.7]])
    assert refusal(runs=[shares], score_type="logit").pointer == "/score_type"
