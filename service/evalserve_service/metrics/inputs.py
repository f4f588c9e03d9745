"""What every measure is computed from."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Task = Literal["binary", "multiclass", "regression"]


def default_threshold(is_probability: bool) -> float:
    return 0.5 if is_probability else 0.0


def _take(values: NDArray[Any] | None, rows: Ints) -> NDArray[Any] | None:
    return None if values is None else values[rows]


@dataclass(frozen=True)
class Truth:
    """The actual side of the rows. Classes are codes from 0; in a binary task, 1 is positive."""

    task: Task
    values: NDArray[Any]
    n_classes: int = 0
    weights: Floats | None = None
    groups: Ints | None = None

    def take(self, rows: Ints) -> Self:
        return replace(
            self, values=self.values[rows], weights=_take(self.weights, rows), groups=_take(self.groups, rows)
        )


@dataclass(frozen=True)
class Output:
    """What a model said about the rows.

    `scores` has one value per row in a binary task, and a column per class in a multiclass one. `predictions` are
    class codes or a regression's values; without them, `threshold` or the highest score decides the class.
    """

    scores: Floats | None = None
    predictions: NDArray[Any] | None = None
    is_probability: bool = False
    threshold: float | None = None

    def take(self, rows: Ints) -> Self:
        return replace(self, scores=_take(self.scores, rows), predictions=_take(self.predictions, rows))
