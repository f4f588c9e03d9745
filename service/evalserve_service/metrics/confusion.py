"""Measures of a confusion matrix."""

import math
from functools import cached_property

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.family import Family
from evalserve_service.metrics.inputs import Floats, Ints, Task
from evalserve_service.metrics.intervals import TOO_FEW, Interval, NoInterval, critical_value, on_open_scale, wilson
from evalserve_service.metrics.margins import Margins
from evalserve_service.metrics.registry import FORMULAS, Proportion
from evalserve_service.metrics.sample import Sample, Spread, bessel

_STEP = 1e-30


class Confusion(Family):
    """Variances are taken at counts smoothed by two rows in all, half a row per cell of a binary matrix (Gart and
    Zweifel 1967), so that an empty cell claims no certainty."""

    def __init__(self, sample: Sample, task: Task, actual: Ints, predicted: Ints, n_classes: int) -> None:
        super().__init__(sample, task)
        self.n_classes = n_classes
        self.formulas = FORMULAS[task]
        self.names = tuple(self.formulas)
        kind = np.min_scalar_type(n_classes**2)
        self.cells = actual.astype(kind) * kind.type(n_classes) + predicted.astype(kind)
        self.counts = self._tally(sample.weights)
        self.margins = Margins.of(self.counts)

    def _tally(self, weights: Floats | None) -> Floats:
        if weights is None and self.n_classes == 2:
            counts = np.array([np.count_nonzero(self.cells == cell) for cell in range(4)])
        else:
            counts = np.bincount(self.cells, weights, self.n_classes**2)
        return counts.astype(np.float64).reshape(self.n_classes, self.n_classes)

    def value(self, name: str) -> float:
        return float(self.formulas[name](self.margins))

    def interval(self, name: str, confidence: float) -> Interval:
        if name == "prevalence" and self.sample.strata is not None:
            raise NoInterval("The prevalence is given, not measured.")
        units = self.sample.effective_units
        if self.sample.groups is not None and math.isnan(bessel(units)):
            raise NoInterval(TOO_FEW)
        degrees = math.inf if self.sample.groups is None else units - 1
        formula = self.formulas[name]
        if isinstance(formula, Proportion):
            return self._wilson(name, formula, critical_value(confidence, degrees))
        gradient = self._gradient(name)
        spread = Spread(math.sqrt(self._variance(gradient) * self._design_effect(gradient)), degrees)
        if not spread.std_error > 1e-13:
            raise NoInterval(TOO_FEW)
        return on_open_scale(float(formula(self._smooth_margins)), spread, self.bounds(name), confidence, "delta")

    def _wilson(self, name: str, formula: Proportion, z: float) -> Interval:
        """Wilson's interval on effective counts. Hits and misses each have their own typical weight, since one false
        positive may stand for a thousand rows where a true positive stands for one."""
        hit_unit = miss_unit = 1.0
        if not self.sample.is_plain:
            effect = self._design_effect(self._gradient(name))
            squares = Margins.of(self._smooth_squares)
            hit_unit = effect * formula.hits(squares) / formula.hits(self._smooth_margins)
            miss_unit = effect * formula.misses(squares) / formula.misses(self._smooth_margins)
        hits, misses = max(formula.hits(self.margins), 0) / hit_unit, max(formula.misses(self.margins), 0) / miss_unit
        odds = formula.factor * hit_unit / miss_unit
        low, high = (odds * end / (odds * end + 1 - end) for end in wilson(hits, misses, z))
        value = odds * hits / (odds * hits + misses)
        std_error = value * (1 - value) * math.sqrt(1 / hits + 1 / misses) if hits and misses else None
        return Interval(low, high, "wilson" if self.sample.is_plain else "wilson_effective", std_error)

    @cached_property
    def _squares(self) -> Floats:
        return self.counts if self.sample.weights is None else self._tally(self.sample.weights**2)

    @cached_property
    def _row_weights(self) -> Floats:
        """The typical weight of a row of each actual class, as a column."""
        actual, squares = self.margins.actual, self._squares.sum(1)
        return np.asarray(np.where(actual > 0, squares / actual, squares.sum() / actual.sum()))[:, None]

    @cached_property
    def _added(self) -> Floats:
        """Half of the added weight is right and half wrong. A class that macro averages skip gets none."""
        present = (self.margins.actual != 0) | (self.n_classes == 2)
        active = present | (self.margins.predicted != 0)
        wrong = np.outer(present, active) & ~np.eye(self.n_classes, dtype=bool)
        if not wrong.any():
            wrong = np.outer(present, ~present)
        added: Floats = (np.diag(present) / present.sum() + wrong / wrong.sum()) * self._row_weights
        return added

    @cached_property
    def _smooth(self) -> Floats:
        return np.maximum(self.counts, 0) + self._added

    @cached_property
    def _smooth_margins(self) -> Margins:
        return Margins.of(self._smooth)

    @cached_property
    def _smooth_squares(self) -> Floats:
        return self._squares + self._added * self._row_weights

    @cached_property
    def _nudged(self) -> Margins:
        """A copy of the margins for each of their entries, with an imaginary step in that entry."""
        m = self._smooth_margins
        steps = np.concatenate([m.hits, m.actual, m.predicted]) + np.eye(3 * self.n_classes) * (_STEP * 1j)
        return Margins(*steps.reshape(len(steps), 3, -1).swapaxes(0, 1))

    def _gradient(self, name: str) -> Floats:
        """The derivative by each cell, by complex steps (Squire and Trapp 1998), so no formula is written twice."""
        by_hit, by_actual, by_predicted = (self.formulas[name](self._nudged).imag / _STEP).reshape(3, -1)
        gradient: Floats = np.diag(by_hit) + by_actual[:, None] + by_predicted
        return gradient

    def _variance(self, gradient: Floats) -> float:
        return float((self._smooth_squares * gradient**2).sum())

    def _design_effect(self, gradient: Floats) -> float:
        """The variance as a multiple of what independent rows would give (Kish 1965). Groups never lower it."""
        effect = 1.0
        if self.sample.strata is not None:
            class_means = (self._smooth * gradient).sum(1, keepdims=True) / self._smooth.sum(1, keepdims=True)
            effect = self._variance(gradient - class_means) / self._variance(gradient)
            gradient = gradient - class_means
        if self.sample.groups is not None:
            grouped, _ = kernels.even_power_sums(self.sample.by_unit(self.sample.weigh(gradient.ravel()[self.cells])))
            grouped *= bessel(self.sample.effective_units) ** 2
            effect *= max(1.0, grouped / (self._squares * gradient**2).sum())
        return effect

    @cached_property
    def is_right(self) -> Floats:
        return np.asarray(np.eye(self.n_classes).ravel()[self.cells])

    @cached_property
    def _indicators(self) -> Floats:
        return np.asarray(self.cells == np.arange(4)[:, None], np.float64)

    def resample(self, weights: Floats) -> dict[str, Floats]:
        if self.n_classes == 2:
            margins = Margins.of(kernels.weighted_sums(self._indicators, weights).T.reshape(-1, 2, 2))
        else:
            actual, predicted = np.divmod(self.cells, self.n_classes)
            parts = ((actual, weights * self.is_right), (actual, weights), (predicted, weights))
            margins = Margins(*(np.array([np.bincount(by, row, self.n_classes) for row in rows]) for by, rows in parts))
        return {name: formula(margins) for name, formula in self.formulas.items()}
