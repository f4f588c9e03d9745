"""The rows that a model gave no output for. They are often the hard ones."""

from collections.abc import Iterable, Mapping
from typing import Self

import msgspec
import numpy as np
import polars as pl
from scipy import special

from evalserve_service.labels import as_label_text
from evalserve_service.metrics.arrays import Floats
from evalserve_service.schemas.predictions import Unscored

MOST_DROPPED = 0.05
_BY_CHANCE = 0.001
_MOST_CLASSES = 1000

Counts = dict[str, tuple[int, int]]


def _surely_over(share: Floats, n: Floats) -> float:
    """The largest of those shares that gaps at random, within the limit, would hardly give."""
    chance = special.betainc(share * n, n - share * n + 1, MOST_DROPPED)
    return float(share[(share > MOST_DROPPED) & (chance < _BY_CHANCE / len(share))].max(initial=0))


def _by_value(lacks: pl.Series, values: pl.Series) -> Counts:
    counts = (
        pl.DataFrame({"lacks": lacks, "value": values}).drop_nulls().group_by("value").agg(pl.sum("lacks"), pl.len())
    )
    texts = counts.with_columns(as_label_text(counts["value"]).alias("value")).group_by("value").sum()
    return {value: (lacking, n) for value, lacking, n in texts.iter_rows()}


def _added(one: Counts, other: Counts) -> Counts:
    return one | {key: (a + one.get(key, (0, 0))[0], n + one.get(key, (0, 0))[1]) for key, (a, n) in other.items()}


class Tally(msgspec.Struct):
    """Of the labelled rows: how many lack an output, and how many there are. Those of a table's parts add up."""

    rows: tuple[int, int] = (0, 0)
    classes: Counts | None = {}  # None where the labels are too many to be classes
    slices: dict[str, Counts] = {}
    largest_weight: float = 0
    weights: tuple[float, float, float] = (0, 0, 0)  # in units of the largest: lacking, all, and squares

    @classmethod
    def of(
        cls, lacks: pl.Series, labels: pl.Series, weights: pl.Series | None, slices: Mapping[str, pl.Series]
    ) -> Self:
        is_labelled = labels.is_not_null()
        lacks, labels = lacks.filter(is_labelled), labels.filter(is_labelled)
        are_classes = not labels.dtype.is_nested() and all(
            each.n_unique() <= _MOST_CLASSES for each in (labels.head(10 * _MOST_CLASSES), labels)
        )
        tally = cls((int(lacks.sum()), len(lacks)), _by_value(lacks, labels) if are_classes else None)
        tally.slices = {name: _by_value(lacks, values.filter(is_labelled)) for name, values in slices.items()}
        if weights is not None and (sizes := np.abs(weights.filter(is_labelled).fill_null(0).to_numpy())).any():
            tally.largest_weight = float(sizes.max())
            sizes = sizes / tally.largest_weight
            tally.weights = float(sizes @ lacks.to_numpy()), float(sizes.sum()), float(sizes @ sizes)
        return tally

    def __add__(self, other: "Tally") -> "Tally":
        classes = None if self.classes is None or other.classes is None else _added(self.classes, other.classes)
        largest = max(self.largest_weight, other.largest_weight)
        weights = sum(
            np.multiply(each.weights, (each.largest_weight / (largest or 1)) ** np.array([1, 1, 2]))
            for each in (self, other)
        )
        return Tally(
            (self.rows[0] + other.rows[0], self.rows[1] + other.rows[1]),
            classes if len(classes or ()) <= _MOST_CLASSES else None,
            {by: _added(self.slices.get(by, {}), other.slices.get(by, {})) for by in self.slices | other.slices},
            largest,
            tuple(np.asarray(weights).tolist()),
        )

    def unscored(self) -> Unscored:
        """A few rows can be most of a rare class, or of the weight."""
        if not self.rows[0]:
            return Unscored()
        shares = [self.rows[0] / self.rows[1]]
        if self.classes:
            lacking, n = np.array(list(self.classes.values())).T
            shares.append(_surely_over(lacking / n, n))
        if self.largest_weight:
            of_lacking, total, squares = self.weights
            shares.append(_surely_over(np.array([of_lacking / total]), np.array([total**2 / squares])))
        by_slice = {by: {value: a / n for value, (a, n) in of.items() if a} for by, of in self.slices.items()}
        return Unscored(share=max(shares), slices=by_slice)


def unscored_of(
    lacks: pl.Series, labels: pl.Series, weights: pl.Series | None, slices: Mapping[str, pl.Series]
) -> Unscored:
    return Tally.of(lacks, labels, weights, slices).unscored() if lacks.any() else Unscored()


def largest(parts: Iterable[Unscored]) -> Unscored:
    found = Unscored()
    for part in parts:
        found.share = max(found.share, part.share)
        for name, shares in part.slices.items():
            known = found.slices.setdefault(name, {})
            known |= {value: max(share, known.get(value, 0)) for value, share in shares.items()}
    return found
