"""The one sort: cumulative weighted counts per distinct score."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evalserve_service.statistics import kernels
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.sample import Sample
from evalserve_service.statistics.scope import Scope

NO_WEIGHTS = np.empty(0)
_AS_THEY_ARE = np.empty(0, np.int64)


class Points(NamedTuple):
    tp: Floats
    fp: Floats
    thresholds: Floats


@dataclass(frozen=True)
class ThresholdTable:
    """Point k calls the k highest distinct scores positive, so point 0 calls nothing and the `last` calls all.

    `scores`, `positive`, `ranks` and `sample` describe the rows by falling score. `order` says which row each one was;
    it is empty where nothing needs to know. In parts, the arrays are of one range of the scores, and `tp` and `fp`
    begin at the point `start`. What is summed over the rows is gathered by `rows`, and over the points by `steps`.
    """

    scores: Floats
    positive: Bools
    ranks: Ints
    order: Ints
    sample: Sample
    rows: Scope
    steps: Scope
    tp: Floats
    fp: Floats
    start: int
    last: int
    positives: np.float64
    negatives: np.float64
    highest: float
    lowest: float

    @classmethod
    def of(cls, sample: Sample, column: str, scores: Floats, positive: Bools, keep_order: bool) -> Self:
        """`column` names the scores."""
        rows, scores, positive, order = sample.scope.ranked(column, scores, positive, keep_order or not sample.is_plain)
        ranks = kernels.rank_distinct(scores)
        return cls._counted(scores, positive, ranks, order, sample.carried_to(rows, order), rows)

    @classmethod
    def _counted(cls, scores: Floats, positive: Bools, ranks: Ints, order: Ints, sample: Sample, rows: Scope) -> Self:
        tp, fp = kernels.cumulate(
            ranks, positive, NO_WEIGHTS if sample.weights is None else sample.weights, _AS_THEY_ARE
        )
        ends = (scores[0], scores[-1]) if len(scores) else (np.nan, np.nan)
        table = cls(scores, positive, ranks, order, sample, rows, rows, tp, fp, 0, len(tp) - 1, tp[-1], fp[-1], *ends)
        return table if rows.is_whole else table._among_ranges()

    def _among_ranges(self) -> Self:
        """A score that very many rows share fills several ranges. They are one step, which the first counts."""
        own = self.last, self.positives, self.negatives, self.highest, self.lowest
        ranges = self.rows.of_each_part("ranges", lambda: own)
        places, steps, positives, negatives, highest, lowest = ranges[ranges[:, 1] > 0].T
        is_first = np.append(True, highest[1:] != lowest[:-1])
        runs = is_first.cumsum() - 1
        starts, tp, fp = (np.append(0, np.bincount(runs, n).cumsum()) for n in (steps * is_first, positives, negatives))
        whole = {"positives": tp[-1], "negatives": fp[-1], "highest": highest[0], "lowest": lowest[-1]}
        table = replace(self, last=int(starts[-1]), **whole)
        if not len(self.scores):
            return replace(table, steps=self.rows.speaking_for(-1))
        run = runs[np.searchsorted(places, self.rows.place)]
        for counts, above in ((self.tp, tp), (self.fp, fp)):
            counts += above[run]
            counts[-1] = above[run + 1]
        return replace(table, start=int(starts[run]), steps=self.rows.speaking_for(int(places[is_first][run])))

    def mapped(self, name: str, rising: Callable[[Floats], Floats]) -> Self:
        """With its thresholds in other units. Scores that round to the same one keep their order."""
        highest, lowest = rising(np.array([self.highest, self.lowest]))
        rows, steps = self.rows.of(name), self.steps.of(name)
        return replace(self, scores=rising(self.scores), rows=rows, steps=steps, highest=highest, lowest=lowest)

    def reweighted(self, name: str, sample: Sample) -> Self:
        """Of a table whose scores are as they were sent. `sample` is of the sorted rows, like its own."""
        return self._counted(self.scores, self.positive, self.ranks, self.order, sample, self.rows.of(name))

    def unsorted(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values of the sorted rows, in the order that they came in, where that is kept."""
        if not len(self.order):
            return values
        rows = np.empty_like(values)
        rows[self.order] = values
        return rows

    @property
    def has_both_classes(self) -> bool:
        return bool(self.positives > 0 and self.negatives > 0)

    def rows_above(self, points: Ints) -> Ints:
        """How many of the rows at hand each point calls positive."""
        return np.searchsorted(
            self.ranks, np.minimum(np.maximum(points - self.start, 0), len(self.tp)).astype(np.int32)
        )

    def first_reaching(self, name: str, targets: Floats, tp: bool = False, fp: bool = False) -> Ints:
        """For each target, the first point whose `tp`, or `fp`, or sum of both is as high; else `last + 1`."""

        def at_hand() -> Any:
            found = kernels.first_reaching(self.tp, self.fp, tp, fp, targets, not self.sample.has_negative_weights)
            return found if self.rows.is_whole else np.where(found < len(self.tp), found + self.start, self.last + 1)

        return self.steps.gather(name, at_hand, "min").astype(np.int64)

    def at(self, name: str, points: Ints) -> Points:
        def at_hand() -> Floats:
            return kernels.at_points(self.tp, self.fp, self.scores, self.ranks, points.astype(np.int64) - self.start)

        tp, fp, thresholds = self.steps.gather(f"at {name}", at_hand)
        thresholds = thresholds.copy()  # what is gathered may be kept
        thresholds[points == 0] = math.nextafter(self.highest, math.inf)
        return Points(tp, fp, thresholds)

    def flagged_at(self, name: str, thresholds: Floats) -> Floats:
        """`tp` and `fp` at each threshold."""

        def at_hand() -> Any:
            called = len(self.scores) - np.searchsorted(self.scores[::-1], thresholds)
            points = np.zeros(len(thresholds), np.int64)
            points[called > 0] = self.ranks[called[called > 0] - 1] + 1
            return self.tp[points] - self.tp[0], self.fp[points] - self.fp[0]

        return self.steps.gather(name, at_hand)
