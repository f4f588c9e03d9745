"""Evidence from a random sample of labelled rows, with intervals narrowed by cheap labels on all rows."""

from dataclasses import replace
from typing import Self

import numpy as np

from evalserve_service.evidence.evidence import Inference
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.selection import Selection
from evalserve_service.schemas.results import Metric
from evalserve_service.statistics.arrays import Ints
from evalserve_service.statistics.estimates import bounds_of, metric_of, with_unseen_classes
from evalserve_service.statistics.intervals import Bounds, p_value_of
from evalserve_service.statistics.paired import Difference
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.proxies import Corrected, corrected
from evalserve_service.statistics.rows import Truth
from evalserve_service.statistics.sharing import cached_property

METHOD = "prediction_powered"
NOT_RANDOM = (
    "The labelled rows do not look like a random sample: their cheap labels differ from those of the other rows by "
    "far more than chance. Label a random sample of the rows."
)
_MOST_LUCK = 4.5  # standard errors


class ProxyEvidence(RowEvidence):
    """`predictions` counts the labelled rows alone. Those give each answer that the cheap labels do not improve."""

    def __init__(
        self, predictions: Predictions, cheap: Predictions, selection: Selection, inference: Inference
    ) -> None:
        super().__init__(predictions, selection, inference)
        predictions.why_empty = "None of these rows has a true label."
        self._cheap = cheap
        self._found: dict[str, Corrected | None] = {}

    @cached_property
    def _cheap_in_sample(self) -> Predictions:
        (truth, output), weights = self._cheap.all_rows, self.predictions.all_rows[0].weights
        return type(self._cheap)(replace(truth, weights=weights), output, self._cheap.options)

    def _corrected(self, name: str) -> Corrected | None:
        if name not in self._found:
            self._found[name] = corrected(self.predictions, self._cheap_in_sample, self._cheap, name)
        return self._found[name]

    def is_not_random(self, name: str) -> bool:
        return bool((found := self._corrected(name)) and abs(found.luck) > _MOST_LUCK)

    def take(self, rows: Ints, truth: Truth) -> RowEvidence:
        cheap = self._cheap.take(rows, self._cheap.all_rows[0].take(rows))
        part = ProxyEvidence(self.predictions.take(rows, truth), cheap, self.selection, self.inference)
        part._source, part._rows = self, rows
        return part

    def _of_class(self, code: int, own: RowEvidence) -> RowEvidence:
        """`against_rest` leaves out the rows that do not count, so they are taken again from all."""
        truth, output = self._cheap.all_rows
        true = type(self._cheap)(
            replace(truth, values=self.predictions.all_rows[0].values), output, self._cheap.options
        )
        true, weights = true.against_rest(code), self.predictions.all_rows[0].weights
        weights = weights if truth.weights is None or weights is None else weights[truth.weights != 0]
        true = type(true)(replace(true.truth, weights=weights), true.output, true.options)
        return ProxyEvidence(true, self._cheap.against_rest(code), own.selection, self.inference)

    def of_class(self, code: int, name: str) -> RowEvidence:
        return own if (own := super().of_class(code, name)) is self else self._of_class(code, own)

    def against_rest(self, code: int) -> RowEvidence:
        return self._of_class(code, super().against_rest(code))

    def bounds_at(self, name: str, confidence: float) -> Bounds | None:
        if not ((found := self._corrected(name)) and found.uses_proxy):
            return super().bounds_at(name, confidence)
        ends = found.interval(confidence)
        ends = (
            with_unseen_classes(self.predictions, name, *ends) if metric_of(self.predictions, name).is_macro else ends
        )
        low, high = np.clip(ends, *bounds_of(self.predictions, name)).tolist()
        return low, high

    def metric(self, name: str) -> Metric:
        if not ((found := self._corrected(name)) and found.uses_proxy):
            return super().metric(name)
        ci = self.bounds_at(name, self.inference.options.confidence)
        return Metric(value=found.value, ci=ci and list(ci), ci_method=METHOD, std_error=found.spread.std_error)

    def gated(self, name: str, versus: Self | None) -> tuple[float | None, list[float] | None, str | None]:
        value, ci, reason = super().gated(name, versus)
        if versus is None and (metric := self.metric(name)).ci_method == METHOD:
            value, ci, reason = metric.value, metric.ci, None
        sides = [side for side in (self, versus) if isinstance(side, ProxyEvidence)]
        names = [name, *self.selection.task.row_losses, *self.selection.task.main_metrics]
        return (
            (value, None, NOT_RANDOM)
            if any(side.is_not_random(each) for side in sides for each in names)
            else (value, ci, reason)
        )

    def gap_within_groups(self, other: Self, name: str, confidence: float, for_gate: bool) -> Bounds | None:
        return None

    def minus(self, other: Self, name: str, for_gate: bool = False) -> Difference:
        ours, theirs = self._corrected(name), other._corrected(name) if isinstance(other, ProxyEvidence) else None
        if not (ours and theirs and (ours.uses_proxy or theirs.uses_proxy)):
            return super().minus(other, name, for_gate)
        gap, confidence = ours.minus(theirs), self.inference.options.confidence
        ci = gap.interval(confidence, for_gate or not gap.is_open_ended)
        return Difference(gap.value, METHOD, ci, p_value_of(gap.value, ci, confidence))
