"""Confusion matrices along any leading axes, and all that follows from their cells alone.

The same code serves one matrix, and those of all classes against the rest at once.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.margins import Margins, class_distances
from evalserve_service.statistics.sharing import cached_property

Formula = Callable[[Margins], Any]

_CELLS = (-2, -1)
_STEP = 1e-30
_ROWS_THAT_TELL = 5  # what the rows of their cell weigh
_NUDGES_AT_ONCE = 64  # all at once would take memory by the square of the classes


@dataclass(frozen=True)
class Proportion:
    """The formula hits / (hits + misses), where a hit counts `factor` times. It gets Wilson's interval."""

    hits: Formula
    misses: Formula
    factor: float = 1

    def __call__(self, m: Margins) -> Any:
        hits = self.factor * self.hits(m)
        return hits / (hits + self.misses(m))


def _sums_of_others(values: Floats) -> Floats:
    """For each entry, the sum of the others in its row. Taking it off the total would leave rounding where 0 is due."""
    sums = np.zeros_like(values)
    sums[:, 1:] = values[:, :-1].cumsum(1)
    sums[:, :-1] += values[:, :0:-1].cumsum(1)[:, ::-1]
    return sums


def _against_rest(matrix: Floats) -> Floats:
    as_others = _sums_of_others(matrix)
    tn, fp = (_sums_of_others(each.T).diagonal() for each in (as_others, matrix))
    return np.stack([tn, fp, as_others.diagonal(), matrix.diagonal()], -1).reshape(-1, 2, 2)


class Matrices:
    """Variances are taken at counts smoothed by two rows in all, half a row per cell of a binary matrix (Gart and
    Zweifel 1967), so that an empty cell claims no certainty."""

    def __init__(
        self, counts: Floats, squares: Floats | None, steps: tuple[float, ...] = (), factors: Floats | None = None
    ) -> None:
        """`squares` sum the rows' squared weights, if they have any. `factors` have reweighted each class."""
        self.counts, self.squares, self._factors = counts, squares, factors
        self.n_classes: int = counts.shape[-1]
        self.steps = steps or tuple(range(self.n_classes))
        self._done: dict[Hashable, Any] = {}

    @cached_property
    def against_rest(self) -> "Matrices":
        """Of one matrix: a binary one for each class."""
        return Matrices(_against_rest(self.counts), None if self.squares is None else _against_rest(self.squares))

    @cached_property
    def margins(self) -> Margins:
        return Margins.of(self.counts, self.steps)

    @cached_property
    def _row_weights(self) -> Floats | float:
        """The weight that an unseen row would have in each cell.

        Rows may have been sampled by their label or by their prediction. A wrong row then weighs as the right ones of
        its actual or of its predicted class do, and the mistakes the other way round show which.
        """
        if self.squares is None:
            return 1.0
        factors = 1 if self._factors is None else self._factors[:, None]
        counts, squares = self.counts / factors, self.squares / factors**2

        def typical(of_squares: Any, of_counts: Any) -> Any:
            return np.where(of_counts > 0, of_squares / of_counts, np.nan)

        own, is_wrong = typical(squares, counts), ~np.eye(self.n_classes, dtype=bool)
        right, overall = own.diagonal(0, *_CELLS), typical(squares.sum(_CELLS), counts.sum(_CELLS))
        for instead in (typical(squares.sum(-1), counts.sum(-1)), overall[..., None]):
            right = np.where(np.isnan(right), instead, right)
        of_actual, of_predicted = right[..., None], right[..., None, :]
        light, heavy = np.minimum(of_actual, of_predicted), np.maximum(of_actual, of_predicted)
        guess = of_actual * (right / typical((squares * is_wrong).sum(-1), (counts * is_wrong).sum(-1)))[..., None, :]
        guess = np.where(np.isnan(guess), np.where(counts >= _ROWS_THAT_TELL * own, own, heavy), guess)
        return np.asarray(np.fmax(own, guess.clip(light, heavy)) * factors)

    @cached_property
    def _added(self) -> Floats:
        """Half of the added weight is right and half wrong. A class that macro averages skip gets none."""
        if self.n_classes == 2:
            return np.full_like(self.counts, 0.5) * self._row_weights
        present = self.margins.actual != 0
        wrong = np.outer(present, present | (self.margins.predicted != 0)) & ~np.eye(self.n_classes, dtype=bool)
        if not wrong.any():
            wrong = np.outer(present, ~present)
        added: Floats = (np.diag(present) / present.sum() + wrong / wrong.sum()) * self._row_weights
        return added

    @property
    def smooth(self) -> Floats:
        return np.maximum(self.counts, 0) + self._added

    @cached_property
    def smooth_margins(self) -> Margins:
        return Margins.of(self.smooth, self.steps)

    @cached_property
    def smooth_squares(self) -> Floats:
        """A cell's rows may be light by luck, so they count as no lighter than an unseen one."""
        seen = self.counts if self.squares is None else np.maximum(self.squares, self.counts * self._row_weights)
        return np.asarray(seen + self._added * self._row_weights)

    def _split(self, sums: Any) -> list[Any]:
        """The four margins, from their entries side by side."""
        k = self.n_classes
        return [sums[..., start : start + k] for start in range(0, 4 * k, k)]

    def _nudged(self, start: int) -> Margins:
        """The margins with a new last leading axis: a copy for each of a block of their entries, with an imaginary
        step in that entry."""
        m = self.smooth_margins
        entries = np.concatenate([m.hits, m.actual, m.predicted, m.distances], -1)[..., None, :]
        nudges = np.eye(min(_NUDGES_AT_ONCE, entries.shape[-1] - start), entries.shape[-1], start)
        hits, actual, predicted, distances = self._split(entries + nudges * (_STEP * 1j))
        return Margins(hits, actual, predicted, distances, self.steps)

    @cached_property
    def _first_nudged(self) -> Margins:
        return self._nudged(0)

    def gradient(self, formula: Formula) -> Floats:
        """The derivative by each cell, by complex steps (Squire and Trapp 1998), so no formula is written twice."""
        starts, codes = range(0, 3 * self.n_classes + 2, _NUDGES_AT_ONCE), np.arange(self.n_classes)
        slopes = [formula(self._nudged(start) if start else self._first_nudged).imag for start in starts]
        by_hit, by_actual, by_predicted, by_distance = self._split(np.concatenate(slopes, -1) / _STEP)
        gradient: Floats = by_actual[..., None] + by_predicted[..., None, :]
        gradient[..., codes, codes] += by_hit
        if by_distance.any():
            gradient += np.einsum("...d,apd->...ap", by_distance, class_distances(self.steps))
        return gradient

    def variance(self, gradient: Floats) -> Any:
        return (self.smooth_squares * gradient**2).sum(_CELLS)

    def _ingredients(self, formula: Formula) -> list[Any]:
        if not isinstance(formula, Proportion):
            return [formula(self.smooth_margins), self.variance(self.gradient(formula))]
        hit_unit = miss_unit = 1.0
        if self.squares is not None:
            squares = Margins.of(self.smooth_squares, self.steps)
            hit_unit = formula.hits(squares) / formula.hits(self.smooth_margins)
            miss_unit = formula.misses(squares) / formula.misses(self.smooth_margins)
        return [formula.hits(self.margins), formula.misses(self.margins), hit_unit, miss_unit]

    def values(self, formula: Formula) -> Any:
        """One for each matrix, as plain numbers."""
        if formula not in self._done:
            self._done[formula] = formula(self.margins).tolist()
        return self._done[formula]

    def ingredients(self, formula: Formula) -> Any:
        """What an interval is made of. For a share: its hits and misses, and the typical weight of each, as one false
        positive may stand for a thousand rows where a true positive stands for one. Else the smoothed value, and its
        variance."""
        if (key := (formula, "interval")) not in self._done:
            self._done[key] = np.stack(np.broadcast_arrays(*self._ingredients(formula)), -1)
        return self._done[key]

    # The others are for one matrix.

    def added_variance(self, gradient: Floats) -> float:
        """What the smoothing adds to `variance`."""
        return float((self._added * self._row_weights * gradient**2).sum())

    def unseen_variance(self, gradient: Floats) -> float:
        """That of two more rows which only one of two models gets right, as Bonett and Price (2012) add."""
        return float(2 * (self._added * self._row_weights * (gradient - gradient.diagonal()[:, None]) ** 2).sum())

    def unseen_pulls(self, gradient: Floats) -> Bounds:
        """The most that one row can lower and raise a metric by, if a model gives it another class."""
        moves = (gradient - gradient.diagonal()[:, None]) * self._row_weights
        most = float(np.abs(moves[self._added.diagonal() > 0]).max())
        return -most, most
