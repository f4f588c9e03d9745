"""The margins of a confusion matrix, and the formulas that need all classes at once.

Classes run along the last axis, so one formula serves a matrix, a stack of resamples, and the complex steps that
give its gradient. A formula therefore takes no absolute value and compares only real parts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[Any]


@dataclass(frozen=True)
class Margins:
    hits: Counts
    actual: Counts
    predicted: Counts

    @classmethod
    def of(cls, matrix: Counts) -> Self:
        return cls(matrix.diagonal(axis1=-2, axis2=-1), matrix.sum(-1), matrix.sum(-2))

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
        return _average(per_class, (self.actual.real != 0) | (self.predicted.real != 0))

    def weighted(self, per_class: Counts) -> Any:
        return _average(per_class, self.actual)


def _ratio_or_zero(top: Counts, bottom: Counts) -> Counts:
    return np.where(bottom.real == 0, 0, top / bottom)


def _average(values: Counts, weights: Counts) -> Any:
    return (values * weights).sum(-1) / weights.sum(-1)


def _disagreement(one: Counts, other: Counts) -> Any:
    """Pairs of rows in different classes; exactly 0 when both margins hold the same single class."""
    return (one * (other.sum(-1, keepdims=True) - other)).sum(-1)


def balanced_accuracy(m: Margins) -> Any:
    if m.hits.shape[-1] == 2:
        return (m.hits / m.actual).mean(-1)
    return _average(m.recalls, m.actual.real != 0)


def kappa(m: Margins) -> Any:
    """Cohen (1960)."""
    return 1 - m.missed.sum(-1) * m.actual.sum(-1) / _disagreement(m.actual, m.predicted)


def mcc(m: Margins) -> Any:
    """Matthews (1975); for more classes, Gorodkin (2004)."""
    covariance = _disagreement(m.actual, m.predicted) - m.missed.sum(-1) * m.actual.sum(-1)
    return covariance / np.sqrt(_disagreement(m.actual, m.actual) * _disagreement(m.predicted, m.predicted))
