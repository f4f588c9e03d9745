"""The sums over a confusion matrix that its metrics are written in.

Classes run along the last axis, so one formula serves a matrix, a stack of resamples, and the complex steps that
give its gradient. A formula therefore takes no absolute value and compares only real parts.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.sharing import cached_property

Counts = NDArray[Any]


@lru_cache(maxsize=4)
def class_distances(steps: tuple[float, ...]) -> Floats:
    """How far two classes lie apart on their scale, and the square of that. Shape (classes, classes, 2)."""
    places = np.array(steps, np.float64)
    return np.abs(places[:, None] - places)[..., None] ** [1, 2]


@dataclass(frozen=True)
class Margins:
    hits: Counts
    actual: Counts
    predicted: Counts
    distances: Counts  # the two `class_distances` between actual and predicted, summed over the rows
    steps: tuple[float, ...]  # each class's place on their scale

    @classmethod
    def of(cls, matrix: Counts, steps: tuple[float, ...]) -> Self:
        distances = matrix.reshape(*matrix.shape[:-2], -1) @ class_distances(steps).reshape(-1, 2)
        return cls(matrix.diagonal(axis1=-2, axis2=-1), matrix.sum(-1), matrix.sum(-2), distances, steps)

    @cached_property
    def tp(self) -> Counts:
        return self.hits[..., 1]

    @cached_property
    def tn(self) -> Counts:
        return self.hits[..., 0]

    @cached_property
    def fn(self) -> Counts:
        return self.missed[..., 1]

    @cached_property
    def fp(self) -> Counts:
        return self.missed[..., 0]

    @cached_property
    def missed(self) -> Counts:
        return self.actual - self.hits

    @cached_property
    def precisions(self) -> Counts:
        return _ratio_or_zero(self.hits, self.predicted)

    @cached_property
    def recalls(self) -> Counts:
        return _ratio_or_zero(self.hits, self.actual)

    @cached_property
    def f1s(self) -> Counts:
        return _ratio_or_zero(2 * self.hits, self.actual + self.predicted)

    def macro(self, per_class: Counts) -> Any:
        return average(per_class, (self.actual.real != 0) | (self.predicted.real != 0))

    def weighted(self, per_class: Counts) -> Any:
        return average(per_class, self.actual)


def _ratio_or_zero(top: Counts, bottom: Counts) -> Counts:
    return np.where(bottom.real == 0, 0, top / bottom)


def average(values: Counts, weights: Counts) -> Any:
    return (values * weights).sum(-1) / weights.sum(-1)
