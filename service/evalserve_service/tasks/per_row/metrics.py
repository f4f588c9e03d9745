"""Grades that the caller has worked out for each row, and their metrics."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.confusion import Confusion, OfCounts
from evalserve_service.statistics.counts import RECALL
from evalserve_service.statistics.curves import Columns, CurveDetail, histogram
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.means import OfMeans
from evalserve_service.statistics.metric_type import MetricType, Parameter
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.quantile import Quantile
from evalserve_service.statistics.rows import Output, Truth
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Statistic


class Grades(Predictions):
    @cached_property
    def predicted(self) -> Floats:
        return np.asarray(self.output.scores, np.float64)

    @cached_property
    def are_pass_or_fail(self) -> bool:
        return bool(((self.predicted == 0) | (self.predicted == 1)).all())

    def take(self, rows: Ints, truth: Truth) -> Self:
        """A slice of grades up to 5 is not on another scale because it holds only 0 and 1."""
        part = super().take(rows, truth)
        part.are_pass_or_fail = self.are_pass_or_fail
        return part

    def by_unit(self, metric: str) -> Floats | None:
        return self.predicted if metric == "mean" else None

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        ends = (0, 1) if self.are_pass_or_fail else self.scope.extremes("grades seen", self.predicted)[0]
        return (self.output.where(is_unscored, Output(np.array(end))) for end in ends)


class _PassRate(OfCounts):
    """Against a model with other grades, it is tested as the mean that it is."""

    def __init__(self, p: Grades, mean: OfMeans) -> None:
        passes = Confusion(p.sample, mean.scope, np.ones(p.sample.n, np.uint8), p.predicted.astype(np.uint8), 2)
        super().__init__(passes, mean.scope, RECALL)
        self._mean = mean

    def contributions(self) -> Floats:
        return self._mean.contributions()

    @property
    def unseen_variance(self) -> float:
        return 0.0

    def row_range(self, bounds: Bounds) -> Bounds:
        return 0, 1


class _MeanGrade(OfMeans):
    def row_range(self, bounds: Bounds) -> Bounds:
        """Grades that are never below 0 may be 0, and those that never pass 1 may be 1."""
        ((low, high),) = self.scope.extremes("grades", self.terms[0])
        return bounds if low < 0 else (0, 1 if high <= 1 else math.inf)

    def group_range(self, bounds: Bounds) -> Bounds:
        return (0, 1) if self.row_range(bounds) == (0, 1) else bounds


def _mean(p: Grades) -> Statistic:
    mean = _MeanGrade(p.sample, p.scope.of("mean"), [p.predicted], lambda mean: mean)
    return _PassRate(p, mean) if p.are_pass_or_fail else mean


def distribution(p: Grades, detail: CurveDetail) -> Columns:
    return histogram(p.predicted, p.sample)


_LEVEL = Parameter("Q", "The share of the grades that lie below it.", "above 0 and below 1", lambda q: 0 < q < 1, "0.9")
_OF_GRADES: dict[str, Any] = {
    "needs": "values",
    "bounds": (-math.inf, math.inf),
    "direction": "higher",
    "direction_is_asked": True,
}

# fmt: off
METRICS = [
    MetricType("mean", Grades, "The mean grade: for grades of 0 and 1, the share that pass.", _mean, test="mcnemar",
               **_OF_GRADES, title="mean grade"),
    MetricType("quantile", Grades, "The grade that the share Q of the rows lies below.",
               lambda p, level: Quantile(p, "grades", p.predicted, level), test="paired_bootstrap", parameter=_LEVEL,
               **_OF_GRADES, title="{} quantile"),
]
# fmt: on
