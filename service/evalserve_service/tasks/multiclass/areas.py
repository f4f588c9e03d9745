"""Averages over the classes of the areas under their curves."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.scope import together
from evalserve_service.statistics.statistic import Resamples, Smooth
from evalserve_service.tasks.classes.areas import Area, AveragePrecision, RocAuc, area
from evalserve_service.tasks.classes.predictions import MulticlassPredictions


class MeanArea(Smooth):
    """The mean of each present class's area against the rest."""

    def __init__(self, p: MulticlassPredictions, area: type[Area]) -> None:
        self.rankings, self.sample = p.class_rankings, p.sample
        self.scope = p.scope.of(type(self).__name__, area.__name__)
        self.areas = together(partial(area, ranking) for ranking in self.rankings.against_rest)
        self.value = self._mean_of([each.value for each in self.areas])

    def _sizes(self, support: Floats) -> Floats:
        """How much each class counts in the mean."""
        return (support > 0).astype(np.float64)

    @property
    def _shares(self) -> Floats:
        sizes = self._sizes(self.rankings.support[self.rankings.present])
        return np.asarray(sizes / sizes.sum())

    def _mean_of(self, values: list[float]) -> float:
        return float(self._shares @ values) if len(values) > 1 else math.nan

    def _sum_of_contributions(self, of_class: Callable[[Area], Area] = lambda area: area) -> Floats:
        total = np.zeros(self.sample.n)

        def add(share: float, area: Area) -> None:
            np.add(total, share * of_class(area).contributions(), out=total)

        together(partial(add, share, each) for share, each in zip(self._shares, self.areas, strict=True))
        return total

    def _of_each(self, name: str) -> Floats:
        return np.array(together(partial(getattr, each, name) for each in self.areas))

    @property
    def limiting_units(self) -> float:
        return float(self._of_each("limiting_units").min())

    @property
    def units_at_risk(self) -> float:
        return min(float((self._of_each("units_at_risk") / self._shares).min()), self.sample.effective_units)

    @property
    def degrees(self) -> float:
        return self.units_at_risk - 1

    @property
    def bias(self) -> float:
        return float(self._shares @ self._of_each("bias"))

    def group_range(self, bounds: Bounds) -> Bounds:
        return float(self._shares @ self._of_each("by_chance")), bounds[1]

    def contributions(self) -> Floats:
        return self._sum_of_contributions()

    def resample(self, resamples: Resamples) -> Floats:
        support = resamples.once(self.rankings.resampled_support)[:, self.rankings.present].T
        per_class, sizes = np.array([each.resample(resamples) for each in self.areas]), self._sizes(support)
        return np.asarray(np.where(support > 0, per_class * sizes, 0).sum(0) / sizes.sum(0))


class AreaBySupport(MeanArea):
    def _sizes(self, support: Floats) -> Floats:
        return support

    def contributions(self) -> Floats:
        # A row also adds to its own class's share.
        gaps = np.zeros(len(self.rankings.support))
        gaps[self.rankings.present] = np.array([each.value for each in self.areas]) - self.value
        added = self.sample.weigh(gaps[self.rankings.classes]) / self.sample.total
        return np.asarray(super().contributions() + added)


class HandTill(MeanArea):
    """Hand and Till's (2001) mean over pairs of classes equals the mean of each class against the rest once all
    classes weigh the same, so it needs no table per pair."""

    def __init__(self, p: MulticlassPredictions) -> None:
        super().__init__(p, RocAuc)
        rankings = self.rankings
        self.balanced = self.sample.with_shares(rankings.classes, (rankings.support > 0) / max(len(self.areas), 1))
        self.value = self._mean_of(together(partial(self._balanced_value, each) for each in self.areas))

    def _balanced_area(self, area: Area) -> Area:
        """Made anew each time, which costs less than the memory to keep it for every class."""
        return RocAuc(area.ranking.reweighted(self.balanced))

    def _balanced_value(self, area: Area) -> float:
        return self._balanced_area(area).value

    def contributions(self) -> Floats:
        return self.balanced.within_strata(self.scope.of("balanced"), self._sum_of_contributions(self._balanced_area))

    def resample(self, resamples: Resamples) -> Floats:
        support = resamples.once(self.rankings.resampled_support)
        factors = np.where(support > 0, 1 / support, 0)[:, self.rankings.classes]
        return super().resample(Resamples(np.ascontiguousarray(resamples.weights * factors)))


# fmt: off
METRICS = [
    area("roc_auc_ovr", MulticlassPredictions, "The mean one-vs-rest AUC over the classes that occur in the labels.",
         lambda p: MeanArea(p, RocAuc), aliases=("roc_auc_macro",), per_class="roc_auc", is_macro=True,
         title="mean one-against-rest AUC"),
    area("roc_auc_ovr_weighted", MulticlassPredictions, "The AUC of each class against the rest, weighted by support.",
         lambda p: AreaBySupport(p, RocAuc), per_class="roc_auc", title="weighted one-against-rest AUC"),
    area("roc_auc_ovo", MulticlassPredictions,
         "The mean AUC over all ordered pairs of present classes (Hand and Till 2001).",
         lambda p: HandTill(p), aliases=("hand_till",), is_macro=True, title="mean one-against-one AUC"),
    area("average_precision_macro", MulticlassPredictions,
         "The mean one-vs-rest average precision over the classes that occur in the labels.",
         lambda p: MeanArea(p, AveragePrecision), per_class="average_precision", is_macro=True,
         title="mean average precision of the classes"),
]
# fmt: on
