"""One model's predictions beside the truth, with the work that its metrics share. Each task has a subclass."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.rows import Options, Output, Truth
from evalserve_service.statistics.scope import Scope
from evalserve_service.statistics.sharing import cached_property


class Predictions:
    """Rows of weight 0 are left out. Nothing is computed until a metric or a curve asks for it."""

    unit = "rows"  # what `truth` and `sample` are of
    why_empty = "The weights of these rows do not sum above 0."

    def __init__(self, truth: Truth, output: Output, options: Options | None = None) -> None:
        self.all_rows = truth, output
        if truth.without_zero_weights:
            rows, truth = truth.without_zero_weights
            output = output.take(rows)
        self.truth, self.output, self.options = truth, output, options or Options()
        self.sample = truth.sample
        self.statistics: dict[str, Any] = {}  # by the metric's name

    @property
    def scope(self) -> Scope:
        return self.sample.scope.of(self.output.name, self.output.cut)

    def scope_with(self, other: "Predictions") -> Scope:
        return self.scope.of("with", other.output.name, other.output.cut)

    def take(self, rows: Ints, truth: Truth) -> Self:
        """Some of `all_rows`, whose `truth` has been taken already."""
        return type(self)(truth, self.all_rows[1].take(rows), self.options)

    def mask(self, rows: Ints) -> Bools:
        """Which of the rows that count are among these of `all_rows`."""
        truth = self.all_rows[0]
        is_chosen = np.zeros(len(truth.values), bool)
        is_chosen[rows] = True
        return is_chosen[truth.without_zero_weights[0]] if truth.without_zero_weights else is_chosen

    def by_row(self, values: Floats) -> Floats:
        """From a number for each row of `sample`, one for each of `all_rows`, with the same sum."""
        if not (kept := self.all_rows[0].without_zero_weights):
            return values
        return np.bincount(kept[0], values, len(self.all_rows[0].values)).astype(np.float64)

    @cached_property
    def predicted(self) -> NDArray[Any]:
        """The class code or the number that the model gives each row."""
        return np.asarray(self.output.predictions)

    @cached_property
    def class_units(self) -> dict[int, float]:
        """The effective rows or groups of each class, by its code. Without classes, all rows count as one."""
        return {0: self.sample.effective_units}

    @property
    def fewest_units(self) -> float:
        return min(self.class_units.values())

    @property
    def unseen_classes(self) -> float:
        """The share of the classes that no row has. Where no scores show them all, about as many are taken to be
        unseen as have just one row (Burnham and Overton 1978)."""
        units = [each for each in self.class_units.values() if each]
        unseen = self.truth.n_classes - len(units)
        if self.output.scores is None and self.truth.n_classes > 2:
            unseen = max(unseen, sum(each < 1 + 1e-9 for each in units))
        return unseen / (unseen + len(units))

    @property
    def threshold(self) -> float | None:
        """The cut that decides the classes, if one does."""
        return None

    @property
    def confusion_matrix(self) -> Floats | None:
        return None

    @property
    def support(self) -> list[float]:
        """The weight of each class's rows, where no confusion matrix tells it."""
        return []

    def against_rest(self, code: int) -> "Predictions":
        """With this class as the positive one, if there are classes."""
        raise NotImplementedError

    def by_unit(self, metric: str) -> Floats | None:
        """The numbers that the metric is the mean of, where a reader wants to see how two models differ in them."""
        return None

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        """The output with those rows at their worst, at their best, and at any other extreme that a metric may have.

        No row has the weight 0. `by_rank` is that of the metric. Without any extreme, no gate passes beside such rows.
        """
        return iter(())

    def agrees_with(self, other: Self, on_scores: bool, by_rank: bool) -> bool:
        """Whether another model says the same of each row: in its predictions, its scores, or their order."""
        mine, theirs = (self.output.scores, other.output.scores) if on_scores else (self.predicted, other.predicted)
        name = "scores differ" if on_scores else "predictions differ"
        return not self.scope_with(other).gather(name, lambda: np.any(mine != theirs))
