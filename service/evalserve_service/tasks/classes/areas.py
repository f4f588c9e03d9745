"""Areas under the ROC and PR curves of one class against another."""

import math
from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np

from evalserve_service.statistics import kernels
from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds, Interval, critical_value
from evalserve_service.statistics.metric_type import ONE_CLASS, MetricType
from evalserve_service.statistics.ranking import Ranking
from evalserve_service.statistics.sample import Spread, bessel, tally
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Resamples, Rescaled, Smooth
from evalserve_service.statistics.thresholds import NO_WEIGHTS
from evalserve_service.tasks.classes.predictions import BinaryPredictions

# Where no row of a kind was seen, Jeffreys' (1946) prior expects half of one.
_UNSEEN_ROWS = 0.5
_ENOUGH_POSITIVES = 20_000  # from here on the bias of average precision is below 0.0005


class Area(Smooth):
    place: ClassVar[int]  # in `Ranking.areas`

    def __init__(self, ranking: Ranking) -> None:
        self.ranking, self.sample, self.table = ranking, ranking.sample, ranking.as_sent
        self.scope, self.value = ranking.scope.of(type(self).__name__), ranking.areas[self.place]

    @property
    def limiting_units(self) -> float:
        # As many pairs as the smaller class has units are independent of each other.
        return min(units for units in self.ranking.class_units if units)

    @abstractmethod
    def influence(self, per_negative: float, per_positive: float) -> Floats:
        """Of the rows by falling score, each times its class's factor."""

    def _of_ranked_rows(self) -> Floats:
        table = self.table
        factors = np.array([bessel(n) for n in self.ranking.class_units]) / [table.negatives, table.positives]
        return table.sample.weighed_in_place(self.influence(*factors))

    def contributions(self) -> Floats:
        return self.table.rows.to_rows(type(self).__name__, lambda: self.table.unsorted(self._of_ranked_rows()))

    def spread(self) -> Spread:
        """On its own, the rows need not go back to their parts."""
        scope = self.table.rows.of(type(self).__name__)
        self._spread = self._spread or self.table.sample.spread(scope, self._of_ranked_rows)
        return self._spread

    @property
    @abstractmethod
    def by_chance(self) -> float: ...

    def group_range(self, bounds: Bounds) -> Bounds:
        return self.by_chance, bounds[1]

    @property
    def units_at_risk(self) -> float:
        return min(self.limiting_units, self.ranking.heavy_units)

    def resample(self, resamples: Resamples) -> Floats:
        return np.asarray(resamples.once(self.ranking.resampled_areas)[self.place])


class RocAuc(Area):
    """The variance is that of DeLong, DeLong and Clarke-Pearson (1988); over groups, that of Obuchowski (1997)."""

    place, method = 0, "delong"

    def influence(self, per_negative: float, per_positive: float) -> Floats:
        table = self.table
        totals, factors = (table.negatives, table.positives), (per_negative, per_positive)
        return kernels.auc_influence(table.ranks, table.positive, table.tp, table.fp, totals, self.value, factors)

    @property
    def by_chance(self) -> float:
        return 0.5

    @property
    def degrees(self) -> float:
        return math.inf if self.sample.is_plain else super().degrees

    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        interval = super().interval(bounds, confidence)
        if self.ranking.options.wald_auc and interval.std_error:
            half = critical_value(confidence, self.degrees) * interval.std_error
            return Interval(self.value - half, self.value + half, "delong_wald", interval.std_error)
        return interval

    def widened(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        """Wald's interval is asked for to match other tools, so it stays as it is."""
        return interval if interval.method == "delong_wald" else super().widened(interval, bounds, confidence)

    def for_gate(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        return super().widened(interval, bounds, confidence) if interval.method == "delong_wald" else interval


class AveragePrecision(Area):
    place = 1

    def influence(self, per_negative: float, per_positive: float) -> Floats:
        table = self.table
        given = partial(
            kernels.precision_influence, table.ranks, table.positive, table.tp, table.fp, self.value, per_positive
        )
        _, below = table.steps.beside("precision", lambda: given(np.zeros(2))[1], 2)
        return given(below)[0]

    @property
    def by_chance(self) -> float:
        return float(self.table.positives / (self.table.positives + self.table.negatives))

    @cached_property
    def _extra_weight(self) -> float:
        """Of a negative row over a positive one. Where it is large, a top of the ranking that holds none is luck."""
        table, weights = self.table, self.sample.weights
        if weights is None or not table.has_both_classes:
            return 0.0
        squares = self.scope.gather(
            "squared weights", lambda: tally(self.ranking.positive.view(np.uint8), weights, 2)[1]
        )
        negative, positive = squares / [table.negatives, table.positives]
        return float(max(negative - positive, 0))

    def _with_look_alikes(self, weight: float) -> float:
        """The value with this much more weight of negative rows, which score as the positive ones do."""
        tp, fp, total = self.table.tp, self.table.fp, self.table.positives

        def area() -> float:
            flagged = tp[1:] * (1 + weight / total) + fp[1:]
            return float((np.diff(tp) * tp[1:] / np.where(flagged > 0, flagged, np.inf)).sum())

        return float(self.table.steps.gather(f"look-alikes {weight}", area) / total)

    def widened(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        interval = super().widened(interval, bounds, confidence)
        unseen = -math.log((1 - confidence) / 2)  # Poisson's upper limit for rows of which none was drawn
        return (
            interval.reaching(self._with_look_alikes(unseen * self._extra_weight)) if self._extra_weight else interval
        )

    @cached_property
    def bias(self) -> float:
        """Each positive row counts itself in the precision at its own score. Without itself, that is unbiased."""
        table = self.table
        if not table.has_both_classes or (self.sample.weights is None and table.positives > _ENOUGH_POSITIVES):
            return 0.0
        (second_tp,), (second_fp,), _ = table.at("second", np.array([min(2, table.last)]))
        weights = NO_WEIGHTS if table.sample.weights is None else table.sample.weights
        given = table.ranks, table.positive, weights, table.tp, table.fp, table.start == 0, (second_tp, second_fp)
        without_themselves = partial(kernels.precision_of_others, *given, _UNSEEN_ROWS * self._extra_weight)
        return max(self.value - float(table.rows.gather("unbiased", without_themselves) / table.positives), 0.0)


class PartialAuc(Area):
    place = 2

    @property
    def by_chance(self) -> float:
        return self.ranking.max_fpr**2 / 2

    def influence(self, per_negative: float, per_positive: float) -> Floats:
        """A positive row adds the width to its right; a negative one takes away the height between it and the cut."""
        table, max_fpr = self.table, self.ranking.max_fpr
        fpr = table.fp / table.negatives
        # For each step of the ROC curve: its width left of the cut, and the share of the step that lies there.
        widths, kept = np.diff(fpr), np.diff(np.minimum(fpr, max_fpr))
        share = np.where(widths == 0, fpr[1:] < max_fpr, kept / widths)
        rises = share * np.diff(table.tp) / table.positives
        to_the_right = share * (max_fpr - np.minimum(fpr[1:], max_fpr) + kept / 2)
        _, later = table.steps.beside("rises", rises.sum)
        above = share * (later + rises.sum() - np.cumsum(rises) + rises / 2)
        mean_above = table.steps.gather("heights", lambda: (above * np.diff(table.fp)).sum()) / table.negatives
        if_positive, if_negative = (to_the_right - self.value) * per_positive, (mean_above - above) * per_negative
        return np.asarray(np.where(table.positive, if_positive[table.ranks], if_negative[table.ranks]))


def _standardizing(max_fpr: float | None) -> tuple[float, float]:
    """The offset and the slope that take guessing to 0.5 and a perfect model to 1."""
    width = max_fpr or 1
    slope = 1 / (2 * width - width**2)
    return 0.5 - slope * width**2 / 2, slope


def _standardized(p: BinaryPredictions) -> Rescaled:
    return Rescaled(PartialAuc(p.ranking), (0, p.ranking.max_fpr), *_standardizing(p.options.max_fpr))


def area(name: str, predictions: Any, definition: str, statistic: Any, **more: Any) -> MetricType:
    usual: dict[str, Any] = {"bounds": (0, 1), "direction": "higher", "test": "paired_delta", "undefined": ONE_CLASS}
    return MetricType(
        name, predictions, definition, statistic, merges=True, needs="scores", by_rank=True, **usual | more
    )


# fmt: off
METRICS = [
    area("roc_auc", BinaryPredictions, "The chance that a positive row scores above a negative one; a tie counts half.",
         lambda p: RocAuc(p.ranking), test="delong", aliases=("auc", "auroc", "c_statistic"), free_of_prevalence=True,
         title="area under the ROC curve"),
    area("gini", BinaryPredictions, "2 roc_auc - 1", lambda p: Rescaled(RocAuc(p.ranking), (0, 1), -1, 2),
         bounds=(-1, 1), test="delong", aliases=("somers_d",), free_of_prevalence=True, title="Gini coefficient"),
    area("average_precision", BinaryPredictions,
         "The area under the precision-recall curve: the sum over thresholds of precision times the increase in "
         "recall.",
         lambda p: AveragePrecision(p.ranking), undefined="There are no positive rows.",
         aliases=("ap", "pr_auc", "auprc")),
    area("partial_auc", BinaryPredictions, "The area under the ROC curve up to `max_fpr`.",
         lambda p: PartialAuc(p.ranking), narrower=lambda _, options: (0, options.max_fpr), aliases=("pauc",),
         needs_max_fpr=True, free_of_prevalence=True, title="partial AUC"),
    area("partial_auc_standardized", BinaryPredictions,
         "The partial AUC rescaled so that guessing gives 0.5 and a perfect model 1 (McClish 1989).", _standardized,
         narrower=lambda _, options: (_standardizing(options.max_fpr)[0], 1), needs_max_fpr=True,
         free_of_prevalence=True, title="standardized partial AUC"),
]
# fmt: on
