"""Rows in the order of their scores, with what the metrics and curves of that order share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.arrays import Bools, Floats, Ints
from evalserve_service.metrics.inputs import Options
from evalserve_service.metrics.sample import Sample
from evalserve_service.metrics.thresholds import ThresholdTable


@dataclass(frozen=True, eq=False)
class Ranking:
    """One class against another. `positive` is in the rows' own order."""

    sample: Sample
    positive: Bools
    table: ThresholdTable  # with logits as probabilities
    as_sent: ThresholdTable
    options: Options

    @classmethod
    def of(cls, sample: Sample, positive: Bools, scores: Floats, are_logits: bool, options: Options) -> Self:
        table = ThresholdTable.of(scores, positive, sample, options.keep_order)
        return cls(sample, positive, table.as_probabilities() if are_logits else table, table, options)

    def reweighted(self, sample: Sample) -> "Ranking":
        return replace(self, sample=sample, table=self.table.reweighted(sample.weigh(np.ones(sample.n))))

    @property
    def ranks(self) -> Ints:
        """Each row's place among the distinct scores, from the top."""
        return self.table.unsorted(self.table.ranks)

    @property
    def max_fpr(self) -> float:
        return self.options.max_fpr or 0.0

    @cached_property
    def class_units(self) -> tuple[float, float]:
        """The effective negatives and positives."""
        return self.sample.effective(~self.positive), self.sample.effective(self.positive)

    @cached_property
    def areas(self) -> tuple[float, float, float]:
        """The AUC, the average precision and the partial AUC."""
        return kernels.areas(self.table.tp, self.table.fp, self.max_fpr)

    def resampled_areas(self, weights: Floats) -> Floats:
        table = self.table
        return kernels.resampled_areas(table.ranks, table.positive, weights, table.order, self.max_fpr)


class ClassRankings:
    """Each class that is present against the rest."""

    def __init__(self, sample: Sample, classes: Ints, rankings: Sequence[Ranking]) -> None:
        self.sample, self.classes = sample, classes
        self.support = sample.by_class(classes, len(rankings))
        self.present = np.flatnonzero(self.support > 0)
        self.against_rest = [rankings[code] for code in self.present.tolist()]

    def resampled_support(self, weights: Floats) -> Floats:
        """Shape (resamples, classes)."""
        return np.array([np.bincount(self.classes, row, len(self.support)) for row in weights])
