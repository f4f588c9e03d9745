"""For the types whose parameters are not simply their estimator's: how to build them, and what to refuse."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.gaussian_process.kernels import RBF

from evalserve_service.models.parameters import BadParameter, Params, Shape
from evalserve_service.statistics.arrays import Floats

Builder = Callable[..., Any]

MOST_TERMS = 20_000
_MOST_OMEGA_CELLS = 1_000_000
_MOST_FOR_SURGERY = 4_000
_REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "epsilon_insensitive", "poisson")


def lda(**params: Any) -> Any:
    return LinearDiscriminantAnalysis(**{"solver": "lsqr" if "shrinkage" in params else "svd", **params})


class _CovarianceTowardsIdentity(BaseEstimator):  # type: ignore[misc]
    def __init__(self, share: float) -> None:
        self.share = share

    def fit(self, X: Floats) -> Self:
        self.covariance_ = (1 - self.share) * np.cov(X, rowvar=False, ddof=0) + self.share * np.eye(X.shape[1])
        return self


def qda(reg_param: float = 0.0) -> Any:
    """As scikit-learn's own `reg_param`, whose solver refuses a class with fewer rows than features."""
    if not reg_param:
        return QuadraticDiscriminantAnalysis()
    covariance = _CovarianceTowardsIdentity(reg_param)
    return QuadraticDiscriminantAnalysis(solver="eigen", covariance_estimator=covariance, tol=0)


def with_penalty(estimator: Builder) -> Builder:
    return lambda penalty="none", **params: estimator(penalty=None if penalty == "none" else penalty, **params)


def with_all_features(estimator: Builder) -> Builder:
    def build(**params: Any) -> Any:
        return estimator(**{**params, "max_features": None} if params.get("max_features") == "all" else params)

    return build


def on_trees(booster: Builder, tree: Builder, default_depth: int) -> Builder:
    return lambda max_depth=default_depth, **params: booster(tree(max_depth=max_depth), **params)


def with_rbf_kernel(process: Builder) -> Builder:
    return lambda length_scale=1.0, **params: process(RBF(length_scale, "fixed"), **params)


def network(estimator: Builder) -> Builder:
    """The rows to stop on are split off before the fit, where groups and time are known."""
    return lambda early_stopping=False, validation_fraction=None, **params: estimator(**params)


def booster(estimator: Builder) -> Builder:
    def build(
        n_estimators: int = 100,
        n_iter_no_change: int = 10,
        early_stopping: bool = False,
        validation_fraction: float = 0,
        **settings: Any,
    ) -> Any:
        return estimator(n_estimators, n_iter_no_change, settings)

    return build


class _Column(BaseEstimator):  # type: ignore[misc]
    """Its one feature is its answer."""

    def __init__(self, column: str | None = None, threshold: float = 0.0, score_type: str | None = None) -> None:
        self.column = column
        self.score_type = score_type
        self.threshold = threshold

    def fit(self, X: Floats, y: Any, sample_weight: Any = None) -> Self:
        self.classes_ = np.arange(2)
        return self


class ColumnClassifier(ClassifierMixin, _Column):  # type: ignore[misc]
    def decision_function(self, X: Floats) -> Floats:
        return X[:, 0]

    def predict(self, X: Floats) -> Any:
        return (X[:, 0] >= self.threshold).astype(int)


class ColumnRegressor(RegressorMixin, _Column):  # type: ignore[misc]
    def predict(self, X: Floats) -> Floats:
        return X[:, 0]


def check_neighbours(params: Params, shape: Shape) -> None:
    if params["n_neighbors"] > shape.rows:
        raise BadParameter(
            "n_neighbors",
            f"n_neighbors is {params['n_neighbors']:,}, but the smallest training set has {shape.rows:,} rows. "
            "Ask for at most that many neighbours, or train on more rows.",
        )


def check_lda(params: Params, shape: Shape) -> None:
    if params["solver"] == "svd" and params["shrinkage"] is not None:
        raise BadParameter("solver", "The solver svd does not support shrinkage. Leave out solver or shrinkage.")


def check_loss(params: Params, shape: Shape) -> None:
    name = "loss" if "loss" in params else "criterion"
    if params[name] is not None and (params[name] in _REGRESSION_LOSSES) == shape.classify:
        suits = "regressions" if shape.classify else "classes"
        raise BadParameter(name, f"The {name} {params[name]} is for {suits}. Leave it out to get the task's default.")


def count_terms(name: str, width: int, degree: int, distinct_factors: bool = False) -> int:
    """The products of up to `degree` features, without the constant."""
    if distinct_factors:
        terms = sum(math.comb(width, factors) for factors in range(1, degree + 1))
    else:
        terms = math.comb(width + degree, degree) - 1
    if terms > MOST_TERMS:
        raise BadParameter(
            name,
            f"Degree {degree} of {width:,} features makes more than {MOST_TERMS:,} terms. "
            "Lower the degree, or keep fewer features with select_k_best or pca.",
        )
    return terms


def check_polynomial(params: Params, shape: Shape) -> None:
    count_terms("degree", shape.width, params["degree"])


def check_gmlvq(params: Params, shape: Shape) -> None:
    rank = params["n_components"] or shape.width
    if rank > shape.width:
        raise BadParameter(
            "n_components", f"n_components is {rank:,}; with these features it can be at most {shape.width:,}."
        )
    if rank * shape.width > _MOST_OMEGA_CELLS:
        raise BadParameter(
            "n_components",
            f"A relevance matrix of rank {rank:,} over {shape.width:,} features is too large to learn. "
            f"Set n_components to at most {_MOST_OMEGA_CELLS // shape.width:,}, or keep fewer features.",
        )


def check_pruning(params: Params, shape: Shape) -> None:
    sizes = [shape.width, *np.atleast_1d(params["hidden_layer_sizes"]).tolist(), shape.outputs]
    count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
    if params.get("prune") and params["prune_method"] == "brain_surgeon" and count > _MOST_FOR_SURGERY:
        raise BadParameter(
            "prune_method",
            f"brain_surgeon inverts a matrix over all weights, so it allows at most {_MOST_FOR_SURGERY:,} weights; "
            f"this network has {count:,}. Use fewer units or features, or use brain_damage.",
        )


def always(params: Params, mean_weight: float) -> bool:
    return True


def with_alpha(params: Params, mean_weight: float) -> bool:
    return bool(params["alpha"])


def boosting_heeds_scale(params: Params, mean_weight: float) -> bool:
    """Even without a penalty, scikit-learn makes no leaf whose weighted curvature is below 0.001."""
    return bool(params["l2_regularization"]) or mean_weight < 0.01


def lightgbm_heeds_scale(params: Params, mean_weight: float) -> bool:
    penalties = (params[name] for name in ("reg_alpha", "reg_lambda", "min_split_gain"))
    return any(penalties) or mean_weight < 10 * params["min_child_weight"]
