"""What a white-box model has learned, carried back through its preprocessing to the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, QuantileTransformer

from evalserve_service.models.polynomial import PolynomialRegression
from evalserve_service.schemas.models import Explanation
from evalserve_service.statistics.arrays import Floats, Ints

_WIDEST_MATRIX = 200


@dataclass(frozen=True)
class Context:
    """What stands between the caller's data and an estimator."""

    steps: Sequence[Any]  # the fitted scaler and steps
    features: list[str]  # before those
    classes: Sequence[str]
    codes: Ints | None  # which of `classes` each of the estimator's own is

    @property
    def labels(self) -> list[str]:
        """The estimator's classes, as the caller spells them."""
        return [] if self.codes is None else [self.classes[code] for code in self.codes]

    @property
    def sign(self) -> int:
        """From the estimator's log odds of two classes to those of the positive one."""
        return -1 if len(self.classes) == 2 and self.codes is not None and self.codes[1] == 0 else 1


def _through(step: Any, weights: Floats) -> Any:
    """Rows of weights on a linear step's outputs, as weights on its inputs."""
    if isinstance(step, PCA):
        spreads = np.sqrt(step.explained_variance_).clip(np.finfo(float).eps) if step.whiten else 1
        return weights / spreads @ step.components_
    if isinstance(step, SelectKBest):
        return step.inverse_transform(weights)
    return weights * step.scale_ if isinstance(step, MinMaxScaler) else weights / step.scale_


def coefficients(estimator: Any, context: Context) -> Explanation | None:
    """None where the model is not linear in the features, nor in their products."""
    steps, features, classes, codes = context.steps, context.features, context.classes, context.codes
    if steps and isinstance(steps[0], PolynomialFeatures):
        features, steps = list(steps[0].get_feature_names_out(features)), steps[1:]
    if isinstance(estimator, PolynomialRegression) and estimator.degree != 1:
        if steps:
            return None
        features = list(estimator.terms_.get_feature_names_out(features)[1:])
    if any(isinstance(step, PolynomialFeatures | QuantileTransformer) for step in steps):
        return None
    if not hasattr(estimator, "coef_") or (hasattr(estimator, "support_") and len(classes) > 2):
        return None  # a kernel, or a machine for each pair of classes
    weights, origin = np.atleast_2d(estimator.coef_), np.zeros((1, len(features)))
    for step in steps:
        origin = step.transform(origin)
    intercepts = weights @ origin[0] + estimator.intercept_
    for step in reversed(steps):
        weights = _through(step, weights)
    if codes is None or len(classes) == 2:
        sign = context.sign
        return Explanation(features=features, coefficients=(sign * weights[0]).tolist(), intercept=sign * intercepts[0])
    if len(codes) == 2:
        weights, intercepts = np.vstack([-weights, weights]) / 2, np.append(-intercepts, intercepts) / 2
    order = np.argsort(codes)
    return Explanation(
        features=features,
        coefficients=weights[order].tolist(),
        intercept=intercepts[order].tolist(),
        labels=[classes[code] for code in codes[order]],
    )


def prototypes(estimator: Any, context: Context) -> Explanation | None:
    """Features that were not selected are left out. None if the prototypes are not points of the data's space."""
    steps, features, classes, codes = context.steps, context.features, context.classes, context.codes
    if any(isinstance(step, PolynomialFeatures) for step in steps):
        return None
    points = next(
        getattr(estimator, name) for name in ("centroids_", "means_", "prototypes_") if hasattr(estimator, name)
    )
    if codes is not None and hasattr(estimator, "prototype_codes_"):
        codes = codes[estimator.prototype_codes_]
    omega, is_used = getattr(estimator, "omega_", None), np.ones(len(features), bool)
    for step in reversed(steps):
        points = step.inverse_transform(points)
        if isinstance(step, PCA | SelectKBest):
            is_used = step.get_support() if isinstance(step, SelectKBest) else np.ones(points.shape[1], bool)
            omega = None if omega is None else _through(step, omega)
    order = np.arange(len(points)) if codes is None else np.argsort(codes, kind="stable")
    explanation = Explanation(
        features=[name for name, used in zip(features, is_used, strict=True) if used],
        prototypes=points[order][:, is_used].tolist(),
        labels=None if codes is None else [classes[code] for code in codes[order]],
        values=estimator.outputs_[:, 0].tolist() if codes is None else None,
        grid=estimator.positions_[order].tolist() if hasattr(estimator, "positions_") else None,
    )
    if omega is not None:
        omega = omega[:, is_used] / np.linalg.norm(omega)
        explanation.relevances = np.square(omega).sum(0).tolist()
        explanation.relevance_matrix = (omega.T @ omega).tolist() if omega.shape[1] <= _WIDEST_MATRIX else None
    return explanation


def means(estimator: Any, context: Context) -> Explanation | None:
    found = prototypes(estimator, context)
    return found and Explanation(features=found.features, means=found.prototypes, labels=found.labels)


def units(estimator: Any, context: Context) -> Explanation:
    return Explanation(features=context.features, n_units=len(estimator.units_))
