"""Measures that add up gaps. Noise widens every gap, so they are biased upward and carry no interval."""

import math
from dataclasses import dataclass

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.family import Family
from evalserve_service.metrics.inputs import Floats, Ints
from evalserve_service.metrics.intervals import BIASED, Interval, NoInterval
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


class Gaps(Family):
    def __init__(self, sample: Sample, table: ThresholdTable) -> None:
        super().__init__(sample, "binary")
        self.table = table

    def value(self, name: str) -> float:
        table = self.table
        if name == "ece":
            bins, promised = calibration_bins(table, self.sample)
            return float(np.abs(bins.positives - promised).sum() / self.sample.total)
        if not table.has_both_classes:
            return math.nan
        if name == "ks":
            return kernels.widest_gap(table.tp, table.fp)
        bins = _quantile_bins(table, self.sample, _SEPARATION_BINS)
        signal, background = bins.positives / table.tp[-1], bins.negatives / table.fp[-1]
        both = signal + background
        return float(((signal - background) ** 2 / both)[both != 0].sum() / 2)

    def interval(self, name: str, confidence: float) -> Interval:
        raise NoInterval(BIASED)

    def resample(self, weights: Floats) -> dict[str, Floats]:
        return {}
