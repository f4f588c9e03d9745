"""Multivariate adaptive regression splines (Friedman 1991), with the defaults of R's earth."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg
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
from evalserve_service.statistics.arrays import Floats, Ints

_LEAST_GAIN = 0.001  # in R²
_DEPENDENT = 1e-9  # the share of a column that must lie outside the span of the others
_RUN_CHANCE = 0.05  # of a run of errors of one sign, by which the knots are spaced


class Hinge(NamedTuple):
    """max(0, sign · (feature - knot))"""

    feature: int
    knot: float
    sign: int


Term = tuple[Hinge, ...]


def basis(terms: list[Term], x: Floats) -> Floats:
    columns = np.ones((len(terms), len(x)))
    for column, term in zip(columns, terms, strict=True):
        for feature, knot, sign in term:
            column *= np.maximum(sign * (x[:, feature] - knot), 0)
    return columns.T


class _Candidates:
    """The pairs of hinges that could be put on one parent term, at each feature and knot.

    With the parent in the model, a pair spans the same as the line and one hinge. Their sums against any column follow
    from running sums over the sorted rows (Friedman's fast update), and the part of them that lies in the model only
    grows, so each new column is visited once.
    """

    def __init__(self, term: Term, parent: Floats, x: Floats, order: Ints) -> None:
        self.term, self.parent, self._x, self._order = term, parent, x, order
        self._features = np.setdiff1d(np.arange(len(x)), [hinge.feature for hinge in term])
        count, width = np.count_nonzero(parent), len(x)
        ends = round(3 - math.log2(_RUN_CHANCE / width)) * (2 if term else 1)
        between = max(int(-math.log2(-math.log(1 - _RUN_CHANCE) / (width * count)) / 2.5), 1)
        # The first knot is the lowest value, where the hinge is the line.
        self._places = np.append(0, np.arange(ends, count - ends, between))
        rows, values = self._sorted()
        self._knots, squares = values[:, self._places], parent[rows] ** 2
        ones, lines, line_squares = (self._from_knots(squares * values**power) for power in range(3))
        self._own = line_squares - 2 * self._knots * lines + self._knots**2 * ones
        self._outside = self._own.copy()
        self._with_line = (
            line_squares - (self._knots + self._knots[:, :1]) * lines + self._knots * self._knots[:, :1] * ones
        )
        self._seen = 0

    def _sorted(self) -> tuple[Ints, Floats]:
        order = self._order[self._features]
        rows = order[self.parent[order] != 0].reshape(len(order), -1) if self.term else order
        return rows, np.take_along_axis(self._x[self._features], rows, 1)

    def _from_knots(self, values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, self._places, axis=-1)[..., ::-1].cumsum(-1)[..., ::-1])

    def best(self, columns: Floats, residuals: Floats) -> tuple[float, int, float]:
        """The most that a pair lowers the sum of squares, with its feature and knot. `columns` are orthonormal."""
        (rows, values), new = self._sorted(), columns[self._seen :]
        sums = []
        for column in (*new, *residuals):
            products = (column * self.parent)[rows]
            sums.append(self._from_knots(products * values) - self._knots * self._from_knots(products))
        for inside in sums[: len(new)]:
            self._outside -= inside**2
            self._with_line -= inside * inside[:, :1]
        self._seen, with_errors = len(columns), np.array(sums[len(new) :])
        line = self._outside[:, :1]
        per_line = np.divide(1, line, np.zeros_like(line), where=line > _DEPENDENT * self._own[:, :1] + 1e-300)
        hinge, along = self._outside - self._with_line**2 * per_line, self._with_line * per_line
        per_hinge = np.divide(1, hinge, np.zeros_like(hinge), where=hinge > _DEPENDENT * self._own[:, :1] + 1e-300)
        of_line = with_errors[..., :1]
        gains = (of_line**2 * per_line + (with_errors - along * of_line) ** 2 * per_hinge).sum(0)
        feature, knot = np.unravel_index(gains.argmax(), gains.shape)
        return float(gains[feature, knot]), int(self._features[feature]), float(self._knots[feature, knot])


def _forward(x: Floats, y: Floats, roots: Floats, degree: int, most: int) -> list[Term]:
    """`x` and `y` have a row for each feature and target. `roots` are those of weights that sum to 1."""
    order, terms, columns = np.argsort(x, kind="stable"), list[Term]([()]), roots[None]
    residuals = y * roots - np.outer(y * roots @ roots, roots)
    parents, total = [_Candidates((), roots, x, order)], float(np.square(residuals).sum())
    while len(terms) + 2 <= most and np.square(residuals).sum() > _LEAST_GAIN * total:
        (gain, feature, knot), parent = max(
            ((each.best(columns, residuals), each) for each in parents), key=lambda pair: pair[0][0]
        )
        if not gain > _LEAST_GAIN * total:
            break
        before = len(terms)
        for sign in (1, -1):
            values = outside = parent.parent * np.maximum(sign * (x[feature] - knot), 0)
            for _ in range(2):  # once is not exact enough (Giraud et al. 2005)
                outside = outside - columns @ outside @ columns
            if outside @ outside > _DEPENDENT * (values @ values):
                columns = np.vstack([columns, outside := outside / np.linalg.norm(outside)])
                residuals = residuals - np.outer(residuals @ outside, outside)
                terms.append(term := (*parent.term, Hinge(feature, knot, sign)))
                parents += [_Candidates(term, values, x, order)] if len(term) < min(degree, len(x)) else []
        if len(terms) == before:
            break
    return terms


def _backward(columns: Floats, y: Floats, n: float, penalty: float) -> list[int]:
    """Drops the least useful column in turn. Gives those left where GCV is lowest (Craven and Wahba 1979)."""
    factor = linalg.qr(np.hstack([columns, y]), mode="r")[0][: columns.shape[1] + y.shape[1]]
    kept, best, targets = list(range(columns.shape[1])), ([0], math.inf), factor[:, columns.shape[1] :]
    while kept:
        inverse = np.linalg.pinv(factor[:, kept])
        coefficients, parameters = inverse @ targets, len(kept) + penalty * (len(kept) - 1) / 2
        squares = float(np.square(targets - factor[:, kept] @ coefficients).sum())
        if parameters < n and (criterion := squares / (1 - parameters / n) ** 2) <= best[1] * (1 + 1e-9) + 1e-20:
            best = list(kept), criterion
        losses = np.square(coefficients).sum(1) / np.square(inverse).sum(1)
        del kept[1 + int(losses[1:].argmin()) if len(kept) > 1 else 0]
    return best[0]


class _Mars(BaseEstimator):  # type: ignore[misc]
    def __init__(self, degree: int = 1, max_terms: int | None = None, penalty: float | None = None) -> None:
        self.degree = degree
        self.max_terms = max_terms
        self.penalty = penalty

    def _choose_terms(self, x: Floats, y: Floats, weights: Floats, n: float) -> None:
        """`y` has a column for each target."""
        (mean, spread), roots = standardising(x, weights), np.sqrt(weights / weights.sum())
        scaled, most = (x - mean) / spread, self.max_terms or min(200, max(20, 2 * x.shape[1])) + 1
        y = (y - np.average(y, 0, weights)) / (np.abs(y).max() or 1)
        terms = _forward(np.ascontiguousarray(scaled.T), y.T, roots, self.degree, most)
        penalty = (2 if self.degree == 1 else 3) if self.penalty is None else self.penalty
        kept = _backward(basis(terms, scaled) * roots[:, None], y * roots[:, None], n, penalty)

        def in_units(hinge: Hinge) -> Hinge:
            return hinge._replace(knot=float(x[(scaled[:, hinge.feature] == hinge.knot).argmax(), hinge.feature]))

        self.terms_ = [tuple(map(in_units, terms[place])) for place in kept[1:]]

    def _sums(self, X: Any) -> Floats:
        x = checked_features(self, X)
        return np.asarray(basis(self.terms_, x) @ self.coef_.T + self.intercept_)


class MarsRegressor(RegressorMixin, _Mars):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, values, weights = checked_values(self, X, y, sample_weight)
        n, (x, values, weights) = effective_rows(weights), merged_rows(x, values, weights)
        self._choose_terms(x, values[:, None], weights, n)
        columns, roots, level = basis(self.terms_, x), np.sqrt(weights), np.average(values, weights=weights)
        mean, spread = standardising(columns, weights)
        self.coef_ = (
            np.linalg.lstsq((columns - mean) / spread * roots[:, None], (values - level) * roots)[0][None] / spread
        )
        self.intercept_ = level - self.coef_ @ mean
        return self

    def predict(self, X: Any) -> Any:
        return self._sums(X)[:, 0]


class MarsClassifier(ByProbability, _Mars):
    """The terms are chosen by least squares on the classes' indicators, and then get a logistic regression."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, codes, weights = checked_classes(self, X, y, sample_weight)
        n, (x, codes, weights) = effective_rows(weights), merged_rows(x, codes, weights)
        indicators = np.eye(len(self.classes_))[codes]
        self._choose_terms(x, indicators[:, 1:] if len(self.classes_) == 2 else indicators, weights, n)
        self.coef_, self.intercept_ = log_odds(basis(self.terms_, x), codes, weights * (n / weights.sum()), penalty=0.1)
        return self

    def predict_proba(self, X: Any) -> Any:
        return probabilities(self._sums(X))
