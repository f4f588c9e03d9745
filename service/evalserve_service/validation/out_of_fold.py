"""Evidence from the mean over a model's folds, with intervals from its out-of-fold rows.

Stratified folds all have the same class shares, so their spread hides that part of the variance; the rows do not
(Bayle et al. 2020). What the rows miss is that their fits share training rows (Bates, Hastie and Tibshirani 2024),
which the `variance_factor` of their evidence allows for.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

from scipy import special

from evalserve_service.evaluation.evidence import Evidence
from evalserve_service.evaluation.row_evidence import RowEvidence
from evalserve_service.metrics.intervals import Interval, critical_value, p_value_of
from evalserve_service.metrics.paired import Difference
from evalserve_service.schemas.validation_results import FoldMetric
from evalserve_service.validation import corrected
from evalserve_service.validation.fold_evidence import FoldEvidence

METHOD = "out_of_fold"
# The usual level for Cochran's test, as it has little power.
_FOLDS_DIFFER = 0.1
_FOLDS_SURELY_DIFFER = 0.005


@dataclass
class OutOfFoldEvidence(FoldEvidence):
    """Where the rows give no interval, that from the spread between the folds stays."""

    _: KW_ONLY
    first_tests: RowEvidence
    fold_size: float  # the mean number of test rows

    def _interval(
        self, folds: corrected.FoldMean, value: float, ci: Sequence[float], std_error: float | None, factor: float
    ) -> Interval:
        """From the rows' `value` and `ci`, whose variance is `factor` times that of independent rows."""
        plan, confidence, shift = self.plan, self.plan.options.confidence, folds.mean - value
        std_error = std_error or (ci[1] - ci[0]) / 2 / critical_value(confidence)
        found = Interval(ci[0] + shift, ci[1] + shift, METHOD, std_error)
        if plan.rule and plan.rule.is_random and plan.share_for_intervals == 1:
            # A metric such as average precision is biased on a fold's few rows, and far less so on all of them.
            found = found.reaching(*ci)
        if self._folds_differ(folds, std_error**2 / factor) and (between := folds.interval(confidence)):
            found = replace(found.reaching(*between), std_error=max(std_error, folds.std_error or 0))
        return found

    def _folds_differ(self, folds: corrected.FoldMean, variance_of_rows: float, level: float = _FOLDS_DIFFER) -> bool:
        """Whether the folds differ by more than their rows explain (Cochran 1954), as sites, periods and erratic
        fits do. Then the folds, and not the rows, are what there are few of."""
        folds_in_rows = len(self.first_tests.predictions.all_rows[0].values) / self.fold_size
        degrees = max(min(folds.count, round(folds_in_rows / self.plan.share_for_intervals)) - 1, 1)
        most = special.chdtri(degrees, level) / degrees * variance_of_rows * folds_in_rows
        return bool((folds.std or 0) > math.sqrt(most))

    def has_unlike_folds(self, name: str) -> bool:
        folds = self._fold_mean(name)
        std_error, factor = self.first_tests.metric(name).std_error, self.first_tests.inference.variance_factor
        return bool(folds and std_error and self._folds_differ(folds, std_error**2 / factor, _FOLDS_SURELY_DIFFER))

    def metric(self, name: str) -> FoldMetric:
        metric, rows = super().metric(name), self.first_tests.metric(name)
        folds = self._fold_mean(name)
        if folds and rows.ci and rows.value is not None:
            factor = self.first_tests.inference.variance_factor
            found = self._interval(folds, rows.value, rows.ci, rows.std_error, factor)
            metric.ci, metric.ci_method = self._clipped(name, (found.low, found.high)), METHOD
            metric.std_error, metric.reason = found.std_error, None
        return metric

    def minus(self, other: Self, name: str) -> Difference:
        rows = self.first_tests.minus(other.first_tests, name)
        folds = corrected.fold_mean(
            corrected.differences(self.fold_values(name), other.fold_values(name)), self.test_to_train
        )
        if not (folds and rows.ci and rows.value is not None):
            return super().minus(other, name)
        factor = self.first_tests.inference.paired_with(other.first_tests.inference).variance_factor
        found = self._interval(folds, rows.value, rows.ci, None, factor)
        ci = found.low, found.high
        return Difference(folds.mean, METHOD, ci, p_value_of(folds.mean, ci, self.plan.options.confidence))

    def gated(self, name: str, versus: Self | None) -> tuple[float | None, list[float] | None, str | None]:
        value, ci, reason = Evidence.gated(self, name, versus)
        return super().gated(name, versus) if ci and ci[0] == ci[1] else (value, ci, reason)

    def per_class(self) -> Iterator[FoldEvidence]:
        for one, rows in zip(super().per_class(), self.first_tests.per_class(), strict=True):
            yield replace(self, selection=one.selection, folds=one.folds, rows=None, first_tests=rows)


class TrainingEvidence(FoldEvidence):
    """The training sets overlap so much that their mean is about as sure as one of them."""

    def metric(self, name: str) -> FoldMetric:
        metric, rows = super().metric(name), self.folds[0].on_rows.get(name)
        if metric.value is not None and rows and rows.ci and rows.value is not None:
            metric.ci = self._clipped(name, [end + metric.value - rows.value for end in rows.ci])
            metric.ci_method, metric.std_error, metric.reason = rows.ci_method, rows.std_error, None
        return metric
