"""Prototypes that are placed without the labels, and then labelled by the training rows near them.

Kohonen's (1982) map and neural gas (Martinetz and Schulten 1991), both in their batch forms (Cottrell et al. 2006).
"""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin

from evalserve_service.models.checked_input import (
    checked_classes,
    checked_features,
    checked_values,
    effective_rows,
    merged_rows,
)
from evalserve_service.models.kinds import ByProbability
from evalserve_service.statistics.arrays import Floats, Ints

_CELLS_AT_ONCE = 2**20


def _pieces(n: int, count: int) -> list[slice]:
    step = max(_CELLS_AT_ONCE // count, 1)
    return [slice(start, start + step) for start in range(0, n, step)]


def _nearest(x: Floats, prototypes: Floats) -> Ints:
    return np.concatenate(
        [cdist(x[rows], prototypes, "sqeuclidean").argmin(1) for rows in _pieces(len(x), len(prototypes))]
    )


def _sums_by(places: Ints, values: Floats, count: int) -> Floats:
    return np.column_stack([np.bincount(places, column, count) for column in values.T])


class _Prototypes(BaseEstimator):  # type: ignore[misc]
    def _fit(self, x: Floats, y: Any, weights: Floats, as_targets: Any) -> None:
        """Each prototype's outputs are the mean of its rows, with one more row's worth from those around it."""
        n, (x, y, weights) = effective_rows(weights), merged_rows(x, y, weights)
        weights = weights * (n / weights.sum())
        self.prototypes_ = self._placed(x, weights)
        weighted = np.column_stack([weights, as_targets(y) * weights[:, None]])
        sums = _sums_by(_nearest(x, self.prototypes_), weighted, len(self.prototypes_))
        distances = cdist(self.prototypes_, self.prototypes_)
        around = np.exp(-distances.argsort(1, kind="stable").argsort(1).clip(max=500) / 2) @ sums
        sums += around / around[:, :1]
        self.outputs_ = sums[:, 1:] / sums[:, :1]

    def _outputs(self, X: Any) -> Any:
        x = checked_features(self, X)
        return self.outputs_[_nearest(x, self.prototypes_)]


class _Map(_Prototypes):
    def __init__(self, grid_size: int = 6, max_iter: int = 30) -> None:
        self.grid_size = grid_size
        self.max_iter = max_iter

    def _laid_flat(self, x: Floats, weights: Floats) -> Floats:
        """In the plane of the first two principal components. From random rows, a map often ends up twisted."""
        mean = np.average(x, 0, weights)
        _, spreads, axes = np.linalg.svd((x - mean) * np.sqrt(weights / weights.sum())[:, None], full_matrices=False)
        steps = (self.positions_ + 0.5) / self.grid_size * 3 - 1.5
        return np.asarray(mean + steps[:, : len(spreads)] @ (spreads[:2, None] * axes[:2]))

    def _placed(self, x: Floats, weights: Floats) -> Floats:
        self.positions_ = np.indices((self.grid_size,) * 2).reshape(2, -1).T
        on_grid, prototypes = cdist(self.positions_, self.positions_, "sqeuclidean"), self._laid_flat(x, weights)
        weighted = np.column_stack([weights, x * weights[:, None]])
        for reach in np.geomspace(max(self.grid_size / 2, 0.5), 0.4, self.max_iter):
            pulls = np.exp(-(on_grid / (2 * reach**2)).clip(max=300))
            sums = pulls @ _sums_by(_nearest(x, prototypes), weighted, len(prototypes))
            prototypes = sums[:, 1:] / sums[:, :1]
        self.n_iter_ = self.max_iter
        return prototypes


class _Gas(_Prototypes):
    def __init__(self, n_prototypes: int = 30, max_iter: int = 30, random_state: int | None = None) -> None:
        self.n_prototypes = n_prototypes
        self.max_iter = max_iter
        self.random_state = random_state

    def _placed(self, x: Floats, weights: Floats) -> Floats:
        count = min(self.n_prototypes, len(x))
        first = np.random.default_rng(self.random_state).choice(len(x), count, replace=False, p=weights / weights.sum())
        prototypes, weighted = x[first], np.column_stack([weights, x * weights[:, None]])
        for reach in np.geomspace(max(count / 2, 0.5), 0.05, self.max_iter):
            by_rank, sums = np.exp(-(np.arange(count) / reach).clip(max=300)), np.zeros((count, weighted.shape[1]))
            for rows in _pieces(len(x), count):
                order = cdist(x[rows], prototypes, "sqeuclidean").argsort(1)
                np.put_along_axis(pulls := np.empty(order.shape), order, by_rank, 1)
                sums += pulls.T @ weighted[rows]
            prototypes = sums[:, 1:] / sums[:, :1]
        self.n_iter_ = self.max_iter
        return prototypes


class _Classifier(ByProbability):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(*checked_classes(self, X, y, sample_weight), lambda codes: np.eye(len(self.classes_))[codes])
        self.prototype_codes_ = self.outputs_.argmax(1)
        return self

    def predict_proba(self, X: Any) -> Any:
        return self._outputs(X)


class _Regressor(RegressorMixin):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(*checked_values(self, X, y, sample_weight), lambda values: values[:, None])
        return self

    def predict(self, X: Any) -> Any:
        return self._outputs(X)[:, 0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # features that say nothing take up most of the prototypes
        return tags


class MapClassifier(_Classifier, _Map):
    pass


class MapRegressor(_Regressor, _Map):
    pass


class NeuralGasClassifier(_Classifier, _Gas):
    pass


class NeuralGasRegressor(_Regressor, _Gas):
    pass
