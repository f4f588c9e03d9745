"""Each warning where it fires, and a near case where it stays quiet."""

import pytest

from tests.evaluation.calls import calibrated, codes, evaluate

FIFTY = {"labels": [0, 1] * 50, "scores": [0.2, 0.8] * 50}


@pytest.mark.parametrize(
    ("code", "request_", "near"),
    [
        ("accuracy_misleading", {"labels": [0, 0, 0, 1], "predictions": [0, 0, 1, 1]}, {"predictions": [0, 0, 0, 1]}),
        ("accuracy_misleading", {"labels": [0, 0, 0, 1], "predictions": [0, 0, 1, 1]}, {"metrics": ["recall"]}),
        ("constant_prediction", {"labels": [0, 1], "scores": [0.6, 0.9]}, {"threshold": 0.7}),
        ("constant_prediction", {"labels": [0.5, 2], "predictions": [1, 1]}, {"predictions": [1, 2]}),
        ("worse_than_chance", {"labels": [0, 1], "scores": [0.6, 0.5]}, {"scores": [0.5, 0.5]}),
        ("few_events", {**FIFTY, "weights": [1] * 99 + [2]}, {"weights": [3] * 100}),
        ("few_events", {**FIFTY, "groups": [0, 1, 0, *range(3, 100)]}, {"groups": [row // 2 for row in range(100)]}),
        ("few_events", {**FIFTY, "slices": {"a": [1] * 99 + [2]}}, {"slices": {"a": [1] * 100}}),
        ("few_resamples", {**FIFTY, "bootstrap": 79}, {"bootstrap": 80}),
        ("negative_weights", {**FIFTY, "weights": [-1] + [1] * 99}, {"weights": [0] + [1] * 99}),
        (
            "undefined_class_metric",
            {"labels": [0, 1, 2], "predictions": [0, 1, 1]},
            {"predictions": [0, 2, 1], "classes": [0, 1, 2, 3]},
        ),
        (
            "threshold_chosen_on_same_data",
            {**FIFTY, "operating_points": [{"rule": "youden"}]},
            {"operating_points": []},
        ),
    ],
)
def test_a_warning_fires_and_stays_quiet_nearby(code, request_, near):
    assert code in codes(evaluate(**request_))
    assert code not in codes(evaluate(**{**request_, **near}))


def test_clean_data_gets_no_warning():
    labels, scores = calibrated(1000)
    assert evaluate(labels=labels, scores=scores).warnings == []
