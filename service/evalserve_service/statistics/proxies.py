"""Prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi and Zrnic 2023).

A metric by the cheap labels is known on all rows and on the labelled ones. The gap between the two shows how lucky the
sample was, and the true metric is corrected by as much of that gap as lowers its variance most.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.confusion import OfCounts
from evalserve_service.statistics.estimates import bounds_of, quietly, statistic_of, value_of
from evalserve_service.statistics.intervals import Bounds, critical_value
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.sample import Sample, Spread, bessel
from evalserve_service.statistics.scope import WHOLE
from evalserve_service.statistics.statistic import Additive, Smooth
from evalserve_service.statistics.unseen import ends_with_unseen, tail_stretch

_FEWEST_UNITS = 20
_LEAST_GAIN = 4  # the squared correlation times the units, which is about 1 for a useless proxy


@dataclass(frozen=True)
class Corrected:
    """An estimate, with the pull of each unit of all rows."""

    value: float
    pulls: Floats
    units: float  # the labelled ones that bear on it
    unseen: Bounds  # how far an unseen unit may lie below and above, where the metric's range tells
    is_open_ended: bool
    luck: float = 0.0  # of the sample by the cheap labels, in standard errors
    uses_proxy: bool = False

    @property
    def spread(self) -> Spread:
        found = Sample(len(self.pulls)).spread(WHOLE, lambda: self.pulls)
        return replace(found, degrees=min(found.degrees, self.units - 2))

    def interval(self, confidence: float, with_unseen: bool = True) -> Bounds:
        """The sample may hold no row on which the cheap label is wrong, so each end has room for one."""
        spread = self.spread
        half = critical_value(confidence, spread.degrees if not with_unseen else self.units - 2) * spread.std_error
        stretch = tail_stretch(spread, round(self.units)) if self.is_open_ended else 1
        down, up = (pull * self.units * stretch for pull in spread.pulls)
        distances = min(down, self.unseen[0] * with_unseen), max(up, self.unseen[1] * with_unseen)
        low, high = ends_with_unseen(self.value, spread, distances, self.units, confidence)
        return min(low, self.value - half), max(high, self.value + half)

    def minus(self, other: Self) -> Self:
        unseen = min(self.unseen[0], -other.unseen[1]), max(self.unseen[1], -other.unseen[0])
        units = min(self.units, other.units)
        return replace(self, value=self.value - other.value, pulls=self.pulls - other.pulls, unseen=unseen, units=units)


def _pulls(p: Predictions, name: str) -> Floats:
    truth, by_row = p.all_rows[0], p.by_row(statistic_of(p, name).contributions())
    units = truth.queries if truth.groups is None else truth.groups
    return by_row if units is None else np.bincount(np.unique(units, return_inverse=True)[1], by_row).astype(float)


def _one_wrong_label(statistic: Smooth, bounds: Bounds) -> Bounds:
    if isinstance(statistic, OfCounts):
        per_row = np.ptp(statistic.confusion.gradient(statistic.formula)) * statistic.sample.squared_weights
        most = float(per_row / statistic.sample.total * statistic.units_at_risk)
        groups = (0, 0) if statistic.sample.groups is None else statistic.unseen_distances(bounds)
        return min(-most, groups[0]), max(most, groups[1])
    (down, up), (low, high) = statistic.unseen_distances(bounds), statistic.row_range(bounds)
    most = max(-down * math.isfinite(low), up * math.isfinite(high))
    return -most, most


@quietly
def corrected(true: Predictions, cheap: Predictions, cheap_on_all: Predictions, name: str) -> Corrected | None:
    """`true` and `cheap` are of the labelled rows. None for a metric that is no function of sums, or is undefined."""
    value, in_sample, on_all = (value_of(each, name) for each in (true, cheap, cheap_on_all))
    if value is None or not isinstance(statistic := statistic_of(true, name), Additive):
        return None
    bounds, units, pulls = bounds_of(true, name), statistic.units_at_risk, _pulls(true, name)
    if units < _FEWEST_UNITS or not np.isfinite(pulls).all():
        return None
    is_open_ended = not isinstance(statistic, OfCounts) and not math.isfinite(np.ptp(statistic.row_range(bounds)))
    plain = Corrected(value, pulls, units, _one_wrong_label(statistic, bounds), is_open_ended)
    if in_sample is None or on_all is None:
        return plain
    of_all = _pulls(cheap_on_all, name)
    gaps, unlabelled_per_labelled = _pulls(cheap, name) - of_all, cheap_on_all.sample.n_units / true.sample.n_units - 1
    by_chance = math.sqrt(max(gaps @ gaps, of_all @ of_all * unlabelled_per_labelled))
    if not by_chance > 1e-9 * math.sqrt(of_all @ of_all):
        return plain
    plain, weight = replace(plain, luck=(in_sample - on_all) / by_chance), pulls @ gaps / (gaps @ gaps)
    if not weight * (pulls @ gaps) / (pulls @ pulls) * units > _LEAST_GAIN:
        return plain
    value = float(np.clip(value - weight * (in_sample - on_all), *bounds))
    return replace(plain, value=value, pulls=(pulls - weight * gaps) * bessel(units - 1), uses_proxy=True)
