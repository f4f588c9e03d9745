"""Calibration intercept and slope: logistic regressions of the labels on the logits (Cox 1958)."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evalserve_service.statistics import summing
from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.statistics.means import of_means
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.sample import bessel
from evalserve_service.statistics.scope import WHOLE, Scope, together
from evalserve_service.statistics.sharing import cached_property
from evalserve_service.statistics.statistic import Resamples, Smooth
from evalserve_service.statistics.thresholds import NO_WEIGHTS
from evalserve_service.tasks.classes.predictions import BinaryPredictions

_BLOCK = 16_384
_MOST_PASSES = 200
# The variance is taken a step before the estimate. Rounding may keep steps above the first bound, so two in a row
# below the second also end the fit.
_TOLERANCE, _NEARLY_THERE = 1e-8, 1e-5


@dataclass(frozen=True)
class _Fit:
    """The last point that Newton's method looked at; one more step from it is the estimate."""

    intercept: float
    slope: float
    sums: Floats


def _newton_step(sums: Any, fit_slope: bool) -> tuple[Any, Any]:
    residual, residual_x, spread, spread_x, spread_xx = sums
    if not fit_slope:
        return residual / spread, 0.0
    slope = (spread * residual_x - spread_x * residual) / (spread * spread_xx - spread_x**2)
    return (residual - spread_x * slope) / spread, slope


class _Likelihood:
    def __init__(self, x: Floats, positive: Bools, weights: Floats) -> None:
        self.x, self.positive, self.weights = x, positive, weights
        self._residuals, self._point = np.empty(len(x)), (math.nan, math.nan)

    def sums_at(self, intercept: float, slope: float) -> Floats:
        sums, self._point = np.zeros(5), (intercept, slope)
        for start in range(0, len(self.x), _BLOCK):
            rows = slice(start, start + _BLOCK)
            odds_against = np.multiply(self.x[rows], -slope, out=self._residuals[rows])
            odds_against -= intercept
            np.exp(odds_against, out=odds_against)
            sums += summing.logistic_sums(self.x[rows], self.positive[rows], self.weights[rows], odds_against)
        return sums

    def residuals_at(self, intercept: float, slope: float) -> Floats:
        if self._point != (intercept, slope):
            self.sums_at(intercept, slope)
        return self._residuals


def _fit(scope: Scope, likelihood: _Likelihood, fit_slope: bool, start: _Fit | None = None) -> _Fit | None:
    intercept, slope = (start.intercept, start.slope) if start else (0.0, float(not fit_slope))
    up = along = gain = 0.0
    tolerance = _TOLERANCE
    for number in range(_MOST_PASSES):
        sums = scope.gather(f"step {number}", partial(likelihood.sums_at, intercept + up, slope + along))
        if gain and tolerance == _TOLERANCE and not sums[0] * up + sums[1] * along >= -0.25 * gain:
            # The likelihood falls steeply along the step, so it went far past the top.
            up, along, gain = up / 2, along / 2, gain / 2
            continue
        intercept, slope = intercept + up, slope + along
        up, along = _newton_step(sums, fit_slope)
        gain = sums[0] * up + sums[1] * along
        if not math.isfinite(gain):
            return None
        size = (abs(up) + abs(along)) / max(1, abs(intercept), abs(slope))
        if size < tolerance:
            return _Fit(intercept, slope, sums)
        tolerance = _NEARLY_THERE if size < _NEARLY_THERE else _TOLERANCE
    return None


def _start(p: BinaryPredictions, likelihood: _Likelihood, fit_slope: bool) -> _Fit | None:
    """A fit to bins of the logits, from which few passes over the rows are needed."""
    if "logit bins" not in p.shared:
        count = 256 if p.sample.n_rows < 500_000 else 2048
        binned = partial(summing.logit_bins, likelihood.x, likelihood.positive, likelihood.weights, count)
        p.shared["logit bins"] = p.scope.of("calibration").gather("bins", binned)
    weights, sums = p.shared["logit bins"]
    classes, _ = held = np.nonzero(weights > 0)
    fit = _fit(WHOLE, _Likelihood(sums[held] / weights[held], classes == 1, weights[held]), fit_slope)
    return fit if fit and abs(fit.intercept) + abs(fit.slope) < 50 else None


def _overlap(scope: Scope, x: Floats, positive: Bools) -> bool:
    """Whether a finite slope exists (Albert and Anderson 1984). The first rows usually settle it."""

    def overlaps(ends: Any) -> bool:
        return bool(-ends[0] < ends[3] and -ends[2] < ends[1])

    def ends_at_hand() -> list[float]:
        for rows in (slice(_BLOCK), slice(None)):
            classes = x[rows][positive[rows]], x[rows][~positive[rows]]
            ends = [float(end) for each in classes for end in (-each.min(initial=np.inf), each.max(initial=-np.inf))]
            if overlaps(ends):
                break
        return ends

    return overlaps(scope.gather("overlap", ends_at_hand, "max"))


class Calibration(Smooth):
    """The slope, or else the intercept with the slope held at 1."""

    def __init__(self, p: BinaryPredictions, fit_slope: bool) -> None:
        self.sample, self.logits, self.fit_slope = p.sample, p.clipped_logits, fit_slope
        shared, self.scope = p.scope.of("calibration"), p.scope.of("calibration", fit_slope)
        weights = NO_WEIGHTS if p.sample.weights is None else p.sample.weights
        self._likelihood = likelihood = _Likelihood(self.logits, p.positive, weights)

        def exists() -> bool:
            if fit_slope:
                return _overlap(shared, self.logits, p.positive)
            return bool(0 < shared.gather("positives", lambda: np.count_nonzero(p.positive)) < p.sample.n_rows)

        def start() -> _Fit | None:
            return _start(p, likelihood, fit_slope) if p.sample.n_rows > _BLOCK else None

        found: list[Any] = together([exists, start])
        self.value, fit = math.nan, None
        if found[0] and found[1]:
            fit = _fit(self.scope.of("from bins"), likelihood, fit_slope, found[1])
        if found[0] and not fit:
            fit = _fit(self.scope, likelihood, fit_slope)
        if fit:
            self.fit = fit
            self.value = float(self._after_one_step(fit.sums))

    @property
    def _residuals(self) -> Floats:
        return self._likelihood.residuals_at(self.fit.intercept, self.fit.slope)

    def _after_one_step(self, sums: Any) -> Any:
        up, along = _newton_step(sums, self.fit_slope)
        return self.fit.slope + along if self.fit_slope else self.fit.intercept + up

    def contributions(self) -> Floats:
        """These give the sandwich variance, which holds also where the probabilities are off (White 1982)."""
        _, _, spread, spread_x, spread_xx = self.fit.sums
        correction = bessel(self.sample.effective_units)
        if not self.fit_slope:
            return self.sample.weighed_in_place(self._residuals * (correction / spread))
        influence = self.logits - spread_x / spread
        influence *= self._residuals
        influence *= correction / (spread_xx - spread_x**2 / spread)
        return self.sample.weighed_in_place(influence)

    @cached_property
    def _columns(self) -> Floats:
        x, residuals = self.logits, self._residuals
        spreads = np.abs(residuals) * (1 - np.abs(residuals))
        return np.array([residuals, residuals * x, spreads, spreads * x, spreads * x * x])

    def resample(self, resamples: Resamples) -> Floats:
        """One Newton step from the full sample's fit (Andrews 2002)."""
        return np.asarray(self._after_one_step(summing.weighted_sums(self._columns, resamples.weights)))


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
               undefined="The rows hold only one class, or the probabilities are too extreme to fit.", **_COEFFICIENT,
               merges=True),
    MetricType("calibration_slope", BinaryPredictions,
               "The slope of a logistic regression of the labels on the logits. "
               "Ideally 1; below 1, the probabilities are too extreme.", lambda p: Calibration(p, fit_slope=True),
               undefined=
               "The slope has no finite estimate: the probabilities are constant, or the classes do not overlap.",
               **_COEFFICIENT, merges=True),
    of_means("observed_expected", BinaryPredictions,
             "The share of positives divided by the mean predicted probability. Ideally 1.",
             lambda p: [p.positive.astype(np.float64), p.probabilities], np.divide, needs="probabilities",
             direction="none", undefined="All probabilities are 0.", title="ratio of observed to expected risk"),
]
# fmt: on
