"""Cascade-correlation (Fahlman and Lebiere 1990): a network that grows one unit at a time.

A new unit sees the features and all earlier units. It is trained to follow the errors that are left, and then frozen.
"""

from typing import Any, Self

import numpy as np
from scipy import optimize
from sklearn.base import BaseEstimator, RegressorMixin

from evalserve_service.models.checked_input import (
    checked_classes,
    checked_features,
    checked_values,
    effective_rows,
    merged_rows,
    standardising,
)
from evalserve_service.models.kinds import ByProbability
from evalserve_service.models.linear_outputs import log_odds, probabilities
from evalserve_service.statistics.arrays import Floats

_STEPS = 60
_LEAST_ERROR = 1e-4  # as a share of the target's variance
_LEAST_GAIN = 0.001  # as a share of the error that is left


def _unit_merits(flat: Floats, inputs: Floats, errors: Floats, shares: Floats, decay: float) -> tuple[Floats, Floats]:
    """For each candidate: the size of its covariance with the errors, less its weight decay; and the gradients."""
    weights = flat.reshape(inputs.shape[1], -1)
    outputs = np.tanh(inputs @ weights)
    covariances = (errors * shares[:, None]).T @ outputs
    sizes = np.linalg.norm(covariances, axis=0) + 1e-300
    pulls = errors @ (covariances / sizes) * shares[:, None] * (1 - outputs**2)
    return sizes - decay / 2 * np.square(weights).sum(0), inputs.T @ pulls - decay * weights


class _Cascade(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self, max_units: int = 10, n_candidates: int = 8, alpha: float = 1.0, random_state: int | None = None
    ) -> None:
        self.max_units = max_units
        self.n_candidates = n_candidates
        self.alpha = alpha
        self.random_state = random_state

    def _new_unit(self, features: Floats, errors: Floats, counts: Floats, random: np.random.Generator) -> Floats:
        inputs = np.column_stack([features, np.ones(len(features))])
        given = inputs, errors, counts / counts.sum(), self.alpha / counts.sum()

        def cost(flat: Floats) -> tuple[float, Floats]:
            merits, gradients = _unit_merits(flat, *given)
            return -merits.sum(), -gradients.ravel()

        start = random.normal(0, 2 / np.sqrt(inputs.shape[1]), inputs.shape[1] * self.n_candidates)
        found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x
        return np.asarray(found.reshape(inputs.shape[1], -1)[:, _unit_merits(found, *given)[0].argmax()])

    def _grow(self, x: Floats, y: Any, weights: Floats) -> None:
        n, (x, y, weights) = effective_rows(weights), merged_rows(x, y, weights)
        counts, random = weights * (n / weights.sum()), np.random.default_rng(self.random_state)
        self.mean_, self.spread_ = standardising(x, counts)
        self.units_: list[Floats] = []
        features = (x - self.mean_) / self.spread_
        errors = self._fit_outputs(features, y, counts)
        while len(self.units_) < self.max_units and (left := counts @ np.square(errors).sum(1) / n) > _LEAST_ERROR:
            unit = self._new_unit(features, errors / np.sqrt(left), counts, random)
            outputs = np.tanh(features @ unit[:-1] + unit[-1])
            if np.square(counts * outputs @ errors / n).sum() < _LEAST_GAIN * left:
                break
            self.units_.append(unit)
            errors = self._fit_outputs(features := np.column_stack([features, outputs]), y, counts)

    def _sums(self, X: Any) -> Floats:
        features = (checked_features(self, X) - self.mean_) / self.spread_
        for unit in self.units_:
            features = np.column_stack([features, np.tanh(features @ unit[:-1] + unit[-1])])
        return np.asarray(features @ self.coef_.T + self.intercept_)


class CascadeClassifier(ByProbability, _Cascade):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._grow(*checked_classes(self, X, y, sample_weight))
        return self

    def _fit_outputs(self, features: Floats, codes: Any, counts: Floats) -> Floats:
        """Gives the errors."""
        self.coef_, self.intercept_ = log_odds(features, codes, counts, max(self.alpha, 1e-6))
        errors = np.eye(len(self.classes_))[codes] - probabilities(features @ self.coef_.T + self.intercept_)
        return np.asarray(errors - np.average(errors, 0, counts))

    def predict_proba(self, X: Any) -> Any:
        return probabilities(self._sums(X))


class CascadeRegressor(RegressorMixin, _Cascade):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._grow(*checked_values(self, X, y, sample_weight))
        return self

    def _fit_outputs(self, features: Floats, values: Floats, counts: Floats) -> Floats:
        """Gives the errors, in units of the target's spread."""
        (level,), (spread,) = standardising(values[:, None], counts)
        centred = features - (mean := np.average(features, 0, counts))
        products = (centred.T * counts) @ centred + max(self.alpha, 1e-6) * np.eye(len(mean))
        self.coef_ = np.linalg.solve(products, counts * (values - level) @ centred)[None]
        self.intercept_ = level - self.coef_ @ mean
        return np.asarray((values[:, None] - features @ self.coef_.T - self.intercept_) / spread)

    def predict(self, X: Any) -> Any:
        return self._sums(X)[:, 0]
