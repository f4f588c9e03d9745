"""scikit-learn's logistic regression, whose `C` gives way to its inverse, `alpha`, from version 1.10 on."""

from typing import Any

from sklearn.linear_model import LogisticRegression

_HAS_ALPHA = "alpha" in LogisticRegression().get_params()


def logistic_regression(C: float = 1.0, l1_ratio: float = 0.0, **params: Any) -> Any:
    penalty = {"alpha": 1 / C} if _HAS_ALPHA else {"C": C}
    return LogisticRegression(l1_ratio=l1_ratio, solver="saga" if l1_ratio else "lbfgs", **penalty, **params)
