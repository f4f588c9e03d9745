"""The one sort: cumulative weighted counts per distinct score."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from evalserve_service.metrics import kernels
from evalserve_service.metrics.arrays import Bools, Floats, Ints
from evalserve_service.metrics.sample import Sample

NO_WEIGHTS = np.empty(0)
_NO_ORDER = np.empty(0, np.int64)


@dataclass(frozen=True)
class ThresholdTable:
    """Point k calls the k highest distinct scores positive, so point 0 calls nothing and the last calls all.

    `scores`, `positive` and `ranks` describe the rows by falling score. `order` says which row each one is; it is
    empty where nothing needs to know, as sorting values alone is several times quicker.
    """

    scores: Floats
    positive: Bools
    ranks: Ints
    order: Ints
    tp: Floats
    fp: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Bools, sample: Sample, keep_order: bool) -> Self:
        order: Ints = _NO_ORDER
        if keep_order or not sample.is_plain:
            order = np.argsort(-scores)
            scores, positive = scores[order], positive[order]
        else:
            negatives, positives = kernels.split_by_class(scores, positive)
            negatives.sort()
            positives.sort()
            scores, positive = kernels.merge_falling(negatives, positives)
        ranks = kernels.rank_distinct(scores)
        weights = NO_WEIGHTS if sample.weights is None else sample.weights
        return cls(scores, positive, ranks, order, *kernels.cumulate(ranks, positive, weights, order))

    def as_probabilities(self) -> Self:
        """A table of logits with its thresholds after the sigmoid. Logits that round to 1 keep their order."""
        return replace(self, scores=special.expit(self.scores))

    def reweighted(self, weights: Floats) -> Self:
        tp, fp = kernels.cumulate(self.ranks, self.positive, weights, self.order)
        return replace(self, tp=tp, fp=fp)

    def unsorted(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values of the sorted rows, in the caller's order where that is kept."""
        if not len(self.order):
            return values
        rows = np.empty_like(values)
        rows[self.order] = values
        return rows

    @property
    def has_both_classes(self) -> bool:
        return bool(self.tp[-1] > 0 and self.fp[-1] > 0)

    def rows_above(self, points: Any) -> Any:
        """How many rows each point calls positive."""
        return np.searchsorted(self.ranks, np.asarray(points, np.int32))

    def thresholds_at(self, points: Any) -> Floats:
        lowest_called = self.scores[self.rows_above(points) - 1] + 0.0  # turns -0.0 into 0.0
        return np.asarray(np.where(points == 0, np.nextafter(self.scores[0], np.inf), lowest_called))

    def points_at(self, thresholds: Floats) -> Ints:
        called = len(self.scores) - np.searchsorted(self.scores[::-1], thresholds)
        return np.where(called > 0, self.ranks[called - 1] + 1, 0)
