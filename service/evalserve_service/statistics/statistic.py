"""A metric computed on one model's rows. Each kind of metric is a subclass of `Statistic`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar, cast

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import (
    TOO_FEW,
    Bounds,
    Interval,
    NoInterval,
    is_flat,
    no_spread,
    on_open_scale,
)
from evalserve_service.statistics.sample import Sample, Spread
from evalserve_service.statistics.scope import Scope
from evalserve_service.statistics.unseen import ends_with_unseen, tail_stretch

Shared = TypeVar("Shared")

# The variance's relative error is the root of kurtosis / n, so a limit that grows as the root of n lets through any
# finite kurtosis in the end. The constants were chosen so that normal, Laplace and Poisson errors are rarely warned of.
_MOST_KURTOSIS = 50
_ENOUGH_CARRIERS = 50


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

    @property
    def bias(self) -> float:
        """How much too high so few rows are expected to make the value."""
        return 0.0

    @abstractmethod
    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        """Within the metric's range, `bounds`. Raises `NoInterval` with the reason if there is none."""

    @abstractmethod
    def resample(self, resamples: Resamples) -> Floats:
        """The value in each resample."""

    @abstractmethod
    def pulls(self) -> Floats:
        """How each row pulls the value up or down, in any unit. Shape (n,)."""

    def widened(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        """A closed-form or a bootstrap interval, with room for what neither rows nor resamples can show."""
        if not interval.method.startswith("bootstrap"):
            return interval
        closed = self.interval(bounds, confidence)
        return interval.reaching(closed.low, closed.high)

    def for_gate(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        """An interval that is given to equal other tools' may miss too often on one side, which a gate must not."""
        return interval

    @property
    def has_heavy_tails(self) -> bool:
        """Whether so few rows carry the variance that no interval from them can be trusted."""
        return False


class Smooth(Statistic):
    """A statistic whose interval and paired test come from each row's influence (the delta method; Hampel 1974)."""

    sample: Sample
    scope: Scope  # its own
    method = "delta"
    usual_tails = 1.0  # how many times longer than a mean's its tails are by nature
    _spread: Spread | None = None

    @abstractmethod
    def contributions(self) -> Floats:
        """Each row's weight times its influence, with the small-sample correction. Shape (n,)."""

    def pulls(self) -> Floats:
        return self.contributions()

    @property
    def limiting_units(self) -> float:
        """The number of independent rows or groups that bounds what can be known."""
        return self.sample.effective_units

    @property
    def unseen_variance(self) -> float:
        """What a paired test adds to its variance, so that two models that rarely disagree claim no certainty."""
        return 0.0

    def spread(self) -> Spread:
        self._spread = self._spread or self.sample.spread(self.scope, self.contributions)
        return self._spread

    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        value, spread = self.value, self.spread()
        if math.isnan(spread.std_error):
            raise NoInterval(TOO_FEW)
        if not (is_flat(value, spread) or min(abs(value - end) for end in bounds) <= 1e-13 * abs(value)):
            return on_open_scale(value, replace(spread, degrees=self.degrees), bounds, confidence, self.method)
        if bounds[1] - bounds[0] == math.inf:
            raise NoInterval("All rows give the same value, so its spread cannot be estimated.")
        return no_spread(value, self.unseen_distances(bounds), min(self.limiting_units, self.units_at_risk), confidence)

    def row_range(self, bounds: Bounds) -> Bounds:
        """The values that the metric could have on one unseen row."""
        return bounds

    def group_range(self, bounds: Bounds) -> Bounds:
        """The same for a whole unseen group. A model of scores is taken to do no worse there than chance."""
        return bounds

    def class_range(self, bounds: Bounds) -> Bounds:
        """The same for an unseen class, in a mean over the classes."""
        return self.group_range(bounds)

    def unseen_distances(self, bounds: Bounds) -> Bounds:
        """How far below and above the value an unseen unit may lie: as far as the ranges allow, and as the farthest
        one that was seen. Where nothing is known of a row, the tail is taken to go on beyond that."""
        spread, sample, units, found = self.spread(), self.sample, self.units_at_risk, []
        groups = bounds if sample.groups is None else self.group_range(bounds)
        for sign, row, group, pull in zip((-1, 1), self.row_range(bounds), groups, spread.pulls, strict=True):
            seen = sign * pull * units * (1 if math.isfinite(row) else tail_stretch(spread, sample.n_units))
            known = sign * (row - self.value) * sample.units_per_row, sign * (group - self.value)
            found.append(sign * max(filter(math.isfinite, (0, seen, *known))))
        return found[0], found[1]

    def unseen_ends(self, bounds: Bounds, confidence: float) -> Bounds:
        (down, up), units = self.unseen_distances(bounds), self.units_at_risk
        low, high = ends_with_unseen(self.value, self.spread(), (down, up), units, confidence)
        # Near the top of its range a metric has no long tail upward, which the usual interval would miss.
        is_near_top = up < -down and math.isfinite(bounds[1])
        return low, no_spread(self.value, (down, up), units, confidence).high if is_near_top else high

    def unseen_gaps(self, bounds: Bounds) -> Bounds:
        """How far the model may fall behind another on an unseen unit, and get ahead. Where a loss has no limit, by two
        standard deviations of a unit's own."""
        usual = 2 * self.spread().std_error * math.sqrt(self.units_at_risk)
        (down, up), (low, high) = self.unseen_distances(bounds), self.row_range(bounds)
        return down if math.isfinite(low) else -usual, up if math.isfinite(high) else usual

    @property
    def degrees(self) -> float:
        return self.limiting_units - 1

    @property
    def units_at_risk(self) -> float:
        """One unseen unit in this many can take the metric across that share of its range."""
        return self.limiting_units

    def widened(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        if interval.std_error is not None:
            interval = interval.reaching(*self.unseen_ends(bounds, confidence))
        return interval.reaching(interval.low * (1 - bias / self.value)) if (bias := self.bias) else interval

    @property
    def has_heavy_tails(self) -> bool:
        units, carriers = self.sample.n_units, self.spread().carriers
        return carriers < _ENOUGH_CARRIERS and units / carriers > self.usual_tails * max(
            _MOST_KURTOSIS, 4 * math.sqrt(units)
        )


class Additive(Smooth):
    """A function of sums over the rows."""

    @abstractmethod
    def from_sums(self, sums: Floats) -> Any:
        """The value for these sums, or the values for a stack of them along a first axis."""


class Rescaled(Smooth):
    """`offset + slope * base` for a positive slope, with the interval that `base` has in its range `base_bounds`."""

    def __init__(self, base: Smooth, base_bounds: Bounds, offset: float, slope: float) -> None:
        self.base, self.base_bounds, self.offset, self.slope = base, base_bounds, offset, slope
        self.sample, self.scope, self.value = base.sample, base.scope.of("rescaled"), offset + slope * base.value

    def contributions(self) -> Floats:
        return self.slope * self.base.contributions()

    @property
    def units_at_risk(self) -> float:
        return self.base.units_at_risk

    def unseen_gaps(self, bounds: Bounds) -> Bounds:
        down, up = self.base.unseen_gaps(self.base_bounds)
        return self.slope * down, self.slope * up

    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        return _mapped(self.base.interval(self.base_bounds, confidence), self.offset, self.slope)

    def widened(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        of_base = _mapped(interval, -self.offset / self.slope, 1 / self.slope)
        return _mapped(self.base.widened(of_base, self.base_bounds, confidence), self.offset, self.slope)

    def for_gate(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        of_base = _mapped(interval, -self.offset / self.slope, 1 / self.slope)
        return _mapped(self.base.for_gate(of_base, self.base_bounds, confidence), self.offset, self.slope)

    def resample(self, resamples: Resamples) -> Floats:
        return self.offset + self.slope * self.base.resample(resamples)


def _mapped(interval: Interval, offset: float, slope: float) -> Interval:
    low, high = offset + slope * interval.low, offset + slope * interval.high
    return Interval(low, high, interval.method, interval.std_error and slope * interval.std_error)
