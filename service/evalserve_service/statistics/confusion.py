"""The confusion matrix, and the kind of metric that is a function of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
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
from evalserve_service.statistics.sample import Sample, Spread, bessel, kish, tally
from evalserve_service.statistics.scope import Scope
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Additive, Resamples, Statistic

Formula = Callable[[Margins], Any]

_STEP = 1e-30
_FEW = 12  # hits, from which Wilson's lower end at 95% misses in under 5% of samples
_ROWS_THAT_TELL = 5  # what the rows of their cell weigh
_NUDGES_AT_ONCE = 64  # all at once would take memory by the square of the classes


class Confusion:
    """Variances are taken at counts smoothed by two rows in all, half a row per cell of a binary matrix (Gart and
    Zweifel 1967), so that an empty cell claims no certainty."""

    def __init__(
        self, sample: Sample, scope: Scope, actual: Ints, predicted: Ints, n_classes: int, steps: tuple[float, ...] = ()
    ) -> None:
        self.sample, self.scope, self.n_classes = sample, scope, n_classes
        self.steps = steps or tuple(range(n_classes))
        self._actual, self._predicted = actual, predicted
        kind = np.min_scalar_type(n_classes**2)
        self.cells = actual.astype(kind) * kind.type(n_classes) + predicted.astype(kind)
        found = scope.gather("counts", self._tally).reshape(-1, n_classes, n_classes)
        self.counts: Floats = found[0]
        self._squares: Floats = found[-1]
        self.margins = Margins.of(self.counts, self.steps)

    def _tally(self) -> Any:
        """Each cell's weight, and then its rows' squared weights, unless those are the same."""
        if self.sample.weights is not None:
            return tally(self.cells, self.sample.weights, self.n_classes**2)
        if self.n_classes == 2:
            return [np.count_nonzero(self.cells == cell) for cell in range(4)]
        return np.bincount(self.cells, minlength=self.n_classes**2)

    @cached_property
    def _row_weights(self) -> Floats:
        """The weight that an unseen row would have in each cell.

        Rows may have been sampled by their label or by their prediction. A wrong row then weighs as the right ones of
        its actual or of its predicted class do, and the mistakes the other way round show which.
        """
        if self.sample.weights is None:
            return np.ones_like(self.counts)
        factors = np.ones(self.n_classes) if self.sample.factors is None else self.sample.factors
        counts, squares = self.counts / factors[:, None], self._squares / factors[:, None] ** 2

        def typical(of_squares: Any, of_counts: Any) -> Any:
            return np.where(of_counts > 0, of_squares / of_counts, np.nan)

        own, is_wrong = typical(squares, counts), ~np.eye(self.n_classes, dtype=bool)
        right = own.diagonal()
        for instead in (typical(squares.sum(1), counts.sum(1)), typical(squares.sum(), counts.sum())):
            right = np.where(np.isnan(right), instead, right)
        light, heavy = np.minimum.outer(right, right), np.maximum.outer(right, right)
        guess = np.outer(right, right / typical((squares * is_wrong).sum(1), (counts * is_wrong).sum(1)))
        guess = np.where(np.isnan(guess), np.where(counts >= _ROWS_THAT_TELL * own, own, heavy), guess)
        return np.asarray(np.fmax(own, guess.clip(light, heavy)) * factors[:, None])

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

    @property
    def _smooth(self) -> Floats:
        return np.maximum(self.counts, 0) + self._added

    @cached_property
    def smooth_margins(self) -> Margins:
        return Margins.of(self._smooth, self.steps)

    @cached_property
    def smooth_squares(self) -> Floats:
        """A cell's rows may be light by luck, so they count as no lighter than an unseen one."""
        return np.asarray(np.maximum(self._squares, self.counts * self._row_weights) + self._added * self._row_weights)

    def _split(self, sums: Any) -> list[Any]:
        """The four margins, from their entries side by side."""
        k = self.n_classes
        return [sums[..., start : start + k] for start in range(0, 4 * k, k)]

    def _nudged(self, start: int) -> Margins:
        """A copy of the margins for each of a block of their entries, with an imaginary step in that entry."""
        m = self.smooth_margins
        entries = np.concatenate([m.hits, m.actual, m.predicted, m.distances])
        nudges = np.eye(min(_NUDGES_AT_ONCE, len(entries) - start), len(entries), start)
        hits, actual, predicted, distances = self._split(entries + nudges * (_STEP * 1j))
        return Margins(hits, actual, predicted, distances, self.steps)

    @cached_property
    def _first_nudged(self) -> Margins:
        return self._nudged(0)

    def gradient(self, formula: Formula) -> Floats:
        """The derivative by each cell, by complex steps (Squire and Trapp 1998), so no formula is written twice."""
        starts = range(0, 3 * self.n_classes + 2, _NUDGES_AT_ONCE)
        slopes = [formula(self._nudged(start) if start else self._first_nudged).imag for start in starts]
        by_hit, by_actual, by_predicted, by_distance = self._split(np.concatenate(slopes) / _STEP)
        gradient: Floats = by_actual[:, None] + by_predicted
        gradient.flat[:: self.n_classes + 1] += by_hit
        return gradient + class_distances(self.steps) @ by_distance if any(by_distance.tolist()) else gradient

    def variance(self, gradient: Floats) -> float:
        return float((self.smooth_squares * gradient**2).sum())

    def added_variance(self, gradient: Floats) -> float:
        """What the smoothing adds to `variance`."""
        return float((self._added * self._row_weights * gradient**2).sum())

    def unseen_variance(self, gradient: Floats) -> float:
        """That of two more rows which only one of two models gets right, as Bonett and Price (2012) add."""
        return float(2 * (self._added * self._row_weights * (gradient - gradient.diagonal()[:, None]) ** 2).sum())

    def unseen_pulls(self, gradient: Floats) -> Bounds:
        """The most that one row can lower and raise a metric by, if a model gives it another class."""
        moves = (gradient - gradient.diagonal()[:, None]) * self._row_weights
        most = float(np.abs(moves[self._added.diagonal() > 0]).max())
        return -most, most

    def design_effect(self, gradient: Floats) -> float:
        """The variance as a multiple of what independent rows would give (Kish 1965). Groups never lower it."""
        effect = 1.0
        if self.sample.strata is not None:
            smooth = self._smooth
            class_means = (smooth * gradient).sum(1, keepdims=True) / smooth.sum(1, keepdims=True)
            effect = self.variance(gradient - class_means) / self.variance(gradient)
            gradient = gradient - class_means
        if self.sample.groups is not None:
            grouped, *_ = summing.power_sums(self.sample.by_unit(self.sample.weigh(gradient.ravel()[self.cells])))
            grouped *= bessel(self.sample.effective_units) ** 2
            effect *= max(1.0, grouped / (self._squares * gradient**2).sum())
        return effect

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


@dataclass(frozen=True)
class Proportion:
    """The formula hits / (hits + misses), where a hit counts `factor` times. It gets Wilson's interval."""

    hits: Formula
    misses: Formula
    factor: float = 1

    def __call__(self, m: Margins) -> Any:
        hits = self.factor * self.hits(m)
        return hits / (hits + self.misses(m))


class OfCounts(Additive):
    def __init__(self, confusion: Confusion, scope: Scope, formula: Formula) -> None:
        self.confusion, self.sample, self.scope, self.formula = confusion, confusion.sample, scope, formula
        self.value = float(formula(confusion.margins))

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
        gradient = confusion.gradient(self.formula)
        spread = Spread(math.sqrt(confusion.variance(gradient) * confusion.design_effect(gradient)), degrees)
        if not spread.std_error > 1e-13:
            raise NoInterval(TOO_FEW)
        return on_open_scale(float(self.formula(confusion.smooth_margins)), spread, bounds, confidence, "delta")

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
        """The effective hits and misses, and what a hit counts against a miss. Each has its own typical weight, since
        one false positive may stand for a thousand rows where a true positive stands for one."""
        confusion, hit_unit, miss_unit = self.confusion, 1.0, 1.0
        if not self.sample.is_plain:
            effect = confusion.design_effect(confusion.gradient(formula))
            squares = Margins.of(confusion.smooth_squares, confusion.steps)
            hit_unit = effect * formula.hits(squares) / formula.hits(confusion.smooth_margins)
            miss_unit = effect * formula.misses(squares) / formula.misses(confusion.smooth_margins)
        hits = float(max(formula.hits(confusion.margins), 0) / hit_unit)
        misses = float(max(formula.misses(confusion.margins), 0) / miss_unit)
        return hits, misses, formula.factor * hit_unit / miss_unit

    def _wilson(self, formula: Proportion, z: float) -> Interval:
        hits, misses, odds = self._effective(formula)
        low, high = (odds * end / (odds * end + 1 - end) for end in wilson(np.float64(hits), misses, z))
        value = odds * hits / np.float64(odds * hits + misses)
        std_error = value * (1 - value) * math.sqrt(1 / hits + 1 / misses) if hits and misses else None
        return Interval(low, high, "wilson" if self.sample.is_plain else "wilson_effective", std_error)
