"""The difference and the ratio of a metric between two sets of rows.

Each side's own interval gives its variance near each end (MOVER: Zou and Donner 2008; Donner and Zou 2012). What those
intervals allow for, such as skew, few events and weights, so carries over. For two shares this is Newcombe's (1998).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.estimates import quietly, statistic_of
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.predictions import Predictions

_LOWEST_Z, _HIGHEST_Z = 0.05, 6.0


@dataclass(frozen=True)
class Side:
    value: float
    low: float
    high: float

    @property
    def down(self) -> float:
        return self.value - self.low

    @property
    def up(self) -> float:
        return self.high - self.value


def _together(one: float, other: float, correlation: float) -> float:
    """The root of one² + other² - 2 correlation one other, without a square that could overflow."""
    return math.hypot(one - correlation * other, other * math.sqrt(max(1 - correlation**2, 0)))


def difference_interval(a: Side, b: Side, correlation: float) -> Bounds:
    gap = a.value - b.value
    return gap - _together(a.down, b.up, correlation), gap + _together(a.up, b.down, correlation)


def ratio_interval(a: Side, b: Side, correlation: float) -> Bounds | None:
    """The ratios r at which the interval of a - r b reaches 0. None unless b is surely above 0, and a not below."""
    if a.low < 0 or b.low <= 0:
        return None
    unit = max(a.high, b.high)  # so that no square overflows
    a, b = (Side(side.value / unit, side.low / unit, side.high / unit) for side in (a, b))

    def root(of_a: float, of_b: float) -> tuple[float, float, float]:
        square, constant = b.value**2 - of_b**2, a.value**2 - of_a**2
        half = a.value * b.value - correlation * of_a * of_b
        return half + math.sqrt(max(half * half - square * constant, 0)), square, constant

    (below, _, constant), (above, square, _) = root(a.down, b.up), root(a.up, b.down)
    if square <= 0:
        return None
    return constant / below if constant > 0 and below > 0 else 0.0, above / square


def p_value(gap: float, interval_at: Callable[[float], Bounds | None]) -> float | None:
    """One minus the confidence at which the interval of a difference reaches 0, so that the two always agree."""

    def reach(z: float) -> float:
        low, high = interval_at(math.erf(z / math.sqrt(2))) or (-math.inf, math.inf)
        return min(gap - low if gap > 0 else high - gap, 1e300)

    if gap == 0:
        return 1.0
    if (nearest := reach(_LOWEST_Z)) >= abs(gap):
        z = _LOWEST_Z * abs(gap) / nearest
    elif (farthest := reach(_HIGHEST_Z)) <= abs(gap):
        z = _HIGHEST_Z * abs(gap) / farthest if farthest > 0 else math.inf
    else:
        # SciPy leaves the function in a reference cycle, so the one that holds the rows goes as an argument.
        z = scipy.optimize.brentq(lambda z, of: of(z) - abs(gap), _LOWEST_Z, _HIGHEST_Z, (reach,), xtol=1e-6)
    return float(2 * special.ndtr(-z))


@quietly
def correlation_by_group(a: Predictions, b: Predictions, name: str) -> float:
    """Of the two estimates, from the groups that have rows on both sides (Binder 1983)."""
    if a.truth.groups is None or b.truth.groups is None:
        return 0.0
    count = max(a.truth.groups.max(), b.truth.groups.max()) + 1
    ours = np.bincount(a.truth.groups, statistic_of(a, name).pulls(), count)
    theirs = np.bincount(b.truth.groups, statistic_of(b, name).pulls(), count)
    ours, theirs = ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs)
    found = float(np.nan_to_num(ours @ theirs))
    # Two more groups that disagree keep a few that agree from claiming certainty, as in Bonett and Price (2012).
    carriers = 1 / max(np.sum(ours**4), np.sum(theirs**4))
    return found * float(carriers / (carriers + 2)) if found > 0 else found


@quietly
def correlation_of_resamples(a: Floats, b: Floats) -> float:
    are_finite = np.isfinite(a) & np.isfinite(b)
    return float(np.nan_to_num(np.corrcoef(a[are_finite], b[are_finite])[0, 1])) if are_finite.sum() > 2 else 0.0
