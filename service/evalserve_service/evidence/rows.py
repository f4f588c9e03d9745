"""Evidence from rows, or groups of rows, that were drawn independently: a whole table, or a slice of it."""

from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from evalserve_service.evidence.cuts import Cut, cut_at
from evalserve_service.evidence.evidence import Evidence, Inference
from evalserve_service.evidence.selection import Selection
from evalserve_service.evidence.thresholds import ChosenThreshold
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import Metric
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.estimates import (
    Estimate,
    bounds_of,
    estimate,
    metric_of,
    resampled_values,
    statistic_of,
)
from evalserve_service.statistics.intervals import Bounds, p_value_of, raised_level
from evalserve_service.statistics.operating import Rule
from evalserve_service.statistics.paired import Difference, compare
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.rows import Truth
from evalserve_service.statistics.sharing import cached_property, in_threads
from evalserve_service.statistics.unseen_differences import with_unseen_rows, within_groups
from evalserve_service.tasks.classes.predictions import BinaryPredictions


class RowEvidence(Evidence):
    def __init__(
        self,
        predictions: Predictions,
        selection: Selection,
        inference: Inference,
        chosen: ChosenThreshold | None = None,  # if a rule gave the model its threshold
        has_unmet_rule: bool = False,
    ) -> None:
        self._predictions, self.selection, self.inference = predictions, selection, inference
        self.chosen, self._has_unmet_rule = chosen, has_unmet_rule
        self.prevalence: float | None = None  # that the rows are reweighted to
        self._source: RowEvidence | None = None  # that these are a slice of, or a reweighting
        self._rows: Ints | None = None
        self._cuts: dict[Rule, Cut | None] = {}

    @property
    def predictions(self) -> Predictions:
        return self._predictions

    @property
    def no_threshold(self) -> bool:
        return self._has_unmet_rule

    def _derived(self, predictions: Predictions, selection: Selection) -> "RowEvidence":
        derived = RowEvidence(predictions, selection, self.inference, self.chosen, self.no_threshold)
        derived._source = self
        return derived

    def take(self, rows: Ints, truth: Truth) -> "RowEvidence":
        """A slice. The models share its `truth`, and with it the work on weights and groups."""
        part = self._derived(self.predictions.take(rows, truth), self.selection)
        part._rows = rows
        return part

    def at_prevalence(self, prevalence: float) -> "RowEvidence":
        whole = self._source._binary if self._source else None
        moved = self._derived(self._binary.at_prevalence(prevalence, whole), self.selection.at_prevalence())
        moved.prevalence = prevalence
        return moved

    def only(self, names: list[str]) -> "RowEvidence":
        """Of a slice that has not been asked yet, so that no other metric is resampled."""
        self.selection = Selection(self.selection.task, [name for name in self.selection.metrics if name in names])
        return self

    def of_class(self, code: int, name: str) -> "RowEvidence":
        """One class against the rest, for one metric."""
        if (predictions := self.predictions.against_rest(code)) is self.predictions:
            return self
        selection = Selection(self.selection.task.class_task or self.selection.task, [name])
        return RowEvidence(predictions, selection, self.inference, has_unmet_rule=self.no_threshold)

    def against_rest(self, code: int) -> "RowEvidence":
        assert self.selection.of_a_class is not None
        return RowEvidence(self.predictions.against_rest(code), self.selection.of_a_class, self.inference)

    @cached_property
    def _resampled(self) -> dict[str, Floats]:
        options = self.inference.options
        names = self.selection.metrics if options.bootstrap else ()
        return resampled_values(self.predictions, names, options.bootstrap, options.seed)

    def _optimism(self, name: str) -> float:
        if self.chosen is None or metric_of(self.predictions, name).needs != "labels":
            return 0.0
        return self.chosen.optimism(statistic_of(self.predictions, name), self.prevalence)

    def _estimate(self, name: str, confidence: float, for_gate: bool = False) -> Estimate:
        resampled, factor = self._resampled.get(name), self.inference.variance_factor
        found = estimate(self.predictions, name, confidence, resampled, for_gate, factor)
        if (interval := found.interval) and (optimism := self._optimism(name)):
            ends = np.clip([interval.low - optimism, interval.high - optimism], *bounds_of(self.predictions, name))
            found = replace(found, interval=interval.reaching(*ends.tolist()))
        return found

    def metric(self, name: str) -> Metric:
        return self.inference.metric(self._estimate(name, self.inference.options.confidence))

    def gated(self, name: str, versus: Self | None) -> tuple[float | None, list[float] | None, str | None]:
        if versus is not None:
            return super().gated(name, versus)
        metric = self.inference.metric(self._estimate(name, self.inference.options.confidence, for_gate=True))
        return metric.value, metric.ci, metric.reason

    def metrics(self) -> dict[str, Metric]:
        """Those that sort the scores share little with the others, so a second core can take one of the two sets."""
        names = self.selection.metrics
        if self._resampled or not self.predictions.sample.is_worth_threads:  # resampling has kept all cores busy
            return super().metrics()

        def those(by_rank: bool) -> dict[str, Metric]:
            return {name: self.metric(name) for name in names if metric_of(self.predictions, name).by_rank == by_rank}

        ranked, others = in_threads([partial(those, True), partial(those, False)])
        return {name: ranked.get(name) or others[name] for name in names}

    def bounds_at(self, name: str, confidence: float) -> Bounds | None:
        if name in self._resampled:  # the resamples end before the far tail does
            return super().bounds_at(name, confidence)
        interval = self._estimate(name, confidence).interval
        return (interval.low, interval.high) if interval else None

    def gap_within_groups(self, other: Self, name: str, confidence: float, for_gate: bool) -> Bounds | None:
        if self.predictions.truth.groups is None or self.predictions.truth.folds is not None or self._optimism(name):
            return None
        level = raised_level(confidence, self.inference.variance_factor)
        return within_groups(self.predictions, other.predictions, name, level, for_gate)

    def _resampled_for_test(self, name: str, count: int) -> Floats:
        options = self.inference.options
        found = (
            self._resampled if options.bootstrap else resampled_values(self.predictions, [name], count, options.seed)
        )
        return found.get(name, np.array([np.nan]))

    def minus(self, other: Self, name: str, for_gate: bool = False) -> Difference:
        inference, metric, gaps = self.inference.paired_with(other.inference), metric_of(self.predictions, name), None
        inference = inference.for_gates() if for_gate else inference
        count = inference.options.bootstrap or inference.test_resamples
        count = count or inference.spare_resamples * (metric.test == "paired_bootstrap")
        if count and not metric.has_own_test:
            with np.errstate(invalid="ignore"):
                gaps = self._resampled_for_test(name, count) - other._resampled_for_test(name, count)
        found = inference.difference(compare(self.predictions, other.predictions, name, inference.level, gaps))
        if for_gate:
            found = with_unseen_rows(found, self.predictions, other.predictions, name, inference.options.confidence)
        if found.value is None or found.ci is None or found.ci == (0, 0):
            return found
        # Either model's luck may be all there, or not there at all.
        shifts = [0.0, -self._optimism(name), other._optimism(name)]
        if not any(shifts):
            return found
        ci = found.ci[0] + min(shifts), found.ci[1] + max(shifts)
        p_value = found.p_value and max(found.p_value, p_value_of(found.value, ci, inference.options.confidence))
        return replace(found, ci=ci, p_value=p_value)

    def cut(self, asked: OperatingRule) -> Cut | None:
        """These rows at the threshold that the rule picks on all rows. If there is none, `no_cut` says why."""
        rule, whole = Rule(**dict(asked)), self._source or self
        if rule in self._cuts:
            return self._cuts[rule]
        cut, scope = None, self.predictions.truth.scope
        if whole is not self and (cut := whole.cut(asked)):
            if self.prevalence:
                cut = cut.at_prevalence(self.prevalence)
            else:
                cut = cut_at(cut.chosen, cut.selection, self.inference, self._within(), scope)
        elif whole is self and self.predictions.output.scores is not None:
            chosen = ChosenThreshold(self._binary, rule, self.inference.options)
            cut = cut_at(chosen, self.selection.of_counts(), self.inference, None, scope) if chosen.is_met else None
        self._cuts[rule] = cut
        return cut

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
            return "The model has no scores to apply a threshold to."
        has_both = whole.ranking.as_sent.has_both_classes
        return "No threshold meets the rule." if has_both else "The rows hold only one class."
