"""Calibration intercept and slope: logistic regressions of the labels on the logits (Cox 1958)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evalserve_service.metrics import kernels
from evalserve_service.metrics.family import SmoothFamily
from evalserve_service.metrics.inputs import Bools, Floats
from evalserve_service.metrics.losses import SMALLEST_PROBABILITY
from evalserve_service.metrics.sample import Sample, bessel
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


class Calibration(SmoothFamily):
    names = ("calibration_intercept", "calibration_slope")

    def __init__(self, sample: Sample, positive: Bools, probabilities: Floats) -> None:
        super().__init__(sample, "binary")
        self.positive = positive
        odds = probabilities.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        odds /= 1 - odds
        self.logits = np.log(odds, out=odds)

    @cached_property
    def _fits(self) -> dict[str, _Fit]:
        data = self.logits, self.positive, NO_WEIGHTS if self.sample.weights is None else self.sample.weights
        has_both_classes = self.positive.any() and not self.positive.all()
        intercept = _fit(*data, fit_slope=False) if has_both_classes else None
        slope = _fit(*data, fit_slope=True) if _overlap(self.logits, self.positive) else None
        return {name: fit for name, fit in zip(self.names, (intercept, slope), strict=True) if fit}

    def _estimate(self, name: str, sums: Any) -> Any:
        fit, is_slope = self._fits[name], name == "calibration_slope"
        up, along = _newton_step(sums, is_slope)
        return fit.slope + along if is_slope else fit.intercept + up

    def value(self, name: str) -> float:
        return float(self._estimate(name, self._fits[name].sums)) if name in self._fits else math.nan

    def contributions(self, name: str) -> Floats:
        """These give the sandwich variance, which holds also where the probabilities are off (White 1982)."""
        fit = self._fits[name]
        _, _, spread, spread_x, spread_xx = fit.sums
        correction = bessel(self.sample.effective_units)
        if name == "calibration_intercept":
            return self.sample.weigh(fit.residuals * (correction / spread))
        influence = self.logits - spread_x / spread
        influence *= fit.residuals
        influence *= correction / (spread_xx - spread_x**2 / spread)
        return self.sample.weigh(influence)

    @cached_property
    def _columns(self) -> dict[str, Floats]:
        x, columns = self.logits, {}
        for name, fit in self._fits.items():
            residuals = fit.residuals
            spreads = np.abs(residuals) * (1 - np.abs(residuals))
            columns[name] = np.array([residuals, residuals * x, spreads, spreads * x, spreads * x * x])
        return columns

    def resample(self, weights: Floats) -> dict[str, Floats]:
        """One Newton step from the full sample's fit (Andrews 2002)."""
        sums = {name: kernels.weighted_sums(columns, weights) for name, columns in self._columns.items()}
        return {name: self._estimate(name, sums[name]) for name in sums}
