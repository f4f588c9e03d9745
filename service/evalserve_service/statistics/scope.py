"""Where the rows are: all at hand, or spread over the parts of a table.

The metrics are written once for both. Whatever they need to know of all rows, they `gather` from the rows at hand:

>>> errors = np.array([1.0, 3.0])
>>> float(WHOLE.gather("sum of errors", errors.sum))
4.0

In memory that is a plain call. In parts, the same code runs on each part. There a `gather` whose result is unknown
hands in the part's share and raises `NotYet`; once the shares are merged, the code runs again and gets the result. So
what is gathered needs a name of its own within its scope, must be computable from no rows, and may not be skipped on
the strength of the rows at hand.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.budget import check_budget
from evalserve_service.statistics.sorting import falling

Key = TypeVar("Key")
Value = TypeVar("Value")
Merge = Literal["sum", "min", "max", "rows", "powers"]
Compute = Callable[[], Any]

_NO_ORDER = np.empty(0, np.int64)


def _merged_powers(one: Floats, other: Floats) -> Floats:
    """Of two results of `summing.power_sums`, each followed by any maxima."""
    if not (one[0] and other[0]):
        return one if one[0] else other
    squares, powers = one[0] + other[0], np.array([0, 1.5, 2])
    sums = one[:3] * (one[0] / squares) ** powers + other[:3] * (other[0] / squares) ** powers
    return np.append(sums, np.fmax(one[3:], other[3:]))


MERGES: dict[Merge, Callable[[Floats, Floats], Floats]] = {
    "sum": np.add,
    "min": np.fmin,
    "max": np.fmax,
    "rows": lambda one, other: np.concatenate([one, other]),
    "powers": _merged_powers,
}


class NotYet(Exception):
    """The answer needs another pass over the parts."""


def together(computations: Iterable[Callable[[], Value]]) -> list[Value]:
    """The value of each. One that needs another pass does not keep the others from sharing that pass."""
    values, is_open = [], False
    for compute in computations:
        try:
            values.append(compute())
        except NotYet:
            is_open = True
    if is_open:
        raise NotYet
    return values


@dataclass(frozen=True)
class Subset:
    """The rows that have one of these values in a slice's column, or all the others."""

    column: str
    values: tuple[str, ...]
    is_rest: bool = False

    def rows(self, by_value: Mapping[str, Ints], n: int) -> Ints:
        """In rising order, of the `n` rows at hand. Those of each value are in rising order too."""
        found = [by_value.get(value, _NO_ORDER) for value in self.values]
        rows = found[0] if len(found) == 1 else np.sort(np.concatenate(found))
        return np.delete(np.arange(n), rows) if self.is_rest else rows


class Scope:
    """This one has all rows at hand. `runs/parts/scopes.py` has those of a table in parts."""

    is_whole = True
    place = 0  # of the part at hand, among all

    def of(self, *names: object) -> "Scope":
        """The same rows, for something whose gathers are kept apart by these names."""
        return self

    def within(self, subset: Subset) -> "Scope":
        return self

    def over(self, rows: Any) -> "Scope":
        """For a table of predictions: the one whose columns go along when its rows are `ranked`."""
        return self

    def gather(self, name: str, compute: Compute, merge: Merge = "sum") -> Floats:
        """`compute` gives numbers from the rows at hand, and these are merged over all parts."""
        check_budget()
        return np.asarray(compute(), np.float64)

    def each(self, keys: Iterable[Key], compute: Callable[[Key], Value]) -> dict[Key, Value]:
        """For work that is independent from key to key. In parts it shares passes, and a pass skips what is done."""
        return {key: compute(key) for key in keys}

    def extremes(self, name: str, *columns: Floats) -> list[tuple[float, float]]:
        """The lowest and the highest value of each column."""
        found = self.gather(
            name, lambda: [(-each.min(initial=math.inf), each.max(initial=-math.inf)) for each in columns], "max"
        )
        return [(-negated, high) for negated, high in found.tolist()]

    def of_each_part(self, name: str, compute: Compute) -> Floats:
        """A row for each part, in their order: its place, and the numbers that `compute` gives there."""
        rows = self.gather(name, lambda: [np.append(self.place, compute())], "rows")
        return rows[np.argsort(rows[:, 0])]

    def beside(self, name: str, compute: Compute, count: int = 1) -> tuple[Floats, Floats]:
        """The sums of the `count` numbers that `compute` gives, over the parts before this one and over those after."""
        if self.is_whole:
            return np.zeros(count), np.zeros(count)
        rows = self.of_each_part(name, compute)
        return rows[rows[:, 0] < self.place, 1:].sum(0), rows[rows[:, 0] > self.place, 1:].sum(0)

    def ranked(
        self, column: str, scores: Floats, positive: Bools, keep_order: bool
    ) -> tuple["Scope", Floats, Bools, Ints]:
        """As `falling`, after the scope of the sorted rows. Its parts are ranges of the scores, from the top.

        `column` names the scores, and is the same for all rows and for each slice of them.
        """
        scores, positive, order = falling(scores, positive)
        return self, scores, positive, order if keep_order else _NO_ORDER

    # The others are for the scope that `ranked` gives.

    def carried(self) -> tuple[int, Floats | None, Ints | None]:
        """How many rows are in the range at hand, and the weights and classes that they came with."""
        raise NotImplementedError

    def speaking_for(self, place: int) -> "Scope":
        """For a range that shares all it knows with the one at `place`, and so adds nothing to what is gathered."""
        return self

    def to_rows(self, name: str, compute: Callable[[], Floats]) -> Floats:
        """`compute` gives a number for each row of the range at hand. These go back to the rows' own parts."""
        return compute()


WHOLE = Scope()
