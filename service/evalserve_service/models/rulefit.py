"""RuleFit (Friedman and Popescu 2008): a lasso over the nodes of small boosted trees, and over linear terms."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.tree import DecisionTreeRegressor

from evalserve_service.models.checked_input import (
    checked_features,
    checked_two_classes,
    checked_values,
    effective_rows,
    merged_rows,
    standardising,
    weighted_quantiles,
)
from evalserve_service.models.kinds import ByProbability, TwoClasses
from evalserve_service.models.linear_outputs import log_odds, probabilities
from evalserve_service.statistics.arrays import Floats

Rule = tuple[tuple[int, float, float], ...]  # for each of its features: above the one value, and at most the other

_SHRINKAGE = 0.05
_TRIMMED = 0.025
_LINEAR_SPREAD = 0.4  # that of a typical rule
# The trees have chosen their cuts on the same rows, so a term costs more than Akaike's 2.
_COST_OF_A_TERM = 5
_ROWS_AT_ONCE = 8192


def _rules_of(tree: Any, distinct: list[Floats], node: int = 0, path: Rule = ()) -> Iterator[Rule]:
    """The tree has been grown on the places of the values among the `distinct` ones."""
    if path:
        yield path
    if (feature := int(tree.feature[node])) >= 0:
        below, above = distinct[feature][int(tree.threshold[node]) :][:2]
        cut = float(min(below / 2 + above / 2, np.nextafter(above, -np.inf)))
        low, high = next(((low, high) for own, low, high in path if own == feature), (-np.inf, np.inf))
        others = [each for each in path if each[0] != feature]
        for child, limits in ((tree.children_left[node], (low, cut)), (tree.children_right[node], (cut, high))):
            yield from _rules_of(tree, distinct, child, tuple(sorted([*others, (feature, *limits)])))


class _RuleFit(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self, n_trees: int = 100, tree_size: float = 4.0, alpha: float | None = None, random_state: int | None = None
    ) -> None:
        self.n_trees = n_trees
        self.tree_size = tree_size
        self.alpha = alpha
        self.random_state = random_state

    def _grow(self, x: Floats, y: Floats, weights: Floats) -> list[Rule]:
        random, rules = np.random.default_rng(self.random_state), dict[Rule, None]()
        distinct, places = zip(*(np.unique(column, return_inverse=True) for column in x.T), strict=True)
        ranks, residuals = np.array(places, np.float32).T.copy(), y.copy()
        size = int(max(min(len(x) / 2, 100 + 6 * np.sqrt(len(x))), min(len(x), 20)))
        for _ in range(self.n_trees):
            rows = random.choice(len(x), size, replace=False)
            leaves, seed = 2 + int(random.exponential(self.tree_size - 2)), int(random.integers(2**31))
            tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_weight_fraction_leaf=0.01, random_state=seed)
            tree.fit(ranks[rows], residuals[rows], weights[rows], check_input=False)
            residuals -= _SHRINKAGE * tree.predict(ranks, check_input=False)
            # The first two rules of a tree say the same.
            rules |= dict.fromkeys(list(_rules_of(tree.tree_, list(distinct)))[1:])
        return list(rules)

    def terms(self, x: Floats) -> Floats:
        """A column for each rule, and then each feature without its extremes."""
        terms, columns = np.ones((len(self.rules_) + x.shape[1], len(x))), np.ascontiguousarray(x.T)
        for term, rule in zip(terms, self.rules_, strict=False):
            for feature, low, high in rule:
                term *= (columns[feature] > low) & (columns[feature] <= high)
        terms[len(self.rules_) :] = x.clip(*self.trimmed_).T
        return terms.T

    def _moments(self, x: Floats, y: Floats, shares: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Of the terms, with the linear ones as large as rules: their scales, means, covariances, and those with y."""
        mean, spread = standardising(x.clip(*self.trimmed_), shares)
        origins = np.append(np.zeros(len(self.rules_)), mean)
        scales = np.append(np.ones(len(self.rules_)), _LINEAR_SPREAD / spread)
        means, products, with_y = np.zeros(len(scales)), np.zeros((len(scales),) * 2), np.zeros(len(scales))
        for start in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            roots = np.sqrt(shares[rows])
            terms = (self.terms(x[rows]) - origins) * scales * roots[:, None]
            means, products, with_y = (
                means + roots @ terms,
                products + terms.T @ terms,
                with_y + roots * y[rows] @ terms,
            )
        return scales, means / scales + origins, products - np.outer(means, means), with_y

    def _lasso(self, covariances: Floats, with_y: Floats, n: float) -> Floats:
        """For a target of variance 1."""
        top = max(np.abs(with_y).max(), 1e-12)
        alphas = top * np.geomspace(1, 1e-3, 40) if self.alpha is None else np.geomspace(top, max(self.alpha, 1e-9), 10)
        best, lowest, since, coefficients = np.zeros(len(with_y)), np.inf, 0, None
        for alpha in alphas:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # rules overlap, so the last digits come slowly
                # One row of 1 stands for the data, of which the solver needs only the sums that it is given.
                given = {"precompute": covariances, "Xy": with_y, "coef_init": coefficients, "check_input": False}
                stand_in = np.zeros((1, len(with_y)), order="F"), np.ones(1)
                coefficients = lasso_path(*stand_in, alphas=[alpha], max_iter=200, **given)[1][:, 0]
            unexplained = max(1 - 2 * coefficients @ with_y + coefficients @ covariances @ coefficients, 1e-9)
            criterion = n * np.log(unexplained) + _COST_OF_A_TERM * np.count_nonzero(coefficients)
            since += 1
            if (criterion < lowest and np.count_nonzero(coefficients) < n / 2) or self.alpha is not None:
                best, lowest, since = coefficients.copy(), criterion, 0
            if since > 6:
                break
        return best

    def _fit(self, x: Floats, y: Floats, weights: Floats) -> None:
        n, (x, y, weights) = effective_rows(weights), merged_rows(x, y, weights)
        shares = weights / weights.sum()
        (mean,), (spread,) = standardising(y[:, None], shares)
        y = (y - mean) / spread
        self.trimmed_ = np.array([weighted_quantiles(column, shares, [_TRIMMED, 1 - _TRIMMED]) for column in x.T]).T
        self.rules_ = self._grow(x, y, shares * len(x))
        scales, means, covariances, with_y = self._moments(x, y, shares)
        coefficients = self._lasso(covariances, with_y, n) * scales * spread
        is_kept = (coefficients != 0) | (np.arange(len(scales)) >= len(self.rules_))
        self.rules_ = [rule for rule, kept in zip(self.rules_, is_kept, strict=False) if kept]
        self.coef_, self.intercept_ = coefficients[is_kept], mean - coefficients @ means
        self.means_, self.spreads_ = means[is_kept], (np.sqrt(covariances.diagonal().clip(0)) / scales)[is_kept]

    def _sum(self, x: Floats) -> Floats:
        pieces = np.array_split(x, 1 + len(x) // _ROWS_AT_ONCE)
        return np.asarray(np.concatenate([self.terms(piece) @ self.coef_ for piece in pieces]) + self.intercept_)


class RuleFitRegressor(RegressorMixin, _RuleFit):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(*checked_values(self, X, y, sample_weight))
        return self

    def predict(self, X: Any) -> Any:
        return self._sum(checked_features(self, X))


class RuleFitClassifier(TwoClasses, ByProbability, _RuleFit):
    """The lasso is on squared errors, as in the paper. Its sum is then scaled to log odds."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, codes, weights = checked_two_classes(self, X, y, sample_weight)
        self._fit(x, codes.astype(float), weights)
        x, codes, merged = merged_rows(x, codes, weights)
        counts = merged * (effective_rows(weights) / merged.sum())
        ((slope,),), (offset,) = log_odds(self._sum(x)[:, None], codes, counts, penalty=1)
        self.coef_, self.intercept_ = self.coef_ * slope, self.intercept_ * slope + offset
        return self

    def predict_proba(self, X: Any) -> Any:
        return probabilities(self._sum(checked_features(self, X))[:, None])
