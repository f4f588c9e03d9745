"""Evidence from the mean over a model's folds, with intervals from its out-of-fold rows (Bayle et al. 2020).

Stratified folds all have the same class shares, so their spread hides that part of the variance; the rows do not.
What the rows miss is that their fits share training rows (Bates, Hastie and Tibshirani 2024),
which the `variance_factor` of their evidence allows for.
"""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.fitting import corrected
from evalserve_service.fitting.fold_evidence import FoldEvidence
from evalserve_service.fitting.results import FoldMetric
from evalserve_service.statistics.estimates import bounds_of
from evalserve_service.statistics.folds import FOLDS_DIFFER, ends_between_folds, folds_differ
from evalserve_service.statistics.intervals import Bounds, Interval, critical_value, p_value_of
from evalserve_service.statistics.paired import Difference
from evalserve_service.statistics.sample import Spread

METHOD = "out_of_fold"
_FOLDS_SURELY_DIFFER = 0.005
_TOO_FEW = "The folds are so few, and differ so much, that the metric has no upper limit."


@dataclass
class OutOfFoldEvidence(FoldEvidence):
    """Where the rows give no interval, that from the spread between the folds stays."""

    _: KW_ONLY
    first_tests: RowEvidence
    fold_size: float  # the mean number of test rows

    def _interval(
        self,
        folds: corrected.FoldMean,
        value: float,
        ci: Sequence[float],
        std_error: float | None,
        factor: float,
        bounds: Bounds = (-math.inf, math.inf),
    ) -> Interval:
        """From the rows' `value` and `ci`, whose variance is `factor` times that of independent rows."""
        plan, confidence, shift = self.plan, self.plan.options.confidence, folds.mean - value
        std_error = std_error or (ci[1] - ci[0]) / 2 / critical_value(confidence)
        found = Interval(ci[0] + shift, ci[1] + shift, METHOD, std_error)
        if plan.rule and plan.rule.is_random and plan.share_for_intervals == 1:
            # A metric such as average precision is biased on a fold's few rows, and far less so on all of them.
            found = found.reaching(*ci)
        if folds.std_error and (plan.folds_are_periods or self._folds_differ(folds, std_error**2 / factor)):
            between = ends_between_folds(folds.mean, Spread(folds.std_error, folds.count - 1), bounds, confidence)
            found = replace(found.reaching(*between), std_error=max(std_error, folds.std_error))
        return found

    def _folds_differ(self, folds: corrected.FoldMean, variance_of_rows: float, level: float = FOLDS_DIFFER) -> bool:
        folds_in_rows = len(self.first_tests.predictions.all_rows[0].values) / self.fold_size
        degrees = max(min(folds.count, round(folds_in_rows / self.plan.share_for_intervals)) - 1, 1)
        explained = math.sqrt(variance_of_rows * folds_in_rows)
        return bool(folds.std) and (not explained or folds_differ(((folds.std or 0) / explained) ** 2, degrees, level))

    def has_unlike_folds(self, name: str) -> bool:
        folds = self._fold_mean(name)
        std_error, factor = self.first_tests.metric(name).std_error, self.first_tests.inference.variance_factor
        return bool(folds and std_error and self._folds_differ(folds, std_error**2 / factor, _FOLDS_SURELY_DIFFER))

    def metric(self, name: str) -> FoldMetric:
        metric, rows = super().metric(name), self.first_tests.metric(name)
        folds = self._fold_mean(name)
        if folds and rows.ci and rows.value is not None:
            factor = self.first_tests.inference.variance_factor
            bounds = bounds_of(self.first_tests.predictions, name)
            found = self._interval(folds, rows.value, rows.ci, rows.std_error, factor, bounds)
            found = found.reaching(self._without_bias(name, found.low, folds.mean, self.first_tests))
            if self.selection.task.metric(name).direction == "lower":
                found = found.reaching(found.low, rows.ci[1])  # a loss such as the RMSE is too low on few rows
            if not math.isfinite(found.high):
                return metric.model_copy(update={"ci": None, "ci_method": None, "std_error": None, "reason": _TOO_FEW})
            metric.ci, metric.ci_method = self._clipped(name, (found.low, found.high)), METHOD
            metric.std_error, metric.reason = found.std_error, None
        return metric

    def minus(self, other: Self, name: str, for_gate: bool = False) -> Difference:
        rows = self.first_tests.minus(other.first_tests, name, for_gate)
        folds = corrected.fold_mean(
            corrected.differences(self.fold_values(name), other.fold_values(name)), self.test_to_train
        )
        if not (folds and rows.ci and rows.value is not None):
            return super().minus(other, name)
        factor = self.first_tests.inference.paired_with(other.first_tests.inference).variance_factor
        found = self._interval(folds, rows.value, rows.ci, None, factor)
        ci = found.low, found.high
        return Difference(folds.mean, METHOD, ci, p_value_of(folds.mean, ci, self.plan.options.confidence))

    def against_rest(self, code: int) -> FoldEvidence:
        one, rows = super().against_rest(code), self.first_tests.against_rest(code)
        return replace(self, selection=one.selection, folds=one.folds, rows=None, first_tests=rows)


class TrainingEvidence(FoldEvidence):
    """The training sets overlap so much that their mean is about as sure as one of them."""

    def metric(self, name: str) -> FoldMetric:
        metric, rows = super().metric(name), self.folds[0].on_rows.get(name)
        if metric.value is not None and rows and rows.ci and rows.value is not None:
            metric.ci = self._clipped(name, [end + metric.value - rows.value for end in rows.ci])
            metric.ci_method, metric.std_error, metric.reason = rows.ci_method, rows.std_error, None
        return metric
