"""For /docs: an evaluation of each task that a request must name."""

from typing import Any

OF_NAMED_TASKS: list[dict[str, Any]] = [
    {
        "task": "multilabel",
        "classes": ["news", "sport", "tech"],
        "labels": [["news", "tech"], ["sport"], [], ["tech"]],
        "class_scores": [[0.8, 0.1, 0.6], [0.3, 0.9, 0.2], [0.6, 0.2, 0.1], [0.2, 0.3, 0.4]],
    },
    {
        "task": "ranking",
        "queries": ["tea", "tea", "tea", "jam", "jam", "jam"],
        "labels": [2, 0, 1, 0, 1, 1],
        "scores": [0.9, 0.7, 0.2, 0.8, 0.6, None],
    },
    {
        "task": "quantile",
        "labels": [12, 7, 21, 15],
        "quantiles": [0.1, 0.5, 0.9],
        "quantile_predictions": [[8, 11, 15], [5, 8, 12], [12, 16, 20], [10, 14, 19]],
    },
    {
        "task": "per_row",
        "models": [{"name": "old", "scores": [1, 0, 0, 1, 1, 0]}, {"name": "new", "scores": [1, 1, 0, 1, 1, 1]}],
    },
]
