"""Averages over the classes of areas under their curves."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evalserve_service.metrics.family import SmoothFamily
from evalserve_service.metrics.inputs import Floats, Ints
from evalserve_service.metrics.ranking import Ranking
from evalserve_service.metrics.sample import Sample
from evalserve_service.metrics.thresholds import ThresholdTable

_AVERAGED = {
    "roc_auc_ovr": "roc_auc",
    "roc_auc_ovr_weighted": "roc_auc",
    "roc_auc_ovo": "roc_auc",
    "average_precision_macro": "average_precision",
}


class ClassRanking(SmoothFamily):
    """Hand and Till's mean over pairs is the mean of each class against the rest once all classes weigh the same,
    so it needs no table per pair."""

    names = tuple(_AVERAGED)

    def __init__(self, sample: Sample, classes: Ints, tables: Sequence[ThresholdTable]) -> None:
        super().__init__(sample, "multiclass")
        self.classes = classes
        self.support = sample.by_class(classes, len(tables))
        self.present = np.flatnonzero(self.support > 0)
        self.against_rest = [Ranking(sample, classes == c, tables[c]) for c in self.present.tolist()]

    @cached_property
    def _balanced(self) -> Sample:
        return self.sample.with_shares(self.classes, (self.support > 0) / len(self.present))

    @cached_property
    def _against_balanced_rest(self) -> list[Ranking]:
        weights = self._balanced.weigh(np.ones(self.sample.n))
        return [Ranking(self._balanced, each.positive, each.table.reweighted(weights)) for each in self.against_rest]

    def _parts(self, name: str) -> list[Ranking]:
        return self._against_balanced_rest if name == "roc_auc_ovo" else self.against_rest

    def _shares(self, name: str) -> Floats:
        sizes = self.support[self.present] if name == "roc_auc_ovr_weighted" else np.ones(len(self.present))
        return np.asarray(sizes / sizes.sum())

    def value(self, name: str) -> float:
        if len(self.present) < 2:
            return math.nan
        return float(self._shares(name) @ [part.value(_AVERAGED[name]) for part in self._parts(name)])

    @property
    def limiting_units(self) -> float:
        return min(part.limiting_units for part in self.against_rest)

    def caution(self, name: str) -> float:
        return float(np.mean([part.caution(_AVERAGED[name]) for part in self.against_rest]))

    def contributions(self, name: str) -> Floats:
        total = np.zeros(self.sample.n)
        for share, part in zip(self._shares(name), self._parts(name), strict=True):
            total += share * part.contributions(_AVERAGED[name])
        if name == "roc_auc_ovr_weighted":
            # A row also adds to its own class's share.
            gaps = np.zeros(len(self.support))
            gaps[self.present] = np.array([part.value("roc_auc") for part in self.against_rest]) - self.value(name)
            total += self.sample.weigh(gaps[self.classes]) / self.sample.total
        return self._balanced.within_strata(total) if name == "roc_auc_ovo" else total

    def resample(self, weights: Floats) -> dict[str, Floats]:
        sizes = np.array([np.bincount(self.classes, row, len(self.support)) for row in weights])
        balanced = np.ascontiguousarray(weights * np.where(sizes > 0, 1 / sizes, 0)[:, self.classes])
        support = sizes[:, self.present].T
        plain, paired = ([part.resample(rows) for part in self.against_rest] for rows in (weights, balanced))
        values = {}
        for name, measure in _AVERAGED.items():
            per_class = np.array([part[measure] for part in (paired if name == "roc_auc_ovo" else plain)])
            shares = support if name == "roc_auc_ovr_weighted" else support > 0
            values[name] = np.where(support > 0, per_class * shares, 0).sum(0) / shares.sum(0)
        return values
