"""Seeded requests with every option on tiny, tied and extreme data: a refusal, or an answer that keeps its promises."""

import math
import random

import pytest

from evalserve_service.evaluation.downloads import long_table
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.tasks.catalogue import TASKS
from harness.oracles import every_metric
from tests.evaluation.calls import accept, finish
from tests.evaluation.test_questions import MERITS

SCORES = [[0, 1], [0.5], [0, 0.25, 0.5, 1], [-1e-7, 1e-300, 1 + 1e-7], [-1e307, 0, 1e307], [5e-324, 0], [7, 7 + 1e-15]]
WEIGHTS = [[1, 2], [0, 1], [-1, 1, 3], [1e-300, 1], [1e150, 1], [1e-320, 3e-320], [1e150]]
VALUES = [[0.5], [0, 0.5, 1], [-1e150, 0.5, 1e150], [1e-310, 0], [1e9 + 0.1, 1e9 + 0.2]]


def awkward_request(rng):
    n, task = rng.choice([1, 2, 3, 5, 12, 60]), rng.choice(["binary", "binary", "multiclass", "regression"])

    def column(pools):
        return rng.choices(rng.choice(pools), k=n)

    def model():
        if task == "regression":
            return {"predictions": column(VALUES)}
        if rng.random() < 0.2:
            return {"predictions": column([[0], [0, 1]])}
        return (
            {"scores": column(SCORES)}
            if task == "binary"
            else {"class_scores": [rng.choices(pool, k=3) for pool in [rng.choice(SCORES)] * n]}
        )

    def rule():
        return rng.choice(MERITS)[0]

    gate = {
        "metric": rng.choice([name for name in every_metric(task) if not TASKS[task].metric(name).no_interval]),
        "at_least": 0,
    }
    gate |= rng.choice(
        [{}, {"versus": "model_1"}, {"operating_point": rule()}, {"versus": "model_1", "operating_point": rule()}]
    )
    gate |= rng.choice([{}, {"slice": {"by": "part", "value": "a"}}])
    options = {
        "weights": column(WEIGHTS),
        "groups": column([[1], [1, 2], range(20)]),
        "slices": {"part": column([["a"], ["a", "b", "c"]])},
        "bootstrap": rng.choice([1, 2, 40]),
        "curve_points": rng.choice([2, 3, 6]),
        "confidence": rng.choice([0.5, 0.999999]),
        "gates": [gate],
        "metrics": ["default", *rng.sample(every_metric(task), 3)],
    }
    if task != "regression":
        options["score_type"] = "logit"
    if task == "binary":
        options |= {"max_fpr": rng.choice([1e-9, 0.5, 1]), "prevalence": rng.choice([1e-12, 0.5, 1 - 1e-16])}
        options |= {
            "operating_points": [rule(), rule()],
            "threshold": rng.choice([0.5, rule()]),
            "auc_interval": "wald",
        }
    labels = column({"binary": [[0], [1], [0, 1], [0, 1]], "multiclass": [[1], [0, 1, 2]], "regression": VALUES}[task])
    given = {"task": task, "labels": labels, "classes": [0, 1, 2] if task == "multiclass" else None}
    given["models"] = [model() for _ in range(rng.choice([1, 2]))]
    return given | {name: value for name, value in options.items() if rng.random() < 0.4}


def check(part, path):
    if isinstance(part, dict):
        if "ci_method" in part:
            assert (part["ci"] is None) == bool(part["reason"]), path
        if part.get("ci"):
            assert part["ci"][0] <= part.get("value", part.get("difference")) <= part["ci"][1], path
        for key, value in part.items():
            check(value, f"{path}/{key}")
    elif isinstance(part, list):
        for value in part:
            check(value, path)
    elif isinstance(part, float):
        assert math.isfinite(part), path


def is_answered(seed):
    try:
        accepted = accept(**awkward_request(random.Random(seed)))
    except InvalidRequest:
        return False
    finished = finish(accepted)
    result = finished.result
    check(result.model_dump(), f"seed {seed}: ")
    assert long_table(finished.predictions).read().height == result.n * len(result.models)
    return True


@pytest.mark.parametrize("start", [0, 200])
def test_awkward_requests_are_answered_in_full_or_refused(start):
    assert sum(map(is_answered, range(start, start + 200))) > 80
