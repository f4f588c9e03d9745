"""Losses of predicted probabilities."""

import math
from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.compiling import MATRIX, ORDER, kernel
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.means import OfMeans
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.tasks.classes.predictions import SMALLEST_PROBABILITY, BinaryPredictions, ClassPredictions


@kernel(MATRIX, ORDER)
def _squared_distances(by_class: Floats, actual: Ints) -> Floats:
    """Of each row's probabilities from certainty in its actual class."""
    sums = np.zeros(len(actual))
    for code in range(len(by_class)):
        probabilities = by_class[code]
        for i in range(len(actual)):
            sums[i] += (probabilities[i] - (actual[i] == code)) ** 2
    return sums


def _squared_error(p: ClassPredictions) -> Floats:
    if p.probabilities.ndim == 1:
        return np.asarray(np.square(p.probabilities - p.truth.values))
    return _squared_distances(np.ascontiguousarray(p.probabilities.T), p.truth.values.astype(np.int64))


def _surprise(p: ClassPredictions) -> Floats:
    if p.probabilities.ndim == 1:
        of_actual = np.abs(p.probabilities - (p.truth.values == 0))
    else:
        of_actual = p.probabilities[np.arange(p.sample.n), p.truth.values]
    # In place, as a fresh array costs more than the logarithm.
    of_actual.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY, out=of_actual)
    return np.asarray(np.negative(np.log(of_actual, out=of_actual), out=of_actual))


class _Brier(OfMeans):
    def __init__(self, p: ClassPredictions) -> None:
        super().__init__(p.sample, p.scope.of("brier"), [_squared_error(p)], lambda mean: mean)
        self._of_guessing = 0.25 if p.probabilities.ndim == 1 else 1 - 1 / p.truth.n_classes

    def group_range(self, bounds: Bounds) -> Bounds:
        return 0, self._of_guessing


class _LogLoss(OfMeans):
    def __init__(self, p: ClassPredictions) -> None:
        super().__init__(p.sample, p.scope.of("log_loss"), [_surprise(p)], lambda mean: mean)
        self._probabilities, self._n_classes = p.probabilities, p.truth.n_classes

    @cached_property
    def _loss_if_wrong(self) -> float:
        """What a wrong label would cost on a row on which the model is as sure as it typically is."""

        def sums() -> list[float]:
            given = self._probabilities
            doubt = np.minimum(given, 1 - given) if given.ndim == 1 else (1 - given.max(1)) / (self._n_classes - 1)
            losses = np.log(doubt.clip(SMALLEST_PROBABILITY, out=doubt), out=doubt)
            return [-losses.sum(), np.einsum("i,i", losses, losses)]

        total, squares = self.scope.gather("if wrong", sums)
        return float(squares / total)

    def row_range(self, bounds: Bounds) -> Bounds:
        return 0, self._loss_if_wrong

    def group_range(self, bounds: Bounds) -> Bounds:
        return 0, math.log(self._n_classes)


_LOSS: dict[str, Any] = {"needs": "probabilities", "direction": "lower", "test": "paired_t", "merges": True}

# fmt: off
METRICS = [
    MetricType("brier", ClassPredictions,
               "The mean squared error of the probabilities. A binary task uses the positive class's probability "
               "(range 0 to 1). Other tasks sum over the classes.",
               _Brier, bounds=(0, 2), aliases=("brier_score", "brier_score_loss"),
               narrower=lambda kind, _: (0, 1 if kind is BinaryPredictions else 2), **_LOSS, title="Brier score"),
    MetricType("log_loss", ClassPredictions,
               "The mean of -ln(probability of the actual class), with probabilities clipped at 2^-52.", _LogLoss,
               bounds=(0, math.inf), aliases=("cross_entropy", "logloss"), **_LOSS),
]
# fmt: on
