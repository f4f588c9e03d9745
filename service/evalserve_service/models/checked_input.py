"""Input checks of this project's own estimators, by scikit-learn's conventions. Rows of weight 0 are dropped."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evalserve_service.statistics.arrays import Floats, Ints


def weighted_rows(x: Floats, y: Any, sample_weight: Any, signed: bool = False) -> tuple[Floats, Any, Floats]:
    if sample_weight is None:
        return x, y, np.ones(len(x))
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (len(x),):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but there are {len(x)} rows.")
    if (weights.min() < 0 and not signed) or not weights.any():
        raise ValueError("Weights must not be negative, and not all weights may be zero.")
    kept = weights != 0
    return x[kept], y[kept], weights[kept]


def checked_values(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats]:
    x, y = validate_data(estimator, X, y, dtype=np.float64, y_numeric=True)
    return weighted_rows(x, y.astype(np.float64), sample_weight)


def checked_classes(
    estimator: Any, X: Any, y: Any, sample_weight: Any, signed: bool = False
) -> tuple[Floats, Ints, Floats]:
    """Sets `classes_`, and gives the labels as indices into it. If `signed`, weights may be negative."""
    x, y = validate_data(estimator, X, y, dtype=np.float64)
    check_classification_targets(y)
    x, y, weights = weighted_rows(x, y, sample_weight, signed)
    estimator.classes_, codes = np.unique(y, return_inverse=True)
    if len(estimator.classes_) < 2:
        raise ValueError("The rows hold only one class.")
    if np.bincount(codes, weights).min() <= 0:
        raise ValueError("The weights of a class do not sum above 0.")
    return x, codes, weights


def checked_two_classes(
    estimator: Any, X: Any, y: Any, sample_weight: Any, signed: bool = False
) -> tuple[Floats, Ints, Floats]:
    checked = checked_classes(estimator, X, y, sample_weight, signed)
    if len(estimator.classes_) > 2:
        raise ValueError("Only binary classification is supported.")
    return checked


def effective_rows(weights: Floats) -> float:
    """Whole weights count as repeated rows; other weights are relative (Kish 1965)."""
    are_counts = np.array_equal(weights, weights.round()) and weights.min() > 0
    shares = weights / np.abs(weights).max()
    return float(weights.sum() if are_counts else shares.sum() ** 2 / (shares @ shares))


def merged_rows(x: Floats, y: Any, weights: Floats) -> tuple[Floats, Any, Floats]:
    """Each distinct row once and sorted, so that a seeded fit depends neither on their order nor on repeats."""
    _, first, places = np.unique(np.column_stack([x, y]), axis=0, return_index=True, return_inverse=True)
    return x[first], y[first], np.asarray(np.bincount(places, weights), np.float64)


def weighted_quantiles(values: Floats, weights: Floats, shares: Any) -> Floats:
    """The lowest of the values that has each share of the weight at or below it."""
    distinct, places = np.unique(values, return_inverse=True)
    below = np.bincount(places, weights).cumsum()
    return np.asarray(distinct[np.searchsorted(below, np.multiply(shares, below[-1] * (1 - 1e-12)))])


def standardising(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each column, or 1 for one that is constant."""
    mean = weights @ x / weights.sum()
    spread = np.sqrt(weights @ np.square(x - mean) / weights.sum())
    return mean, np.where(spread > 1e-13 * np.abs(mean), spread, 1.0)


def checked_features(estimator: Any, X: Any) -> Floats:
    check_is_fitted(estimator)
    x: Floats = validate_data(estimator, X, dtype=np.float64, reset=False)
    return x
