"""Rows in the order of their scores, with what the metrics and curves of that order share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from evalserve_service.statistics import kernels, summing
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.rows import Options
from evalserve_service.statistics.sample import Sample, tally
from evalserve_service.statistics.scale import ScoreScale
from evalserve_service.statistics.scope import Scope, together
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.thresholds import ThresholdTable


def class_units(sample: Sample, name: str, positive: Bools) -> tuple[float, float]:
    """The effective negatives and positives of the scores with this name."""
    negatives, positives = sample.effective_by_class(sample.scope.of(name), positive.view(np.uint8), 2).tolist()
    return negatives if negatives > 0 else 0.0, positives if positives > 0 else 0.0


@dataclass(frozen=True, eq=False)
class Ranking:
    """One class against another. `positive` is in the rows' own order."""

    sample: Sample
    name: str  # of the scores
    positive: Bools
    as_sent: ThresholdTable
    scale: ScoreScale
    options: Options

    @classmethod
    def of(
        cls, sample: Sample, name: str, positive: Bools, scores: Floats, scale: ScoreScale, options: Options
    ) -> Self:
        table = ThresholdTable.of(sample, name, scores, positive, options.keep_order)
        return cls(sample, name, positive, table, scale, options)

    @cached_property
    def table(self) -> ThresholdTable:
        """With the scores as probabilities, if they give any."""
        return self.as_sent if self.scale.is_plain else self.as_sent.mapped("probabilities", self.scale.probabilities)

    @cached_property
    def by_cut(self) -> ThresholdTable:
        """With the thresholds in the caller's units, but for the scale's sign."""
        if self.scale.score_type != "logit":
            return self.as_sent
        return self.as_sent.mapped("cuts", self.scale.cuts) if self.scale.is_reversed else self.table

    @property
    def scope(self) -> Scope:
        """Of the rows in their own order."""
        return self.sample.scope.of("ranked by", self.name)

    def reweighted(self, sample: Sample) -> "Ranking":
        table = self.as_sent.reweighted("reweighted", sample.carried_to(self.as_sent.rows, self.as_sent.order))
        return replace(self, sample=sample, as_sent=table)

    def _ranks(self) -> Floats:
        """Each row's place among the distinct scores, from the top."""
        table = self.as_sent
        return table.rows.to_rows("ranks", lambda: table.unsorted(table.ranks + float(table.start)))

    def differs_from(self, other: "Ranking") -> bool:
        mine, theirs = together([self._ranks, other._ranks])
        return not np.array_equal(mine, theirs)

    @property
    def max_fpr(self) -> float:
        return self.options.max_fpr or 0.0

    @cached_property
    def class_units(self) -> tuple[float, float]:
        return class_units(self.sample, self.name, self.positive)

    @cached_property
    def heavy_units(self) -> float:
        """The weight of a class, in rows of the weight that an unseen one may have; the smaller of the two.

        Where rows were sampled by score, the negatives at the bottom weigh far more than those among the positives.
        A positive down there would then weigh more by as much. The same holds the other way round.
        """
        table, weights = self.as_sent, self.as_sent.sample.weights
        if weights is None or not table.has_both_classes or self.sample.has_negative_weights:
            return math.inf
        totals, shares = np.array([table.negatives, table.positives]), np.array([1e-12, 0.75, 0.25, 1 - 1e-12])
        by_fp, by_tp = together(
            [
                partial(table.first_reaching, "heavy negatives", shares * table.negatives, fp=True),
                partial(table.first_reaching, "heavy positives", shares * table.positives, tp=True),
            ]
        )

        def sums() -> list[Floats]:
            top, bottom = table.rows_above(np.array([max(by_fp[0], by_tp[1]), min(by_fp[2], by_tp[3]) - 1]))
            classes = table.positive.view(np.uint8)
            return [tally(classes[rows], weights[rows], 2) for rows in (slice(None), slice(top), slice(bottom, None))]

        typical, at_top, at_bottom = (squares / weight for weight, squares in table.rows.gather("heavy rows", sums))
        factors = np.fmax([typical[1] / at_bottom[1], typical[0] / at_top[0]], 1)
        return float((totals / np.minimum(typical * factors, typical.max())).min())

    @cached_property
    def areas(self) -> list[float]:
        """The AUC, the average precision and the partial AUC."""
        table = self.as_sent
        totals = table.positives, table.negatives
        return list(
            table.steps.gather("areas", lambda: kernels.areas(table.tp, table.fp, *totals, self.max_fpr)).tolist()
        )

    def resampled_areas(self, weights: Floats) -> Floats:
        table, totals = self.as_sent, summing.weighted_sums(np.array([~self.positive, self.positive], float), weights)
        return kernels.resampled_areas(table.ranks, table.positive, weights, table.order, totals, self.max_fpr)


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
