"""Predictions of two classes, and of more."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.compiling import MATRIX, kernel
from evalserve_service.statistics.confusion import Confusion
from evalserve_service.statistics.margins import class_distances
from evalserve_service.statistics.matrices import Matrices
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.ranking import ClassRankings, Ranking, class_units
from evalserve_service.statistics.rows import Output
from evalserve_service.statistics.scope import together
from evalserve_service.statistics.sharing import cached_property

SMALLEST_PROBABILITY = 2.0**-52


@kernel(MATRIX)
def _top_classes(by_class: Floats) -> Ints:
    """`argmax(0)`, which NumPy would transpose the matrix for."""
    top, highest = np.zeros(by_class.shape[1], np.int64), by_class[0].copy()
    for code in range(1, len(by_class)):
        scores = by_class[code]
        for i in range(len(scores)):
            top[i] = code if scores[i] > highest[i] else top[i]
            highest[i] = max(highest[i], scores[i])
    return top


def beyond_all(p: Predictions) -> tuple[float, float]:
    """Scores that rank just below and just above all that the model gave."""
    if p.output.scores is None:
        return 0.0, 1.0
    ((lowest, highest),) = p.scope.extremes("scores seen", p.output.scores)
    return math.nextafter(lowest, -math.inf), math.nextafter(highest, math.inf)


def flags_at_extremes(p: Predictions, is_unscored: Bools) -> Iterator[Output]:
    """Where each score stands for a yes or a no: all wrong, all right, all yes and all no."""
    actual, (low, high) = np.asarray(p.truth.values == 1), beyond_all(p)
    for flags in (~actual, actual, np.array(True), np.array(False)):
        yield replace(p.output, predictions=p.predicted).where(
            is_unscored, Output(np.where(flags, high, low), None, flags)
        )


class ClassPredictions(Predictions, ABC):
    _counted_elsewhere: Callable[[], tuple[Matrices, int]] | None = None

    @cached_property
    def scores(self) -> Floats:
        """Each class's scores lie together in memory, as most work is by class."""
        return np.asarray(self.output.scores, np.float64, order="F")

    @property
    def has_logits(self) -> bool:
        return self.output.score_type == "logit"

    @property
    @abstractmethod
    def probabilities(self) -> Floats:
        """The scores, with logits turned into probabilities."""

    @property
    @abstractmethod
    def rankings(self) -> list[Ranking]:
        """The rows in the order of each column of scores."""

    @property
    @abstractmethod
    def calibrated(self) -> "BinaryPredictions":
        """The event whose probability is checked for calibration: the positive class, or the top class being right."""

    @abstractmethod
    def against_rest(self, code: int) -> "BinaryPredictions":
        """With this class as the positive one."""

    @cached_property
    def confusion(self) -> Confusion:
        truth, among = self.truth, self._counted_elsewhere() if self._counted_elsewhere else None
        return Confusion(
            self.sample, self.scope, truth.values, self.predicted, truth.n_classes, truth.steps, among, self._factors
        )

    @cached_property
    def _factors(self) -> Floats | None:
        """That each class has been reweighted by."""
        return self.sample.factors

    @property
    def counts(self) -> Floats:
        return self.confusion.counts * self.sample.scale

    @property
    def confusion_matrix(self) -> Floats | None:
        return None if "labels" in self.output.lacks else self.counts

    def agrees_with(self, other: Self, on_scores: bool, by_rank: bool) -> bool:
        if by_rank:
            pairs = zip(self.rankings, other.rankings, strict=True)
            return not self.scope_with(other).gather(
                "ranks differ", lambda: any(together(partial(mine.differs_from, theirs) for mine, theirs in pairs))
            )
        return super().agrees_with(other, on_scores, by_rank) and not (
            on_scores and self.output.scale != other.output.scale
        )


class BinaryPredictions(ClassPredictions):
    _sorted_elsewhere: Callable[[], Ranking] | None = None

    @cached_property
    def positive(self) -> Bools:
        return np.asarray(self.truth.values == 1)

    @cached_property
    def probabilities(self) -> Floats:
        return self.output.scale.probabilities(self.scores)

    @cached_property
    def clipped_logits(self) -> Floats:
        odds = self.probabilities.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        odds /= 1 - odds
        return np.asarray(np.log(odds, out=odds))

    @property
    def threshold(self) -> float | None:
        return None if "labels" in self.output.lacks else self.output.deciding_threshold

    @cached_property
    def predicted(self) -> Ints:
        if self.output.predictions is not None or (threshold := self.output.deciding_threshold) is None:
            return np.asarray(self.output.predictions)
        return self.output.scale.flags(self.scores, threshold).view(np.uint8)

    @cached_property
    def class_units(self) -> dict[int, float]:
        return dict(enumerate(class_units(self.sample, self.output.name, self.positive)))

    @cached_property
    def ranking(self) -> Ranking:
        if self._sorted_elsewhere:
            return self._sorted_elsewhere()
        return Ranking.of(self.sample, self.output.name, self.positive, self.scores, self.output.scale, self.options)

    @cached_property
    def shared(self) -> dict[Hashable, Any]:
        """What several curves or metrics need, by name."""
        return {}

    @property
    def rankings(self) -> list[Ranking]:
        return [self.ranking]

    @property
    def calibrated(self) -> "BinaryPredictions":
        return self

    def against_rest(self, code: int) -> "BinaryPredictions":
        if code == 1:
            return self
        scores = None if self.output.scores is None else -self.output.scores
        truth = replace(self.truth, values=(~self.positive).view(np.uint8))
        vars(truth)["sample"] = self.sample
        called, name = (self.predicted == 0).view(np.uint8), f"{self.output.name}/class 0"
        output = replace(self.output, scores=scores, predictions=called, threshold=None, name=name)
        swapped = BinaryPredictions(truth, replace(output, is_reversed=not output.is_reversed), self.options)
        vars(swapped)["_factors"] = None if self._factors is None else self._factors[::-1]
        return swapped

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        return flags_at_extremes(self, is_unscored)

    def called_as(self, output: Output) -> "BinaryPredictions":
        """With the same scores, which are not sorted again, but other calls. `output` is that of `all_rows`."""
        called = BinaryPredictions(self.all_rows[0], output, self.options)
        called._sorted_elsewhere = lambda: self.ranking
        return called

    @cached_property
    def _class_weights(self) -> Floats:
        """Summed once, however many slices are reweighted by them."""
        return self.sample.by_class(self.truth.values, 2)

    @np.errstate(all="ignore")
    def at_prevalence(self, prevalence: float, whole: "BinaryPredictions | None" = None) -> "BinaryPredictions":
        """The same rows, reweighted to this share of positives: among them, or in the `whole` that they are a slice of.

        Needs `keep_order`.
        """
        shifted, basis = BinaryPredictions(self.truth, self.output, self.options), whole or self
        factors = basis.sample.factors_for(basis._class_weights, np.array([1 - prevalence, prevalence]))
        sample = shifted.sample = self.sample.with_factors(self.truth.values, factors, sets_shares=whole is None)
        shifted._sorted_elsewhere = lambda: self.ranking.reweighted(sample)
        return shifted


class MulticlassPredictions(ClassPredictions):
    @cached_property
    def probabilities(self) -> Floats:
        if self.has_logits:
            return np.asarray(special.softmax(self.scores, axis=1))
        return self.output.scale.probabilities(self.scores)

    @cached_property
    def _top(self) -> Ints:
        return _top_classes(self.scores.T)

    @cached_property
    def predicted(self) -> Ints:
        return self._top if self.output.predictions is None else self.output.predictions

    @cached_property
    def class_units(self) -> dict[int, float]:
        """Absent classes are left out, as they are from the metrics."""
        units = self.sample.effective_by_class(self.scope, self.truth.values, self.truth.n_classes)
        return {code: each for code, each in enumerate(units.tolist()) if each >= 0} or {0: 0.0}

    @cached_property
    def _against_rest(self) -> Floats:
        """Each class's scores against all others. From logits these are log-odds, which never round to a tie at 1."""
        if not self.has_logits:
            return self.scores
        shifted = self.scores - self.scores.max(1, keepdims=True)
        top, log_odds = (np.arange(self.sample.n), self._top), special.log_softmax(shifted, axis=1)
        log_odds -= np.log1p(-self.probabilities.clip(max=0.5))  # only the top class can lie above a half
        shifted[top] = -np.inf
        log_odds[top] = -special.logsumexp(shifted, axis=1)
        return np.asarray(log_odds)

    @cached_property
    def _ranked(self) -> dict[int, Ranking]:
        return {}

    def _ranking_of(self, code: int) -> Ranking:
        if code not in self._ranked:
            name, scores = f"{self.output.name}/class {code}", np.ascontiguousarray(self._against_rest[:, code])
            options = replace(self.options, keep_order=True)
            positive = self.truth.values == code
            self._ranked[code] = Ranking.of(self.sample, name, positive, scores, self.output.scale, options)
        return self._ranked[code]

    @property
    def rankings(self) -> list[Ranking]:
        return together(partial(self._ranking_of, code) for code in range(self.truth.n_classes))

    @cached_property
    def class_rankings(self) -> ClassRankings:
        return ClassRankings(self.sample, self.truth.values, self.rankings)

    def _binary(self, is_positive: Bools, output: Output) -> BinaryPredictions:
        truth = replace(self.truth, values=is_positive.view(np.uint8), n_classes=2, steps=())
        vars(truth)["sample"] = self.sample  # the same rows, so their weights and groups need no second pass
        return BinaryPredictions(truth, output, self.options)

    @cached_property
    def calibrated(self) -> BinaryPredictions:
        is_right = self._top == self.truth.values
        return self._binary(is_right, Output(self.probabilities.max(1), "probability", name=f"{self.output.name}/top"))

    def against_rest(self, code: int) -> BinaryPredictions:
        scores = None if self.output.scores is None else self._against_rest[:, code]
        called, name = (self.predicted == code).view(np.uint8), f"{self.output.name}/class {code}"
        one = self._binary(
            self.truth.values == code, replace(self.output, scores=scores, predictions=called, name=name)
        )
        one._sorted_elsewhere = partial(self._ranking_of, code)
        one._counted_elsewhere = lambda: (self.confusion.against_rest, code)
        return one

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        actual, codes, (low, high) = self.truth.values, np.arange(self.truth.n_classes), beyond_all(self)
        farthest = class_distances(self.truth.steps or tuple(codes.tolist()))[..., 0].argmax(1)[actual]
        # Each class is ranked by itself, so there all wrong ones can be on top. Probabilities must share their sum.
        is_on_top = codes != actual[:, None] if by_rank else codes == farthest[:, None]
        rest = np.where(codes == actual[:, None], low, math.nextafter(low, math.inf))
        wrong = Output(np.where(is_on_top, high, rest), None, farthest)
        right = Output(np.where(codes == actual[:, None], high, low), None, actual)
        return (replace(self.output, predictions=self.predicted).where(is_unscored, each) for each in (wrong, right))
