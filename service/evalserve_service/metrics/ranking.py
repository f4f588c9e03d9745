"""Areas under the ROC and PR curves of one class against another."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.family import SmoothFamily
from evalserve_service.metrics.inputs import Bools, Floats
from evalserve_service.metrics.intervals import Bounds, Interval, critical_value
from evalserve_service.metrics.sample import Sample, Spread, bessel
from evalserve_service.metrics.thresholds import ThresholdTable

AREAS = ("roc_auc", "average_precision")
PARTIAL_AREAS = ("partial_auc", "partial_auc_standardized")

# Set by simulation, with negatives from 3 to 1,000 times as heavy as positives.
_UNSEEN_NEGATIVE = 0.4


def _clipped_steps(table: ThresholdTable, max_fpr: float) -> tuple[Floats, Floats]:
    """For each step of the ROC curve: its width left of `max_fpr`, and the share of the step that lies there."""
    fpr = table.fp / table.fp[-1]
    widths, kept = np.diff(fpr), np.diff(np.minimum(fpr, max_fpr))
    return kept, np.where(widths == 0, fpr[1:] < max_fpr, kept / widths)


def _standardized(area: Any, max_fpr: float) -> Any:
    guessing = max_fpr**2 / 2
    return (1 + (area - guessing) / (max_fpr - guessing)) / 2


class Ranking(SmoothFamily):
    def __init__(
        self, sample: Sample, positive: Bools, table: ThresholdTable, max_fpr: float | None = None, wald: bool = False
    ) -> None:
        super().__init__(sample, "binary")
        self.positive = positive
        self.table = table
        self.max_fpr = max_fpr or 0.0
        self.wald = wald
        self.names = (*AREAS, *PARTIAL_AREAS) if max_fpr else AREAS

    def _named(self, areas: Any) -> dict[str, Any]:
        auc, average_precision, partial = areas
        values = [auc, average_precision, partial, _standardized(partial, self.max_fpr or 1)]
        return dict(zip(self.names, values, strict=False))

    @cached_property
    def _values(self) -> dict[str, float]:
        return self._named(kernels.areas(self.table.tp, self.table.fp, self.max_fpr))

    def value(self, name: str) -> float:
        return self._values[name]

    def bounds(self, name: str) -> Bounds:
        if name == "partial_auc":
            return 0, self.max_fpr
        return (_standardized(0, self.max_fpr), 1) if name == "partial_auc_standardized" else super().bounds(name)

    @cached_property
    def class_units(self) -> tuple[float, float]:
        return self.sample.effective(~self.positive), self.sample.effective(self.positive)

    @property
    def limiting_units(self) -> float:
        # As many pairs as the smaller class has units are independent of each other.
        return min(units for units in self.class_units if units)

    def contributions(self, name: str) -> Floats:
        """For the AUC these give the variance of DeLong, DeLong and Clarke-Pearson (1988); over groups, that of
        Obuchowski (1997)."""
        table = self.table
        per_negative, per_positive = np.array([bessel(n) for n in self.class_units]) / [table.fp[-1], table.tp[-1]]
        rows = table.ranks, table.positive, table.tp, table.fp
        if name == "roc_auc":
            influence = kernels.auc_influence(*rows, self.value(name), per_negative, per_positive)
        elif name == "average_precision":
            influence = kernels.precision_influence(*rows, self.value(name), per_positive)
        else:
            influence = self._partial_influence() * np.where(table.positive, per_positive, per_negative)
        return self.sample.weigh(table.unsorted(influence))

    def _partial_influence(self) -> Floats:
        """A positive row adds the width to its right; a negative one takes away the height between it and the cut."""
        table = self.table
        kept, share = _clipped_steps(table, self.max_fpr)
        rises = share * np.diff(table.tp) / table.tp[-1]
        to_the_right = share * (self.max_fpr - np.cumsum(kept) + kept / 2)
        above = share * (rises.sum() - np.cumsum(rises) + rises / 2)
        mean_above = (above * np.diff(table.fp)).sum() / table.fp[-1]
        if_positive, if_negative = to_the_right - self.value("partial_auc"), mean_above - above
        return np.where(table.positive, if_positive[table.ranks], if_negative[table.ranks])

    def caution(self, name: str) -> float:
        """Where a negative row weighs far more than a positive one, a top of the ranking that holds none is luck,
        which neither influences nor resamples can see. So part of that extra weight is put above all rows."""
        table, weights = self.table, self.sample.weights
        if name != "average_precision" or weights is None or not table.has_both_classes:
            return 1.0
        negative, positive = np.bincount(self.positive, weights**2) / [table.fp[-1], table.tp[-1]]
        unseen = _UNSEEN_NEGATIVE * max(negative - positive, 0)
        return float(np.fmin(1, np.divide(kernels.areas(table.tp, table.fp + unseen, 0.0)[1], self.value(name))))

    def spread(self, name: str) -> Spread:
        spread = super().spread(name)
        return Spread(spread.std_error, math.inf) if name == "roc_auc" and self.sample.is_plain else spread

    def interval(self, name: str, confidence: float) -> Interval:
        if name == "partial_auc_standardized":
            raw = self.interval("partial_auc", confidence)
            std_error = raw.std_error and raw.std_error / (2 * self.max_fpr - self.max_fpr**2)
            low, high = (_standardized(end, self.max_fpr) for end in (raw.low, raw.high))
            return Interval(low, high, raw.method, std_error)
        interval = self.delta_interval(name, confidence, "delong" if name == "roc_auc" else "delta")
        if name == "roc_auc" and self.wald and interval.std_error:
            half = critical_value(confidence, self.spread(name).degrees) * interval.std_error
            return Interval(self.value(name) - half, self.value(name) + half, "delong_wald", interval.std_error)
        return interval

    def resample(self, weights: Floats) -> dict[str, Floats]:
        table = self.table
        return self._named(kernels.resampled_areas(table.ranks, table.positive, weights, table.order, self.max_fpr))
