"""What a set of measures that share their work must offer."""

import math
from abc import ABC, abstractmethod

from evalserve_service.metrics.inputs import Floats, Task
from evalserve_service.metrics.intervals import (
    TOO_FEW,
    Bounds,
    Interval,
    NoInterval,
    is_flat,
    no_spread,
    on_open_scale,
)
from evalserve_service.metrics.registry import METRICS
from evalserve_service.metrics.sample import Sample, Spread


class Family(ABC):
    """Undefined values are NaN here; `Measures` turns them into null with a reason."""

    names: tuple[str, ...]

    def __init__(self, sample: Sample, task: Task) -> None:
        self.sample = sample
        self.task = task

    @abstractmethod
    def value(self, name: str) -> float: ...

    @abstractmethod
    def interval(self, name: str, confidence: float) -> Interval: ...

    @abstractmethod
    def resample(self, weights: Floats) -> dict[str, Floats]:
        """The values that have intervals, under each row of `weights`."""

    def bounds(self, name: str) -> Bounds:
        return METRICS[name].bounds(self.task)

    def caution(self, name: str) -> float:
        """The factor that lowers an interval's lower end for what the rows at hand cannot show."""
        return 1.0


class SmoothFamily(Family):
    """Measures whose intervals come from each row's influence (the delta method; Hampel 1974)."""

    @abstractmethod
    def contributions(self, name: str) -> Floats:
        """Each row's weight times its influence, with the small-sample correction."""

    @property
    def limiting_units(self) -> float:
        """The number of units that bounds what can be known."""
        return self.sample.effective_units

    def spread(self, name: str) -> Spread:
        return self.sample.spread(self.contributions(name))

    def interval(self, name: str, confidence: float) -> Interval:
        return self.delta_interval(name, confidence, "delta")

    def delta_interval(self, name: str, confidence: float, method: str) -> Interval:
        value, spread, bounds = self.value(name), self.spread(name), self.bounds(name)
        if math.isnan(spread.std_error):
            raise NoInterval(TOO_FEW)
        if is_flat(value, spread) or min(abs(value - end) for end in bounds) <= 1e-13 * abs(value):
            return no_spread(value, bounds, self.limiting_units, confidence)
        return on_open_scale(value, spread, bounds, confidence, method)
