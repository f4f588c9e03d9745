"""Compiled loops over rows that are sorted by falling score.

`tp[k]` and `fp[k]` count the rows above the k-th distinct score.
"""

from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.compiling import FLAGS, FLOATS, MATRIX, ORDER, PAIR, RANKS, kernel

Pair = tuple[Any, Any]

_BLOCK = 1024


@kernel(FLOATS)
def rank_distinct(scores: Floats) -> Ints:
    ranks, rank, before = np.empty(len(scores), np.int32), -1, np.nan
    for i in range(len(scores)):
        rank += scores[i] != before
        ranks[i], before = rank, scores[i]
    return ranks


@kernel(RANKS, FLAGS, FLOATS, ORDER)
def cumulate(ranks: Ints, positive: Bools, weights: Floats, order: Ints) -> tuple[Floats, Floats]:
    """Without `weights` each row counts 1. An `order` says which of them is each sorted row's."""
    points = ranks[-1] + 2 if len(ranks) else 1
    tp, fp = np.empty(points), np.empty(points)
    tp[0] = fp[0] = positives = negatives = 0.0
    for i in range(len(ranks)):
        weight = weights[np.uint64(order[i])] if len(order) else weights[i] if len(weights) else 1.0
        if_positive = weight * positive[i]
        positives += if_positive
        negatives += weight - if_positive
        k = np.uint64(ranks[i] + 1)
        tp[k], fp[k] = positives, negatives
    return tp, fp


@kernel(FLOATS, FLOATS, "float64", "float64", "float64", any_order=True)
def areas(tp: Floats, fp: Floats, positives: float, negatives: float, max_fpr: float) -> tuple[float, float, float]:
    """What these steps add to the AUC, the average precision and, unless `max_fpr` is 0, the partial AUC.

    NaN where a class is lacking.
    """
    trapezoids = steps = partial = 0.0
    for k in range(len(tp) - 1):
        trapezoids += (fp[k + 1] - fp[k]) * (tp[k + 1] + tp[k])
        flagged = tp[k + 1] + fp[k + 1]
        steps += (tp[k + 1] - tp[k]) * (tp[k + 1] / flagged) if flagged != 0 else 0.0
    cut = max_fpr * negatives
    for k in range(len(tp) - 1 if max_fpr else 0):
        kept = min(fp[k + 1], cut) - min(fp[k], cut)
        if kept != 0:
            partial += kept * (tp[k] + kept / (fp[k + 1] - fp[k]) * (tp[k + 1] - tp[k]) / 2)
    positives = positives if positives > 0 else np.nan
    pairs = positives * negatives if negatives > 0 else np.nan
    return trapezoids / (2 * pairs), steps / positives, partial / pairs


@kernel(RANKS, FLAGS, MATRIX, ORDER, MATRIX, "float64")
def resampled_areas(
    ranks: Ints, positive: Bools, weights: Floats, order: Ints, totals: Floats, max_fpr: float
) -> Floats:
    """`areas` of `cumulate`, a few points at a time so that they stay in the cache. `totals` are by class."""
    found, tp, fp = np.zeros((3, len(weights))), np.empty(_BLOCK + 1), np.empty(_BLOCK + 1)
    starts = np.searchsorted(ranks, np.arange(0, ranks[-1] + 1 + _BLOCK, _BLOCK).astype(np.int32))
    for b in range(len(weights)):
        own, positives, negatives = weights[b], 0.0, 0.0
        for block in range(len(starts) - 1):
            tp[0], fp[0], k = positives, negatives, np.uint64(0)
            for i in range(np.uint64(starts[block]), np.uint64(starts[block + 1])):
                weight, k = own[np.uint64(order[i])], np.uint64(ranks[i] - block * _BLOCK + 1)
                positives += weight * positive[i]
                negatives += weight - weight * positive[i]
                tp[k], fp[k] = positives, negatives
            added = areas(tp[: np.int64(k) + 1], fp[: np.int64(k) + 1], totals[1, b], totals[0, b], max_fpr)
            for place in range(3):
                found[place, b] += added[place]
    return found


@kernel(RANKS, FLAGS, MATRIX, ORDER)
def resampled_counts(ranks: Ints, positive: Bools, weights: Floats, order: Ints) -> tuple[Floats, Floats]:
    tp, fp = np.empty((len(weights), ranks[-1] + 2)), np.empty((len(weights), ranks[-1] + 2))
    for b in range(len(weights)):
        tp[b], fp[b] = cumulate(ranks, positive, weights[b], order)
    return tp, fp


@kernel(FLOATS, FLOATS, "float64", "float64")
def widest_gap(tp: Floats, fp: Floats, positives: float, negatives: float) -> float:
    gap = 0.0
    for k in range(len(tp)):
        gap = max(gap, abs(tp[k] * negatives - fp[k] * positives))
    return float(gap / (positives * negatives))


@kernel(RANKS, FLAGS, FLOATS, FLOATS, PAIR, "float64", PAIR)
def auc_influence(
    ranks: Ints, positive: Bools, tp: Floats, fp: Floats, totals: Pair, auc: float, factors: Pair
) -> Floats:
    """Each row's placement among the other class, less the AUC, times its class's factor. Negatives come first."""
    influence = np.empty(len(ranks))
    half_negative, half_positive, (per_negative, per_positive) = 0.5 / totals[0], 0.5 / totals[1], factors
    for i in range(len(ranks)):
        k, after = np.uint64(ranks[i]), np.uint64(ranks[i] + 1)
        if_positive = (1 - (fp[k] + fp[after]) * half_negative - auc) * per_positive
        if_negative = ((tp[k] + tp[after]) * half_positive - auc) * per_negative
        influence[i] = if_positive * positive[i] + if_negative * (1 - positive[i])
    return influence


@kernel(RANKS, FLAGS, FLOATS, FLOATS, "float64", "float64", FLOATS)
def precision_influence(
    ranks: Ints, positive: Bools, tp: Floats, fp: Floats, average: float, factor: float, below: Floats
) -> tuple[Floats, Pair]:
    """The derivative of the step sum by each row's weight: a row moves the precision at every cut below it.

    `below` is how far a positive and a negative row move it below these steps. It comes back with them added.
    """
    influence = np.empty(len(ranks))
    k, raised, lowered, precision = -1, below[0], below[1], 0.0
    for i in range(len(ranks) - 1, -1, -1):
        if ranks[i] != k:
            k = ranks[i]
            flagged = tp[k + 1] + fp[k + 1]
            per_flagged = 1 / flagged if flagged != 0 else 0.0
            precision, step = tp[k + 1] * per_flagged, (tp[k + 1] - tp[k]) * per_flagged
            raised += step * (1 - precision)
            lowered += step * precision
        influence[i] = ((precision + raised - average) * positive[i] - lowered * (1 - positive[i])) * factor
    return influence, (raised, lowered)


@kernel(FLOATS, FLOATS, "boolean", "boolean", FLOATS, "boolean")
def first_reaching(tp: Floats, fp: Floats, with_tp: bool, with_fp: bool, targets: Floats, never_falls: bool) -> Ints:
    """For each target, the first point at which the sum of the chosen counts is as high, or else their number."""
    found, low = np.empty(len(targets), np.int64), 0
    for j in range(len(targets)):
        low, high = low if j and targets[j] >= targets[j - 1] else 0, len(tp)
        while low < high:
            k = (low + high) // 2 if never_falls else low
            if tp[k] * with_tp + fp[k] * with_fp < targets[j]:
                low = k + 1
            else:
                high = k
        found[j] = low
    return found


@kernel(FLOATS, FLOATS, FLOATS, RANKS, ORDER)
def at_points(tp: Floats, fp: Floats, scores: Floats, ranks: Ints, points: Ints) -> Floats:
    """`tp`, `fp` and the lowest score that is called positive. All are 0 at point 0, and at points beyond these."""
    found = np.zeros((3, len(points)))
    for j in range(len(points)):
        k = points[j]
        if 0 < k < len(tp):
            row = k - 1 if len(tp) > len(ranks) else np.searchsorted(ranks, np.int32(k)) - 1  # no search without ties
            found[0, j], found[1, j], found[2, j] = tp[k], fp[k], scores[row] + 0.0  # turns -0.0 into 0.0
    return found


@kernel(RANKS, FLAGS, FLOATS, FLOATS, FLOATS, "boolean", PAIR, "float64")
def precision_of_others(
    ranks: Ints, positive: Bools, weights: Floats, tp: Floats, fp: Floats, has_top: bool, second: Pair, unseen: float
) -> float:
    """The weighted sum, over the positive rows, of the precision at a row's score without that row.

    A row that is alone at the top takes the `second` point's counts. `unseen` is a weight of negatives above all rows.
    """
    total = 0.0
    for i in range(len(ranks)):
        if positive[i]:
            own, k = weights[i] if len(weights) else 1.0, ranks[i] + 1
            hits, misses = tp[k] - own, fp[k]
            if has_top and k == 1 and abs(hits + misses) <= 1e-9 * abs(own):
                hits, misses = second[0] - own, second[1]
            precision = hits / (hits + misses + unseen)
            total += own * min(precision, 1.0) if precision > 0 else 0.0
    return total
