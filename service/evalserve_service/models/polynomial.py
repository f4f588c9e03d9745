"""Least squares on all products of the features up to a degree."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import PolynomialFeatures

from evalserve_service.models.checked_input import checked_features, checked_values


class PolynomialRegression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`alpha` is a ridge penalty on all coefficients but the constant."""

    def __init__(self, degree: int = 2, alpha: float = 0.0) -> None:
        self.degree = degree
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, values, weights = checked_values(self, X, y, sample_weight)
        self.terms_ = PolynomialFeatures(self.degree).fit(x)
        terms = self.terms_.transform(x)[:, 1:]
        if not np.isfinite(np.square(terms).sum()):
            raise ValueError("The features' powers overflow. Scale the features, or lower the degree.")
        centre, mean = weights @ terms / weights.sum(), weights @ values / weights.sum()
        roots = np.sqrt(weights)
        design, wanted = (terms - centre) * roots[:, np.newaxis], (values - mean) * roots
        if self.alpha:
            left, singular, right = np.linalg.svd(design, full_matrices=False)
            self.coef_ = wanted @ left * singular / (singular**2 + self.alpha) @ right
        else:
            # Powers differ so much in size that the small ones would be lost in rounding, were they not normalised.
            norms = np.linalg.norm(design, axis=0)
            norms[norms <= 1e-13 * np.abs(centre) * np.linalg.norm(roots)] = np.inf
            self.coef_ = np.linalg.lstsq(design / norms, wanted, rcond=1e-13)[0] / norms
        self.intercept_ = mean - centre @ self.coef_
        return self

    def predict(self, X: Any) -> Any:
        x = checked_features(self, X)
        return self.terms_.transform(x)[:, 1:] @ self.coef_ + self.intercept_
