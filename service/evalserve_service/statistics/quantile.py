"""The kind of metric that is a quantile of a number for each row."""

import math
from dataclasses import replace

import numpy as np

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import TOO_FEW, Bounds, Interval, NoInterval, critical_value
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.sample import bessel
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Resamples, Statistic
from evalserve_service.statistics.thresholds import ThresholdTable


def _reaching(table: ThresholdTable, name: str, weights: Floats) -> Floats:
    """The lowest value that has each of these weights at or below it."""
    return 0.0 - table.at(name, table.first_reaching(name, weights, tp=True).clip(1, table.last)).thresholds


def _quantiles(table: ThresholdTable, shares: list[float]) -> Floats:
    """The inverse of the distribution function, averaged where that is flat (Hyndman and Fan 1996, type 2)."""
    targets = np.multiply.outer(shares, [1 - 1e-12, 1 + 1e-12]).ravel() * table.positives
    return np.asarray(_reaching(table, f"quantiles {shares}", targets).reshape(-1, 2).mean(1))


def _interpolated(table: ThresholdTable, share: float) -> float:
    """Of rows that weigh the same: type 7, as in NumPy and R. At a half the two types agree."""
    place, part = divmod(share * (table.positives - 1), 1)
    low, high = _reaching(table, f"quantile {share}", np.array([place + 1, place + 2]))
    return float(low * (1 - part) + high * part if low != high else low)


class Quantile(Statistic):
    def __init__(self, p: Predictions, name: str, values: Floats, level: float) -> None:
        """`name` is that of the `values`."""
        self.sample, self.scope, self.values, self.level = p.sample, p.scope.of(name, level), values, level
        self._column = f"{p.output.name}/{name}"
        self._table = table = self._sorted(keep_order=False)
        self.value = _interpolated(table, level) if p.sample.weights is None else float(_quantiles(table, [level])[0])

    def _sorted(self, keep_order: bool) -> ThresholdTable:
        """From the lowest value up, with every row as a positive one."""
        return ThresholdTable.of(self.sample, self._column, -self.values, np.ones(self.sample.n, bool), keep_order)

    @cached_property
    def _with_order(self) -> ThresholdTable:
        return self._sorted(keep_order=True)

    def pulls(self) -> Floats:
        return self.sample.weigh(((self.values > self.value) - (1 - self.level)) / self.sample.total)

    def _shares_around(self, confidence: float) -> tuple[float, float]:
        sample, level = self.sample, self.level
        spread = sample.spread(self.scope, lambda: self.pulls() * bessel(sample.effective_units))
        error = spread.std_error
        if level != 0.5:
            # Off the median, ties can hide the spread that any share has.
            error = max(error, math.sqrt(level * (1 - level) / sample.effective_units))
            if max(level, 1 - level) ** (level * (1 - level) / error**2) > (1 - confidence) / 2:
                return 0, 1  # the quantile may well lie beyond all rows (Wilks 1941)
        half = critical_value(confidence, spread.degrees) * error
        return level - half, level + half

    def interval(self, bounds: Bounds, confidence: float) -> Interval:
        """Woodruff (1952): the interval of the share of rows below the quantile, read back through the quantiles."""
        below, above = self._shares_around(confidence)
        if not above - below < 1:
            raise NoInterval(TOO_FEW)
        low, high = _quantiles(self._table, [float(below), float(above)])
        return Interval(low, high, "woodruff")

    def resample(self, resamples: Resamples) -> Floats:
        whole = self._with_order
        tables = (whole.reweighted("", replace(whole.sample, weights=row[whole.order])) for row in resamples.weights)
        return np.concatenate([_quantiles(table, [self.level]) for table in tables])
