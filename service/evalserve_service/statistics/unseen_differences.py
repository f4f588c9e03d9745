"""Room in a difference for a row or a group that the sample lacks."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from evalserve_service.statistics.estimates import bounds_of, metric_of, quietly, statistic_of
from evalserve_service.statistics.intervals import Bounds, critical_value
from evalserve_service.statistics.paired import Difference, unpaired
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.sample import Sample, Spread
from evalserve_service.statistics.scope import WHOLE, together
from evalserve_service.statistics.statistic import Smooth
from evalserve_service.statistics.unseen import ends_with_unseen, tail_stretch

_FEW_CARRIERS = 2  # set by simulation


@quietly
def with_unseen_rows(found: Difference, a: Predictions, b: Predictions, name: str, confidence: float) -> Difference:
    """For a gate. The usual tests take the rows at their word, so two models that seldom differ in them look alike."""
    if found.value is None or found.ci is None:
        return found
    metric, one, other = metric_of(a, name), statistic_of(a, name), statistic_of(b, name)
    if not (isinstance(one, Smooth) and isinstance(other, Smooth)):
        own = unpaired(a, b, name, found.value, found.test, confidence)
        return own if own.ci is None or found.ci == (0, 0) else found
    both, bounds = [one.contributions, other.contributions], bounds_of(a, name)
    spread = a.sample.spread(a.scope_with(b).of(name), lambda: np.subtract(*together(both)))
    low, high = difference_with_unseen(one, other, spread, bounds, confidence, metric.by_rank)
    low, high = (
        min(low, found.ci[0]) - max(one.bias - other.bias, 0),
        max(high, found.ci[1]) + max(other.bias - one.bias, 0),
    )
    if metric.is_macro:
        low, high = (
            end - a.unseen_classes * (end + sign * (each.value - each.class_range(bounds)[0]))
            for end, sign, each in ((low, 1, one), (high, -1, other))
        )
    return replace(found, ci=(min(low, found.ci[0]), max(high, found.ci[1])))


def difference_with_unseen(
    one: Smooth, other: Smooth, spread: Spread, bounds: Bounds, confidence: float, by_rank: bool = False
) -> Bounds:
    """The ends with a made-up unit on which either side is at its worst or its best. `spread` is the difference's.

    Two models that rank many units differently show how far they differ, and the made-up unit goes little farther.
    """
    units = min(together([lambda: one.units_at_risk, lambda: other.units_at_risk]))
    (down, up), (their_down, their_up) = (
        [gap * units / each.units_at_risk for gap in gaps]
        for each, gaps in zip((one, other), together(partial(x.unseen_gaps, bounds) for x in (one, other)), strict=True)
    )
    stretch = 1 if math.isfinite(bounds[1] - bounds[0]) else tail_stretch(spread, one.sample.n_units)
    lowest, highest = (pull * units * stretch for pull in spread.pulls)
    distances = min(lowest, down, -their_up), max(highest, up, -their_down)
    if by_rank:
        seen, farther = max(-lowest, highest), tail_stretch(spread, one.sample.n_units)
        worst = min(_FEW_CARRIERS / spread.carriers, 1) ** 2 if seen else 1
        low, high = (
            min(abs(most), max(seen, farther * abs(own)) + worst * abs(most))
            for own, most in zip((lowest, highest), distances, strict=True)
        )
        distances = -low, high
    return ends_with_unseen(one.value - other.value, spread, distances, units, confidence)


@quietly
def within_groups(a: Predictions, b: Predictions, name: str, confidence: float, for_gate: bool) -> Bounds | None:
    """The interval of a minus b for one model on two sets of rows, if most of their groups have rows in both."""
    one, other = statistic_of(a, name), statistic_of(b, name)
    if a.truth.groups is None or b.truth.groups is None or not (isinstance(one, Smooth) and isinstance(other, Smooth)):
        return None
    groups, places = np.unique(np.append(a.truth.groups, b.truth.groups), return_inverse=True)
    if 2 * (a.sample.n_units + b.sample.n_units - len(groups)) < len(groups):
        return None
    pulls = (each.sample.within_strata(each.scope, each.contributions()) for each in (one, other))
    by_group = np.asarray(np.bincount(places, np.append(next(pulls), -next(pulls))), np.float64)
    spread, units = Sample(len(groups)).spread(WHOLE, lambda: by_group), min(one.units_at_risk, other.units_at_risk)
    std_error = math.sqrt(spread.std_error**2 + (one.unseen_variance + other.unseen_variance) / 2)
    if not std_error > 1e-13 * (abs(one.value) + abs(other.value)):
        return None
    difference, half = one.value - other.value, critical_value(confidence, units - 1) * std_error
    low, high = ends_with_unseen(
        difference, spread, (spread.pulls[0] * units, spread.pulls[1] * units), units, confidence
    )
    if for_gate:
        low, high = difference_with_unseen(one, other, spread, bounds_of(a, name), confidence)
    return min(low, difference - half) - max(one.bias - other.bias, 0), max(high, difference + half) + max(
        other.bias - one.bias, 0
    )
