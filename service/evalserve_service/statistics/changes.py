"""Whether a run differs from the reference runs by more than they do among themselves.

The runs follow a random-effects model: each has its sampling error, and the days differ by a variance that is estimated
as Paule and Mandel (1982) do. A new run is set against its prediction interval (Higgins, Thompson and Spiegelhalter
2009) on a control chart with a runs rule (Shewhart 1931): one point far out, or the last few less far.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import scipy
from scipy import special

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds

FEWEST_RUNS = 3
# Each rule's chance to fire, in each direction, on one run of a steady model. Over 30 runs the rules make under 2%,
# which leaves room below 5% for days that are not quite normal or independent.
_FALSE_ALARM_ALONE, _FALSE_ALARM_IN_A_ROW = 0.006 / 30, 0.012 / 30


class Limits(NamedTuple):
    """In standard deviations."""

    alone: float
    of_two: float  # for each of two in a row
    of_three: float  # for the mean of three


@dataclass(frozen=True)
class Scale:
    """Where a metric's spread depends less on its value, and is less skewed: the arcsine of the root, or the root."""

    bounds: Bounds

    def of(self, value: float) -> float:
        low, high = self.bounds
        value = min(max(value, low), high)
        if math.isfinite(high - low):
            return math.asin(math.sqrt((value - low) / (high - low)))
        return (
            math.sqrt(value - low) if math.isfinite(low) else -math.sqrt(high - value) if math.isfinite(high) else value
        )

    def back(self, scaled: float) -> float:
        low, high = self.bounds
        scaled = min(max(scaled, self.of(low)), self.of(high))
        if math.isfinite(high - low):
            return low + (high - low) * math.sin(scaled) ** 2
        return low + scaled**2 if math.isfinite(low) else high - scaled**2 if math.isfinite(high) else scaled

    def point(self, value: float, std_error: float | None, ci: Sequence[float] | None) -> "Point":
        if std_error:
            return Point(self.of(value), (self.of(value + std_error) - self.of(value - std_error)) / 2)
        return Point(self.of(value), (self.of(ci[1]) - self.of(ci[0])) / 4 if ci else 0.0)


@dataclass(frozen=True)
class Point:
    value: float
    std_error: float


@lru_cache(maxsize=1024)
def limits(n_runs: int) -> Limits:
    """For independent runs. Those in a row share the reference's errors."""
    shares = (np.arange(2000) + 0.5) / 2000
    # Small spreads cause the false alarms, so the grid is densest there.
    spreads, of_spread = (
        np.sqrt(2 * special.gammaincinv((n_runs - 1) / 2, shares**3) / (n_runs - 1)),
        3 * shares**2 / 2000,
    )
    nodes, of_node = special.roots_hermitenorm(24)
    shifts, widening = nodes[:, None] / math.sqrt(n_runs), math.sqrt(1 + 1 / n_runs)

    def both_beyond(limit: float) -> float:
        return float(of_node @ special.ndtr(shifts - limit * widening * spreads) ** 2 @ of_spread / of_node.sum())

    alone, of_mean = special.stdtrit(n_runs - 1, [1 - _FALSE_ALARM_ALONE, 1 - _FALSE_ALARM_IN_A_ROW]).tolist()
    of_two = scipy.optimize.brentq(lambda limit: both_beyond(limit) - _FALSE_ALARM_IN_A_ROW, 0, alone, xtol=1e-3)
    return Limits(alone, float(of_two), of_mean * math.sqrt(1 / 3 + 1 / n_runs) / widening)


def limits_for(scores: Floats) -> Limits:
    """As `limits`, but wider if these reference runs follow each other. Such runs vary too little among themselves,
    and several in a row tell less. The constants were set by simulation."""
    (alone, *in_a_row), n, squares = limits(len(scores)), len(scores), scores.var() * len(scores)
    correlation = 1 - (np.diff(scores) ** 2).sum() / squares / 2 if squares > 1e-18 else -1.0  # von Neumann (1941)
    by_chance = min(0.9 / math.sqrt(n), (n - 8) / 60)  # about its standard error; but few runs show too little of it
    excess = max(float(correlation) - by_chance, 0)
    widening = 1 + 88 / max(n, 20) * excess
    return Limits(alone * widening, *(each * max(widening, 1 + excess) for each in in_a_row))


@dataclass(frozen=True)
class Usual:
    """What the reference runs show."""

    limits: Limits
    mean: float
    variance_of_mean: float
    between: float  # the variance between the days
    within: float  # the typical sampling variance

    @classmethod
    def of(cls, points: Sequence[Point]) -> Self:
        values, within = np.array([each.value for each in points]), np.array([each.std_error for each in points]) ** 2
        within += (1e-12 * (np.abs(values).max() or 1)) ** 2  # rounding, where there is no other noise

        def excess(between: float) -> float:
            weights = 1 / (within + between)
            return float(weights @ (values - np.average(values, weights=weights)) ** 2 - (len(values) - 1))

        most = 2 * float(values.var(ddof=1))
        between = scipy.optimize.brentq(excess, 0, most, xtol=1e-9 * most) if most and excess(0) > 0 else 0.0
        weights = 1 / (within + between)
        mean = float(np.average(values, weights=weights))
        return cls(
            limits_for((values - mean) * np.sqrt(weights)), mean, 1 / weights.sum(), between, float(np.median(within))
        )

    def spread(self, point: Point) -> float:
        """Runs with much sampling error hide how the days differ, so a larger run counts as no surer than they were."""
        return math.sqrt(self.between + max(point.std_error**2, self.within) + self.variance_of_mean)

    def band(self, point: Point) -> Bounds:
        reach = self.limits.alone * self.spread(point)
        return self.mean - reach, self.mean + reach

    def shift(self, latest: Sequence[Point]) -> int:
        """Of the last of these points, which follow the reference: 1 for a rise, -1 for a fall, and 0 for neither."""
        scores, limits = [(each.value - self.mean) / self.spread(each) for each in latest[-3:]], self.limits
        sign = 1 if scores[-1] > 0 else -1
        # Capped, so that one bad day does not count against the next two.
        first, second, now = [0.0] * (3 - len(scores)) + [min(sign * each, limits.alone) for each in scores]
        is_lasting = min(second, now) > limits.of_two or (now > 1 and (first + second + now) / 3 > limits.of_three)
        return sign if now == limits.alone or is_lasting else 0
