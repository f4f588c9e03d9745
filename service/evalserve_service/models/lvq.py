"""Generalised learning vector quantisation (Sato and Yamada 1996), also with a metric (Schneider et al. 2009)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import optimize, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans

from evalserve_service.models.checked_input import checked_classes, checked_features
from evalserve_service.statistics.arrays import Bools, Floats, Ints

_TINY = 1e-150


def _squared_distances(x: Floats, prototypes: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", x, x)[:, np.newaxis] + np.einsum("ij,ij->i", prototypes, prototypes)
    distances: Floats = np.maximum(squares - 2 * x @ prototypes.T, 0)
    return distances


@dataclass(frozen=True)
class Cost:
    """The mean activation of (near - far) / (near + far).

    `near` is a row's squared distance to the closest prototype of its class, and `far` to the closest of another.
    """

    x: Floats
    shares: Floats
    is_own: Bools  # rows by prototypes
    activation: str
    beta: float

    def unpack(self, flat: Floats) -> tuple[Floats, Floats | None]:
        """The prototypes come first; what follows them, if anything, is the projection omega."""
        rows, count = flat.reshape(-1, self.x.shape[1]), self.is_own.shape[1]
        return rows[:count], rows[count:] if len(rows) > count else None

    def __call__(self, flat: Floats) -> tuple[float, Floats]:
        """The cost and its gradient."""
        prototypes, omega = self.unpack(flat)
        x, centres = (self.x, prototypes) if omega is None else (self.x @ omega.T, prototypes @ omega.T)
        distances, rows = _squared_distances(x, centres), np.arange(len(x))
        own = np.where(self.is_own, distances, np.inf).argmin(1)
        other = np.where(self.is_own, np.inf, distances).argmin(1)
        near, far = distances[rows, own], distances[rows, other]
        both = near + far + _TINY
        costs, slopes = (near - far) / both, self.shares
        if self.activation == "sigmoid":
            costs = special.expit(self.beta * costs)
            slopes = slopes * self.beta * costs * (1 - costs)
        pulls = np.zeros_like(distances)  # the cost's derivative by each distance
        pulls[rows, own], pulls[rows, other] = 2 * slopes * far / both**2, -2 * slopes * near / both**2
        by_centres = 2 * (pulls.sum(0)[:, np.newaxis] * centres - pulls.T @ x)
        if omega is None:
            return float(self.shares @ costs), by_centres.ravel()
        by_rows = 2 * (pulls.sum(1)[:, np.newaxis] * x - pulls @ centres)
        by_omega = by_rows.T @ self.x + by_centres.T @ prototypes
        return float(self.shares @ costs), np.vstack([by_centres @ omega, by_omega]).ravel()


def _merged(x: Floats, codes: Ints, weights: Floats) -> tuple[Floats, Ints, Floats]:
    """Distinct rows in sorted order. The optimiser magnifies rounding, which must not depend on the rows' order."""
    distinct, which = np.unique(np.column_stack([x, codes]), axis=0, return_inverse=True)
    return distinct[:, :-1], distinct[:, -1].astype(int), np.bincount(which, weights).astype(np.float64)


class GLVQ(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Calls a row by its nearest prototype. The prototypes start at each class's k-means and move by L-BFGS."""

    def __init__(
        self,
        prototypes_per_class: int = 1,
        activation: str = "sigmoid",
        beta: float = 2.0,
        max_iter: int = 100,
        random_state: int | None = None,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.activation = activation
        self.beta = beta
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, codes, weights = _merged(*checked_classes(self, X, y, sample_weight))
        shares = weights / weights.sum()
        # The cost ignores a common shift and scale, but the optimiser's steps and tolerances do not.
        self.centre_ = shares @ x
        unit = np.sqrt(shares @ np.square(x - self.centre_).mean(1)) or 1.0
        x = (x - self.centre_) / unit
        starts = [self._first_prototypes(x[codes == c], weights[codes == c]) for c in range(len(self.classes_))]
        self.prototype_codes_ = np.repeat(np.arange(len(starts)), [len(start) for start in starts])
        cost = Cost(x, shares, codes[:, np.newaxis] == self.prototype_codes_, self.activation, self.beta)
        start = np.vstack([*starts, self._first_omega(x, shares)]).ravel()
        found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": self.max_iter})
        prototypes, omega = cost.unpack(found.x)
        self.prototypes_ = prototypes * unit + self.centre_
        self.omega_ = None if omega is None else omega / np.linalg.norm(omega)
        self.n_iter_ = max(found.nit, 1)
        return self

    def _first_prototypes(self, x: Floats, weights: Floats) -> Any:
        count = min(self.prototypes_per_class, len(x))
        if count == 1:
            return np.average(x, axis=0, weights=weights, keepdims=True)
        return KMeans(count, n_init=1, random_state=self.random_state).fit(x, sample_weight=weights).cluster_centers_

    def _first_omega(self, x: Floats, shares: Floats) -> Floats:
        return np.empty((0, x.shape[1]))

    def decision_function(self, X: Any) -> Any:
        """For each class, from -1 to 1: how much nearer its closest prototype is than that of any other class."""
        x, centres = checked_features(self, X) - self.centre_, self.prototypes_ - self.centre_
        if self.omega_ is not None:
            x, centres = x @ self.omega_.T, centres @ self.omega_.T
        firsts = np.searchsorted(self.prototype_codes_, np.arange(len(self.classes_)))
        own = np.minimum.reduceat(_squared_distances(x, centres), firsts, axis=1)
        nearest, second = np.hsplit(np.partition(own, 1, axis=1)[:, :2], 2)
        other = np.where(own == nearest, second, nearest)
        margins = (other - own) / (other + own + _TINY)
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def predict(self, X: Any) -> Any:
        margins = self.decision_function(X)
        return self.classes_[(margins > 0).astype(int) if margins.ndim == 1 else margins.argmax(1)]


class GMLVQ(GLVQ):
    """GLVQ under the distance |omega (x - w)|^2. The relevance matrix omega'omega has trace 1.

    With `n_components`, omega has that many rows (Bunte et al. 2012), and starts on the principal components.
    """

    def __init__(
        self,
        prototypes_per_class: int = 1,
        n_components: int | None = None,
        activation: str = "sigmoid",
        beta: float = 2.0,
        max_iter: int = 30,
        random_state: int | None = None,
    ) -> None:
        super().__init__(prototypes_per_class, activation, beta, max_iter, random_state)
        self.n_components = n_components

    def _first_omega(self, x: Floats, shares: Floats) -> Floats:
        # A feature that never varies gets no gradient, so it would keep any relevance that it started with.
        varies = np.ptp(x, axis=0) > 0
        if self.n_components is None or self.n_components >= x.shape[1] or not varies.any():
            return np.diag((varies | ~varies.any()).astype(np.float64))
        return np.linalg.svd(x * np.sqrt(shares)[:, np.newaxis], full_matrices=False).Vh[: self.n_components]
