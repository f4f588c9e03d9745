"""The projective likelihood: a smoothed density for each feature and class (Hoecker et al. 2007)."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator

from evalserve_service.models.checked_input import checked_classes, checked_features, effective_rows, weighted_quantiles
from evalserve_service.models.kinds import ByProbability
from evalserve_service.statistics.arrays import Floats, Ints

_BINS = 100
_WIDTHS = np.geomspace(0.01, 1, 12)  # of the kernel, as shares of all rows


def _kernel(ranks: Floats, width: float) -> Floats:
    return np.asarray(np.exp(-np.square((ranks[:, None] - ranks) / max(width, 1e-9)) / 2))


def _held_out_likelihood(kernel: Floats, shares: Floats, rows: Floats) -> float:
    """Of each row's class, given the other rows near it. `shares` has each class's share in each bin."""
    one = 1 / rows[:, None]
    near = (shares @ kernel).clip(0) + one
    own = np.maximum(near - one, one / 2)
    return float((shares.clip(0) * np.log(own / (near.sum(0) - near + own))).sum())


class ProjectiveLikelihood(ByProbability, BaseEstimator):  # type: ignore[misc]
    """It smooths over the ranks of all classes together, so neither skew nor outliers set the kernel's width.

    Each feature gets the width that predicts held-out rows best, so one that says nothing adds little noise.
    """

    def __init__(self, smoothing: float = 1.0) -> None:
        self.smoothing = smoothing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, codes, weights = checked_classes(self, X, y, sample_weight, signed=True)
        totals = np.bincount(codes, weights)
        self.priors_ = totals / totals.sum()
        rows = np.array([effective_rows(weights[codes == code]) for code in range(len(totals))])
        found = [self._smoothed(column, codes, weights / totals[codes], rows) for column in x.T]
        self.tops_, self.centres_, self.shares_ = map(list, zip(*found, strict=True))
        self.lowest_ = x.min(0)
        return self

    def _smoothed(self, values: Floats, codes: Ints, shares: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Each bin's top and mean, and each class's share in it."""
        tops = np.unique(weighted_quantiles(values, np.abs(shares), np.arange(1, _BINS + 1) / _BINS))
        tops[-1] = values.max()
        bins, count = np.searchsorted(tops, values), len(tops)
        sizes = np.bincount(bins, np.abs(shares), count)
        centres, sizes = np.bincount(bins, np.abs(shares) * values, count) / sizes, sizes / sizes.sum()
        ranks = sizes.cumsum() - sizes / 2
        by_class = np.bincount(codes * count + bins, shares, len(rows) * count).astype(float).reshape(-1, count)
        width = max(_WIDTHS, key=lambda each: round(_held_out_likelihood(_kernel(ranks, each), by_class, rows), 12))
        kernel = _kernel(ranks, self.smoothing * width)
        # One more row, spread as all are, keeps a stretch without any from ruling a class out.
        smoothed = ((by_class @ kernel / (kernel @ sizes)).clip(0) + 1 / rows[:, None]) * sizes
        return tops, centres, smoothed / smoothed.sum(1, keepdims=True)

    def predict_proba(self, X: Any) -> Any:
        x = checked_features(self, X)
        logs = np.tile(np.log(self.priors_), (len(x), 1))
        for column, centres, shares in zip(x.T, self.centres_, self.shares_, strict=True):
            logs += np.column_stack([np.interp(column, centres, own) for own in np.log(shares / shares.sum(0))])
        return special.softmax(logs, axis=1)
