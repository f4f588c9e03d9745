"""Whether a threshold keeps a floor on new rows, but for a stated risk."""

import math

import numpy as np
import scipy
from scipy import special

from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.statistics.intervals import wilson

_BAND = 2  # standard errors, beyond which the exact test needs no asking


def is_surely_above(hits: Floats, misses: Floats, floor: float, risk: float) -> Bools:
    """The exact binomial test. Recall and specificity move one way with the threshold, so for them it keeps its risk
    over all thresholds (Tong, Feng and Li 2018)."""
    is_sure = np.asarray(wilson(hits, misses, _BAND - special.ndtri(risk))[0] >= floor)
    is_close = ~is_sure & (hits > floor * (hits + misses)) & (misses > -1)
    is_sure[is_close] = special.betainc(hits[is_close], misses[is_close] + 1, floor) <= risk
    return is_sure


def risk_of_each_try(floor: float, positives: float, risk: float) -> float:
    """Precision has a try at each threshold, from the fewest rows that could show the floor to the most that could
    keep it. Together they have the `risk` of a maximally selected statistic (after Miller and Siegmund 1982)."""
    if not (0 < floor < 1 and positives > 0):
        return risk
    span = math.log(max(positives / floor / (math.log(risk) / math.log(floor)), 1))

    def excess(z: float) -> float:
        return float(special.ndtr(-z) + span * z / 2 * math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - risk)

    least = -float(special.ndtri(risk))
    return float(special.ndtr(-scipy.optimize.brentq(excess, least, 40))) if excess(least) > 0 else risk
