"""The kind of metric that is a mean over the rows, or a function of several means."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from math import inf
from typing import Any

import numpy as np

from evalserve_service.statistics import summing
from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.sample import Sample, bessel
from evalserve_service.statistics.scope import Scope
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Additive, Resamples
from evalserve_service.statistics.unseen import ends_with_unseen

_STEP = 1e-20
_USUAL: dict[str, Any] = {"bounds": (0, inf), "direction": "lower", "test": "paired_delta", "merges": True}


class OfMeans(Additive):
    """`formula` takes the weighted mean of each of `terms`. It must also work on arrays of means, and on the complex
    steps that give its gradient (Squire and Trapp 1998): so it takes no absolute value, and compares real parts."""

    def __init__(self, sample: Sample, scope: Scope, terms: Sequence[Floats], formula: Callable[..., Any]) -> None:
        self.sample, self.scope, self.terms, self.formula = sample, scope, terms, formula
        self.means = sample.means(scope, terms)
        self.value = float(formula(*self.means))

    def from_sums(self, sums: Floats) -> Any:
        return self.formula(*(sums.T[1:] / sums.T[0]))

    @cached_property
    def _columns(self) -> Floats:
        return np.array([np.ones(self.sample.n), *self.terms])

    def resample(self, resamples: Resamples) -> Floats:
        return np.asarray(self.from_sums(summing.weighted_sums(self._columns, resamples.weights).T))

    def _slope(self, place: int) -> np.float64:
        nudged, step = self.means.astype(complex), _STEP * (abs(self.means[place]) or 1)
        nudged[place] += step * 1j
        return np.float64(self.formula(*nudged).imag / step)

    def contributions(self) -> Floats:
        total, factor = None, bessel(self.sample.effective_units) / self.sample.total
        for place, (term, mean) in enumerate(zip(self.terms, self.means, strict=True)):
            influence = term - mean
            influence *= self._slope(place) * factor
            total = influence if total is None else np.add(total, influence, out=total)
        return self.sample.weighed_in_place(np.asarray(total))

    def group_range(self, bounds: Bounds) -> Bounds:
        return (0, 1) if bounds == (-1, 1) else bounds  # a correlation

    def unseen_ends(self, bounds: Bounds, confidence: float) -> Bounds:
        """A function of one mean takes that mean's ends, so that the ends of rmse are the roots of those of mse."""
        if len(self.terms) > 1 or self.value == self.means[0]:
            return super().unseen_ends(bounds, confidence)
        (mean,), slope, spread = self.means, self._slope(0), self.spread()
        up = self.unseen_distances(bounds)[1] / slope
        of_mean = replace(spread, std_error=spread.std_error / slope)
        ends = ends_with_unseen(mean, of_mean, (-mean, up), self.units_at_risk, confidence)
        low, high = (float(self.formula(np.float64(max(end, 0)))) for end in ends)
        return low, high


def of_means(
    name: str,
    predictions: type[Predictions],
    definition: str,
    terms: Callable[..., Sequence[Floats]],
    formula: Callable[..., Any],
    **more: Any,
) -> MetricType:
    """A metric that is `formula` of the means of some per-row `terms`. By default it is a loss: from 0 upward."""

    @wraps(terms)
    def statistic(p: Predictions, *parameter: float) -> OfMeans:
        return OfMeans(p.sample, p.scope.of(name, *parameter), terms(p, *parameter), formula)

    return MetricType(name, predictions, definition, statistic, **_USUAL | more)


def loss(
    name: str, predictions: type[Predictions], definition: str, per_row: Callable[..., Floats], **more: Any
) -> MetricType:
    """The mean of a loss `per_row`, with the paired t test. A row's loss is NaN or infinite where it is undefined."""
    terms = wraps(per_row)(lambda *given: [per_row(*given)])
    return of_means(name, predictions, definition, terms, lambda mean: mean, test="paired_t", **more)


def merit(
    name: str, predictions: type[Predictions], definition: str, per_row: Callable[..., Floats], **more: Any
) -> MetricType:
    """As `loss`, but from 0 to 1, and higher is better."""
    return loss(name, predictions, definition, per_row, bounds=(0, 1), direction="higher", **more)
