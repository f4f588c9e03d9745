"""Tests of the difference between two models on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from evalserve_service.metrics.bootstrap import defined_values, percentile_interval, percentile_p_value
from evalserve_service.metrics.family import SmoothFamily
from evalserve_service.metrics.inputs import Floats
from evalserve_service.metrics.intervals import TOO_FEW, Bounds, critical_value
from evalserve_service.metrics.measures import Measures, quietly
from evalserve_service.metrics.registry import METRICS
from evalserve_service.metrics.sample import bessel

CLOSED_FORM_TESTS = {
    "roc_auc": "delong",
    "accuracy": "mcnemar",
    "brier": "paired_t",
    "log_loss": "paired_t",
    "mse": "paired_t",
    "mae": "paired_t",
}


@dataclass(frozen=True)
class Difference:
    value: float | None
    test: str
    ci: Bounds | None = None
    p_value: float | None = None
    reason: str | None = None


@quietly
def compare(a: Measures, b: Measures, name: str, confidence: float, resampled: Floats | None = None) -> Difference:
    """a minus b. `resampled` holds the differences on the same resamples, for a metric with no closed-form test."""
    test = CLOSED_FORM_TESTS[name] if resampled is None else "paired_bootstrap"
    first, second = a.value(name), b.value(name)
    if first is None or second is None:
        return Difference(None, test, reason="The measure is undefined for one of the models.")
    if _identical(a, b, name) and (resampled is None or not np.nan_to_num(resampled).any()):
        return Difference(0.0, test, (0.0, 0.0), 1.0)
    if math.isnan(bessel(a.sample.effective_units)):
        return Difference(first - second, test, reason=TOO_FEW)
    if resampled is not None:
        found = _bootstrap(first - second, resampled, confidence, a.fewest_units)
    elif test == "mcnemar":
        found = _mcnemar(a, b, first - second, confidence)
    else:
        found = _linearised(a, b, name, first - second, confidence)
    return found or _unpaired(a, b, name, first - second, test, confidence)


def _identical(a: Measures, b: Measures, name: str) -> bool:
    if METRICS[name].needs in ("labels", "values"):
        return np.array_equal(a.predicted, b.predicted)
    if METRICS[name].needs == "probabilities":
        return np.array_equal(a.scores, b.scores)
    # Scores that put the rows in the same order give the same curves.
    pairs = zip(a.tables, b.tables, strict=True)
    return all(np.array_equal(one.unsorted(one.ranks), other.unsorted(other.ranks)) for one, other in pairs)


def _two_sided(statistic: float, degrees: float) -> float:
    tail = special.ndtr(-abs(statistic)) if degrees == math.inf else special.stdtr(max(degrees, 1), -abs(statistic))
    return float(2 * tail)


def _linearised(a: Measures, b: Measures, name: str, difference: float, confidence: float) -> Difference | None:
    """DeLong's test, or the paired t test: both take the variance of the rows' differences in influence."""
    one, other = a.family(name), b.family(name)
    assert isinstance(one, SmoothFamily)
    assert isinstance(other, SmoothFamily)
    test = CLOSED_FORM_TESTS[name]
    spread = a.sample.spread(one.contributions(name) - other.contributions(name))
    if not math.isfinite(spread.std_error):
        return Difference(difference, test, reason=TOO_FEW)
    if spread.std_error <= 1e-13 * (abs(one.value(name)) + abs(other.value(name))):
        return None
    degrees = spread.degrees if not a.sample.is_plain else math.inf if test == "delong" else a.sample.n - 1
    half = critical_value(confidence, degrees) * spread.std_error
    p_value = _two_sided(difference / spread.std_error, degrees)
    return Difference(difference, test, (difference - half, difference + half), p_value)


def _mcnemar(a: Measures, b: Measures, difference: float, confidence: float) -> Difference:
    """McNemar (1947), exact; under weights or groups, the form of Durkalski et al. (2003) on each unit's sum.

    The interval is Bonett and Price's (2012), which adds one discordant row each way.
    """
    sample = a.sample
    gains = sample.by_unit(sample.weigh(a.counts.is_right - b.counts.is_right))
    net, squares, units = gains.sum(), float(np.square(gains).sum()), sample.effective_units
    degrees = math.inf if sample.is_plain else units - 1
    if sample.is_plain:
        p_value = min(1.0, 2 * float(special.bdtr((squares - abs(net)) / 2, int(squares), 0.5))) if squares else 1.0
    else:
        p_value = _two_sided(net / math.sqrt(squares), math.inf) if squares else 1.0
    row_weight = 1.0 if sample.weights is None else np.square(sample.weights).sum() / sample.total
    total = sample.total + 2 * row_weight
    variance = max(squares + 2 * row_weight**2 - net**2 / (units + 2), 2 * row_weight**2 / (units + 2))
    half = critical_value(confidence, degrees) * math.sqrt(variance) / total
    ci = max(-1.0, min(net / total - half, difference)), min(1.0, max(net / total + half, difference))
    return Difference(difference, "mcnemar" if sample.is_plain else "mcnemar_adjusted", ci, p_value)


def _bootstrap(difference: float, resampled: Floats, confidence: float, units: float) -> Difference | None:
    values, interval = defined_values(resampled), percentile_interval(resampled, confidence, units)
    if values is None or interval is None:
        return None
    ci = min(interval.low, difference), max(interval.high, difference)
    return Difference(difference, "paired_bootstrap", ci, percentile_p_value(values, units))


def _unpaired(a: Measures, b: Measures, name: str, difference: float, test: str, confidence: float) -> Difference:
    """Where the rows show no spread in the difference, the widest gap between the two intervals bounds it."""
    intervals = (each.estimate(name, confidence).interval for each in (a, b))
    ci = range_of_difference(*((each.low, each.high) if each else None for each in intervals))
    reason = "The rows show no usable spread in the difference, so it is bounded by the two models' own intervals."
    return Difference(difference, test, ci, 1.0 if difference == 0 else None, reason if ci else TOO_FEW)


def range_of_difference(one: Sequence[float] | None, other: Sequence[float] | None) -> Bounds | None:
    """The range of one minus the other, if each may lie anywhere in its interval."""
    return (one[0] - other[1], one[1] - other[0]) if one and other else None


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm (1979). A missing p value stays missing, and is no test."""
    tests = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, position) in enumerate(tests):
        adjusted[position] = floor = max(floor, min(1.0, (len(tests) - rank) * p))
    return adjusted
