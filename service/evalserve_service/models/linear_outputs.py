"""The last layer of the models that first make their own features."""

import warnings

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from evalserve_service.models.checked_input import standardising
from evalserve_service.models.logistic import logistic_regression
from evalserve_service.statistics.arrays import Floats, Ints


def log_odds(features: Floats, codes: Ints, weights: Floats, penalty: float) -> tuple[Floats, Floats]:
    """The coefficients and intercepts of a logistic regression: a row for each class or, of two, for the second.

    `penalty` is on the standardised coefficients, beside the sum of the weighted losses.
    """
    mean, spread = standardising(features, weights)
    # A column of 0 keeps a model without any feature from being refused.
    columns = np.column_stack([(features - mean) / spread, np.zeros(len(features))])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the caller has no parameter that would help
        fitted = logistic_regression(C=1 / penalty, max_iter=300, tol=1e-6).fit(columns, codes, weights)
    coefficients = fitted.coef_[:, :-1] / spread
    return coefficients, fitted.intercept_ - coefficients @ mean


def probabilities(odds: Floats) -> Floats:
    """From the log odds that `log_odds` gives."""
    both = np.column_stack([np.zeros(len(odds)), odds]) if odds.shape[1] == 1 else odds
    return np.asarray(special.softmax(both, axis=1))
