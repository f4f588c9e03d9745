"""What every metric is computed from: the ground truth, and a model's output for the same n rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalserve_service.statistics.arrays import Bools, Floats, Ints, ScoreType
from evalserve_service.statistics.sample import Sample
from evalserve_service.statistics.scale import ScoreScale, default_threshold
from evalserve_service.statistics.scope import WHOLE, Scope
from evalserve_service.statistics.sharing import cached_property


def _take(values: NDArray[Any] | None, rows: Ints) -> NDArray[Any] | None:
    return None if values is None else values.take(rows, axis=0)


@dataclass(frozen=True)
class Truth:
    """Arrays of shape (n,). `values` are numbers, or class codes from 0; of two classes, 1 is positive. Where a row
    may have several classes, they are 0 and 1 in the shape (n, classes)."""

    values: NDArray[Any]
    n_classes: int = 0
    weights: Floats | None = None
    groups: Ints | None = None
    scope: Scope = WHOLE
    queries: Ints | None = None  # codes from 0
    steps: tuple[float, ...] = ()  # each class's place on their scale, unless that is its code
    folds: Ints | None = None  # of out-of-fold rows that count together
    folds_are_periods: bool = False
    columns: Mapping[str, Floats] = field(default_factory=dict)  # the task's own

    def take(self, rows: Ints, scope: Scope | None = None) -> Self:
        """`scope` is that of the slice that these rows are."""
        arrays = ("weights", "groups", "queries", "folds")
        taken: dict[str, Any] = {name: _take(getattr(self, name), rows) for name in arrays}
        taken["columns"] = {name: values.take(rows) for name, values in self.columns.items()}
        if (
            scope
            and len(rows)
            and all(taken[name] is not None and not np.ptp(taken[name]) for name in ("groups", "folds"))
        ):
            taken["groups"] = None  # a site that was held out is judged for itself, on its rows
        return replace(self, values=self.values.take(rows, axis=0), scope=scope or self.scope, **taken)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(len(self.values), self.weights, self.groups, self.scope)

    @cached_property
    def without_zero_weights(self) -> tuple[Ints, "Truth"] | None:
        """The rows that count, and their truth. None if there is nothing to leave out."""
        if self.weights is None or self.weights.all() or (self.scope.is_whole and not self.weights.any()):
            return None
        rows = np.flatnonzero(self.weights)
        return rows, self.take(rows)


@dataclass(frozen=True)
class Output:
    """`scores` have the shape (n,) for two classes, and else (n, classes). `predictions` are class codes or numbers
    of shape (n,); without them, `threshold` or the highest score decides the class."""

    scores: Floats | None = None
    score_type: ScoreType | None = None
    predictions: NDArray[Any] | None = None
    threshold: float | None = None
    name: str = ""  # of the scores, among those of a run
    cut: str = ""  # the rule that made `predictions` of them
    is_reversed: bool = False  # lower scores meant positive, and these are their negatives
    lacks: dict[str, str] = field(default_factory=dict)  # why it gives no "labels", "scores" or "probabilities"

    @property
    def scale(self) -> ScoreScale:
        return ScoreScale(self.score_type, self.is_reversed)

    @property
    def deciding_threshold(self) -> float | None:
        """Of scores that a threshold can turn into classes."""
        is_default = self.threshold is None and self.predictions is None
        return default_threshold(self.score_type) if is_default else self.threshold

    def where(self, is_replaced: Bools, other: "Output") -> Self:
        """With the other's scores and predictions in those rows. Its arrays need only broadcast to these."""

        def merged(mine: NDArray[Any] | None, theirs: NDArray[Any] | None) -> NDArray[Any] | None:
            if mine is None or theirs is None:
                return mine
            return np.where(is_replaced.reshape(-1, *[1] * (mine.ndim - 1)), theirs, mine).astype(mine.dtype)

        return replace(
            self, scores=merged(self.scores, other.scores), predictions=merged(self.predictions, other.predictions)
        )

    def take(self, rows: Ints) -> Self:
        return replace(self, scores=_take(self.scores, rows), predictions=_take(self.predictions, rows))


@dataclass(frozen=True)
class Options:
    max_fpr: float | None = None
    wald_auc: bool = False
    keep_order: bool = False  # keep which row each sorted one is, which resampling and pairing need
    of_task: Mapping[str, Any] = field(default_factory=dict)  # the values of its own options
