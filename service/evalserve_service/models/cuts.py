"""Rectangular cuts: for each signal efficiency, the box that lets the least background in."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from evalserve_service.models.checked_input import (
    checked_features,
    checked_two_classes,
    merged_rows,
    weighted_quantiles,
)
from evalserve_service.models.kinds import BySign
from evalserve_service.statistics.arrays import Floats, Ints

_PRICES = np.geomspace(0.01, 100, 40)
_MOST_SWEEPS = 4
_STARTS = 3
_ROUNDING = 1e-12


class _Found(NamedTuple):
    signal: float
    background: float
    limits: Ints  # for each feature, the first bin inside and the first one past it


class _Box:
    """A box on binned rows. With the others held, one feature's best interval is found exactly."""

    def __init__(self, bins: Ints, signal: Floats, background: Floats) -> None:
        self._bins, self._signal, self._background = bins, signal, background
        self._counts = bins.max(1) + 1
        self.limits = np.column_stack([np.zeros_like(self._counts), self._counts])
        self._misses = np.zeros(bins.shape[1], np.int32)  # how many of the cuts each row fails

    def _is_outside(self, feature: int) -> Any:
        (first, stop), bins = self.limits[feature], self._bins[feature]
        return (bins < first) | (bins >= stop)

    def set_interval(self, feature: int, interval: Any) -> bool:
        if has_moved := tuple(interval) != tuple(self.limits[feature]):
            self._misses -= self._is_outside(feature)
            self.limits[feature] = interval
            self._misses += self._is_outside(feature)
        return has_moved

    def move_to(self, limits: Ints) -> None:
        for feature, interval in enumerate(limits):
            self.set_interval(feature, interval)

    def found(self) -> _Found:
        is_inside = self._misses == 0
        return _Found(self._signal @ is_inside, self._background @ is_inside, self.limits.copy())

    def _intervals(self, feature: int) -> tuple[Floats, Floats]:
        """The signal and the background for each first bin, and each first one past."""
        rows, count = np.flatnonzero(self._misses == self._is_outside(feature)), self._counts[feature]
        bins = self._bins[feature][rows]
        sums = (
            np.append(0, np.bincount(bins, each[rows], count).cumsum()) for each in (self._signal, self._background)
        )
        signal, background = (each - each[:, None] for each in sums)
        return np.where(np.tri(count + 1, dtype=bool), -np.inf, signal), background

    def _widest_best(self, merits: Floats) -> tuple[int, int]:
        firsts, stops = np.nonzero(merits >= merits.max() - _ROUNDING)
        return firsts[widest := (stops - firsts).argmax()], stops[widest]

    def trade(self, price: float) -> None:
        """Climbs to a box with the most signal, less this price for the background."""
        for _ in range(_MOST_SWEEPS):
            has_moved = False
            for feature in range(len(self.limits)):
                signal, background = self._intervals(feature)
                has_moved |= self.set_interval(feature, self._widest_best(signal - price * background))
            if not has_moved:
                return

    def fit_to(self, efficiency: float) -> None:
        """Moves the one feature's cuts that keep this much signal with the least background, if any can."""
        choices = []
        for feature in range(len(self.limits)):
            signal, background = self._intervals(feature)
            if (is_enough := signal >= efficiency - _ROUNDING).any():
                interval = self._widest_best(np.where(is_enough, -background, -np.inf))
                choices.append((round(background[interval], 12), feature, interval))
        if choices:
            self.set_interval(*min(choices)[1:])


def _best_boxes(box: _Box, efficiencies: Floats) -> list[_Found]:
    """Trading finds only boxes on the ROC curve's hull, so each efficiency also starts from other boxes."""
    whole, traded = box.found(), []
    for price in (*_PRICES, *_PRICES[::-1]):
        box.trade(price)
        traded.append(box.found())
    best = [whole]
    for efficiency in efficiencies:
        candidates = [best[-1]]
        for start in (whole, best[-1], *sorted(traded, key=lambda each: abs(each.signal - efficiency))[:_STARTS]):
            box.move_to(start.limits)
            box.fit_to(efficiency)
            box.fit_to(efficiency)  # another feature may use up the signal that is to spare
            candidates.append(box.found())
        enough = (each for each in candidates if each.signal >= efficiency - _ROUNDING)
        best.append(min(enough, key=lambda each: round(each.background, 12)))
    return best[1:]


class RectangularCuts(BySign, BaseEstimator):  # type: ignore[misc]
    """A row's score is the share of the boxes that hold it, less that at which the two efficiencies differ most.

    `signal` is the place, among the two classes, of the one that the boxes are to hold.
    """

    def __init__(self, n_boxes: int = 50, max_bins: int = 50, signal: int = 1) -> None:
        self.n_boxes = n_boxes
        self.max_bins = max_bins
        self.signal = signal

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, codes, weights = merged_rows(*checked_two_classes(self, X, y, sample_weight, signed=True))
        shares = weights / np.bincount(codes, weights)[codes]
        edges = [self._edges(column, np.abs(shares)) for column in x.T]
        bins = np.array([np.searchsorted(own[1:-1], column, "right") for own, column in zip(edges, x.T, strict=True)])
        signal, background = shares * (codes == self.signal), shares * (codes != self.signal)
        boxes = _best_boxes(_Box(bins, signal, background), 1 - (np.arange(self.n_boxes) + 0.5) / self.n_boxes)
        self.efficiencies_ = np.array([(box.signal, box.background) for box in boxes])
        self.limits_ = np.array([[own[limits] for own, limits in zip(edges, box.limits, strict=True)] for box in boxes])
        held = self._held(x)
        gains = np.bincount(held, signal - background, self.n_boxes + 1)[::-1].cumsum()[::-1]
        self.fewest_boxes_ = int(gains.round(12).argmax())
        return self

    def _edges(self, values: Floats, weights: Floats) -> Floats:
        """Midway between two rows, and infinite at both ends."""
        distinct = np.unique(values)
        tops = np.unique(weighted_quantiles(values, weights, np.arange(1, self.max_bins) / self.max_bins))
        tops = tops[tops < distinct[-1]]
        above = distinct[np.searchsorted(distinct, tops, "right")]
        return np.concatenate([[-np.inf], np.maximum(tops / 2 + above / 2, np.nextafter(tops, np.inf)), [np.inf]])

    def _held(self, x: Floats) -> Ints:
        return np.asarray(sum(((x >= box[:, 0]) & (x < box[:, 1])).all(1) for box in self.limits_))

    def decision_function(self, X: Any) -> Any:
        scores = (self._held(checked_features(self, X)) - self.fewest_boxes_ + 0.5) / self.n_boxes
        return scores if self.signal else -scores
