"""Requests whose runs, between them, have every plot and the shapes that are awkward to draw."""

import numpy as np

from harness.servers import WAIT

MARKUP = "<img src=x onerror=alert(1)> \"'\\ {{7*7}} & </script>"
LONG = "a model with a name that goes on and on, as generated names do, until at last it ends in "

_random = np.random.default_rng(0)
LABELS = (_random.random(600) < 0.3).astype(int)


def scores(skill):
    return (1 / (1 + np.exp(1.5 - skill * LABELS - _random.normal(size=len(LABELS))))).tolist()


def _multiclass(names, rows):
    labels = _random.integers(len(names) - 1, size=rows)  # the last class is absent
    odds = np.exp(_random.normal(size=(rows, len(names))) + 2.5 * np.eye(len(names))[labels])
    class_scores = (odds / odds.sum(axis=1, keepdims=True)).tolist()
    return {"labels": [names[label] for label in labels], "classes": names, "class_scores": class_scores}


_AMOUNTS = _random.normal(2e6, 4e5, 300)
_CANCER = {"dataset": "breast_cancer", "target": "target", "positive_label": "malignant"}
_WINE = {"dataset": "wine", "target": "target", "cv": {"folds": 3}}
_DIABETES = {"dataset": "diabetes", "target": "target", "task": "regression", "cv": {"folds": 3}}

EVALUATIONS = {
    "binary": {
        "name": "Churn model, retrained",
        "labels": LABELS.tolist(),
        "models": [{"name": "new", "scores": scores(2)}, {"name": "old", "scores": scores(1.2)}],
        "operating_points": [{"rule": "youden"}, {"rule": "precision_at_least", "value": 0.9}],
        "prevalence": 0.02,
        "slices": {"region": _random.choice(["north", "south", "east"], len(LABELS)).tolist()},
        "gates": [{"metric": "roc_auc", "at_least": 0, "model": "new", "versus": "old"}],
    },
    "many_models": {
        "labels": LABELS.tolist(),
        "models": [{"name": f"{LONG}{place}", "scores": scores(place / 5)} for place in range(16)],
        "curve_points": 60,
    },
    "many_classes": _multiclass([f"{LONG[: place * 2]}{place}" for place in range(45)], 900),
    "markup": _multiclass([MARKUP, "__proto__", "constructor", "日本語"], 60)
    | {"name": MARKUP, "tags": {MARKUP: MARKUP}, "slices": {MARKUP: [MARKUP, "b"] * 30}},
    "no_positives": {"labels": [0, 0, 0, 0], "scores": [0.1, 0.2, 0.3, 0.4], "slices": {"half": [1, 1, 2, 2]}},
    "constant": {"labels": [0, 1, 0, 1], "scores": [3, 3, 3, 3]},
    "other_scales": {
        "labels": LABELS.tolist(),
        "models": [
            {"name": "percent", "scores": [100 * each for each in scores(2)], "score_type": "percent"},
            {"name": "distance", "scores": [9 - 5 * each for each in scores(2)], "direction": "lower", "threshold": 7},
            {"name": "no cut", "scores": [300 + 500 * each for each in scores(1)]},
        ],
    },
    "mixed_outputs": {
        "labels": [0, 0, 1, 1],
        "models": [{"name": "perfect", "scores": [0, 0, 1, 1]}, {"name": "hard", "predictions": [0, 0, 0, 0]}],
        "gates": [{"metric": "precision", "at_least": 0.5, "model": "hard"}],
    },
    "weighted": {
        "labels": LABELS.tolist(),
        "scores": scores(2),
        "weights": _random.normal(0.01, 0.01, len(LABELS)).tolist(),
        "slices": {"shop": [place % 80 for place in range(len(LABELS))]},
    },
    "regression": {"labels": _AMOUNTS.tolist(), "predictions": (_AMOUNTS * _random.normal(1, 0.1, 300)).tolist()},
}
CASES = {name: ("evaluations", request) for name, request in EVALUATIONS.items()} | {
    "binary_folds": ("cross-validations", _CANCER | {"models": [{"type": "lda"}, {"type": "decision_tree"}]}),
    "explained": ("cross-validations", _WINE | {"models": [{"type": "gmlvq"}, {"type": "lda"}], "importance": True}),
    "one_fails": (
        "cross-validations",
        {
            "data": {"x": _random.normal(size=12).tolist(), "constant": [1] * 12, "y": [0, 1] * 6},
            "target": "y",
            "models": [{"type": "qda", "params": {"reg_param": 0}}, {"type": "lda"}],
            "cv": {"folds": 2},
        },
    ),
    "holdout": ("cross-validations", _DIABETES | {"models": [{"type": "ridge"}], "cv": {"scheme": "holdout"}}),
    "sweep": (
        "validation-curves",
        _DIABETES | {"model": {"type": "decision_tree"}, "param": "max_depth", "values": [1, 2, 4, 8, None]},
    ),
    "learning": ("learning-curves", _WINE | {"model": {"type": "naive_bayes"}}),
    "synthetic": (
        "bias-variance",
        {
            "synthetic": {"coefficients": [0, 0, 0, 1]},
            "model": {"type": "polynomial"},
            "param": "degree",
            "values": [1, 3, 13],
            "rounds": 20,
        },
    ),
    "resampled": (
        "bias-variance",
        _DIABETES | {"cv": None, "model": {"type": "knn"}, "param": "n_neighbors", "values": [50, 5, 1], "rounds": 10},
    ),
}


def finished_run(api, route, request):
    answer = api.post(f"/v1/{route}", json=request, headers=WAIT)
    assert answer.json()["status"] == "succeeded", answer.text
    return answer.json()
