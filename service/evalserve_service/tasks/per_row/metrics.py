"""Grades that the caller has worked out for each row, and their metrics."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.confusion import Confusion, OfCounts
from evalserve_service.statistics.counts import RECALL
from evalserve_service.statistics.curves import Columns, CurveDetail, histogram
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.means import OfMeans, merit
from evalserve_service.statistics.metric_type import MetricType, Parameter
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.quantile import Quantile
from evalserve_service.statistics.rows import Options, Output, Truth
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Statistic

PASS_OR_FAIL = (0.0, 0.5, 1.0)  # with half a pass


class Grades(Predictions):
    """With queries, `truth` and `sample` are of the questions, each with the mean grade of its samples."""

    def __init__(self, truth: Truth, output: Output, options: Options | None = None) -> None:
        super().__init__(truth, output, options)
        self._grades, self._questions = np.asarray(self.output.scores, np.float64), None
        if self.truth.queries is not None:
            _, firsts, self._questions = np.unique(self.truth.queries, return_index=True, return_inverse=True)
            self.truth, self.unit = self.truth.take(firsts), "questions"
            self.sample = self.truth.sample

    def _summed(self, values: Any) -> Floats:
        """For each question. An infinite grade marks a row that only another model has."""
        if self._questions is None:
            return np.asarray(values, np.float64)
        return np.bincount(self._questions, np.where(np.isfinite(self._grades), values, 0)).astype(np.float64)

    @cached_property
    def n_samples(self) -> Floats:
        return self._summed(np.ones(len(self._grades)))

    @cached_property
    def n_passes(self) -> Floats:
        return self._summed(self._grades == 1)

    @cached_property
    def predicted(self) -> Floats:
        return self._grades if self._questions is None else self._summed(self._grades) / self.n_samples

    @cached_property
    def are_pass_or_fail(self) -> bool:
        return bool(((self.predicted == 0) | (self.predicted == 1)).all())

    def take(self, rows: Ints, truth: Truth) -> Self:
        """A slice of grades up to 5 is not on another scale because it holds only 0 and 1."""
        part = super().take(rows, truth)
        part.are_pass_or_fail = self.are_pass_or_fail
        return part

    def by_row(self, values: Floats) -> Floats:
        if self._questions is not None:
            values = (values / np.bincount(self._questions))[self._questions]
        return super().by_row(values)

    def by_unit(self, metric: str) -> Floats | None:
        return self.predicted if metric == "mean" else None

    def agrees_with(self, other: Self, on_scores: bool, by_rank: bool) -> bool:
        is_alike = np.array_equal(self.n_passes, other.n_passes) and np.array_equal(self.n_samples, other.n_samples)
        return is_alike and super().agrees_with(other, on_scores, by_rank)

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        seen = np.append(self._grades[np.isfinite(self._grades)], self.truth.steps)
        ends = (0, 1) if np.isin(seen, PASS_OR_FAIL).all() else (seen.min(), seen.max())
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


def _all_among(some: Floats, n_samples: Floats, k: float) -> Floats:
    """The chance that k of a question's samples, drawn without replacement, are all among `some` of them."""
    logs = [special.gammaln(n + 1) - special.gammaln(np.maximum(n - k + 1, 0)) for n in (some, n_samples)]
    return np.asarray(np.exp(logs[0] - logs[1]))


def distribution(p: Grades, detail: CurveDetail) -> Columns:
    return histogram(p.predicted, p.sample)


_LEVEL = Parameter(
    "Q",
    "The quantile level: the share of the grades that lie below the quantile.",
    "above 0 and below 1",
    lambda q: 0 < q < 1,
    "0.9",
)
_TRIES = Parameter("K", "How many samples are drawn.", "a whole number from 1", lambda k: k >= 1 and k % 1 == 0, "5")
_OF_PASSES: dict[str, Any] = {"needs": "values", "parameter": _TRIES, "undefined": "A question has too few samples."}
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
    MetricType("quantile", Grades, "The Q quantile of the grades: a share Q of the rows have a lower grade.",
               lambda p, level: Quantile(p, "grades", p.predicted, level), test="paired_bootstrap", parameter=_LEVEL,
               **_OF_GRADES, title="{} quantile"),
    # The unbiased estimator of Chen et al. (2021).
    merit("pass", Grades, "The chance that at least one of K samples for a question passes (has the grade 1).",
          lambda p, k: 1 - _all_among(p.n_samples - p.n_passes, p.n_samples, k), **_OF_PASSES,
          title="chance of a pass in {} tries"),
    merit("pass_all", Grades, "The chance that all K samples for a question pass (have the grade 1).",
          lambda p, k: _all_among(p.n_passes, p.n_samples, k), **_OF_PASSES, title="chance of passing all {} tries"),
]
# fmt: on
