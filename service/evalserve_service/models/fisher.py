"""Fisher's linear discriminant (Fisher 1936)."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin

from evalserve_service.metrics.arrays import Floats
from evalserve_service.models.inputs import checked_classes, checked_features


def _mean_and_covariance(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Whole weights count as repeated rows; other weights are relative."""
    total = weights.sum()
    rows = total if np.array_equal(weights, weights.round()) else len(weights)
    mean = weights @ x / total
    centred = x - mean
    return mean, (centred.T * weights) @ centred / total * (rows / max(rows - 1, 1))


class FisherDiscriminant(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Projects on (S1 + S0)^-1 (m1 - m0) and cuts midway between the means, whatever the classes' sizes."""

    def __init__(self, shrinkage: float = 0.0) -> None:
        self.shrinkage = shrinkage

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, codes, weights = checked_classes(self, X, y, sample_weight)
        if len(self.classes_) > 2:
            raise ValueError("Only binary classification is supported.")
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

    def predict(self, X: Any) -> Any:
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]
