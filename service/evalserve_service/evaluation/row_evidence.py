"""Evidence from rows, or groups of rows, that were drawn independently: a whole table, or a slice of it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from evalserve_service.evaluation.cuts import Cut, choose_cut
from evalserve_service.evaluation.evidence import Evidence, Inference, as_metric, without_interval
from evalserve_service.evaluation.predictions import output_of, truth_of
from evalserve_service.evaluation.selection import Selection, select
from evalserve_service.metrics.arrays import Bools, Floats, Ints
from evalserve_service.metrics.classes import BinaryPredictions
from evalserve_service.metrics.estimates import estimate, metric_of, resampled_values
from evalserve_service.metrics.inputs import Options, Truth
from evalserve_service.metrics.operating import Rule
from evalserve_service.metrics.paired import Difference, compare, untested
from evalserve_service.metrics.predictions import Predictions
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import Metric
from evalserve_service.tasks.catalogue import TASKS

OUT_OF_FOLD = "Out-of-fold predictions share their training rows, so they are not independent."


class RowEvidence(Evidence):
    def __init__(self, predictions: Predictions, selection: Selection, inference: Inference) -> None:
        self._predictions, self.selection, self.inference = predictions, selection, inference
        self.prevalence: float | None = None  # that the rows are reweighted to
        self._source: RowEvidence | None = None  # that these are a slice of, or a reweighting
        self._rows: Ints | None = None
        self._cuts: dict[Rule, Cut | None] = {}

    @property
    def predictions(self) -> Predictions:
        return self._predictions

    def take(self, rows: Ints, truth: Truth) -> "RowEvidence":
        """A slice. The models share its `truth`, and with it the work on weights and groups."""
        part = RowEvidence(self.predictions.take(rows, truth), self.selection, self.inference)
        part._source, part._rows = self, rows
        return part

    def at_prevalence(self, prevalence: float) -> "RowEvidence":
        assert isinstance(self.predictions, BinaryPredictions)
        moved = RowEvidence(self.predictions.at_prevalence(prevalence), self.selection.at_prevalence(), self.inference)
        moved._source, moved.prevalence = self, prevalence
        return moved

    def per_class(self) -> Iterator["RowEvidence"]:
        if selection := self.selection.of_a_class:
            yield from (RowEvidence(one, selection, self.inference) for one in self.predictions.per_class())

    @cached_property
    def _resampled(self) -> dict[str, Floats]:
        options = self.inference.options
        names = self.selection.metrics if options.bootstrap else ()
        return resampled_values(self.predictions, names, options.bootstrap, options.seed)

    def metric(self, name: str) -> Metric:
        if reason := self.inference.no_intervals:
            return without_interval(self.predictions, name, reason)
        confidence = self.inference.options.confidence
        return as_metric(estimate(self.predictions, name, confidence, self._resampled.get(name)))

    def _resampled_for_test(self, name: str) -> Floats:
        options, count = self.inference.options, self.inference.test_resamples
        found = (
            self._resampled if options.bootstrap else resampled_values(self.predictions, [name], count, options.seed)
        )
        return found.get(name, np.array([np.nan]))

    def minus(self, other: Self, name: str) -> Difference:
        options, metric, gaps = self.inference.options, metric_of(self.predictions, name), None
        by_bootstrap = not metric.has_own_test and bool(options.bootstrap or self.inference.test_resamples)
        if reason := self.inference.no_intervals or other.inference.no_intervals:
            test = "paired_bootstrap" if by_bootstrap else metric.test or "none"
            return untested(self.predictions, other.predictions, name, test, reason)
        if by_bootstrap:
            with np.errstate(invalid="ignore"):
                gaps = self._resampled_for_test(name) - other._resampled_for_test(name)
        return compare(self.predictions, other.predictions, name, options.confidence, gaps)

    def cut(self, asked: OperatingRule) -> Cut | None:
        """These rows at the threshold that the rule picks on all rows. If there is none, `no_cut` says why."""
        rule, whole = Rule(**dict(asked)), self._source or self
        if rule not in self._cuts:
            if self.prevalence:
                cut = whole.cut(asked)
                self._cuts[rule] = cut and cut.at_prevalence(self.prevalence)
            else:
                selection = self.selection.of_counts()
                self._cuts[rule] = choose_cut(whole._binary, rule, selection, self.inference, self._within())
        return self._cuts[rule]

    @property
    def _binary(self) -> BinaryPredictions:
        assert isinstance(self.predictions, BinaryPredictions)
        return self.predictions

    def _within(self) -> Bools | None:
        return self._source.predictions.mask(self._rows) if self._source and self._rows is not None else None

    @property
    def no_cut(self) -> str:
        whole = (self._source or self)._binary
        if whole.output.scores is None:
            return "The model has no scores to cut."
        has_both = whole.ranking.table.has_both_classes
        return "No threshold meets the rule." if has_both else "The rows hold only one class."


def row_evidence(
    layout: Layout, frame: pl.DataFrame, options: EvaluationOptions, also: tuple[str, ...] = (), test_resamples: int = 0
) -> dict[str, RowEvidence]:
    """For each model of a table of predictions. `also` names metrics to compute besides those of `options`."""
    task, truth, found = TASKS[layout.target.task], truth_of(layout, frame), {}
    keep_order = bool(options.bootstrap or options.prevalence or test_resamples or len(layout.models) > 1)
    how = Options(options.max_fpr, options.auc_interval == "wald", keep_order)
    for model in layout.models:
        is_asked_again = model.is_out_of_fold and layout.n_split is None
        found[model.name] = RowEvidence(
            task.predictions(truth, output_of(model, frame), how),
            select(task, options, model.score_type, also),
            Inference(options, OUT_OF_FOLD if is_asked_again else None, test_resamples),
        )
    return found
