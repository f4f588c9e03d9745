"""The confusion matrix of some rows, and the kind of metric that is a function of it."""

import math
from typing import Any

import numpy as np
from scipy import special

from evalserve_service.statistics import summing
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.intervals import (
    TOO_FEW,
    Bounds,
    Interval,
    NoInterval,
    critical_value,
    on_open_scale,
    wilson,
)
from evalserve_service.statistics.margins import Margins, class_distances
from evalserve_service.statistics.matrices import Formula, Matrices, Proportion
from evalserve_service.statistics.sample import Sample, Spread, bessel, kish, tally
from evalserve_service.statistics.scope import Scope
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Additive, Resamples, Statistic

_FEW = 12  # hits, from which Wilson's lower end at 95% misses in under 5% of samples


class Confusion(Matrices):
    """One matrix, with the rows that it counts."""

    def __init__(
        self,
        sample: Sample,
        scope: Scope,
        actual: Ints,
        predicted: Ints,
        n_classes: int,
        steps: tuple[float, ...] = (),
        among: tuple[Matrices, int] | None = None,
        factors: Floats | None = None,
    ) -> None:
        """`among` says where it is in a stack, which then works out each metric for all its matrices at once."""
        self.sample, self.n_classes, self._among = sample, n_classes, among
        self._actual, self._predicted = actual, predicted
        if among:
            found = [each[among[1]] for each in (among[0].counts, among[0].squares) if each is not None]
        else:
            found = list(scope.gather("counts", self._tally).reshape(-1, n_classes, n_classes))
        super().__init__(found[0], None if sample.weights is None else found[1], steps, factors)

    @cached_property
    def cells(self) -> Ints:
        kind = np.min_scalar_type(self.n_classes**2)
        return np.asarray(self._actual.astype(kind) * kind.type(self.n_classes) + self._predicted.astype(kind))

    def _tally(self) -> Any:
        """Each cell's weight, and then its rows' squared weights, unless those are the same."""
        if self.sample.weights is not None:
            return tally(self.cells, self.sample.weights, self.n_classes**2)
        if self.n_classes == 2:
            return [np.count_nonzero(self.cells == cell) for cell in range(4)]
        return np.bincount(self.cells, minlength=self.n_classes**2)

    def values(self, formula: Formula) -> Any:
        return self._among[0].values(formula)[self._among[1]] if self._among else formula(self.margins)

    def ingredients(self, formula: Formula) -> Any:
        return self._among[0].ingredients(formula)[self._among[1]] if self._among else self._ingredients(formula)

    def design_effect(self, formula: Formula) -> float:
        """The variance as a multiple of what independent rows would give (Kish 1965). Groups never lower it."""
        if self.sample.strata is None and self.sample.groups is None:
            return 1.0
        effect, gradient = 1.0, self.gradient(formula)
        if self.sample.strata is not None:
            smooth = self.smooth
            class_means = (smooth * gradient).sum(1, keepdims=True) / smooth.sum(1, keepdims=True)
            effect = self.variance(gradient - class_means) / self.variance(gradient)
            gradient = gradient - class_means
        if self.sample.groups is not None:
            grouped, *_ = summing.power_sums(self.sample.by_unit(self.sample.weigh(gradient.ravel()[self.cells])))
            squares = self.counts if self.squares is None else self.squares
            grouped *= bessel(self.sample.effective_units) ** 2
            effect *= max(1.0, grouped / (squares * gradient**2).sum())
        return float(effect)

    @cached_property
    def is_right(self) -> Floats:
        return np.asarray(self._actual == self._predicted, np.float64)

    @cached_property
    def _indicators(self) -> Floats:
        return np.asarray(self.cells == np.arange(4)[:, None], np.float64)

    @cached_property
    def _distances(self) -> Floats:
        return np.ascontiguousarray(class_distances(self.steps).reshape(-1, 2)[self.cells].T)

    def resampled_margins(self, weights: Floats) -> Margins:
        if self.n_classes == 2:
            return Margins.of(summing.weighted_sums(self._indicators, weights).T.reshape(-1, 2, 2), self.steps)
        actual, predicted = np.divmod(self.cells, self.n_classes)
        hits, by_actual, by_predicted = (
            np.array([np.bincount(classes, row, self.n_classes) for row in rows])
            for classes, rows in ((actual, weights * self.is_right), (actual, weights), (predicted, weights))
        )
        return Margins(hits, by_actual, by_predicted, summing.weighted_sums(self._distances, weights).T, self.steps)


class OfCounts(Additive):
    def __init__(self, confusion: Confusion, scope: Scope, formula: Formula) -> None:
        self.confusion, self.sample, self.scope, self.formula = confusion, confusion.sample, scope, formula
        self.value = float(confusion.values(formula))

    @property
    def has_negative_counts(self) -> bool:
        """Two negative counts would cancel in a ratio, and give a value that looks sound."""
        m = self.confusion.margins
        if isinstance(self.formula, Proportion):
            counts = [self.formula.hits(m), self.formula.misses(m)]
        else:
            counts = [m.hits, m.missed, m.predicted - m.hits, m.actual.sum() - m.predicted - m.missed]
        return bool(np.min(counts) < -1e-12 * m.actual.sum())

    def from_sums(self, sums: Floats) -> Any:
        return self.formula(Margins.of(sums, self.confusion.steps))

    def resample(self, resamples: Resamples) -> Floats:
        return np.asarray(self.formula(resamples.once(self.confusion.resampled_margins)))

    def contributions(self) -> Floats:
        gradient = self.confusion.gradient(self.formula)
        influence = gradient - (gradient * self.confusion.counts).sum() / self.sample.total
        return self.sample.weigh((influence * bessel(self.sample.effective_units)).ravel()[self.confusion.cells])

    @property
    def unseen_variance(self) -> float:
        return self.confusion.unseen_variance(self.confusion.gradient(self.formula))

    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        confusion, units = self.confusion, self.sample.effective_units
        if self.sample.groups is not None and math.isnan(bessel(units)):
            raise NoInterval(TOO_FEW)
        degrees = math.inf if self.sample.groups is None else units - 1
        if isinstance(self.formula, Proportion):
            return self._wilson(self.formula, critical_value(confidence, degrees))
        smoothed, variance = confusion.ingredients(self.formula)
        spread = Spread(math.sqrt(variance * confusion.design_effect(self.formula)), degrees)
        if not spread.std_error > 1e-13:
            raise NoInterval(TOO_FEW)
        return on_open_scale(float(smoothed), spread, bounds, confidence, "delta")

    @cached_property
    def limiting_units(self) -> float:
        """Of a share, the groups that have rows of its kind; else as with a mean over the classes."""
        confusion, formula, sample = self.confusion, self.formula, self.sample
        if sample.groups is None:
            return sample.effective_units
        if isinstance(formula, Proportion):
            is_counted = confusion.gradient(lambda m: formula.hits(m) + formula.misses(m)).ravel()
            return kish(sample.by_unit(sample.weigh(is_counted[confusion.cells])))
        units = sample.effective_by_class(self.scope, confusion.cells // confusion.n_classes, confusion.n_classes)
        return min(float(np.nanmin(units)) * np.count_nonzero(units > 0), sample.effective_units)

    def group_range(self, bounds: Bounds) -> Bounds:
        """From a model without skill, which tosses a coin or always calls one class, to a perfect one."""
        actual, count = self.confusion.margins.actual, self.confusion.n_classes
        calls = (np.full(count, 1 / count), *np.eye(count)[np.array([actual.argmin(), actual.argmax(), -1])])
        values = self.from_sums(np.array([np.diag(actual), *(np.outer(actual, each) for each in calls)]))
        return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))

    def class_range(self, bounds: Bounds) -> Bounds:
        return bounds

    def unseen_gaps(self, bounds: Bounds) -> Bounds:
        down, up = self.confusion.unseen_pulls(self.confusion.gradient(self.formula))
        groups = (0, 0) if self.sample.groups is None else self.unseen_distances(bounds)
        return min(down * self.units_at_risk, groups[0]), max(up * self.units_at_risk, groups[1])

    def widened(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        """Wilson's interval and the smoothed counts allow for unseen rows already, but not for unseen groups."""
        interval = Statistic.widened(self, interval, bounds, confidence)
        return interval if self.sample.groups is None else interval.reaching(*self.unseen_ends(bounds, confidence))

    def for_gate(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        """On a few hits Wilson's lower end lies too high, so Clopper and Pearson's (1934) stands in. So for misses."""
        if not isinstance(self.formula, Proportion):
            return interval
        hits, misses, odds = self._effective(self.formula)
        ends = [special.betaincinv(hits, misses + 1, (1 - confidence) / 2)] * (0 < hits < _FEW)
        ends += [special.betaincinv(hits + 1, misses, (1 + confidence) / 2)] * (0 < misses < _FEW)
        return interval.reaching(*(odds * end / (odds * end + 1 - end) for end in ends))

    @property
    def has_heavy_tails(self) -> bool:
        return False

    def _effective(self, formula: Proportion) -> tuple[float, float, float]:
        """The effective hits and misses, and what a hit counts against a miss."""
        hits, misses, hit_unit, miss_unit = self.confusion.ingredients(formula)
        effect = self.confusion.design_effect(formula)
        hits, misses = np.float64(max(hits, 0)) / (effect * hit_unit), np.float64(max(misses, 0)) / (effect * miss_unit)
        return float(hits), float(misses), formula.factor * hit_unit / miss_unit

    def _wilson(self, formula: Proportion, z: float) -> Interval:
        hits, misses, odds = self._effective(formula)
        low, high = (odds * end / (odds * end + 1 - end) for end in wilson(np.float64(hits), misses, z))
        value = odds * hits / np.float64(odds * hits + misses)
        std_error = value * (1 - value) * math.sqrt(1 / hits + 1 / misses) if hits and misses else None
        return Interval(low, high, "wilson" if self.sample.is_plain else "wilson_effective", std_error)
