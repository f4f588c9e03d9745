"""Calibration intercept and slope: logistic regressions of the labels on the logits (Cox 1958)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.arrays import Bools, Floats
from evalserve_service.metrics.classes import BinaryPredictions
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.metrics.sample import bessel
from evalserve_service.metrics.statistic import Resamples, Smooth
from evalserve_service.metrics.thresholds import NO_WEIGHTS

_BLOCK = 16_384
_MOST_PASSES = 200


@dataclass(frozen=True)
class _Fit:
    """The last point that Newton's method looked at; one more step from it is the estimate."""

    intercept: float
    slope: float
    sums: Floats
    residuals: Floats


def _newton_step(sums: Any, fit_slope: bool) -> tuple[Any, Any]:
    residual, residual_x, spread, spread_x, spread_xx = sums
    if not fit_slope:
        return residual / spread, 0.0
    slope = (spread * residual_x - spread_x * residual) / (spread * spread_xx - spread_x**2)
    return (residual - spread_x * slope) / spread, slope


def _sums_at(intercept: float, slope: float, x: Floats, positive: Bools, weights: Floats, residuals: Floats) -> Floats:
    sums = np.zeros(5)
    for start in range(0, len(x), _BLOCK):
        rows = slice(start, start + _BLOCK)
        odds_against = np.multiply(x[rows], -slope, out=residuals[rows])
        odds_against -= intercept
        sums += kernels.logistic_sums(x[rows], positive[rows], weights[rows], np.exp(odds_against, out=odds_against))
    return sums


def _fit(x: Floats, positive: Bools, weights: Floats, fit_slope: bool) -> _Fit | None:
    intercept, slope = 0.0, float(not fit_slope)
    if len(x) > 4 * _BLOCK:
        # A fit to every 16th row is a start from which few passes over all rows are needed.
        start = _fit(x[::16].copy(), positive[::16].copy(), weights[::16].copy(), fit_slope)
        if start and abs(start.intercept) + abs(start.slope) < 10:
            intercept, slope = start.intercept, start.slope
    residuals = np.empty(len(x))
    up = along = gain = 0.0
    for _ in range(_MOST_PASSES):
        sums = _sums_at(intercept + up, slope + along, x, positive, weights, residuals)
        if gain and not sums[0] * up + sums[1] * along >= -0.25 * gain:
            # The likelihood falls steeply along the step, so it went far past the top.
            up, along, gain = up / 2, along / 2, gain / 2
            continue
        intercept, slope = intercept + up, slope + along
        up, along = _newton_step(sums, fit_slope)
        gain = sums[0] * up + sums[1] * along
        if not math.isfinite(gain):
            return None
        if abs(up) + abs(along) < 1e-5 * max(1, abs(intercept), abs(slope)):
            return _Fit(intercept, slope, sums, residuals)
    return None


def _overlap(x: Floats, positive: Bools) -> bool:
    """Whether a finite slope exists (Albert and Anderson 1984). The first rows usually settle it."""
    for rows in (slice(_BLOCK), slice(None)):
        positives, negatives = x[rows][positive[rows]], x[rows][~positive[rows]]
        if (
            len(positives)
            and len(negatives)
            and positives.min() < negatives.max()
            and negatives.min() < positives.max()
        ):
            return True
    return False


class Calibration(Smooth):
    """The slope, or else the intercept with the slope held at 1."""

    def __init__(self, p: BinaryPredictions, fit_slope: bool) -> None:
        self.sample, self.logits, self.fit_slope = p.sample, p.clipped_logits, fit_slope
        exists = _overlap(self.logits, p.positive) if fit_slope else p.positive.any() and not p.positive.all()
        weights = NO_WEIGHTS if p.sample.weights is None else p.sample.weights
        self.value = math.nan
        if fit := _fit(self.logits, p.positive, weights, fit_slope) if exists else None:
            self.fit = fit
            self.value = float(self._after_one_step(fit.sums))

    def _after_one_step(self, sums: Any) -> Any:
        up, along = _newton_step(sums, self.fit_slope)
        return self.fit.slope + along if self.fit_slope else self.fit.intercept + up

    def contributions(self) -> Floats:
        """These give the sandwich variance, which holds also where the probabilities are off (White 1982)."""
        _, _, spread, spread_x, spread_xx = self.fit.sums
        correction = bessel(self.sample.effective_units)
        if not self.fit_slope:
            return self.sample.weigh(self.fit.residuals * (correction / spread))
        influence = self.logits - spread_x / spread
        influence *= self.fit.residuals
        influence *= correction / (spread_xx - spread_x**2 / spread)
        return self.sample.weigh(influence)

    @cached_property
    def _columns(self) -> Floats:
        x, residuals = self.logits, self.fit.residuals
        spreads = np.abs(residuals) * (1 - np.abs(residuals))
        return np.array([residuals, residuals * x, spreads, spreads * x, spreads * x * x])

    def resample(self, resamples: Resamples) -> Floats:
        """One Newton step from the full sample's fit (Andrews 2002)."""
        return np.asarray(self._after_one_step(kernels.weighted_sums(self._columns, resamples.weights)))


_COEFFICIENT: dict[str, Any] = {
    "needs": "probabilities",
    "bounds": (-math.inf, math.inf),
    "direction": "none",
    "test": "paired_delta",
}

# fmt: off
METRICS = [
    MetricType("calibration_intercept", BinaryPredictions,
               "The intercept of a logistic regression of the labels on the logits, with the slope held at 1. "
               "Ideally 0; below 0, the probabilities are too high.", lambda p: Calibration(p, fit_slope=False),
               undefined="The rows hold only one class, or the probabilities are too extreme to fit.", **_COEFFICIENT),
    MetricType("calibration_slope", BinaryPredictions,
               "The slope of a logistic regression of the labels on the logits. "
               "Ideally 1; below 1, the probabilities are too extreme.", lambda p: Calibration(p, fit_slope=True),
               undefined="No finite slope fits: the probabilities are constant, or the classes do not overlap.",
               **_COEFFICIENT),
]
# fmt: on
