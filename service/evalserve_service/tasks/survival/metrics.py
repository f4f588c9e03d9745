"""The metrics. Those at the horizon are weighted for censoring, as R's `riskRegression` has them."""

from abc import abstractmethod
from dataclasses import replace
from math import inf, nan
from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.sample import bessel
from evalserve_service.statistics.statistic import Resamples, Smooth
from evalserve_service.tasks.survival.concordance import Concordance
from evalserve_service.tasks.survival.predictions import Risks


class _Weighted(Smooth):
    """A function of the rows' weights for censoring. Its influence includes that of the estimated censoring curve."""

    def __init__(self, p: Risks) -> None:
        self.sample, self.scope, self.value = p.sample, p.scope.of(type(self).__name__), nan
        if p.at_horizon is None or not p.at_horizon.is_case.any():
            return
        self._horizon, self._censoring, self.is_case = p.at_horizon, p.censoring, p.at_horizon.is_case
        known = self._horizon.weights(self._censoring)
        self.prepare(p)
        self.value, self._pulls, self._pulls_as_given = self.of(known, p.weights)
        self._all_units = p.units(known)
        self._units = self.units(p, known)

    @abstractmethod
    def prepare(self, p: Risks) -> None: ...

    @abstractmethod
    def of(self, known: Floats, given: Floats) -> tuple[float, Floats, Floats | float]:
        """The value, and each row's pull on it through its weight for censoring and through the one it was given."""

    def units(self, p: Risks, known: Floats) -> float:
        return self._all_units

    def contributions(self) -> Floats:
        of_curve = self._censoring.influence(self._pulls, self._horizon.censoring_steps)
        return np.asarray((self._pulls + self._pulls_as_given + of_curve) * bessel(self.sample.effective_units))

    def resample(self, resamples: Resamples) -> Floats:
        curves = (replace(self._censoring, weights=weights) for weights in resamples.weights)
        return np.array([self.of(self._horizon.weights(curve), curve.weights)[0] for curve in curves])

    @property
    def limiting_units(self) -> float:
        return self._units


class _Auc(_Weighted):
    """Those with the event by the horizon against all others (Blanche et al. 2013)."""

    def prepare(self, p: Risks) -> None:
        self._ranks = p.ranks

    def _share_below(self, weights: Floats) -> Floats:
        by_rank = np.bincount(self._ranks, weights) / weights.sum()
        return np.asarray((by_rank.cumsum() - by_rank / 2)[self._ranks])

    def of(self, known: Floats, given: Floats) -> tuple[float, Floats, float]:
        cases, others = known * self.is_case, known * ~self.is_case
        of_cases, of_others = self._share_below(others), 1 - self._share_below(cases)
        value = float(np.einsum("i,i", cases, of_cases) / cases.sum())
        return value, cases * (of_cases - value) / cases.sum() + others * (of_others - value) / others.sum(), 0

    def units(self, p: Risks, known: Floats) -> float:
        return min(p.units(known * self.is_case), p.units(known * ~self.is_case))

    def group_range(self, bounds: Bounds) -> Bounds:
        return 0.5, 1


class _Brier(_Weighted):
    def prepare(self, p: Risks) -> None:
        self._losses = np.square(self.is_case - p.risks)

    def of(self, known: Floats, given: Floats) -> tuple[float, Floats, float]:
        value = float(np.einsum("i,i", known, self._losses) / known.sum())
        return value, known * (self._losses - value) / known.sum(), 0

    def group_range(self, bounds: Bounds) -> Bounds:
        return 0, 0.25


class _ObservedExpected(_Weighted):
    """The observed risk equals Aalen and Johansen's (1978) estimate."""

    def prepare(self, p: Risks) -> None:
        self._risks = p.risks
        self._expected = self.sample.weighted_sum(p.risks) / self.sample.total

    def of(self, known: Floats, given: Floats) -> tuple[float, Floats, Floats]:
        observed, expected = known[self.is_case].sum() / known.sum(), np.einsum("i,i", given, self._risks) / given.sum()
        value = float(observed / expected)
        pulls = known * (self.is_case - observed) / (known.sum() * expected)
        return value, pulls, -value * given * (self._risks - expected) / (given.sum() * expected)

    def units(self, p: Risks, known: Floats) -> float:
        return min(p.units(known * self.is_case), self._all_units)

    @property
    def units_at_risk(self) -> float:
        """Where few rows reach the horizon, each stands for many that may have had the event."""
        return self._all_units

    def row_range(self, bounds: Bounds) -> Bounds:
        return 0, float(1 / self._expected)


AT_HORIZON = ("c_index_ipcw", "roc_auc", "brier", "observed_expected")
_NO_EVENT = "No row has the event by the horizon, or the rows were not followed that far."
_TESTED: dict[str, Any] = {"test": "paired_delta", "is_always_tested": True}
_OF_RANKS: dict[str, Any] = {"needs": "scores", "bounds": (0, 1), "direction": "higher", "by_rank": True, **_TESTED}
_OF_RISKS: dict[str, Any] = {"needs": "probabilities", "undefined": _NO_EVENT, **_TESTED}

# fmt: off
METRICS = [
    MetricType("c_index", Risks,
               "The share of comparable pairs of rows in which the row with the earlier event has the higher score.",
               lambda p: Concordance(p, is_unos=False), undefined=
               "No pair of rows is comparable: no row has the event before another row's follow-up ends.",
               title="concordance", **_OF_RANKS),
    MetricType("c_index_ipcw", Risks, "The concordance up to the horizon, with the pairs weighted for censoring.",
               lambda p: Concordance(p, is_unos=True), undefined=_NO_EVENT, title="concordance up to the horizon",
               **_OF_RANKS),
    MetricType("roc_auc", Risks, "The AUC for having the event by the horizon, weighted for censoring.", _Auc,
               undefined="No row or every row has the event by the horizon, or none was followed that far.",
               title="area under the ROC curve at the horizon", **_OF_RANKS),
    MetricType("brier", Risks, "The mean squared error of the predicted risk at the horizon, weighted for censoring.",
               _Brier,
               bounds=(0, 1), direction="lower", title="Brier score at the horizon", **_OF_RISKS),
    MetricType("observed_expected", Risks,
               "The observed risk at the horizon divided by the mean predicted risk. Ideally 1.",
               _ObservedExpected, bounds=(0, inf), direction="none", title="ratio of observed to expected risk",
               **_OF_RISKS),
]
# fmt: on
