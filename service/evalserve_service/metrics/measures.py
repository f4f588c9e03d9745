"""All measures of one model on one set of rows. Each is computed when it is first asked for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalserve_service.metrics.bootstrap import percentile_interval
from evalserve_service.metrics.calibration import Calibration
from evalserve_service.metrics.class_ranking import ClassRanking
from evalserve_service.metrics.confusion import Confusion
from evalserve_service.metrics.family import Family
from evalserve_service.metrics.gaps import Gaps
from evalserve_service.metrics.inputs import Bools, Floats, Ints, Output, Task, Truth, default_threshold
from evalserve_service.metrics.intervals import TOO_FEW, Interval, NoInterval
from evalserve_service.metrics.losses import MeanLosses, probability_losses
from evalserve_service.metrics.ranking import PARTIAL_AREAS, Ranking
from evalserve_service.metrics.registry import METRICS
from evalserve_service.metrics.regression import Errors, MedianError
from evalserve_service.metrics.sample import Sample, units_by_class
from evalserve_service.metrics.thresholds import ThresholdTable

# 0/0 is how a measure says that it is undefined, so NumPy need not warn of it.
quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class Estimate:
    value: float | None
    interval: Interval | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Options:
    max_fpr: float | None = None
    wald_auc: bool = False
    keep_order: bool = False  # needed to resample, or to pair with another model


def metrics_for(task: Task, has_scores: bool, is_probability: bool, max_fpr: float | None = None) -> list[str]:
    given = {"labels": True, "values": True, "scores": has_scores, "probabilities": has_scores and is_probability}
    return [
        name
        for name, entry in METRICS.items()
        if task in entry.tasks and given[entry.needs] and (max_fpr or name not in PARTIAL_AREAS)
    ]


class Measures:
    def __init__(self, truth: Truth, output: Output, options: Options | None = None) -> None:
        if truth.weights is not None and truth.weights.any() and not truth.weights.all():
            rows = np.flatnonzero(truth.weights)
            truth, output = truth.take(rows), output.take(rows)
        self.truth, self.output, self.options = truth, output, options or Options()
        self.names = metrics_for(truth.task, output.scores is not None, output.is_probability, self.options.max_fpr)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.truth)

    @cached_property
    def fewest_units(self) -> float:
        return min(units_by_class(self.truth, self.sample).values())

    @cached_property
    def positive(self) -> Bools:
        return np.asarray(self.truth.values == 1)

    @cached_property
    def scores(self) -> Floats:
        return np.asarray(self.output.scores, np.float64, order="C")

    @property
    def threshold(self) -> float | None:
        """The cut that decides the classes, if one does."""
        if self.truth.task != "binary" or self.output.predictions is not None:
            return None
        threshold = self.output.threshold
        return default_threshold(self.output.is_probability) if threshold is None else threshold

    @cached_property
    def predicted(self) -> Ints:
        if self.output.predictions is not None:
            return self.output.predictions
        return self.scores.argmax(1) if self.threshold is None else (self.scores >= self.threshold).view(np.uint8)

    @cached_property
    def tables(self) -> list[ThresholdTable]:
        """None without scores, one in a binary task, else one per class."""
        if self.output.scores is None:
            return []
        if self.truth.task == "binary":
            return [ThresholdTable.of(self.scores, self.positive, self.sample, self.options.keep_order)]
        return [
            ThresholdTable.of(np.ascontiguousarray(column), self.truth.values == code, self.sample, keep_order=True)
            for code, column in enumerate(self.scores.T)
        ]

    @property
    def confusion(self) -> Floats | None:
        return None if self.truth.task == "regression" else self.counts.counts * self.sample.scale

    @cached_property
    def counts(self) -> Confusion:
        return Confusion(self.sample, self.truth.task, self.truth.values, self.predicted, self.truth.n_classes)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.sample, self.positive, self.tables[0], self.options.max_fpr, self.options.wald_auc)

    @cached_property
    def _class_ranking(self) -> ClassRanking:
        return ClassRanking(self.sample, self.truth.values, self.tables)

    @cached_property
    def _losses(self) -> MeanLosses:
        return MeanLosses(self.sample, self.truth.task, probability_losses(self.truth.values, self.scores))

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration(self.sample, self.positive, self.scores)

    @cached_property
    def residuals(self) -> Floats:
        return np.asarray(np.subtract(self.predicted, self.truth.values, dtype=np.float64))

    @cached_property
    def _errors(self) -> Errors:
        return Errors(self.sample, np.asarray(self.truth.values, np.float64), self.residuals)

    @cached_property
    def _median(self) -> MedianError:
        return MedianError(self.sample, self.residuals)

    def family(self, name: str) -> Family:
        entry = METRICS[name]
        if not entry.has_interval:
            return Gaps(self.sample, self.tables[0])
        match entry.needs:
            case "labels":
                return self.counts
            case "scores":
                return self.ranking if self.truth.task == "binary" else self._class_ranking
            case "probabilities":
                return self._calibration if name in Calibration.names else self._losses
            case "values":
                return self._median if name in MedianError.names else self._errors

    @quietly
    def checked(self, name: str) -> Estimate:
        if not self.sample.total > 0:
            return Estimate(None, reason="The weights of these rows do not sum above 0.")
        family = self.family(name)
        value, (low, high) = family.value(name), family.bounds(name)
        if not math.isfinite(value):
            return Estimate(None, reason=METRICS[name].undefined)
        if not low - 1e-9 <= value <= high + 1e-9:
            cause = "Negative weights" if self.sample.has_negative_weights else "Probabilities that do not sum to 1"
            return Estimate(None, reason=f"{cause} push this measure out of its range.")
        return Estimate(float(min(max(value, low), high)))

    def value(self, name: str) -> float | None:
        return self.checked(name).value

    def values(self) -> dict[str, float | None]:
        return {name: self.checked(name).value for name in self.names}

    @quietly
    def estimate(self, name: str, confidence: float, resampled: Floats | None = None) -> Estimate:
        """The interval comes from the resampled values where they give one, and else from the closed form."""
        checked = self.checked(name)
        if (value := checked.value) is None:
            return checked
        family = self.family(name)
        try:
            interval = None if resampled is None else percentile_interval(resampled, confidence, self.fewest_units)
            interval = interval or family.interval(name, confidence)
            if not math.isfinite(interval.low + interval.high + (interval.std_error or 0)):
                raise NoInterval(TOO_FEW)
        except NoInterval as refusal:
            return Estimate(value, reason=str(refusal))
        low, high = family.bounds(name)
        low, high = max(low, min(interval.low * family.caution(name), value)), min(high, max(interval.high, value))
        return Estimate(value, Interval(float(low), float(high), interval.method, interval.std_error))

    def resample(self, weights: Floats) -> dict[str, Floats]:
        families = dict.fromkeys(self.family(name) for name in self.names)
        return {name: values for family in families for name, values in family.resample(weights).items()}

    def per_class(self) -> Iterator["Measures"]:
        """Each class against the rest, on the tables that are already sorted."""
        for code in range(self.truth.n_classes):
            truth = replace(self.truth, task="binary", n_classes=2, values=(self.truth.values == code).view(np.uint8))
            scores = self.scores[:, code] if self.tables else None
            output = replace(self.output, scores=scores, predictions=(self.predicted == code).view(np.uint8))
            one = Measures(truth, output, self.options)
            one.sample, one.tables = self.sample, self.tables[code : code + 1]
            yield one

    @quietly
    def at_prevalence(self, prevalence: float) -> "Measures":
        """The same rows, reweighted to this share of positives. Needs `keep_order`."""
        shifted = Measures(self.truth, self.output, self.options)
        shifted.sample = self.sample.with_shares(self.truth.values, np.array([1 - prevalence, prevalence]))
        shifted.tables = [table.reweighted(shifted.sample.weigh(np.ones(self.sample.n))) for table in self.tables]
        return shifted
