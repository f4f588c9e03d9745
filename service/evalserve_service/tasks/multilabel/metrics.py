"""Predictions of any number of labels for each row, and their metrics."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.statistics.confusion import OfCounts
from evalserve_service.statistics.counts import share_of_rows
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.margins import Margins
from evalserve_service.statistics.means import OfMeans, loss, merit
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.ranking import Ranking
from evalserve_service.statistics.rows import Output
from evalserve_service.statistics.sample import Sample, Spread, bessel, kish
from evalserve_service.statistics.scale import ScoreScale
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Resamples, Smooth
from evalserve_service.tasks.classes.areas import Area, AveragePrecision, RocAuc, area
from evalserve_service.tasks.classes.predictions import BinaryPredictions, flags_at_extremes

_CELLS_AT_ONCE = 2**18
_SHARE: dict[str, Any] = {"needs": "labels", "bounds": (0, 1), "direction": "higher", "test": "paired_delta"}


class LabelSets(Predictions):
    """The truth, the scores and the predictions have the shape (n, labels)."""

    @cached_property
    def actual(self) -> Bools:
        return np.asarray(self.truth.values == 1, order="F")

    @cached_property
    def scores(self) -> Floats:
        return np.asarray(self.output.scores, np.float64, order="F")

    @property
    def threshold(self) -> float | None:
        return None if "labels" in self.output.lacks else self.output.deciding_threshold

    @cached_property
    def predicted(self) -> Bools:
        if self.output.predictions is not None or (threshold := self.output.deciding_threshold) is None:
            return np.asarray(self.output.predictions == 1, order="F")
        return self.output.scale.flags(self.scores, threshold)

    @cached_property
    def row_counts(self) -> tuple[Floats, Floats, Floats]:
        """How many labels of each row are right, actual and predicted."""
        hits, actual, predicted = (
            each.sum(1, float) for each in (self.actual & self.predicted, self.actual, self.predicted)
        )
        return hits, actual, predicted

    @cached_property
    def labels(self) -> list[BinaryPredictions]:
        found = []
        for code in range(self.truth.n_classes):
            truth = replace(self.truth, values=self.actual[:, code].view(np.uint8), n_classes=2, steps=())
            vars(truth)["sample"] = self.sample  # the same rows, so their weights and groups need no second pass
            scores, called = None if self.output.scores is None else self.scores[:, code], self.predicted[:, code]
            name = f"{self.output.name}/{code}"
            output = replace(self.output, scores=scores, predictions=called.view(np.uint8), threshold=None, name=name)
            found.append(BinaryPredictions(truth, output, replace(self.options, keep_order=True)))
        return found

    @cached_property
    def class_units(self) -> dict[int, float]:
        """Labels that no row has are left out, as they are from the metrics."""
        return {code: units for code, one in enumerate(self.labels) if (units := one.class_units[1])} or {0: 0.0}

    @property
    def support(self) -> list[float]:
        return [one.confusion.margins.actual[1] * self.sample.scale for one in self.labels]

    def against_rest(self, code: int) -> BinaryPredictions:
        return self.labels[code]

    def at_extremes(self, is_unscored: Bools, by_rank: bool) -> Iterator[Output]:
        return flags_at_extremes(self, is_unscored)

    @cached_property
    def cells(self) -> Ranking:
        """All pairs of a row and a label, label after label."""
        weights, count = self.sample.weights, self.truth.n_classes
        sample = Sample(self.actual.size, None if weights is None else np.tile(weights, count), self.sample.scale)
        options = replace(self.options, keep_order=True)
        return Ranking.of(
            sample, self.output.name, self.actual.ravel("F"), self.scores.ravel("F"), ScoreScale(), options
        )


class _MeanOverLabels(Smooth):
    def __init__(self, p: LabelSets, name: str, each: list[Any]) -> None:
        self.sample, self.scope, self.each = p.sample, p.scope.of(name), each
        self.value = float(np.mean([one.value for one in each])) if each else math.nan

    def contributions(self) -> Floats:
        return np.asarray(sum(one.contributions() for one in self.each) / len(self.each))

    def resample(self, resamples: Resamples) -> Floats:
        values = np.array([one.resample(resamples) for one in self.each])
        return np.asarray(np.nansum(values, 0) / np.isfinite(values).sum(0))


class _MeanOfCounts(_MeanOverLabels):
    """Over the labels that are present or predicted. A share of no rows counts as 0."""

    def __init__(self, p: LabelSets, name: str, per_class: Callable[[Margins], Any]) -> None:
        def formula(m: Margins) -> Any:
            return np.where((m.actual + m.predicted)[..., 1].real != 0, per_class(m)[..., 1], np.nan)

        each = (OfCounts(one.confusion, one.scope.of(name), formula) for one in p.labels)
        super().__init__(p, name, [one for one in each if math.isfinite(one.value)])
        self._fewest = max(p.fewest_units, 1)

    @property
    def limiting_units(self) -> float:
        return min(self._fewest * len(self.each), self.sample.effective_units)

    def spread(self) -> Spread:
        """With the variance that smoothing adds to each label's counts, as a rare label's rows show too little."""
        added = sum(one.confusion.added_variance(one.confusion.gradient(one.formula)) for one in self.each)
        spread = super().spread()
        return replace(spread, std_error=math.sqrt(spread.std_error**2 + added / len(self.each) ** 2))

    @property
    def unseen_variance(self) -> float:
        return float(sum(one.unseen_variance for one in self.each) / len(self.each) ** 2)


class _MeanOfAreas(_MeanOverLabels):
    """Over the labels that have one."""

    def __init__(self, p: LabelSets, kind: type[Area]) -> None:
        super().__init__(
            p, kind.__name__, [one for each in p.labels if math.isfinite((one := kind(each.ranking)).value)]
        )

    def contributions(self) -> Floats:
        # A label with one positive row shows no spread, which `units_at_risk` makes up for.
        return np.asarray(sum(np.nan_to_num(one.contributions()) for one in self.each) / len(self.each))

    @property
    def limiting_units(self) -> float:
        return float(min(one.limiting_units for one in self.each))

    @property
    def degrees(self) -> float:
        return self.units_at_risk - 1

    @property
    def units_at_risk(self) -> float:
        return min(*(one.units_at_risk * len(self.each) for one in self.each), self.sample.effective_units)

    @property
    def bias(self) -> float:
        return float(np.mean([one.bias for one in self.each]))

    def group_range(self, bounds: Bounds) -> Bounds:
        return float(np.mean([one.by_chance for one in self.each])), bounds[1]


class _AreaOfCells(Smooth):
    """A row's cells are drawn together, so its influence is their sum."""

    def __init__(self, p: LabelSets, kind: type[Area]) -> None:
        self.sample, self.scope, self.count = p.sample, p.scope.of("cells", kind.__name__), p.truth.n_classes
        self.area = kind(p.cells)
        self.value = self.area.value

    @property
    def limiting_units(self) -> float:
        return min(self.area.limiting_units, self.sample.effective_units)

    @property
    def bias(self) -> float:
        return self.area.bias

    def group_range(self, bounds: Bounds) -> Bounds:
        return self.area.group_range(bounds)

    def contributions(self) -> Floats:
        return np.asarray(
            self.area.contributions().reshape(self.count, -1).sum(0) * bessel(self.sample.effective_units)
        )

    def resample(self, resamples: Resamples) -> Floats:
        return np.concatenate(
            [self.area.resample(Resamples(np.tile(row, (1, self.count)))) for row in resamples.weights]
        )


def _f1_of_rows(p: LabelSets) -> Floats:
    hits, actual, predicted = p.row_counts
    return np.asarray(2 * hits / np.maximum(actual + predicted, 1))


def _ranking_precision(p: LabelSets) -> Floats:
    """Schapire and Singer (2000). Tied labels all take the lowest of their ranks, as in scikit-learn."""
    count, found = p.truth.n_classes, []
    step = max(_CELLS_AT_ONCE // count, 1)
    for start in range(0, p.sample.n, step):
        block = slice(start, start + step)
        scores, actual = np.ascontiguousarray(p.scores[block]), np.ascontiguousarray(p.actual[block])
        order = np.argsort(scores, axis=1)
        scores, actual = np.take_along_axis(scores, order, 1), np.take_along_axis(actual, order, 1)
        is_new = np.diff(scores, axis=1, prepend=-np.inf) > 0
        below = np.maximum.accumulate(is_new * np.arange(count), axis=1)
        totals, (rows, places) = actual.sum(1), np.nonzero(actual)
        first = below[rows, places]
        actual_below = actual.cumsum(1)[rows, first] - actual[rows, first]
        sums = np.bincount(rows, (totals[rows] - actual_below) / (count - first), len(scores))
        found.append(np.where(totals > 0, sums / totals, 1))
    return np.concatenate(found)


class _ShareOfLabels(OfMeans):
    @cached_property
    def limiting_units(self) -> float:
        """Only the rows with such labels tell anything."""
        return kish(self.sample.by_unit(self.sample.weigh(self.terms[1])))


def _micro(name: str, definition: str, among: Callable[[Floats, Floats], Floats], undefined: str) -> MetricType:
    """The right labels as a share of some count of the actual and the predicted ones."""

    def statistic(p: LabelSets) -> _ShareOfLabels:
        hits, actual, predicted = p.row_counts
        return _ShareOfLabels(p.sample, p.scope.of(name, "micro"), [hits, among(actual, predicted)], np.divide)

    more: dict[str, Any] = _SHARE | {"per_class": name, "title": f"{name.replace('f1', 'F1 score')} over all labels"}
    return MetricType(f"{name}_micro", LabelSets, definition, statistic, undefined=undefined, **more)


def _macro(name: str, definition: str, per_class: Callable[[Margins], Any]) -> MetricType:
    statistic = partial(_MeanOfCounts, name=name, per_class=per_class)
    more: dict[str, Any] = _SHARE | {"per_class": name, "title": f"mean {name.replace('f1', 'F1 score')} of the labels"}
    return MetricType(f"{name}_macro", LabelSets, definition, statistic, undefined=_NO_LABELS, is_macro=True, **more)


_NO_ACTUAL = "No row has a label."
_NO_LABELS = "No row has an actual or a predicted label."
_ALL_ALIKE = "Each label is on all rows or on none."

# fmt: off
METRICS = [
    share_of_rows("subset_accuracy", LabelSets, "The share of rows whose labels are all right.",
                  lambda p: (p.actual == p.predicted).all(1), needs="labels", aliases=("exact_match",)),
    loss("hamming_loss", LabelSets, "The share of (row, label) pairs that are predicted wrongly.",
         lambda p: (p.actual != p.predicted).mean(1), needs="labels", bounds=(0, 1), title="Hamming loss"),
    _micro("precision", "The share of all predicted labels that are right.", lambda actual, predicted: predicted,
           "No label is predicted."),
    _micro("recall", "The share of all actual labels that are predicted.", lambda actual, predicted: actual,
           _NO_ACTUAL),
    _micro("f1", "The F1 over all (row, label) pairs together.", lambda actual, predicted: (actual + predicted) / 2,
           _NO_LABELS),
    _macro("precision", "The mean precision over the classes that occur in the labels or the predictions.",
           lambda m: m.precisions),
    _macro("recall", "The mean recall over the classes that occur in the labels or the predictions.",
           lambda m: m.recalls),
    _macro("f1", "The mean F1 over the classes that occur in the labels or the predictions.", lambda m: m.f1s),
    merit("f1_samples", LabelSets,
          "The mean of each row's F1. A row with no actual and no predicted labels counts as 0.",
          _f1_of_rows, needs="labels", title="mean F1 score of the rows"),
    area("roc_auc_micro", LabelSets, "The AUC over all (row, label) pairs together.", lambda p: _AreaOfCells(p, RocAuc),
         per_class="roc_auc", undefined=_ALL_ALIKE, title="AUC over all labels"),
    area("roc_auc_macro", LabelSets, "The mean AUC over the labels that have both positive and negative rows.",
         lambda p: _MeanOfAreas(p, RocAuc), per_class="roc_auc", is_macro=True, undefined=_ALL_ALIKE,
         title="mean AUC of the labels"),
    area("average_precision_micro", LabelSets, "The average precision over all (row, label) pairs together.",
         lambda p: _AreaOfCells(p, AveragePrecision), per_class="average_precision", undefined=_NO_ACTUAL,
         title="average precision over all labels"),
    area("average_precision_macro", LabelSets,
         "The mean one-vs-rest average precision over the classes that occur in the labels.",
         lambda p: _MeanOfAreas(p, AveragePrecision), per_class="average_precision", undefined=_NO_ACTUAL,
         is_macro=True, title="mean average precision of the classes"),
    merit("label_ranking_average_precision", LabelSets,
          "For each actual label of a row, the share of actual labels among the labels that score at least as high, "
          "averaged. A row without labels counts as 1.",
          _ranking_precision, needs="scores", aliases=("lrap",)),
]
# fmt: on
