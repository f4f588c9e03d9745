"""Room for the rows that a sample happens to lack.

A sample without the rare bad rows has both a good value and a small variance, and no resample of it shows that. So each
end of an interval is also worked out with one made-up unit, the worst for that end that the design allows. For a mean
this approximates the bound of Gaffke (2005) and of Learned-Miller and Thomas (2019), and for a share that of Clopper
and Pearson (1934). It fades as 1 / n.
"""

import math

from evalserve_service.statistics.intervals import Bounds, critical_value
from evalserve_service.statistics.sample import Spread

# These were set by simulation.
_MILD_KURTOSIS, _MOST_STRETCH = 7, 3
_FEW_UNITS = 10


def tail_stretch(spread: Spread, n_units: int) -> float:
    """Where a loss has no limit: how many times as far out as the farthest unit an unseen one is taken to lie."""
    by_kurtosis = math.sqrt(n_units / spread.carriers / _MILD_KURTOSIS)
    return min(max(by_kurtosis, 1 + _FEW_UNITS / n_units), _MOST_STRETCH)  # few units cannot show a long tail


def _end(spread: Spread, distance: float, n: float, z: float) -> float:
    """A quantile of the mean of n units and the made-up one under flat Dirichlet weights, less the units' own mean.
    It is that of a gamma distribution with the same three moments, by Wilson and Hilferty's (1931) cube."""
    deviation = spread.std_error * math.sqrt(n * max(n - 1, 0))
    if not (unit := max(deviation, abs(distance))):
        return 0.0
    own, far = deviation / unit, distance / unit
    shift, squares = far / (n + 1), own**2 + far**2 * n / (n + 1)
    cubes = spread.skew * own**3 - 3 * shift * own**2 + shift**2 * far * n * (n - 1)
    variance = squares / ((n + 1) * (n + 2))
    skew = min(max(2 * cubes / ((n + 1) * (n + 2) * (n + 3)) / variance**1.5, -2), 2)
    step = z / 6 - skew / 36
    return unit * (shift + math.sqrt(variance) * 2 * step * (3 + 3 * skew * step + (skew * step) ** 2))


def ends_with_unseen(value: float, spread: Spread, distances: Bounds, units: float, confidence: float) -> Bounds:
    """`distances` say how far below and above the `value` the made-up unit's own value lies."""
    if not (units > 0 and math.isfinite(spread.std_error)):
        return value, value
    z = critical_value(confidence)
    return value + _end(spread, distances[0], units, -z), value + _end(spread, distances[1], units, z)
