"""Whether a sheet's first row is data, where a header should be."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from string import ascii_lowercase

from evalserve_service.tables.numbers import MISSING_WORDS, is_number

_GAPS = {*MISSING_WORDS, "?", "-", "."}
_YEARS = range(1800, 2200)


def is_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """It is if its cells are like those below them: numbers above numbers, and words that come again."""
    if _counts_the_columns(row):
        return _are_classes_too(row, below)
    columns = zip_longest(*(other for other in below if other != row), fillvalue="")
    numbers, comes_again, is_a_class = [], [], False
    for cell, column in zip(row, columns, strict=False):
        held = [each for each in column if each not in _GAPS]
        values = [_value(each) for each in held if is_number(each)]
        if cell in _GAPS:
            continue
        if 2 * len(values) <= len(held):
            comes_again.append(cell in held or (any(map(str.isdigit, cell)) and _shape(cell) in map(_shape, held)))
            is_a_class |= held.count(cell) > 1
        elif is_number(cell):
            numbers.append((cell, values))
        elif cell not in held:
            return False  # a name above numbers
    if comes_again and 2 * sum(comes_again) >= len(comes_again) + (not numbers and not is_a_class):
        return True
    return bool(numbers) and not _are_names(numbers, has_a_word=bool(comes_again) or not row[0])


def _value(cell: str) -> float:
    return float(cell.replace(",", "."))


def _shape(cell: str) -> str:
    """The same for all ids of one kind, and for all dates of one form."""
    return re.sub(r"\d+", "0", cell)


def _counts_the_columns(row: Sequence[str]) -> bool:
    """As 0, 1, 2 and a, b, c do."""
    names = [cell.lower() for cell in row if cell]
    return names in ([str(i) for i in range(len(names))], list(ascii_lowercase[: len(names)]))


def _are_classes_too(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Above 0s and 1s, the row 0,1 may be a label and its prediction."""
    held = {cell for other in below for cell in other if cell not in _GAPS}
    if len(row) < 2 or not (all(row) and held):
        return False
    if row[0] != "0":
        return held >= set(row)
    return all(cell.isdecimal() and len(cell) < 3 for cell in held) and max(1, *map(int, held)) >= len(row) - 1


def _are_names(numbers: Sequence[tuple[str, Sequence[float]]], has_a_word: bool) -> bool:
    """Years, wavelengths and levels come in order, and are not like the numbers below them."""
    tops = [_value(cell) for cell, _ in numbers]
    if tops not in (ordered := sorted(set(tops)), ordered[::-1]):
        return False
    if all(top in _YEARS for top in tops):
        return not all(value in _YEARS for _, values in numbers for value in values)
    stand_apart = 2 * sum(_stands_apart(_value(cell), values) for cell, values in numbers) > len(numbers)
    are_steps = len(tops) > 2 and tops == ordered and all(b - a == 1 for a, b in pairwise(tops))
    if not has_a_word:
        return len(tops) > 2 and (stand_apart or are_steps)
    are_levels = len(tops) > 2 and all(
        0 < a < 1 and math.isclose(a + b, 1) for a, b in zip(tops, tops[::-1], strict=True)
    )
    # As above the columns of predict_proba.
    are_classes = len(tops) > 1 and all(
        cell.lstrip("+-").isdigit() and any(v % 1 for v in values) for cell, values in numbers
    )
    return stand_apart or are_steps or are_levels or are_classes


def _stands_apart(top: float, values: Sequence[float]) -> bool:
    low, high = min(values), max(values)
    return not low - 3 * (high - low) <= top <= high + 3 * (high - low)
