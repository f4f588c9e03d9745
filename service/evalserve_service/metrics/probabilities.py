"""Losses of predicted probabilities."""

import numpy as np

from evalserve_service.metrics.arrays import Floats, Ints
from evalserve_service.metrics.classes import SMALLEST_PROBABILITY, BinaryPredictions, ClassPredictions
from evalserve_service.metrics.compiling import MATRIX, ORDER, kernel
from evalserve_service.metrics.means import loss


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


# fmt: off
METRICS = [
    loss("brier", ClassPredictions,
         "The mean squared error of the probabilities: of the positive class if binary (0 to 1), "
         "else summed over the classes.", _squared_error, needs="probabilities", bounds=(0, 2),
         narrower=lambda kind, _: (0, 1 if kind is BinaryPredictions else 2),
         aliases=("brier_score", "brier_score_loss")),
    loss("log_loss", ClassPredictions,
         "The mean of -ln(probability of the actual class), with probabilities clipped at 2^-52.", _surprise,
         needs="probabilities", aliases=("cross_entropy", "logloss")),
]
# fmt: on
