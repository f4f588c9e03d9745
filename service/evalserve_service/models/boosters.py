"""XGBoost and LightGBM on one thread. They are imported when they are first used, as they come with an extra."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evalserve_service.models.checked_input import weighted_rows
from evalserve_service.models.kinds import ByProbability
from evalserve_service.statistics.arrays import Floats

Rows = tuple[Floats, Any, Floats | None]

_FAR_FROM_ZERO, _USUAL_SPREAD = 100, 64
# The power of the target's unit in each setting that has one.
_UNITS = {"reg_alpha": 1, "gamma": 2, "min_split_gain": 2}


def _origin_and_unit(y: Floats) -> tuple[float, float]:
    """The libraries hold the target in single precision, and pass over gains below a fixed size. A unit that is a
    power of two changes no digit, so where neither matters the fit is the library's own."""
    spread = float(y.std()) or 1.0
    return float(y.mean()) * (abs(y.mean()) > _FAR_FROM_ZERO * spread), 2.0 ** math.floor(
        math.log2(spread / _USUAL_SPREAD)
    )


class _Booster(BaseEstimator):  # type: ignore[misc]
    """`settings` go to the library as they are. `categories` are the columns that hold codes; NaN is a gap."""

    def __init__(
        self,
        n_estimators: int = 100,
        n_iter_no_change: int = 10,
        settings: dict[str, Any] | None = None,
        categories: tuple[int, ...] = (),
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_iter_no_change = n_iter_no_change
        self.settings = settings
        self.categories = categories
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """With validation rows, stops when their loss no longer falls, and keeps the round where it was lowest."""
        classify = is_classifier(self)
        x, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", y_numeric=not classify)
        x, y, weights = weighted_rows(x, y, sample_weight)
        if classify:
            check_classification_targets(y)
            self.classes_, y = np.unique(y, return_inverse=True)
            if len(self.classes_) < 2:
                raise ValueError("The rows hold only one class.")
            y_val = None if y_val is None else np.searchsorted(self.classes_, y_val)
        self.origin_, self.unit_ = (0.0, 1.0) if classify else _origin_and_unit(y)
        y, y_val = (None if each is None else (each - self.origin_) / self.unit_ for each in (y, y_val))
        stopping = None if X_val is None else (X_val, y_val, sample_weight_val)
        self.booster_, self.n_rounds_ = self._train(
            (x, y, None if sample_weight is None else weights), stopping, len(self.classes_) if classify else 0
        )
        return self

    def _settings(self) -> dict[str, Any]:
        given = self.settings or {}
        return given | {name: given[name] / self.unit_**power for name, power in _UNITS.items() if given.get(name)}

    def after(self, X: Any, rounds: int | None = None) -> Floats:
        """The probabilities or the values after so many rounds, or after all."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        raw = np.asarray(self._predict(x, min(rounds or self.n_rounds_, self.n_rounds_)), np.float64)
        if not is_classifier(self):
            return raw * self.unit_ + self.origin_
        return np.column_stack([1 - raw, raw]) if raw.ndim == 1 else raw / raw.sum(1, keepdims=True)


class _XGBoost(_Booster):
    def _matrix(self, x: Floats, y: Any = None, weights: Floats | None = None) -> Any:
        import xgboost

        kinds = ["c" if column in self.categories else "q" for column in range(x.shape[1])]
        return xgboost.DMatrix(x, y, weight=weights, feature_types=kinds, enable_categorical=True, nthread=1)

    def _train(self, rows: Rows, stopping: Rows | None, n_classes: int) -> tuple[Any, int]:
        import xgboost

        objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(n_classes, "multi:softprob")
        fixed = {"objective": objective, "nthread": 1, "seed": self.random_state or 0, "verbosity": 0}
        settings = self._settings() | fixed | ({"num_class": n_classes} if n_classes > 2 else {})
        if stopping is None:
            return xgboost.train(settings, self._matrix(*rows), self.n_estimators), self.n_estimators
        watched: dict[str, Any] = {"evals": [(self._matrix(*stopping), "validation")], "verbose_eval": False}
        booster = xgboost.train(
            settings, self._matrix(*rows), self.n_estimators, early_stopping_rounds=self.n_iter_no_change, **watched
        )
        return booster, booster.best_iteration + 1

    def _predict(self, x: Floats, rounds: int) -> Any:
        return self.booster_.predict(self._matrix(x), iteration_range=(0, rounds))


class _LightGBM(_Booster):
    def _train(self, rows: Rows, stopping: Rows | None, n_classes: int) -> tuple[Any, int]:
        import lightgbm

        objective = {0: "regression", 2: "binary"}.get(n_classes, "multiclass")
        settings = {"objective": objective, "num_threads": 1, "seed": (self.random_state or 0) % 2**31, "verbosity": -1}
        # Left to itself, it would choose between two ways of building histograms by timing them.
        settings |= {"deterministic": True, "force_col_wise": True, "subsample_freq": 1, **self._settings()}
        settings |= {"num_class": n_classes} if n_classes > 2 else {}
        data = lightgbm.Dataset(rows[0], rows[1], weight=rows[2], categorical_feature=list(self.categories))
        held = [] if stopping is None else [data.create_valid(stopping[0], stopping[1], weight=stopping[2])]
        stops: list[Any] = [lightgbm.early_stopping(self.n_iter_no_change, verbose=False) for _ in held]
        booster = lightgbm.train(settings, data, self.n_estimators, held, callbacks=stops)
        return booster, booster.best_iteration or self.n_estimators

    def _predict(self, x: Floats, rounds: int) -> Any:
        return self.booster_.predict(x, num_iteration=rounds, num_threads=1)


class _Classifier(ByProbability):
    def predict_proba(self, X: Any) -> Any:
        return self.after(X)


class _Regressor(RegressorMixin):  # type: ignore[misc]
    def predict(self, X: Any) -> Any:
        return self.after(X)


class XGBoostClassifier(_Classifier, _XGBoost):
    pass


class XGBoostRegressor(_Regressor, _XGBoost):
    pass


class LightGBMClassifier(_Classifier, _LightGBM):
    pass


class LightGBMRegressor(_Regressor, _LightGBM):
    pass
