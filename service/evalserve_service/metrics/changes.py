"""Whether a run differs from the reference runs by more than they do among themselves.

The runs follow a random-effects model: each has its sampling error, and the days differ by a variance that is estimated
as Paule and Mandel (1982) do. A new run is set against its prediction interval (Higgins, Thompson and Spiegelhalter
2009) on a control chart with a runs rule (Shewhart 1931; Klein 2000): one point far out, or two in a row less far.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import optimize, special

from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.intervals import Bounds

FEWEST_RUNS = 3
# Each rule's chance to fire, in each direction, on one run of a steady model. Over 30 runs the two rules make 3%,
# which leaves room below 5% for days that are not quite normal.
_FALSE_ALARM = 0.015 / 30
_CORRELATIONS = np.arange(10) / 10
_CAUTION = 3  # the power of the mean over the correlations; set by simulation, as is the prior
_PRIOR = np.array([0.55, *[0.05] * 9])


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
def limits(n_runs: int) -> tuple[float, float]:
    """In standard deviations: for one point, and for two in a row, which share the reference's errors."""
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

    alone = float(special.stdtrit(n_runs - 1, 1 - _FALSE_ALARM))
    return alone, float(optimize.brentq(lambda limit: both_beyond(limit) - _FALSE_ALARM, 0, alone, xtol=1e-3))


def _under_correlations(scores: Floats) -> tuple[Floats, Floats]:
    """For runs that follow each other as an AR(1) series does, at each of `_CORRELATIONS`: its posterior chance, and
    how many times as far from their mean a later run then lies as it would if they were independent."""
    n, rho = len(scores), _CORRELATIONS[:, None]
    # Prais and Winsten's (1954) transform makes the runs independent, with the variance of one run.
    values, ones = (
        np.hstack([np.full_like(rho, each[0]), (each[1:] - rho * each[:-1]) / np.sqrt(1 - rho**2)])
        for each in (scores, np.ones(n))
    )
    information = (ones**2).sum(1)
    means = (values * ones).sum(1) / information
    squares = ((values - means[:, None] * ones) ** 2).sum(1)
    if not squares[0] > 1e-18:
        return np.asarray(_CORRELATIONS == 0, float), np.ones(len(rho))
    chances = special.softmax(
        np.log(_PRIOR) - ((n - 1) * np.log(squares * (1 - _CORRELATIONS**2)) + np.log(information)) / 2
    )
    variances = squares * (1 + 1 / information)
    return chances, np.sqrt(variances / variances[0])


def limits_for(scores: Floats) -> tuple[float, float]:
    """As `limits`, averaged over how much these reference runs may follow each other. Such runs vary too little among
    themselves, and two in a row tell less."""
    (alone, in_a_row), (chances, factors) = limits(len(scores)), _under_correlations(scores)
    each = np.maximum(factors, 1) * [np.full(len(factors), alone), in_a_row + _CORRELATIONS * (alone - in_a_row)]
    alone, in_a_row = (each**_CAUTION @ chances) ** (1 / _CAUTION)
    return float(alone), float(in_a_row)


@dataclass(frozen=True)
class Usual:
    """What the reference runs show."""

    alone: float  # the limits, in standard deviations
    in_a_row: float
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
        between = optimize.brentq(excess, 0, most, xtol=1e-9 * most) if most and excess(0) > 0 else 0.0
        weights = 1 / (within + between)
        mean = float(np.average(values, weights=weights))
        alone, in_a_row = limits_for((values - mean) * np.sqrt(weights))
        return cls(alone, in_a_row, mean, 1 / weights.sum(), between, float(np.median(within)))

    def spread(self, point: Point) -> float:
        """Runs with much sampling error hide how the days differ, so a larger run counts as no surer than they were."""
        return math.sqrt(self.between + max(point.std_error**2, self.within) + self.variance_of_mean)

    def band(self, point: Point) -> Bounds:
        reach = self.alone * self.spread(point)
        return self.mean - reach, self.mean + reach

    def shift(self, point: Point, before: Point | None) -> int:
        """1 for a rise, -1 for a fall, and 0 for neither. `before` is the last point, unless that was a reference."""
        now, then = ((each.value - self.mean) / self.spread(each) if each else 0.0 for each in (point, before))
        sign = 1 if now > 0 else -1
        return sign if sign * now > self.alone or min(sign * now, sign * then) > self.in_a_row else 0
