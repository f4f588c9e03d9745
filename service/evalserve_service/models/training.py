"""Fitting an estimator and asking it about rows, the same way for every type."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from evalserve_service.statistics.arrays import Floats, Ints


@dataclass(frozen=True)
class Training:
    """`stopping` parts the rows into those to learn from and those that decide when to stop."""

    x: Floats
    y: NDArray[Any]
    weights: Floats | None = None
    stopping: tuple[Ints, Ints] | None = None

    def fit(self, estimator: Any) -> Any:
        if self.stopping is None:
            return estimator.fit(self.x, self.y, **self._weights("sample_weight", slice(None)))
        learn, stop = self.stopping
        weights = self._weights("sample_weight", learn) | self._weights("sample_weight_val", stop)
        return estimator.fit(self.x[learn], self.y[learn], X_val=self.x[stop], y_val=self.y[stop], **weights)

    def _weights(self, argument: str, rows: Ints | slice) -> dict[str, Floats]:
        return {} if self.weights is None else {argument: self.weights[rows]}


@dataclass(frozen=True)
class Prediction:
    """Labels or a regression's values. A classifier's `scores` have a column for each of `classes`."""

    values: NDArray[Any]
    scores: Floats | None = None
    classes: Ints | None = None

    @classmethod
    def of(cls, estimator: Any, raw: Floats) -> "Prediction":
        """From a regressor's values, or from a classifier's scores, of which the highest wins."""
        if not is_classifier(estimator):
            return cls(raw)
        return cls(estimator.classes_[raw.argmax(1)], raw, estimator.classes_)


def raw_output(estimator: Any, x: Floats, probabilities: bool = True) -> Any:
    if not is_classifier(estimator):
        return estimator.predict(x)
    if probabilities:
        return estimator.predict_proba(x)
    margins = estimator.decision_function(x)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


def predict(estimator: Any, x: Floats, probabilities: bool, top_score_wins: bool) -> Prediction:
    raw = raw_output(estimator, x, probabilities)
    if top_score_wins or not is_classifier(estimator):
        return Prediction.of(estimator, raw)
    return Prediction(estimator.predict(x), raw, estimator.classes_)
