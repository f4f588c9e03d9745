"""Evidence from the mean over a model's folds, with intervals from the spread between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalserve_service.evidence.evidence import Evidence, Inference, curves_of
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.selection import Selection
from evalserve_service.fitting import corrected
from evalserve_service.fitting.mean_curves import MEAN_CURVES, MeanCurves
from evalserve_service.fitting.outcomes import FoldMetrics
from evalserve_service.fitting.plan import FitPlan
from evalserve_service.fitting.results import FoldMetric
from evalserve_service.schemas.results import Metric
from evalserve_service.statistics.estimates import cautious_value, value_of
from evalserve_service.statistics.paired import Difference
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.rows import Options
from evalserve_service.tasks.catalogue import Curves


@dataclass
class FoldEvidence(Evidence):
    plan: FitPlan
    selection: Selection
    folds: Sequence[FoldMetrics]
    test_to_train: float
    rows: RowEvidence | None = None  # the test rows of the first repeat, where they were kept

    def __post_init__(self) -> None:
        self.inference = Inference(self.plan.options)

    @property
    def predictions(self) -> Predictions:
        assert self.rows is not None
        return self.rows.predictions

    @property
    def no_threshold(self) -> bool:
        return self.rows is not None and self.rows.no_threshold

    def fold_values(self, name: str) -> list[float | None]:
        values = [fold.values.get(name) for fold in self.folds]
        return [None] * len(values) if None in values and self.selection.task.metric(name).needs_every_row else values

    def _fold_mean(self, name: str) -> corrected.FoldMean | None:
        return corrected.fold_mean(self.fold_values(name), self.test_to_train)

    def _clipped(self, name: str, ends: Sequence[float]) -> list[float]:
        task = self.selection.task
        low, high = task.metric(name).bounds_for(task.predictions, Options(self.plan.options.max_fpr))
        return [float(min(max(end, low), high)) for end in ends]

    def _without_bias(self, name: str, low: float, mean: float, rows: RowEvidence) -> float:
        """Sites and periods cannot be pooled to take out what each one's few rows add, so each tells its own."""
        cautious = [each for fold in self.folds if (each := fold.cautious.get(name)) is not None]
        if not cautious or not mean or not (pooled := cautious_value(rows.predictions, name)):
            return low
        # The interval of the rows allows for their own bias already.
        return low * (sum(cautious) / len(cautious) / mean) / (pooled / (value_of(rows.predictions, name) or pooled))

    def metric(self, name: str) -> FoldMetric:
        declared, found = (
            self.selection.task.metric(name),
            self._fold_mean(name),
        )
        if found is None:
            lacks = self.rows and declared.lacking(self.predictions.output.score_type, self.plan.options.max_fpr)
            where = "a fold" if declared.needs_every_row else "every fold"
            reason = self.rows.metric(name).reason if self.rows and lacks else None
            return FoldMetric(value=None, reason=reason or f"The metric is undefined in {where}. {declared.undefined}")
        metric = FoldMetric(value=found.mean, std=found.std, n_folds=found.count)
        if declared.no_interval:
            metric.reason = declared.no_interval
        elif (interval := found.interval(self.plan.options.confidence)) is None:
            metric.reason = corrected.ONE_FOLD
        else:
            metric.ci, metric.ci_method, metric.std_error = (
                self._clipped(name, interval),
                corrected.METHOD,
                found.std_error,
            )
        return metric

    def metrics(self) -> dict[str, Metric]:
        return {name: self.metric(name) for name in self.selection.metrics}

    def minus(self, other: Self, name: str, for_gate: bool = False) -> Difference:
        confidence, reason = self.plan.options.confidence, self.selection.task.metric(name).no_interval
        found = corrected.paired_difference(
            self.fold_values(name), other.fold_values(name), self.test_to_train, confidence
        )
        return replace(found, ci=None, p_value=None, reason=reason) if reason else found

    def gated(self, name: str, versus: Self | None) -> tuple[float | None, list[float] | None, str | None]:
        """The spread between folds is far too small where a class is rare, so a gate also heeds the test rows."""
        value, ci, reason = super().gated(name, versus)
        if value is None or ci is None or self.rows is None:
            return value, ci, reason
        of_rows, ends, reason = self.rows.gated(name, None if versus is None else versus.rows)
        if of_rows is None or ends is None:
            return value, None if ci[0] == ci[1] else ci, reason
        low, high = (end + value - of_rows for end in ends)
        reached = [*ci, low, high]
        if self.plan.rule and self.plan.rule.is_random and self.plan.rule.folds:
            reached += ends  # a metric such as average precision is biased on a fold's few rows, and less so on all
        elif versus is None:
            reached.append(self._without_bias(name, low, value, self.rows))
        ends = [min(reached), max(reached)]
        return value, ends if versus else self._clipped(name, ends), None

    def confusion_matrix(self) -> list[list[float]] | None:
        counts = [fold.confusion for fold in self.folds if fold.confusion is not None]
        return np.sum(counts, 0).tolist() if counts else None

    def curves(self) -> Curves:
        pooled = replace(self.selection, curves=[name for name in self.selection.curves if name not in MEAN_CURVES])
        curves = curves_of(self.predictions, pooled, self.plan.options) if self.rows else Curves()
        means = MeanCurves(self.plan)
        curves.roc, curves.pr = means.roc(self.folds), means.pr(self.folds)
        return curves

    def against_rest(self, code: int) -> "FoldEvidence":
        assert self.selection.of_a_class is not None
        folds = [fold.classes[code] for fold in self.folds]
        return FoldEvidence(self.plan, self.selection.of_a_class, folds, self.test_to_train)
