"""The examples that the start page offers. Each runs on built-in or simulated data."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Example:
    question: str
    summary: str
    route: str
    options: dict[str, Any]

    @property
    def request(self) -> dict[str, Any]:
        return {"name": self.question, "tags": {"source": "example"}, **self.options}


EXAMPLES = (
    Example(
        "Is this test good enough?",
        "Two measurements of a tumour as diagnostic tests, held to a gate.",
        "/v1/datasets/breast_cancer/evaluations",
        {
            "labels": "target",
            "positive_label": "malignant",
            "models": [
                {"name": "radius", "scores": "worst radius", "threshold": 16.8},
                {"name": "texture", "scores": "worst texture", "threshold": 25},
            ],
            "operating_points": [{"rule": "recall_at_least", "value": 0.95}],
            "gates": [{"metric": "roc_auc", "at_least": 0.9, "model": "radius"}],
        },
    ),
    Example(
        "Which model is best?",
        "Three classifiers on the same folds, with paired tests.",
        "/v1/cross-validations",
        {
            "dataset": "breast_cancer",
            "target": "target",
            "positive_label": "malignant",
            "models": [{"type": "logistic_regression"}, {"type": "naive_bayes"}, {"type": "decision_tree"}],
        },
    ),
    Example(
        "Which features matter?",
        "What tells three kinds of wine apart, by relevance and by importance.",
        "/v1/cross-validations",
        {"dataset": "wine", "target": "target", "models": [{"type": "gmlvq"}], "importance": True},
    ),
    Example(
        "When does it overfit?",
        "A tree that predicts diabetes, grown deeper and deeper.",
        "/v1/validation-curves",
        {
            "dataset": "diabetes",
            "task": "regression",
            "target": "target",
            "model": {"type": "decision_tree"},
            "param": "max_depth",
            "values": [1, 2, 3, 4, 5, 6, 8, 12],
        },
    ),
    Example(
        "Would more data help?",
        "Nearest neighbours on ever more handwritten digits.",
        "/v1/learning-curves",
        {"dataset": "digits", "target": "target", "model": {"type": "knn"}, "sizes": [0.05, 0.1, 0.25, 0.5, 1]},
    ),
    Example(
        "Bias or variance?",
        "Polynomials of rising degree, fitted to a noisy cubic.",
        "/v1/bias-variance",
        {
            "synthetic": {"coefficients": [0, 0, 0, 1], "n_points": 15, "noise": 0.3},
            "model": {"type": "polynomial"},
            "param": "degree",
            "values": [1, 2, 3, 5, 7, 10],
        },
    ),
)
