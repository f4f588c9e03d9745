"""Evidence on a model at the threshold that a rule picks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from evalserve_service.evaluation.evidence import Evidence, Inference, as_metric, without_interval
from evalserve_service.evaluation.selection import Selection
from evalserve_service.metrics.arrays import Bools, Floats
from evalserve_service.metrics.bootstrap import resample
from evalserve_service.metrics.classes import BinaryPredictions
from evalserve_service.metrics.estimates import bounds_of, estimate, quietly, statistic_of
from evalserve_service.metrics.inputs import Output
from evalserve_service.metrics.operating import Chooser, Rule
from evalserve_service.metrics.paired import Difference, compare, range_of_difference, untested
from evalserve_service.schemas.results import Metric

_NEEDS_BOOTSTRAP = "The threshold was chosen on these rows, so only bootstrap gives an interval that covers."
_OPEN_ENDED = "The rows are too few to place this threshold, so the difference is bounded by the models' own intervals."
# The resamples lie above the estimate by their optimism (Efron 1983). The estimate lies above the truth by its own,
# which in simulation is up to twice as large.
_OPTIMISM_FACTOR = 3


@dataclass
class Cut(Evidence):
    rule: Rule
    threshold: float
    called: BinaryPredictions
    selection: Selection
    inference: Inference
    matrices: Callable[[], Floats]  # the confusion matrix in each resample, with the threshold chosen anew
    beyond: Floats | None  # the matrix past the last score, if the rows are too few to rule out a threshold there
    is_saturated: bool  # logits that it parts have the same probability, so `threshold` alone cannot repeat it
    prevalence: float | None = None

    @property
    def predictions(self) -> BinaryPredictions:
        return self.called

    def at_prevalence(self, prevalence: float) -> "Cut":
        return replace(self, called=self.called.at_prevalence(prevalence), prevalence=prevalence)

    @quietly
    def _values_of(self, matrices: Floats, name: str) -> Floats:
        if self.prevalence:
            matrices = matrices / matrices.sum(-1, keepdims=True) * [[1 - self.prevalence], [self.prevalence]]
        return np.asarray(statistic_of(self.called, name).from_sums(matrices))

    @property
    def _no_intervals(self) -> str | None:
        return self.inference.no_intervals or (None if self.inference.options.bootstrap else _NEEDS_BOOTSTRAP)

    def metric(self, name: str) -> Metric:
        if self._no_intervals:
            return without_interval(self.called, name, self._no_intervals)
        confidence, resampled = self.inference.options.confidence, self._values_of(self.matrices(), name)
        metric = as_metric(estimate(self.called, name, confidence, resampled))
        if metric.ci and metric.ci_method == "bootstrap_percentile" and self.rule.picks_the_luckiest:
            low, high = metric.ci
            optimism = _OPTIMISM_FACTOR * (float(np.nanmean(resampled.clip(low, high))) - (metric.value or 0))
            end = np.clip((low if optimism > 0 else high) - optimism, *bounds_of(self.called, name))
            _stretch(metric, float(end), "bootstrap_optimism")
        if self.beyond is not None:
            # Resamples also hold the floor with too few errors to show their spread, which the closed form does.
            at_fixed_cut = as_metric(estimate(self.called, name, confidence)).ci or ()
            for end in (self._values_of(self.beyond, name), *at_fixed_cut):
                _stretch(metric, float(end), "bootstrap_open_ended")
        return metric

    def minus(self, other: Self, name: str) -> Difference:
        if reason := self._no_intervals or other._no_intervals:
            return untested(self.called, other.called, name, "paired_bootstrap", reason)
        with np.errstate(invalid="ignore"):
            gaps = self._values_of(self.matrices(), name) - other._values_of(other.matrices(), name)
        found = compare(self.called, other.called, name, self.inference.options.confidence, gaps)
        if found.ci == (0, 0) or (self.beyond is None and other.beyond is None):
            return found
        ci = range_of_difference(self.metric(name).ci, other.metric(name).ci)
        return Difference(found.value, found.test, ci, reason=_OPEN_ENDED)


def _stretch(metric: Metric, end: float, method: str) -> None:
    if metric.ci and np.isfinite(end) and not metric.ci[0] - 1e-12 <= end <= metric.ci[1] + 1e-12:
        metric.ci, metric.ci_method = [min(metric.ci[0], end), max(metric.ci[1], end)], method


def choose_cut(
    whole: BinaryPredictions, rule: Rule, selection: Selection, inference: Inference, within: Bools | None
) -> Cut | None:
    """The threshold is chosen on the `whole` rows, as a model has only one. The evidence is of those `within`."""
    if whole.output.scores is None:
        return None
    options, ranking = inference.options, whole.ranking
    chooser = Chooser(ranking, options.confidence, options.prevalence)
    if (point := chooser.choose(rule)) is None:
        return None
    threshold, as_sent = (float(each.thresholds_at(np.array([point]))[0]) for each in (ranking.table, ranking.as_sent))
    is_called = whole.scores >= as_sent
    is_saturated = whole.has_logits and not np.array_equal(is_called, whole.probabilities >= threshold)
    truth, output = whole.truth, Output(predictions=is_called.view(np.uint8))
    if within is not None:
        truth, output = truth.take(np.flatnonzero(within)), output.take(np.flatnonzero(within))
    called, beyond, sample = BinaryPredictions(truth, output), None, whole.sample

    @cache
    def matrices() -> Floats:
        return resample(sample, lambda w: {rule: chooser.resample(rule, w, within)}, options.bootstrap, options.seed)[
            rule
        ]

    if chooser.may_lie_beyond(rule, point):
        flags_all = rule.rule == "recall_at_least"
        beyond = np.outer(called.confusion.margins.actual, [not flags_all, flags_all])
    return Cut(rule, threshold, called, selection, inference, matrices, beyond, is_saturated)
