"""Metrics that add up gaps. Noise widens every gap, so they are biased upward and carry no interval."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.arrays import Floats, Ints
from evalserve_service.metrics.classes import BinaryPredictions, ClassPredictions
from evalserve_service.metrics.metric_type import ONE_CLASS, without_interval
from evalserve_service.metrics.sample import Sample
from evalserve_service.metrics.thresholds import ThresholdTable

_ROWS_PER_BIN = 20
_SEPARATION_BINS = 40
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Bins:
    """Bins of about equal weight, by falling score. Tied rows share a bin."""

    points: Ints
    positives: Floats
    negatives: Floats


def _quantile_bins(table: ThresholdTable, sample: Sample, most: int) -> Bins:
    points = kernels.quantile_points(table.tp, table.fp, min(most, max(2, sample.n // _ROWS_PER_BIN)))
    tp, fp = table.tp[points], table.fp[points]
    return Bins(points, tp[1:] - tp[:-1], fp[1:] - fp[:-1])


def calibration_bins(table: ThresholdTable, sample: Sample) -> tuple[Bins, Floats]:
    """The bins, and the number of positives that the probabilities promise in each."""
    bins = _quantile_bins(table, sample, _CALIBRATION_BINS)
    scores = table.scores if sample.weights is None else table.scores * sample.weights[table.order]
    return bins, np.add.reduceat(scores, table.rows_above(bins.points[:-1]))


def _calibration_error(p: ClassPredictions) -> float:
    """Naeini, Cooper and Hauskrecht (2015); for the top class, Guo et al. (2017)."""
    bins, promised = calibration_bins(p.calibrated.ranking.table, p.sample)
    return float(np.abs(bins.positives - promised).sum() / p.sample.total)


def _widest_gap(p: BinaryPredictions) -> float:
    table = p.ranking.table
    return kernels.widest_gap(table.tp, table.fp) if table.has_both_classes else math.nan


def _separation(p: BinaryPredictions) -> float:
    if not (table := p.ranking.table).has_both_classes:
        return math.nan
    bins = _quantile_bins(table, p.sample, _SEPARATION_BINS)
    signal, background = bins.positives / table.tp[-1], bins.negatives / table.fp[-1]
    both = signal + background
    return float(((signal - background) ** 2 / both)[both != 0].sum() / 2)


_BIASED = "This metric is biased upward, so an interval around it would mislead."
_OF_SCORES: dict[str, Any] = {"needs": "scores", "bounds": (0, 1), "direction": "higher", "undefined": ONE_CLASS}

# fmt: off
METRICS = [
    without_interval("ks", BinaryPredictions, "The Kolmogorov-Smirnov distance between the two classes' scores.",
                     _widest_gap, _BIASED, aliases=("kolmogorov_smirnov",), by_rank=True, free_of_prevalence=True,
                     **_OF_SCORES),
    without_interval("separation", BinaryPredictions,
                     "Half the sum of (s - b)^2 / (s + b), where s and b are the classes' shares in a quantile bin.",
                     _separation, _BIASED, by_rank=True, **_OF_SCORES),
    without_interval("ece", ClassPredictions,
                     "The mean gap, over quantile bins, between the predicted and the observed share of positives or, "
                     "with more classes, of rows whose top class is right.", _calibration_error, _BIASED,
                     needs="probabilities", bounds=(0, 1), direction="lower", aliases=("expected_calibration_error",)),
]
# fmt: on
