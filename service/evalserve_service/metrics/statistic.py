"""A metric computed on one model's rows. Each kind of metric is a subclass of `Statistic`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.intervals import (
    TOO_FEW,
    Bounds,
    Interval,
    NoInterval,
    is_flat,
    no_spread,
    on_open_scale,
)
from evalserve_service.metrics.sample import Sample, Spread

Shared = TypeVar("Shared")


class Resamples:
    """A batch of bootstrap resamples, as `weights` of shape (resamples, n)."""

    def __init__(self, weights: Floats) -> None:
        self.weights = weights
        self._done: dict[Hashable, Any] = {}

    def once(self, compute: Callable[[Floats], Shared]) -> Shared:
        """`compute(weights)`, kept for the other metrics that need it."""
        if compute not in self._done:
            self._done[compute] = compute(self.weights)
        return cast(Shared, self._done[compute])


class Statistic(ABC):
    """`value` is NaN where the metric is undefined.

    The predictions cache their statistics, so a statistic keeps arrays and never the predictions themselves: a cycle
    would hold on to the memory until the garbage collector runs.
    """

    value: float

    @abstractmethod
    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        """Within the metric's range, `bounds`. Raises `NoInterval` with the reason if there is none."""

    @abstractmethod
    def resample(self, resamples: Resamples) -> Floats:
        """The value in each resample."""

    @property
    def caution(self) -> float:
        """The factor that lowers an interval's lower end for what the rows at hand cannot show."""
        return 1.0


class Smooth(Statistic):
    """A statistic whose interval and paired test come from each row's influence (the delta method; Hampel 1974)."""

    sample: Sample
    method = "delta"

    @abstractmethod
    def contributions(self) -> Floats:
        """Each row's weight times its influence, with the small-sample correction. Shape (n,)."""

    @property
    def limiting_units(self) -> float:
        """The number of independent rows or groups that bounds what can be known."""
        return self.sample.effective_units

    @property
    def unseen_variance(self) -> float:
        """What a paired test adds to its variance, so that two models that rarely disagree claim no certainty."""
        return 0.0

    def spread(self) -> Spread:
        return self.sample.spread(self.contributions())

    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        value, spread = self.value, self.spread()
        if math.isnan(spread.std_error):
            raise NoInterval(TOO_FEW)
        if is_flat(value, spread) or min(abs(value - end) for end in bounds) <= 1e-13 * abs(value):
            return no_spread(value, bounds, self.limiting_units, confidence)
        return on_open_scale(value, spread, bounds, confidence, self.method)


class Additive(Smooth):
    """A function of sums over the rows. The sums of a table's parts add up to those of the whole."""

    @abstractmethod
    def partial_sums(self) -> Floats: ...

    @abstractmethod
    def from_sums(self, sums: Floats) -> Any:
        """The value for these sums, or the values for a stack of them along a first axis."""


class Rescaled(Smooth):
    """`offset + slope * base` for a positive slope, with the interval that `base` has in its range `base_bounds`."""

    def __init__(self, base: Smooth, base_bounds: Bounds, offset: float, slope: float) -> None:
        self.base, self.base_bounds, self.offset, self.slope = base, base_bounds, offset, slope
        self.sample, self.value = base.sample, offset + slope * base.value

    def contributions(self) -> Floats:
        return self.slope * self.base.contributions()

    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        found = self.base.interval(self.base_bounds, confidence)
        low, high = (self.offset + self.slope * end for end in (found.low, found.high))
        return Interval(low, high, found.method, found.std_error and self.slope * found.std_error)

    def resample(self, resamples: Resamples) -> Floats:
        return self.offset + self.slope * self.base.resample(resamples)
