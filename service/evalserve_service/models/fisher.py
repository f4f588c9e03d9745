"""Discriminants from each class's mean and covariance: Fisher's (1936), and the H-matrix."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator

from evalserve_service.models.checked_input import checked_features, checked_two_classes, standardising
from evalserve_service.models.kinds import BySign
from evalserve_service.statistics.arrays import Floats

_NARROWEST = 1e-9


def _mean_and_covariance(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Whole weights count as repeated rows; other weights are relative."""
    total = weights.sum()
    rows = total if np.array_equal(weights, weights.round()) else len(weights)
    mean = weights @ x / total
    centred = x - mean
    return mean, (centred.T * weights) @ centred / total * (rows / max(rows - 1, 1))


class FisherDiscriminant(BySign, BaseEstimator):  # type: ignore[misc]
    """Projects on (S1 + S0)^-1 (m1 - m0) and cuts midway between the means, whatever the classes' sizes."""

    def __init__(self, shrinkage: float = 0.0) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, codes, weights = checked_two_classes(self, X, y, sample_weight)
        (mean0, spread0), (mean1, spread1) = (_mean_and_covariance(x[codes == c], weights[codes == c]) for c in (0, 1))
        within, gap = spread0 + spread1, mean1 - mean0
        # Inverting correlations, not covariances, keeps the features' units from deciding what counts as singular.
        units = np.sqrt(np.diag(within))
        is_constant = units <= 1e-13 * (np.abs(mean0) + np.abs(mean1))
        units[is_constant] = np.inf
        correlation = (1 - self.shrinkage) * within / np.outer(units, units) + self.shrinkage * np.eye(len(gap))
        direction = linalg.pinvh(correlation, rtol=1e-12) @ (gap / units) / units
        self.coef_ = direction[np.newaxis]
        self.intercept_ = np.array([-direction @ (mean0 + mean1) / 2])
        return self

    def decision_function(self, X: Any) -> Any:
        return checked_features(self, X) @ self.coef_[0] + self.intercept_[0]


class HMatrix(BySign, BaseEstimator):  # type: ignore[misc]
    """Compares a row's χ² from each class's mean under that class's own covariance (Hoecker et al. 2007)."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, codes, weights = checked_two_classes(self, X, y, sample_weight, signed=True)
        _, self.units_ = standardising(x, np.abs(weights))
        means, spreads = zip(*(_mean_and_covariance(x[codes == c], weights[codes == c]) for c in (0, 1)), strict=True)
        self.means_, self.inverses_ = np.array(means), []
        for spread in spreads:
            # A direction in which a class does not vary, or negative weights make it seem so, counts as very narrow.
            variances, axes = linalg.eigh(spread / np.outer(self.units_, self.units_))
            self.inverses_.append(axes / np.sqrt(variances.clip(_NARROWEST)))
        return self

    def decision_function(self, X: Any) -> Any:
        x = checked_features(self, X)
        first, second = (
            np.square((x - mean) / self.units_ @ inverse).sum(1)
            for mean, inverse in zip(self.means_, self.inverses_, strict=True)
        )
        return (first - second) / np.maximum(first + second, np.finfo(float).tiny)
