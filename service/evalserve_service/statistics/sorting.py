"""Sorting rows by their scores, with a radix sort.

NumPy's sort is about as quick on some processors and five times slower on others (AMD's Zen 4), and its argsort,
which weights and paired tests would need, is slower on all.
"""

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.compiling import FLAGS, FLOATS, Workload, kernel

_ROOM = "uint64[::1]"
_ONE = np.uint64(1)
_PASSES = 3
_SPARE_BITS = 10  # of a key, beyond those that the number of rows needs
_LONGEST_INSERTION = 32
_sorted_so_far = Workload()


@kernel(FLOATS, _ROOM, as_python=False)
def _write_keys(scores: Floats, keys: Ints) -> tuple[int, int]:
    """Whole numbers that rise as the scores fall. Gives the lowest, and how far the highest lies above it."""
    as_floats = keys.view(np.float64)
    for i in range(len(scores)):
        as_floats[i] = scores[i] + 0.0  # turns -0.0 into 0.0
    low, high = ~np.uint64(0), np.uint64(0)
    for i in range(len(keys)):
        keys[i] ^= ((keys[i] >> np.uint64(63)) - _ONE) >> _ONE
        low, high = min(low, keys[i]), max(high, keys[i])
    return low, high - low  # type: ignore[return-value]


@kernel(_ROOM, FLAGS, _ROOM, "uint64", "uint64", "uint64", "uint64", as_python=False)
def _sort_by_keys(keys: Ints, positive: Bools, items: Ints, low: int, dropped: int, digit: int, below: int) -> None:
    """`keys` become sorted items: the leading bits of a key, and `below` those the row and its class."""
    mask, starts = (_ONE << digit) - _ONE, np.zeros((_PASSES, 1 << np.int64(digit)), np.uint32)
    for i in range(len(keys)):
        key = (keys[i] - low) >> dropped
        items[i] = key << below | np.uint64(i) << _ONE | np.uint64(positive[i])
        for place in range(_PASSES):
            starts[place, key >> np.uint64(place) * digit & mask] += 1
    for place in range(_PASSES):
        free, shift, total = starts[place], below + np.uint64(place) * digit, 0
        for value in range(len(free)):
            free[value], total = total, total + int(free[value])
        for i in range(len(items)):
            item = items[i]
            at = free[item >> shift & mask]
            keys[at], free[item >> shift & mask] = item, at + np.uint32(1)
        items, keys = keys, items


@kernel("float64[::1]", _ROOM, "int64", "uint64", as_python=False)
def _sort_run(scores: Floats, items: Ints, at: int, below: int) -> None:
    """Sort the rows whose keys have the same leading bits as the one `at` this place."""
    start = stop = at
    while start and items[start - 1] >> below == items[at] >> below:
        start -= 1
    while stop < len(items) and items[stop] >> below == items[at] >> below:
        stop += 1
    order = np.argsort(-scores[start:stop], kind="mergesort") + start
    own_scores, own_items = scores[order], items[order]
    for i in range(stop - start):
        scores[start + i], items[start + i] = own_scores[i], own_items[i]


@kernel(FLOATS, _ROOM, "float64[::1]", "uint64", as_python=False)
def _finish(given: Floats, items: Ints, scores: Floats, below: int) -> Bools:
    """Fetch the scores, and order those that their keys did not tell apart. `items` become the rows."""
    mask = (_ONE << below) - _ONE
    for i in range(len(items)):
        scores[i] = given[(items[i] & mask) >> _ONE]
    for i in range(1, len(items)):
        if scores[i] > scores[i - 1]:
            if i >= _LONGEST_INSERTION and scores[i] > scores[i - _LONGEST_INSERTION]:
                _sort_run(scores, items, i, below)
            score, item, at = scores[i], items[i], i
            while at and score > scores[at - 1]:
                scores[at], items[at] = scores[at - 1], items[at - 1]
                at -= 1
            scores[at], items[at] = score, item
    positive = np.empty(len(items), np.bool_)
    for i in range(len(items)):
        positive[i], items[i] = items[i] & _ONE, (items[i] & mask) >> _ONE
    return positive


def falling(scores: Floats, positive: Bools) -> tuple[Floats, Bools, Ints]:
    """The rows by falling score, and which row each one is. Tied rows keep their order."""
    if _sorted_so_far.stays_small(len(scores)):
        order = np.argsort(-scores, kind="stable")
        return scores[order], positive[order], order
    items, room = np.empty(len(scores), np.uint64), np.empty(len(scores), np.uint64)
    low, span = _write_keys(scores, items)
    below = len(scores).bit_length() + 1
    digit = min(below + _SPARE_BITS + _PASSES - 1, 64 - below) // _PASSES
    _sort_by_keys(items, positive, room, low, max(span.bit_length() - _PASSES * digit, 0), digit, below)
    ordered = room.view(np.float64)
    return ordered, _finish(scores, items, ordered, below), items.view(np.int64)
