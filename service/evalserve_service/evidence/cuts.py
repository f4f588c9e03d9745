"""Evidence on an operating point: a model at the threshold that a rule picks, chosen anew in each resample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np

from evalserve_service.evidence.evidence import Evidence, Inference
from evalserve_service.evidence.selection import Selection
from evalserve_service.evidence.thresholds import RESAMPLED_OPTIMISM, ChosenThreshold, at_prevalence
from evalserve_service.schemas.results import Metric
from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.statistics.bootstrap import percentile_interval, resample
from evalserve_service.statistics.estimates import Estimate, bounds_of, estimate, point_estimate, quietly, statistic_of
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.paired import Difference, compare, range_of_difference, untested
from evalserve_service.statistics.scope import Scope
from evalserve_service.statistics.unpaired import correlation_of_resamples
from evalserve_service.statistics.unseen_differences import with_unseen_rows
from evalserve_service.tasks.classes.predictions import BinaryPredictions

_NEEDS_BOOTSTRAP = "The threshold was chosen on these rows, so only bootstrap gives a valid confidence interval."
_OPEN_ENDED = (
    "There are too few rows to estimate this threshold, so the interval of the difference is built from each model's "
    "own interval."
)
_NO_SPREAD = "All bootstrap resamples give the same value, or too many of them have no value."


@dataclass
class Cut(Evidence):
    chosen: ChosenThreshold
    called: BinaryPredictions
    selection: Selection
    inference: Inference
    resampled: Callable[[int], Floats]  # the confusion matrix in each of so many resamples
    beyond: Floats | None  # the matrix past the last score, if the rows are too few to rule out a threshold there
    is_of_slice: bool
    prevalence: float | None = None

    @property
    def predictions(self) -> BinaryPredictions:
        return self.called

    def matrices(self) -> Floats:
        return self.resampled(self.inference.resamples)

    def at_prevalence(self, prevalence: float) -> "Cut":
        whole = self.chosen.whole if self.is_of_slice else None
        return replace(self, called=self.called.at_prevalence(prevalence, whole), prevalence=prevalence)

    @quietly
    def _values_of(self, matrices: Floats, name: str) -> Floats:
        factors = self.called.sample.factors if self.is_of_slice else None
        moved = at_prevalence(matrices, self.prevalence) if factors is None else matrices * factors[:, None]
        return np.asarray(statistic_of(self.called, name).from_sums(moved))

    def metric(self, name: str) -> Metric:
        inference = self.inference
        if not inference.resamples:
            found = point_estimate(self.called, name)
            return Metric(value=found.value, reason=found.reason or _NEEDS_BOOTSTRAP)
        resampled = self._values_of(self.matrices(), name)
        metric = inference.metric(estimate(self.called, name, inference.level, resampled))
        self._allow_for_luck(metric, resampled, bounds_of(self.called, name))
        if self.beyond is not None:
            # Resamples also hold the floor with too few errors to show their spread, which the closed form does.
            at_fixed_cut = inference.metric(estimate(self.called, name, inference.level)).ci or ()
            for end in (self._values_of(self.beyond, name), *at_fixed_cut):
                _stretch(metric, float(end), "bootstrap_open_ended")
        return metric

    def correlation(self, other: Self, name: str) -> float:
        """Slices share the threshold, and with it the noise of its choice."""
        return correlation_of_resamples(
            self._values_of(self.matrices(), name), other._values_of(other.matrices(), name)
        )

    def objective(self) -> Metric | None:
        rule, inference = self.chosen.rule, self.inference
        objective = partial(
            rule.objective, prevalence=inference.options.prevalence, tested_share=inference.tested_share
        )
        if (found := objective(self.called.counts)) is None:
            return None
        value = float(found)
        if not inference.resamples:
            return Metric(value=value, reason=_NEEDS_BOOTSTRAP)
        resampled = np.asarray(objective(self.matrices() * self.called.sample.scale))
        interval = percentile_interval(resampled, inference.level, self.called.fewest_units)
        metric = inference.metric(Estimate(value, interval and interval.reaching(value), _NO_SPREAD))
        self._allow_for_luck(metric, resampled, rule.objective_bounds)
        return metric

    def _allow_for_luck(self, metric: Metric, resampled: Floats, bounds: Bounds) -> None:
        if metric.ci and metric.ci_method == "bootstrap_percentile" and self.chosen.rule.picks_the_luckiest:
            low, high = metric.ci
            optimism = RESAMPLED_OPTIMISM * (float(np.nanmean(resampled.clip(low, high))) - (metric.value or 0))
            _stretch(metric, float(np.clip((low if optimism > 0 else high) - optimism, *bounds)), "bootstrap_optimism")

    def minus(self, other: Self, name: str, for_gate: bool = False) -> Difference:
        inference = self.inference.paired_with(other.inference)
        if not inference.resamples:
            return untested(self.called, other.called, name, "paired_bootstrap", _NEEDS_BOOTSTRAP)
        with np.errstate(invalid="ignore"):
            gaps = self._values_of(self.matrices(), name) - other._values_of(other.matrices(), name)
        found = inference.difference(compare(self.called, other.called, name, inference.level, gaps))
        if for_gate:
            found = with_unseen_rows(found, self.called, other.called, name, inference.level)
        if found.ci == (0, 0) or (self.beyond is None and other.beyond is None):
            return found
        ci = range_of_difference(self.metric(name).ci, other.metric(name).ci)
        return Difference(found.value, found.test, ci, reason=_OPEN_ENDED)


def _stretch(metric: Metric, end: float, method: str) -> None:
    if metric.ci and np.isfinite(end) and not metric.ci[0] - 1e-12 <= end <= metric.ci[1] + 1e-12:
        metric.ci, metric.ci_method = [min(metric.ci[0], end), max(metric.ci[1], end)], method


def cut_at(
    chosen: ChosenThreshold, selection: Selection, inference: Inference, within: Bools | None, scope: Scope
) -> Cut:
    """The threshold is chosen on all rows, as a model has only one. The evidence is of those `within`, in `scope`."""
    whole, rule = chosen.whole, chosen.rule
    truth, output = whole.truth, replace(chosen.applied_to(whole.output), scores=None, score_type=None)
    if within is not None:
        truth, output = truth.take(np.flatnonzero(within), scope), output.take(np.flatnonzero(within))
    called, beyond = BinaryPredictions(truth, output), None

    @cache
    def matrices(count: int) -> Floats:
        def compute(weights: Floats) -> dict[None, Floats]:
            return {None: chosen.chooser.resample(rule, weights, within)}

        return resample(whole.sample, compute, count, inference.options.seed)[None]

    if chosen.may_lie_beyond:
        flags_all = rule.rule == "recall_at_least"
        beyond = np.outer(called.confusion.margins.actual, [not flags_all, flags_all])
    return Cut(chosen, called, selection, inference, matrices, beyond, within is not None)
