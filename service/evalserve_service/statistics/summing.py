"""Compiled sums over the rows, which NumPy would need several passes for."""

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.compiling import FLAGS, FLOATS, MATRIX, RANKS, given, kernel

_BLOCK, _FEW_CODES = 2048, 2  # a block stays in the cache


@kernel([given("uint8"), RANKS], FLOATS, "int64", any_order=True)
def tally(codes: Ints, values: Floats, n_codes: int) -> Floats:
    found = np.zeros((2, n_codes))
    if n_codes <= _FEW_CODES:  # a vectorised pass for each is quicker than one that waits for its own last sum
        for start in range(0, len(codes), _BLOCK):
            block, own = codes[start : start + _BLOCK], values[start : start + _BLOCK]
            for code in range(n_codes):
                total = squares = 0.0
                for i in range(len(block)):
                    value = own[i] if block[i] == code else 0.0
                    total += value
                    squares += value * value
                found[0, code] += total
                found[1, code] += squares
        return found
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


@kernel(MATRIX, MATRIX, any_order=True)
def weighted_sums(columns: Floats, weights: Floats) -> Floats:
    """`columns @ weights.T` in blocks that stay in the cache, with no BLAS threads to compete with the caller's."""
    sums = np.zeros((len(columns), len(weights)))
    for start in range(0, columns.shape[1], _BLOCK):
        for b in range(len(weights)):
            block = weights[b, start : start + _BLOCK]
            for c in range(len(columns)):
                column, total = columns[c, start : start + _BLOCK], 0.0
                for i in range(len(block)):
                    total += block[i] * column[i]
                sums[c, b] += total
    return sums


@kernel(FLOATS, FLAGS, FLOATS, "int64")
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


@kernel(FLOATS, FLAGS, FLOATS, "float64[::1]", any_order=True)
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
