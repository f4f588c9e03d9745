"""The bootstrap (Efron 1979). A resample is a new weight for each row, so nothing is sorted again."""

import os
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.budget import check_budget
from evalserve_service.statistics.compiling import given, kernel
from evalserve_service.statistics.intervals import Interval, critical_value
from evalserve_service.statistics.sample import Sample, bessel

Key = TypeVar("Key", bound=Hashable)

_WEIGHTS_PER_BATCH = 800_000
_MOST_UNDEFINED = 0.1
# A tiny class must not blow up the intervals of metrics that rest on the other classes.
_FEWEST_UNITS = 10


@kernel(given("uint64"), "int64", as_python=False)
def _draw_counts(states: Ints, units: int) -> Floats:
    """How often each unit is drawn in the resample of each state. SplitMix64 (Steele, Lea and Flood 2014)."""
    n, half, low = np.uint64(units), np.uint64(32), np.uint64(0xFFFFFFFF)
    # Bytes stay in the cache where floats would not. A unit is drawn 256 times with a chance below 1e-500.
    counts, drawn, times = np.empty((len(states), units)), np.empty(units, np.uint32), np.empty(units, np.uint8)
    for b in range(len(states)):
        first, row = states[b], counts[b]
        for i in range(units):
            state = first + np.uint64(i + 1) * np.uint64(0x9E3779B97F4A7C15)
            bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            bits ^= bits >> np.uint64(31)
            # The top 64 bits of bits * n, which is uniform on the units.
            drawn[i] = ((bits >> half) * n + (((bits & low) * n) >> half)) >> half
        times[:] = 0
        for i in range(units):
            times[drawn[i]] += 1
        for i in range(units):
            row[i] = times[i]
    return counts


def resample(
    sample: Sample, compute: Callable[[Floats], dict[Key, Floats]], resamples: int, seed: int
) -> dict[Key, Floats]:
    """What `compute` gives on each resample of the units. The same seed draws the same units, which pairs models."""
    states = np.random.SeedSequence(seed).generate_state(resamples, np.uint64)
    size = max(1, _WEIGHTS_PER_BATCH // sample.n)

    def compute_batch(start: int) -> dict[Key, Floats]:
        counts = _draw_counts(states[start : start + size], sample.n_units)
        by_row = counts if sample.groups is None else counts.take(sample.groups, axis=1)
        with np.errstate(all="ignore"):
            return compute(sample.restore_shares(sample.weigh(by_row)))

    # The first batch runs alone, as it prepares what the others share.
    batches = [compute_batch(0)]
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as threads:
        for batch in threads.map(compute_batch, range(size, resamples, size)):  # which cancels the rest on an error
            check_budget()
            batches.append(batch)
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


def fewest_resamples(confidence: float) -> int:
    """With fewer, even the most extreme resamples lie inside the interval that is asked for."""
    return round(2 / (1 - confidence))


def defined_values(resampled: Floats) -> Floats | None:
    """The finite values, unless so many are not that the rest would mislead."""
    finite = resampled[np.isfinite(resampled)]
    return finite if len(finite) >= (1 - _MOST_UNDEFINED) * len(resampled) else None


def percentile_interval(resampled: Floats, confidence: float, units: float) -> Interval | None:
    """Expanded as Student's interval is for this many `units` (Hesterberg 2015).

    None where the resamples cannot tell: too many are undefined, or they agree, as they do on a perfect model.
    """
    if (values := defined_values(resampled)) is None:
        return None
    units = max(units, _FEWEST_UNITS)
    tail = special.ndtr(-bessel(units) * critical_value(confidence, units - 1))
    low, high = np.quantile(values, [tail, 1 - tail], method="weibull")
    if high - low <= 1e-12 * abs(high):
        return None
    return Interval(float(low), float(high), "bootstrap_percentile", float(values.std(ddof=1)))


def percentile_p_value(values: Floats, units: float) -> float:
    """The level at which the interval would reach 0."""
    units = max(units, _FEWEST_UNITS)
    beyond = min(np.count_nonzero(values <= 1e-15), np.count_nonzero(values >= -1e-15))
    tail = min(0.5, (int(beyond) + 1) / (len(values) + 1))
    return float(2 * special.stdtr(units - 1, special.ndtri(tail) / bessel(units)))
