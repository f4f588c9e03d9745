"""What every metric is computed from: the ground truth, and a model's output for the same n rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalserve_service.metrics.arrays import Floats, Ints, ScoreType
from evalserve_service.metrics.sample import Sample


def gives_probabilities(score_type: ScoreType | None) -> bool:
    return score_type in ("probability", "logit")


def default_threshold(score_type: ScoreType | None) -> float:
    return 0.5 if gives_probabilities(score_type) else 0.0


def _take(values: NDArray[Any] | None, rows: Ints) -> NDArray[Any] | None:
    return None if values is None else values[rows]


@dataclass(frozen=True)
class Truth:
    """Arrays of shape (n,). `values` are numbers, or class codes from 0; of two classes, 1 is positive."""

    values: NDArray[Any]
    n_classes: int = 0
    weights: Floats | None = None
    groups: Ints | None = None

    def take(self, rows: Ints) -> Self:
        return replace(
            self, values=self.values[rows], weights=_take(self.weights, rows), groups=_take(self.groups, rows)
        )

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(len(self.values), self.weights, self.groups)

    @cached_property
    def without_zero_weights(self) -> tuple[Ints, "Truth"] | None:
        """The rows that count, and their truth. None if there is nothing to leave out."""
        if self.weights is None or self.weights.all() or not self.weights.any():
            return None
        rows = np.flatnonzero(self.weights)
        return rows, self.take(rows)


@dataclass(frozen=True)
class Output:
    """`scores` have the shape (n,) for two classes, and else (n, classes). `predictions` are class codes or numbers
    of shape (n,); without them, `threshold` or the highest score decides the class."""

    scores: Floats | None = None
    score_type: ScoreType | None = None
    predictions: NDArray[Any] | None = None
    threshold: float | None = None

    def take(self, rows: Ints) -> Self:
        return replace(self, scores=_take(self.scores, rows), predictions=_take(self.predictions, rows))


@dataclass(frozen=True)
class Options:
    max_fpr: float | None = None
    wald_auc: bool = False
    keep_order: bool = False  # sort so that each row can be found again, which resampling and pairing need
