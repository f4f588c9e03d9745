"""A model called at the threshold that a rule picks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalserve_service.evaluation.report import Detail, as_metric, without_interval
from evalserve_service.metrics.bootstrap import resample
from evalserve_service.metrics.inputs import Bools, Floats, Output
from evalserve_service.metrics.measures import Measures
from evalserve_service.metrics.operating import Chooser, Rule, matrix_measures
from evalserve_service.schemas.results import Metric

_NEEDS_BOOTSTRAP = "The threshold was chosen on these rows, so only bootstrap gives an interval that covers."
# The resamples lie above the estimate by their optimism (Efron 1983). The estimate lies above the truth by its own,
# which in simulation is up to twice as large.
_OPTIMISM_FACTOR = 3


@dataclass(frozen=True)
class Cut:
    rule: Rule
    threshold: float
    measures: Measures
    detail: Detail
    matrices: Floats | None  # the confusion matrix in each resample
    beyond: Floats | None  # the matrix past the last score, if the rows are too few to rule out a threshold there
    prevalence: float | None = None

    @cached_property
    def resampled(self) -> dict[str, Floats]:
        return {} if self.matrices is None else matrix_measures(self.matrices, self.prevalence)

    def at_prevalence(self, prevalence: float) -> "Cut":
        return replace(self, measures=self.measures.at_prevalence(prevalence), prevalence=prevalence)

    def metric(self, name: str) -> Metric:
        if self.matrices is None:
            return without_interval(self.measures.checked(name), self.detail.no_intervals or _NEEDS_BOOTSTRAP)
        metric = as_metric(self.measures.estimate(name, self.detail.confidence, self.resampled[name]))
        if metric.ci and metric.ci_method == "bootstrap_percentile" and self.rule.picks_the_luckiest:
            low, high = metric.ci
            optimism = _OPTIMISM_FACTOR * (
                float(np.nanmean(self.resampled[name].clip(low, high))) - (metric.value or 0)
            )
            end = np.clip((low if optimism > 0 else high) - optimism, *self.measures.counts.bounds(name))
            _stretch(metric, float(end), "bootstrap_optimism")
        if self.beyond is not None:
            # Resamples also hold the floor with too few errors to show their spread, which the closed form does.
            at_fixed_cut = as_metric(self.measures.estimate(name, self.detail.confidence)).ci or ()
            for end in (matrix_measures(self.beyond, self.prevalence)[name], *at_fixed_cut):
                _stretch(metric, float(end), "bootstrap_open_ended")
        return metric

    def metrics(self) -> dict[str, Metric]:
        return {name: self.metric(name) for name in self.measures.names}


def _stretch(metric: Metric, end: float, method: str) -> None:
    if metric.ci and np.isfinite(end) and not metric.ci[0] - 1e-12 <= end <= metric.ci[1] + 1e-12:
        metric.ci, metric.ci_method = [min(metric.ci[0], end), max(metric.ci[1], end)], method


def choose_cut(
    measures: Measures, rule: Rule, detail: Detail, prevalence: float | None, within: Bools | None = None
) -> Cut | None:
    """The threshold is chosen on all rows, as one model has one; it is measured on those `within`."""
    if not measures.tables:
        return None
    chooser = Chooser(measures, detail.confidence, prevalence)
    if (point := chooser.choose(rule)) is None:
        return None
    threshold = float(chooser.table.thresholds_at(np.array([point]))[0])
    truth, output = measures.truth, Output(predictions=(measures.scores >= threshold).view(np.uint8))
    if within is not None:
        truth, output = truth.take(np.flatnonzero(within)), output.take(np.flatnonzero(within))
    called, matrices, beyond = Measures(truth, output), None, None
    if detail.resamples and not detail.no_intervals:
        matrices = resample(
            measures.sample, lambda w: {rule: chooser.resample(rule, w, within)}, detail.resamples, detail.seed
        )[rule]
    if chooser.may_lie_beyond(rule, point):
        flags_all = rule.rule == "recall_at_least"
        beyond = np.outer(called.counts.margins.actual, [not flags_all, flags_all])
    return Cut(rule, threshold, called, detail, matrices, beyond)
