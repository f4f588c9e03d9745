"""Intervals and tests over folds, whose training rows overlap (Nadeau and Bengio 2003)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from evalserve_service.statistics.intervals import Bounds, critical_value
from evalserve_service.statistics.paired import Difference

METHOD = "corrected_t"
ONE_FOLD = "The metric is defined in only one fold, so its spread cannot be estimated."


@dataclass(frozen=True)
class FoldMean:
    """Of the folds where the metric is defined. The spreads are None if that is one fold."""

    mean: float
    count: int
    std: float | None = None
    std_error: float | None = None

    def interval(self, confidence: float) -> Bounds | None:
        if self.std_error is None:
            return None
        half = critical_value(confidence, self.count - 1) * self.std_error
        return self.mean - half, self.mean + half


def fold_mean(values: Sequence[float | None], test_to_train: float) -> FoldMean | None:
    defined = np.array([value for value in values if value is not None])
    if not len(defined):
        return None
    if len(defined) == 1:
        return FoldMean(float(defined[0]), 1)
    # Counting from the first value keeps equal values' mean exact, and dividing keeps huge errors' squares finite.
    unit = float(np.abs(defined - defined[0]).max()) or 1.0
    deviations = (defined - defined[0]) / unit
    mean, std = float(defined[0] + unit * deviations.mean()), unit * float(deviations.std(ddof=1))
    return FoldMean(mean, len(defined), std, std * math.sqrt(1 / len(defined) + test_to_train))


def differences(first: Sequence[float | None], second: Sequence[float | None]) -> list[float | None]:
    return [None if a is None or b is None else a - b for a, b in zip(first, second, strict=True)]


def paired_difference(
    first: Sequence[float | None], second: Sequence[float | None], test_to_train: float, confidence: float
) -> Difference:
    found = fold_mean(differences(first, second), test_to_train)
    if found is None:
        return Difference(None, METHOD, reason="There is no fold where the metric is defined for both models.")
    if found.std_error is None:
        return Difference(found.mean, METHOD, reason=ONE_FOLD)
    if not found.std_error:
        return Difference(found.mean, METHOD, found.interval(confidence), float(found.mean == 0))
    p_value = 2 * float(special.stdtr(found.count - 1, -abs(found.mean) / found.std_error))
    return Difference(found.mean, METHOD, found.interval(confidence), p_value)
