"""The loops that NumPy would need many passes for.

Rows come sorted by falling score; `tp[k]` and `fp[k]` count the rows above the k-th distinct score.
"""

from typing import Any

import numba
import numpy as np
from numba import boolean, float64, int64

from evalserve_service.metrics.arrays import Bools, Floats, Ints
from evalserve_service.metrics.compiling import FLAGS, FLOATS, MATRIX, ORDER, PAIR, RANKS, given, kernel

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


@kernel(FLOATS, FLOATS, float64, float64, float64, any_order=True)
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


@kernel(RANKS, FLAGS, MATRIX, ORDER, MATRIX, float64)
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


@kernel(FLOATS, FLOATS, float64, float64)
def widest_gap(tp: Floats, fp: Floats, positives: float, negatives: float) -> float:
    gap = 0.0
    for k in range(len(tp)):
        gap = max(gap, abs(tp[k] * negatives - fp[k] * positives))
    return float(gap / (positives * negatives))


@kernel(RANKS, FLAGS, FLOATS, FLOATS, PAIR, float64, PAIR)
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


@kernel(RANKS, FLAGS, FLOATS, FLOATS, float64, float64, FLOATS)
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


@kernel(FLOATS, FLOATS, boolean, boolean, FLOATS, boolean)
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


@kernel(FLOATS, FLOATS)
def by_range(scores: Floats, edges: Floats) -> tuple[Ints, Ints]:
    """The rows by their ranges, from the top, and where each range starts. An edge is in the range above it."""
    ranges, starts = np.zeros(len(scores), np.uint32), np.zeros(len(edges) + 2, np.int64)
    for start in range(0, len(scores), 1024):
        # A binary search for a block of rows at once, so that it is vectorised and has no branch to mispredict.
        block, reached, left = scores[start : start + 1024], ranges[start : start + 1024], len(edges) + 1
        while left > 1:
            half = np.uint32(left // 2)
            upper = edges[half - 1 :]
            for i in range(len(block)):
                reached[i] += half * np.uint32(upper[reached[i]] <= block[i])
            left -= left // 2
        for i in range(len(block)):
            reached[i] = len(edges) - reached[i]
            starts[reached[i] + np.uint32(1)] += 1
    starts = starts.cumsum()
    order, free = np.empty(len(scores), np.int64), starts.copy()
    for i in range(len(scores)):
        order[np.uint64(free[ranges[i]])] = i
        free[ranges[i]] += 1
    return order, starts


@kernel(ORDER, FLOATS, FLOATS)
def relevant_ties(starts: Ints, scores: Floats, gains: Floats) -> tuple[Ints, Floats]:
    """The runs of equal scores that hold a relevant item, from the top of each query. NaN is no score.

    Each query's rows begin at its start. For each run: its query, the items above it, its items, the relevant items
    above it, and its relevant items; and then its gain.
    """
    counts, sums, found = np.empty((5, np.count_nonzero(gains)), np.int64), np.empty(np.count_nonzero(gains)), 0
    for query in range(len(starts) - 1):
        own, own_gains = scores[starts[query] : starts[query + 1]], gains[starts[query] : starts[query + 1]]
        falling = -own[~np.isnan(own)]
        falling = falling[np.argsort(falling, kind="mergesort")]
        relevant = np.flatnonzero((own_gains > 0) & ~np.isnan(own))
        before = -1
        for number, row in enumerate(relevant[np.argsort(-own[relevant], kind="mergesort")]):
            above = np.searchsorted(falling, -own[row])
            if above != before:
                size = np.searchsorted(falling, -own[row], side="right") - above
                counts[0, found], counts[1, found], counts[2, found] = query, above, size
                counts[3, found], counts[4, found], sums[found] = number, 0, 0.0
                found, before = found + 1, above
            counts[4, found - 1] += 1
            sums[found - 1] += own_gains[row]
    return counts[:, :found], sums[:found]


@kernel(MATRIX)
def top_classes(by_class: Floats) -> Ints:
    """`argmax(0)`, which NumPy would transpose the matrix for."""
    top, highest = np.zeros(by_class.shape[1], np.int64), by_class[0].copy()
    for code in range(1, len(by_class)):
        scores = by_class[code]
        for i in range(len(scores)):
            top[i] = code if scores[i] > highest[i] else top[i]
            highest[i] = max(highest[i], scores[i])
    return top


@kernel(MATRIX, ORDER)
def squared_distances(by_class: Floats, actual: Ints) -> Floats:
    """Of each row's probabilities from certainty in its actual class."""
    sums = np.zeros(len(actual))
    for code in range(len(by_class)):
        probabilities = by_class[code]
        for i in range(len(actual)):
            sums[i] += (probabilities[i] - (actual[i] == code)) ** 2
    return sums


@kernel([given(numba.uint8), RANKS], FLOATS, int64)
def tally(codes: Ints, values: Floats, n_codes: int) -> Floats:
    found = np.zeros((2, n_codes))
    for i in range(len(codes)):
        found[0, np.uint64(codes[i])] += values[i]
        found[1, np.uint64(codes[i])] += values[i] * values[i]
    return found


@kernel(FLOATS, any_order=True)
def power_sums(values: Floats) -> tuple[float, float, float]:
    """The sum of squares, and the sums of cubes and of fourth powers once the squares sum to 1."""
    squares = cubes = fourths = 0.0
    for i in range(len(values)):
        squares += values[i] * values[i]
    scale = 1 / np.sqrt(squares)
    for i in range(len(values)):
        scaled = values[i] * scale
        cubes += scaled * scaled * scaled
        fourths += (scaled * scaled) ** 2
    return squares, cubes, fourths


@kernel(FLOATS, FLAGS, FLOATS, int64)
def logit_bins(logits: Floats, positive: Bools, weights: Floats, count: int) -> Floats:
    """The weight and the weighted sum of the logits, by class and by `count` bins from -16 to 16."""
    sums, per_unit = np.zeros((2, 2, count)), count / 32
    for i in range(len(logits)):
        weight, place = (
            weights[i] if len(weights) else 1.0,
            np.uint64(min(max((logits[i] + 16) * per_unit, 0), count - 1)),
        )
        sums[0, np.uint64(positive[i]), place] += weight
        sums[1, np.uint64(positive[i]), place] += weight * logits[i]
    return sums


@kernel(FLOATS, FLAGS, FLOATS, float64[::1], any_order=True)
def logistic_sums(logits: Floats, positive: Bools, weights: Floats, odds_against: Floats) -> Floats:
    """A logistic regression's gradient (2 sums) and information (3). `odds_against` becomes the residuals."""
    residual_sum = residual_x = spread_sum = spread_x = spread_xx = 0.0
    for i in range(len(logits)):
        x, fitted = logits[i], 1 / (1 + odds_against[i])
        weight = weights[i] if len(weights) else 1.0
        odds_against[i] = residual = positive[i] - fitted
        spread = weight * fitted * (1 - fitted)
        residual_sum += weight * residual
        residual_x += weight * residual * x
        spread_sum += spread
        spread_x += spread * x
        spread_xx += spread * x * x
    return np.array([residual_sum, residual_x, spread_sum, spread_x, spread_xx])


@kernel(MATRIX, MATRIX, any_order=True)
def weighted_sums(columns: Floats, weights: Floats) -> Floats:
    """`columns @ weights.T` in blocks that stay in the cache, with no BLAS threads to compete with the caller's."""
    sums = np.zeros((len(columns), len(weights)))
    for start in range(0, columns.shape[1], 2048):
        for b in range(len(weights)):
            block = weights[b, start : start + 2048]
            for c in range(len(columns)):
                column, total = columns[c, start : start + 2048], 0.0
                for i in range(len(block)):
                    total += block[i] * column[i]
                sums[c, b] += total
    return sums


@kernel(given(numba.uint64), int64)
def draw_counts(states: Ints, units: int) -> Floats:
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
