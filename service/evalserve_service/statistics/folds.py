"""Out-of-fold rows whose folds differ by more than the rows explain, as sites, periods and erratic fits do. Then the
folds, and not the rows, are what there are few of."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds, critical_value, on_open_scale
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.sample import Spread

FOLDS_DIFFER = 0.1  # the usual level for Cochran's (1954) test, as it has little power


def folds_differ(variance_ratio: float, degrees: float, level: float = FOLDS_DIFFER) -> bool:
    """`variance_ratio` is the variance between the folds over that which their rows explain."""
    return bool(variance_ratio * degrees > special.chdtri(degrees, level))


def ends_between_folds(value: float, spread: Spread, bounds: Bounds, confidence: float) -> Bounds:
    """Student's. A loss that is low by luck also varies too little, so its upper end is taken on the log scale."""
    half = critical_value(confidence, spread.degrees) * spread.std_error
    if bounds[0] < value and math.isfinite(bounds[0]) and bounds[1] == math.inf:
        return value - half, on_open_scale(value, spread, bounds, confidence, "").high
    return value - half, value + half


def spread_between_folds(p: Predictions, pulls: Callable[[], Floats], std_error: float | None = None) -> Spread | None:
    """None unless it must be heeded. `std_error` is that from the rows, if the `pulls` are in another unit."""
    if p.truth.folds is None or (count := len(codes := np.unique(p.truth.folds))) < 2:
        return None
    own = p.sample.within_strata(p.scope.of("folds"), pulls())
    by_fold, by_unit = np.bincount(np.searchsorted(codes, p.truth.folds), own), p.sample.by_unit(own)
    of_rows = float(np.einsum("i,i", by_unit, by_unit))
    ratio = float(count * by_fold.var(ddof=1) / of_rows) if of_rows else math.nan
    # Errors that follow each other in time are alike in a way that a few periods cannot rule out.
    if not (folds_differ(ratio, count - 1) or (p.truth.folds_are_periods and ratio > 0)):
        return None
    return Spread(math.sqrt(ratio) * (std_error or math.sqrt(of_rows)), count - 1)
