"""Confidence intervals from an estimate and its standard error."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from evalserve_service.statistics.sample import Spread

Bounds = tuple[float, float]


class NoInterval(Exception):
    """Its message is the reason given to the caller."""


TOO_FEW = "There are too few independent rows or groups for an interval."


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    method: str
    std_error: float | None = None

    def reaching(self, *ends: float) -> "Interval":
        """Stretched to hold these too. NaN is no end."""
        low, high = self.low, self.high
        for end in ends:
            low, high = end if end < low else low, end if end > high else high
        return Interval(low, high, self.method, self.std_error)


@lru_cache(maxsize=256)
def critical_value(confidence: float, degrees: float = math.inf) -> float:
    """The two-sided quantile of Student's t, or of the normal distribution."""
    level = (1 + confidence) / 2
    return float(special.ndtri(level) if degrees == math.inf else special.stdtrit(max(degrees, 1), level))


def raised_level(confidence: float, variance_factor: float) -> float:
    """The level at which an interval is as wide as one at `confidence` would be with that many times the variance.

    Unlike stretching the ends, this keeps an interval's shape and its range.
    """
    if variance_factor == 1:
        return confidence
    return min(math.erf(critical_value(confidence) * math.sqrt(variance_factor / 2)), 1 - 1e-15)


def p_value_of(difference: float, interval: Bounds, confidence: float) -> float:
    """By the normal curve through the interval's end that faces 0, so that the two agree (Altman and Bland 2011)."""
    reach = difference - interval[0] if difference > 0 else interval[1] - difference
    if reach <= 0:
        return float(difference == 0)
    return math.erfc(abs(difference) / reach * critical_value(confidence) / math.sqrt(2))


def wilson(hits: Any, misses: Any, z: float) -> tuple[Any, Any]:
    """Wilson (1927), for numbers or arrays."""
    n = hits + misses
    centre, half = hits + z * z / 2, z * np.sqrt(hits * misses / n + z * z / 4)
    return (centre - half) / (n + z * z), (centre + half) / (n + z * z)


def is_flat(value: float, spread: Spread) -> bool:
    """Whether the standard error is rounding noise."""
    return spread.std_error <= 1e-13 * abs(value)


def unseen_share(units: float, confidence: float) -> float:
    """The largest share of the population that may be of a kind that none of `units` is (Clopper and Pearson 1934)."""
    return float(1 - ((1 - confidence) / 2) ** (1 / units))


def no_spread(value: float, distances: Bounds, units: float, confidence: float) -> Interval:
    """Where all `units` agree, the unseen ones may lie at these `distances` from them."""
    share = unseen_share(units, confidence)
    return Interval(value + share * distances[0], value + share * distances[1], "no_spread_bound")


def on_open_scale(value: float, spread: Spread, bounds: Bounds, confidence: float, method: str) -> Interval:
    """Wald's interval on the scale that maps the range to all numbers: logit, log or none."""
    low, high = bounds
    half = critical_value(confidence, spread.degrees) * spread.std_error
    if not low < value < high:
        raise NoInterval("The value lies at the end of its range, where no interval can be estimated.")
    if math.isfinite(low) and math.isfinite(high):
        share = (value - low) / (high - low)
        half /= (high - low) * share * (1 - share)
        shrink = math.exp(-half)  # of the odds
        lower = low + (high - low) * share * shrink / (share * shrink + 1 - share)
        upper = low + (high - low) * share / (share + (1 - share) * shrink)
        method += "_logit"
    elif math.isfinite(low) or math.isfinite(high):
        end = low if math.isfinite(low) else high
        lower, upper = sorted(end + (value - end) * np.exp(step / (value - end)) for step in (-half, half))
        method += "_log"
    else:
        lower, upper = value - half, value + half
    return Interval(lower, upper, method, spread.std_error)
