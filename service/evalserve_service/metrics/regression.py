"""Measures of a regression's errors."""

import math
from functools import cached_property

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.family import Family
from evalserve_service.metrics.inputs import Floats, Ints
from evalserve_service.metrics.intervals import TOO_FEW, Interval, NoInterval, critical_value
from evalserve_service.metrics.losses import MeanLosses
from evalserve_service.metrics.sample import Sample, bessel


class Errors(MeanLosses):
    def __init__(self, sample: Sample, actual: Floats, errors: Floats) -> None:
        super().__init__(sample, "regression", {"mse": errors**2, "mae": np.abs(errors), "mean_error": errors})
        self.names = (*self.names, "rmse", "r2")
        self.deviations = actual - sample.mean(actual)
        variance = sample.mean(self.deviations**2)
        self.variance = variance if variance > 0 and actual.min() < actual.max() else np.float64(math.nan)
        self.means["rmse"] = float(np.sqrt(self.means["mse"]))
        self.means["r2"] = float(1 - self.means["mse"] / self.variance)

    def contributions(self, name: str) -> Floats:
        if name == "rmse":
            return super().contributions("mse") / (2 * self.means["rmse"] or 1)
        if name == "r2":
            influence = ((1 - self.means["r2"]) * self.deviations**2 - self.losses["mse"]) / self.variance
            return self.sample.weigh(influence * (bessel(self.sample.effective_units) / self.sample.total))
        return super().contributions(name)

    @cached_property
    def _moments(self) -> Floats:
        return np.array([np.ones(self.sample.n), self.deviations, self.deviations**2])

    def resample(self, weights: Floats) -> dict[str, Floats]:
        values = super().resample(weights)
        total, first, second = kernels.weighted_sums(self._moments, weights)
        variance = second / total - (first / total) ** 2
        variance[variance < 1e-12 * self.variance] = math.nan
        return {**values, "rmse": np.sqrt(values["mse"]), "r2": 1 - values["mse"] / variance}


class MedianError(Family):
    names = ("median_absolute_error",)

    def __init__(self, sample: Sample, errors: Floats) -> None:
        super().__init__(sample, "regression")
        self.sizes = np.abs(errors)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.sizes)

    @cached_property
    def _rising(self) -> Floats:
        return np.sort(self.sizes)

    def _quantiles(self, weights: Floats | None, shares: list[float]) -> Floats:
        """The inverse of the distribution function, averaged where that is flat (Hyndman and Fan 1996, type 2)."""
        below = np.arange(1.0, self.sample.n + 1) if weights is None else np.cumsum(weights[self._order])
        targets = np.multiply.outer([1 - 1e-12, 1 + 1e-12], shares) * below[-1]
        if self.sample.has_negative_weights:
            below = np.maximum.accumulate(below)
        return np.asarray(self._rising.take(np.searchsorted(below, targets), mode="clip").mean(0))

    @cached_property
    def _median(self) -> float:
        return float(self._quantiles(self.sample.weights, [0.5])[0])

    def value(self, name: str) -> float:
        return self._median

    def interval(self, name: str, confidence: float) -> Interval:
        """Woodruff (1952): the interval of the share of rows below the median, read back through the quantiles."""
        sample = self.sample
        sides = sample.weigh((self.sizes <= self._median) - 0.5) / sample.total
        spread = sample.spread(sides * bessel(sample.effective_units))
        half = critical_value(confidence, spread.degrees) * spread.std_error
        if not half < 0.5:
            raise NoInterval(TOO_FEW)
        low, high = self._quantiles(sample.weights, [0.5 - half, 0.5 + half])
        return Interval(low, high, "woodruff")

    def resample(self, weights: Floats) -> dict[str, Floats]:
        return {self.names[0]: np.concatenate([self._quantiles(row, [0.5]) for row in weights])}
