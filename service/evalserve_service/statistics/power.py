"""How many rows would decide a gate."""

import math
from collections.abc import Sequence

from scipy import special

from evalserve_service.statistics.intervals import critical_value

_POWER = 0.8
_MOST_ROWS = 10**10


def std_error_of(value: float, ci: Sequence[float], confidence: float) -> float:
    """From the geometric mean of an interval's two arms, in which a lopsided allowance for unseen rows cancels."""
    return math.sqrt(max(value - ci[0], 0) * max(ci[1] - value, 0)) / critical_value(confidence)


def rows_needed(
    n: int, value: float, ci: Sequence[float], bound: float, std_error: float, confidence: float
) -> int | None:
    """The usual formula for a sample's size, with one more term: what the interval's arm has beyond z standard errors
    is its allowance for unseen rows, and shrinks as 1 / n. The answer has two significant digits."""
    distance, z = abs(value - bound), critical_value(confidence)
    arm = value - ci[0] if value > bound else ci[1] - value
    by_root, by_n = (z + special.ndtri(_POWER)) * std_error, arm - z * std_error
    if not distance > 1e-12 * arm:
        return None
    root = (by_root + math.sqrt(max(by_root**2 + 4 * distance * by_n, 0))) / (2 * distance)
    if not (rows := n * max(root, 1.05) ** 2) < _MOST_ROWS:
        return None
    step = 10 ** max(math.floor(math.log10(rows)) - 1, 0)
    return int(math.ceil(rows / step) * step)
