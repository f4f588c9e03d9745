"""The code that this project's own estimators of one kind share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin


class TwoClasses(ClassifierMixin):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class BySign(TwoClasses):
    """The second class is the one whose `decision_function` lies above 0."""

    def predict(self, X: Any) -> Any:
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]


class ByProbability(ClassifierMixin):  # type: ignore[misc]
    def predict(self, X: Any) -> Any:
        codes = np.argmax(self.predict_proba(X), axis=1)
        return self.classes_[codes]
