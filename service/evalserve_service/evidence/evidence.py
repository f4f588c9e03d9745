"""What a set of rows shows about one model. Every question of every run is put to an `Evidence`."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from evalserve_service.evidence.selection import Selection
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.results import Metric
from evalserve_service.statistics.curves import CurveDetail
from evalserve_service.statistics.estimates import Estimate, bounds_of, quietly
from evalserve_service.statistics.intervals import Bounds, critical_value, raised_level
from evalserve_service.statistics.paired import Difference
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.unpaired import correlation_by_group
from evalserve_service.tasks.catalogue import Curves


@dataclass(frozen=True)
class Inference:
    """How intervals and tests are made."""

    options: EvaluationOptions
    test_resamples: int = 0  # for a metric without a test of its own, if the request has no bootstrap
    spare_resamples: int = 0  # the same, for what has no closed form at all
    variance_factor: float = 1.0
    gate_resamples: int = 0  # the same again, for gates alone
    tested_share: float = 1.0

    @property
    def level(self) -> float:
        """That at which to ask the rows for an interval, so that it has the request's confidence."""
        return raised_level(self.options.confidence, self.variance_factor)

    @property
    def resamples(self) -> int:
        return self.options.bootstrap or self.spare_resamples

    def for_gates(self) -> "Inference":
        return replace(self, spare_resamples=self.spare_resamples or self.gate_resamples)

    def paired_with(self, other: "Inference") -> "Inference":
        """Pairing takes out the noise that the rows share, but not what each model's fits add."""
        return replace(self, variance_factor=self.variance_factor + other.variance_factor - 1)

    def metric(self, estimate: Estimate) -> Metric:
        """From an estimate at `level`."""
        if (interval := estimate.interval) is None:
            return Metric(value=estimate.value, reason=estimate.reason)
        std_error = interval.std_error and interval.std_error * math.sqrt(self.variance_factor)
        ci = [interval.low, interval.high]
        return Metric(value=estimate.value, ci=ci, ci_method=interval.method, std_error=std_error)

    def difference(self, found: Difference) -> Difference:
        """From a difference at `level`."""
        if found.p_value is None or self.variance_factor == 1:
            return found
        statistic = special.ndtri(found.p_value / 2) / math.sqrt(self.variance_factor)
        return replace(found, p_value=float(2 * special.ndtr(statistic)))


class Evidence(ABC):
    """Each answer is computed when it is first asked for."""

    selection: Selection
    inference: Inference

    @property
    @abstractmethod
    def predictions(self) -> Predictions:
        """The rows, each of them once."""

    @abstractmethod
    def metric(self, name: str) -> Metric: ...

    @abstractmethod
    def minus(self, other: Self, name: str, for_gate: bool = False) -> Difference:
        """The paired difference to another model on the same rows. A gate's has room for unseen rows."""

    @property
    def no_threshold(self) -> bool:
        """Whether a rule was to give the model its threshold, and none meets it."""
        return False

    def bounds_at(self, name: str, confidence: float) -> Bounds | None:
        """The metric's interval at another confidence than the request's."""
        metric = self.metric(name)
        if metric.value is None or metric.ci is None:
            return None
        factor = critical_value(confidence) / critical_value(self.inference.options.confidence)
        low, high = np.clip(
            metric.value + factor * np.subtract(metric.ci, metric.value), *bounds_of(self.predictions, name)
        )
        return float(low), float(high)

    def correlation(self, other: Self, name: str) -> float:
        """With the estimate of the same model on other rows."""
        return correlation_by_group(self.predictions, other.predictions, name)

    def gap_within_groups(self, other: Self, name: str, confidence: float, for_gate: bool) -> Bounds | None:
        """The interval of the difference to the same model on other rows of the same groups, if they are."""
        return None

    def metrics(self) -> dict[str, Metric]:
        return self.predictions.scope.of("metrics").each(self.selection.metrics, self.metric)

    def gated(self, name: str, versus: Self | None) -> tuple[float | None, list[float] | None, str | None]:
        """The value, the interval and the reason that a gate is judged by."""
        if versus is None:
            metric = self.metric(name)
            return metric.value, metric.ci, metric.reason
        gap = self.minus(versus, name, for_gate=True)
        return gap.value, gap.ci and list(gap.ci), gap.reason

    def confusion_matrix(self) -> list[list[float]] | None:
        counts = self.predictions.confusion_matrix
        # Of many classes most cells are 0, and those share one object.
        return None if counts is None else [[count or 0.0 for count in row.tolist()] for row in counts]

    def curves(self) -> Curves:
        return curves_of(self.predictions, self.selection, self.inference.options)

    def against_rest(self, code: int) -> "Evidence":
        """Of one class, if the selection has `of_a_class`."""
        raise NotImplementedError


@quietly
def curves_of(predictions: Predictions, selection: Selection, options: EvaluationOptions) -> Curves:
    detail, curves = CurveDetail(None if options.full_curves else options.curve_points, options.confidence), Curves()
    declared = selection.task.curves
    found = predictions.scope.of("curves").each(
        selection.curves, lambda name: declared[name].compute(predictions, detail)
    )
    for name, columns in found.items():
        if columns:
            # Validating thousands of floats that NumPy has just made would cost more than making them.
            lists: dict[str, Any] = {key: values.tolist() for key, values in columns.items()}
            setattr(curves, name, declared[name].holds.model_construct(**lists))
    return curves
