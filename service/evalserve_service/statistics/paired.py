"""Tests of the difference between two models on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.bootstrap import defined_values, percentile_interval, percentile_p_value
from evalserve_service.statistics.confusion import OfCounts
from evalserve_service.statistics.estimates import estimate, metric_of, quietly, statistic_of, value_of
from evalserve_service.statistics.folds import ends_between_folds, spread_between_folds
from evalserve_service.statistics.intervals import TOO_FEW, Bounds, critical_value, p_value_of
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.sample import bessel
from evalserve_service.statistics.scope import together
from evalserve_service.statistics.statistic import Smooth


@dataclass(frozen=True)
class Difference:
    value: float | None
    test: str
    ci: Bounds | None = None
    p_value: float | None = None
    reason: str | None = None


@quietly
def compare(
    a: Predictions, b: Predictions, name: str, confidence: float, resampled: Floats | None = None
) -> Difference:
    """a minus b, by the metric's own test or, given the differences on the same `resampled` rows, by the bootstrap."""
    metric = metric_of(a, name)
    test = "none" if metric.test is None else metric.test if resampled is None else "paired_bootstrap"
    first, second = value_of(a, name), value_of(b, name)
    if first is None or second is None:
        return Difference(None, test, reason="The metric is undefined for one of the models.")
    if test == "mcnemar" and not all(isinstance(statistic_of(each, name), OfCounts) for each in (a, b)):
        test = "paired_t"  # a mean counts right rows only if its values are 0 and 1
    if metric.no_interval:
        return Difference(first - second, test, reason=metric.no_interval)
    is_identical = math.isclose(first, second, abs_tol=1e-12) and a.agrees_with(
        b, metric.needs in ("scores", "probabilities"), metric.by_rank
    )
    if is_identical and (resampled is None or not np.nan_to_num(resampled).any()):
        return Difference(0.0, test, (0.0, 0.0), 1.0)
    if math.isnan(bessel(a.sample.effective_units)):
        return Difference(first - second, test, reason=TOO_FEW)
    if resampled is not None:
        found = _bootstrap(first - second, resampled, confidence, a.fewest_units)
    elif test == "paired_bootstrap":
        found = Difference(first - second, test, reason="Only bootstrap can test this metric.")
    elif test == "mcnemar":
        found = _mcnemar(a, b, name, first - second, confidence)
    else:
        found = _linearised(a, b, name, first - second, test, confidence)
    return (
        _with_folds(found, a, b, name, confidence) if found else unpaired(a, b, name, first - second, test, confidence)
    )


def _with_folds(found: Difference, a: Predictions, b: Predictions, name: str, confidence: float) -> Difference:
    one, other = statistic_of(a, name), statistic_of(b, name)
    if found.value is None or found.ci is None or not isinstance(one, Smooth):
        return found
    if (between := spread_between_folds(a, lambda: one.pulls() - other.pulls())) is None:
        return found
    low, high = ends_between_folds(found.value, between, (-math.inf, math.inf), confidence)
    ci = min(low, found.ci[0]), max(high, found.ci[1])
    return replace(found, ci=ci, p_value=max(found.p_value or 0, p_value_of(found.value, ci, confidence)))


def untested(a: Predictions, b: Predictions, name: str, test: str, reason: str) -> Difference:
    first, second = value_of(a, name), value_of(b, name)
    return Difference(None if first is None or second is None else first - second, test, reason=reason)


def _two_sided(statistic: float, degrees: float) -> float:
    tail = special.ndtr(-abs(statistic)) if degrees == math.inf else special.stdtr(max(degrees, 1), -abs(statistic))
    return float(2 * tail)


def _linearised(
    a: Predictions, b: Predictions, name: str, difference: float, test: str, confidence: float
) -> Difference | None:
    """DeLong's test, the paired t test and the delta method all take the variance of the differences in influence."""
    one, other = statistic_of(a, name), statistic_of(b, name)
    both = [one.contributions, other.contributions]
    spread = a.sample.spread(a.scope_with(b).of(name), lambda: np.subtract(*together(both)))
    if not math.isfinite(spread.std_error):
        return Difference(difference, test, reason=TOO_FEW)
    if unseen := (one.unseen_variance + other.unseen_variance) / 2:
        spread = replace(spread, std_error=math.sqrt(spread.std_error**2 + unseen))
    if spread.std_error <= 1e-13 * (abs(one.value) + abs(other.value)):
        return None
    degrees = spread.degrees if not a.sample.is_plain else math.inf if test == "delong" else a.sample.n_rows - 1
    half = critical_value(confidence, degrees) * spread.std_error
    p_value = _two_sided(difference / spread.std_error, degrees)
    return Difference(difference, test, (difference - half, difference + half), p_value)


def _binomial_tail(hits: float, tosses: float) -> float:
    """The chance of at most so many `hits` with a fair coin. SciPy's `bdtr` would count in 32 bits."""
    return float(special.betainc(tosses - hits, hits + 1, 0.5))


def _mcnemar(a: Predictions, b: Predictions, name: str, difference: float, confidence: float) -> Difference:
    """McNemar (1947), exact; under weights or groups, Obuchowski's (1998) form, on each unit's sum.

    The interval is Bonett and Price's (2012), which adds one discordant row each way.
    """
    sample, one, other = a.sample, statistic_of(a, name).confusion, statistic_of(b, name).confusion

    def sums() -> list[float]:
        gains = sample.by_unit(sample.weighed_in_place(one.is_right - other.is_right))
        return [gains.sum(), np.einsum("i,i", gains, gains)]

    (net, squares), units = a.scope_with(b).gather(name, sums).tolist(), sample.effective_units
    degrees = math.inf if sample.is_plain else units - 1
    if sample.is_plain:
        p_value = min(1.0, 2 * _binomial_tail((squares - abs(net)) / 2, squares)) if squares else 1.0
    else:
        p_value = _two_sided(net / math.sqrt(squares) / bessel(units), math.inf) if squares else 1.0
    row_weight = sample.squared_weights / sample.total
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


def unpaired(a: Predictions, b: Predictions, name: str, difference: float, test: str, confidence: float) -> Difference:
    """Where the rows show no spread in the difference, the widest gap between the two intervals bounds it."""
    intervals = (estimate(each, name, confidence).interval for each in (a, b))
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
