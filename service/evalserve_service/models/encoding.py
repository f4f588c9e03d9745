"""From columns with gaps and text to numbers, by what the training rows alone show."""

from collections.abc import Mapping, Sequence

import numpy as np

from evalserve_service.statistics.arrays import Floats, Ints

MOST_LEVELS = 200

Levels = Mapping[int, Sequence[str | None]]


def kept_levels(counts: Ints) -> Ints:
    """All levels that occur or, if they are too many, the commonest of those that occur more than once."""
    seen = np.flatnonzero(counts)
    if len(seen) <= MOST_LEVELS:
        return seen
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return np.sort(commonest[counts[commonest] > 1])


class Encoder:
    """Fills a number's gaps with its median, and gives each kept level of a text column a column of 0 and 1.

    In `x` a gap is NaN, and a text column holds indices into its `levels`, of which None is the gap.
    """

    def __init__(self, x: Floats, levels: Levels, with_gaps: Ints) -> None:
        self.levels = levels
        self.medians = {int(column): _median(x[:, column]) for column in with_gaps}
        self.kept = {column: kept_levels(np.bincount(x[:, column].astype(np.intp))) for column in levels}
        # A column that keeps no level stays as a constant, so that a model always has a feature.
        widths = [max(len(self.kept.get(column, ())), 1) for column in range(x.shape[1])]
        self.starts = np.cumsum([0, *widths])

    def transform(self, x: Floats) -> Floats:
        if not self.kept and not self.medians:
            return x
        encoded = np.zeros((len(x), self.starts[-1]))
        numbers = [column for column in range(x.shape[1]) if column not in self.kept]
        encoded[:, self.starts[numbers]] = x[:, numbers]
        for column, median in self.medians.items():
            encoded[np.isnan(x[:, column]), self.starts[column]] = median
        for column, kept in self.kept.items():
            rows = np.flatnonzero(np.isin(x[:, column], kept))
            encoded[rows, self.starts[column] + np.searchsorted(kept, x[rows, column])] = 1
        return encoded

    def with_gaps(self, x: Floats) -> Floats:
        """For models that take gaps and categories: a kept level becomes its place among those, and any other a gap."""
        coded = x.copy() if self.kept else x
        for column, kept in self.kept.items():
            places = np.full(len(self.levels[column]), np.nan)
            places[kept] = [np.nan if self.levels[column][code] is None else place for place, code in enumerate(kept)]
            coded[:, column] = places[x[:, column].astype(np.intp)]
        return coded

    def names(self, columns: Sequence[str]) -> list[str]:
        names: list[str] = []
        for column, name in enumerate(columns):
            levels = [self.levels[column][code] for code in self.kept.get(column, ())]
            names += [f"{name}={'(missing)' if level is None else level}" for level in levels] or [name]
        return names


def _median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else 0.0
