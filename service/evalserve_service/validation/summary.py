"""One model's folds taken together: by their mean or, for one split and for leave-one-out, by their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evalserve_service.evaluation.report import as_metric
from evalserve_service.metrics.bootstrap import resample
from evalserve_service.metrics.inputs import Output, Task
from evalserve_service.metrics.intervals import BIASED
from evalserve_service.metrics.measures import Measures, Options
from evalserve_service.metrics.paired import CLOSED_FORM_TESTS, Difference, compare
from evalserve_service.metrics.registry import METRICS
from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.validation_results import FoldMetric
from evalserve_service.validation import corrected
from evalserve_service.validation.data import Data
from evalserve_service.validation.fitting import Trial
from evalserve_service.validation.folds import Fold
from evalserve_service.validation.outcomes import FoldOutcome, Said, Values
from evalserve_service.validation.splits import Split


def fold_outcome(
    split: Split, fold: Fold, trial: Trial, variant: int = 0, only: str | None = None
) -> tuple[FoldOutcome, Measures]:
    """With the test rows' measures. It keeps the predictions where the summary needs them."""
    plan, test = fold.data.plan, Measures(fold.test_truth, trial.test)

    def values(measures: Measures) -> Values:
        return {only: measures.value(only)} if only else measures.values()

    outcome = FoldOutcome(
        variant=variant,
        repeat=split.repeat,
        fold=split.fold,
        n_train=len(fold.train),
        n_test=len(fold.test),
        params=trial.params,
        seconds=trial.seconds,
        notes=sorted(trial.notes),
        test_values=values(test),
        train_values=values(Measures(fold.train_truth, trial.train)) if trial.train else {},
    )
    if plan.is_pooled:
        outcome.test = Said(fold.test, trial.test)
    if plan.n_splits == 1 and trial.train:
        outcome.train = Said(fold.train, trial.train)
    return outcome, test


def joined(parts: Sequence[Said]) -> Said:
    def column(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    scores, predictions = (column([getattr(part.output, name) for part in parts]) for name in ("scores", "predictions"))
    return Said(column([part.rows for part in parts]), Output(scores, predictions, parts[0].output.is_probability))


def row_difference(a: Measures, b: Measures, name: str, confidence: float, seed: int, resamples: int) -> Difference:
    """On the same rows: by the metric's closed-form test, or else by a paired bootstrap."""
    if name in CLOSED_FORM_TESTS:
        return compare(a, b, name, confidence)
    first, second = a.value(name), b.value(name)
    if first is None or second is None:
        return compare(a, b, name, confidence, np.empty(0))
    if not METRICS[name].has_interval:
        return Difference(first - second, "none", reason=BIASED)
    one, other = (resample(each.sample, each.family(name).resample, resamples, seed)[name] for each in (a, b))
    return compare(a, b, name, confidence, one - other)


@dataclass(frozen=True)
class Summary:
    data: Data
    folds: list[FoldOutcome]

    @property
    def names(self) -> list[str]:
        return list(self.folds[0].test_values)

    @cached_property
    def test_to_train(self) -> float:
        return sum(fold.n_test for fold in self.folds) / sum(fold.n_train for fold in self.folds)

    def _measures(self, parts: Sequence[Said | None]) -> Measures:
        said = joined([part for part in parts if part])
        return Measures(self.data.truth.take(said.rows), said.output, Options(keep_order=self.data.plan.is_pooled))

    @cached_property
    def pooled(self) -> Measures:
        """The test rows of the first repeat."""
        return self._measures([fold.test for fold in self.folds if fold.repeat == 0])

    @cached_property
    def _train_rows(self) -> Measures:
        return self._measures([self.folds[0].train])

    def mean(self, name: str, values: Sequence[float | None], task: Task | None = None) -> FoldMetric:
        found, entry = corrected.fold_mean(values, self.test_to_train), METRICS[name]
        if found is None:
            return FoldMetric(value=None, reason=f"The measure is undefined in every fold. {entry.undefined}")
        metric = FoldMetric(value=found.mean, std=found.std, n_folds=found.count)
        if not entry.has_interval:
            metric.reason = BIASED
        elif (interval := found.interval(self.data.plan.confidence)) is None:
            metric.reason = corrected.ONE_FOLD
        else:
            low, high = entry.bounds(task or self.data.truth.task)
            metric.ci = [float(max(interval[0], low)), float(min(interval[1], high))]
            metric.ci_method, metric.std_error = corrected.METHOD, found.std_error
        return metric

    def counted(self, metric: Metric) -> FoldMetric:
        """A measure of all folds' rows together."""
        return FoldMetric(**dict(metric), n_folds=0 if metric.value is None else self.data.plan.n_splits)

    def _of_rows(self, measures: Measures, name: str) -> FoldMetric:
        return self.counted(as_metric(measures.estimate(name, self.data.plan.confidence)))

    def test(self, name: str) -> FoldMetric:
        if self.data.plan.is_pooled:
            return self._of_rows(self.pooled, name)
        return self.mean(name, [fold.test_values[name] for fold in self.folds])

    def row_bounds(self, name: str) -> list[float] | None:
        """The interval that the test rows would give as an evaluation, moved to the mean over the folds."""
        mean, rows = self.test(name).value, self._of_rows(self.pooled, name)
        if mean is None or rows.value is None or rows.ci is None:
            return None
        low, high = METRICS[name].bounds(self.data.truth.task)
        return [min(max(end + mean - rows.value, low), high) for end in rows.ci]

    def train(self, name: str) -> FoldMetric:
        if self.data.plan.n_splits == 1:
            return self._of_rows(self._train_rows, name)
        return self.mean(name, [fold.train_values[name] for fold in self.folds])

    def minus(self, other: "Summary", name: str) -> Difference:
        plan = self.data.plan
        if plan.is_pooled:
            return row_difference(self.pooled, other.pooled, name, plan.confidence, plan.seed, resamples=1000)
        first, second = ([fold.test_values[name] for fold in each.folds] for each in (self, other))
        found = corrected.paired_difference(first, second, self.test_to_train, plan.confidence)
        return found if METRICS[name].has_interval else replace(found, ci=None, p_value=None, reason=BIASED)
