"""Input checks of this project's own estimators, by scikit-learn's conventions. Rows of weight 0 are dropped."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evalserve_service.metrics.arrays import Floats, Ints


def _weighted_rows(x: Floats, y: Any, sample_weight: Any) -> tuple[Floats, Any, Floats]:
    if sample_weight is None:
        return x, y, np.ones(len(x))
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (len(x),):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but there are {len(x)} rows.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("Weights must not be negative, and not all weights may be zero.")
    kept = weights > 0
    return x[kept], y[kept], weights[kept]


def checked_values(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats]:
    x, y = validate_data(estimator, X, y, dtype=np.float64, y_numeric=True)
    return _weighted_rows(x, y.astype(np.float64), sample_weight)


def checked_classes(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Ints, Floats]:
    """Sets `classes_`, and gives the labels as indices into it."""
    x, y = validate_data(estimator, X, y, dtype=np.float64)
    check_classification_targets(y)
    x, y, weights = _weighted_rows(x, y, sample_weight)
    estimator.classes_, codes = np.unique(y, return_inverse=True)
    if len(estimator.classes_) < 2:
        raise ValueError("The rows hold only one class.")
    return x, codes, weights


def checked_features(estimator: Any, X: Any) -> Floats:
    check_is_fitted(estimator)
    x: Floats = validate_data(estimator, X, dtype=np.float64, reset=False)
    return x
