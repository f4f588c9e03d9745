"""Neighbours within a radius, with an answer for rows that have none."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.neighbors import NearestNeighbors, RadiusNeighborsClassifier, RadiusNeighborsRegressor

from evalserve_service.statistics.arrays import Floats

_QUERY_BLOCK = 512  # a wide radius makes every training row a neighbour of every query


class _WithinRadius(BaseEstimator):  # type: ignore[misc]
    def __init__(self, radius: float | None = None, weights: str = "uniform", p: float = 2) -> None:
        self.radius = radius
        self.weights = weights
        self.p = p

    def _options(self, x: Floats) -> dict[str, Any]:
        """By default, the radius within which nine in ten training rows have five others."""
        radius = self.radius
        if radius is None:
            probes = x[:: max(len(x) // 2000, 1)]
            distances, _ = NearestNeighbors(n_neighbors=min(6, len(x)), p=self.p).fit(x).kneighbors(probes)
            radius = float(np.quantile(distances[:, -1], 0.9)) * (1 + 1e-9) + 1e-12
        return {"radius": radius, "weights": self.weights, "p": self.p}


def _in_blocks(predict: Any, x: Floats) -> Any:
    return np.concatenate([predict(x[start : start + _QUERY_BLOCK]) for start in range(0, len(x), _QUERY_BLOCK)])


class RadiusClassifier(ClassifierMixin, _WithinRadius):  # type: ignore[misc]
    """A row without neighbours gets the classes' shares in the training rows."""

    def fit(self, X: Floats, y: Any) -> Self:
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.shares_ = counts / counts.sum()
        # An outlier label that is no class leaves such a row's probabilities at 0.
        self.neighbours_ = RadiusNeighborsClassifier(**self._options(X), outlier_label=-1).fit(X, codes)
        return self

    def predict_proba(self, X: Floats) -> Any:
        probabilities = _in_blocks(self.neighbours_.predict_proba, X)
        probabilities[~probabilities.any(1)] = self.shares_
        return probabilities

    def predict(self, X: Floats) -> Any:
        return self.classes_[self.predict_proba(X).argmax(1)]


class RadiusRegressor(RegressorMixin, _WithinRadius):  # type: ignore[misc]
    """A row without neighbours gets the mean of the training rows."""

    def fit(self, X: Floats, y: Floats) -> Self:
        self.mean_ = y.mean()
        self.neighbours_ = RadiusNeighborsRegressor(**self._options(X)).fit(X, y)
        return self

    def predict(self, X: Floats) -> Any:
        return np.nan_to_num(_in_blocks(self.neighbours_.predict, X), nan=self.mean_)
