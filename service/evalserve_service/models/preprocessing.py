"""Scaling, and the steps that may follow it. A step's parameter is known as `step.name`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression

from evalserve_service.models.builders import count_terms
from evalserve_service.models.parameters import BadParameter, Count, Param, Params, ProperFraction, Shape
from evalserve_service.schemas.models import Scale


def scaler(scale: Scale, rows: int, seed: int) -> Any:
    if scale == "quantile":
        return preprocessing.QuantileTransformer(n_quantiles=min(rows, 1000), random_state=seed)
    return {
        "standard": preprocessing.StandardScaler,
        "min_max": preprocessing.MinMaxScaler,
        "robust": preprocessing.RobustScaler,
    }[scale]()


@dataclass(frozen=True)
class StepType:
    params: Mapping[str, Param]
    build: Callable[[Params, Shape, int], Any]
    width_after: Callable[[Params, Shape], int]  # raises BadParameter


def _pca(params: Params, shape: Shape, seed: int) -> Any:
    count = params["pca.n_components"]
    # A training fold may lack some levels of a text column, and so be narrower than the data.
    count = min(count, shape.width) if isinstance(count, int) else count
    return PCA(count, whiten=params["pca.whiten"], random_state=seed)


def _pca_width(params: Params, shape: Shape) -> int:
    count, most = params["pca.n_components"], min(shape.rows, shape.width)
    if not isinstance(count, int):
        return most
    if count > most:
        raise BadParameter(
            "pca.n_components",
            f"n_components is {count:,}, but {shape.width:,} features and {shape.rows:,} training rows "
            f"give at most {most:,} components.",
        )
    return count


def _select(params: Params, shape: Shape, seed: int) -> Any:
    k = params["select_k_best.k"]
    return SelectKBest(f_classif if shape.classify else f_regression, k=min(k, shape.width) if k != "all" else k)


def _select_width(params: Params, shape: Shape) -> int:
    k = params["select_k_best.k"]
    if k != "all" and k > shape.width:
        raise BadParameter("select_k_best.k", f"k is {k:,}, but there are only {shape.width:,} features. Lower k.")
    return shape.width if k == "all" else int(k)


def _products(params: Params, shape: Shape, seed: int) -> Any:
    degree, distinct = params["polynomial_features.degree"], params["polynomial_features.interaction_only"]
    return preprocessing.PolynomialFeatures(degree, interaction_only=distinct, include_bias=False)


def _products_width(params: Params, shape: Shape) -> int:
    name = "polynomial_features.degree"
    return count_terms(name, shape.width, params[name], params["polynomial_features.interaction_only"])


STEP_TYPES = {
    "pca": StepType(
        {
            "n_components": Param(
                Count | ProperFraction,
                None,
                "The number of components, or the share of variance, to keep. By default all components are kept.",
                "lower",
            ),
            "whiten": Param(bool, False, "Whether to give each component a variance of 1."),
        },
        _pca,
        _pca_width,
    ),
    "select_k_best": StepType(
        {
            "k": Param(
                Literal["all"] | Count, 10, "The number of features to keep, chosen by their F statistic.", "lower"
            )
        },
        _select,
        _select_width,
    ),
    "polynomial_features": StepType(
        {
            "degree": Param(
                Annotated[int, Field(ge=1, le=100)],
                2,
                "The maximum number of features multiplied in one term.",
                "lower",
            ),
            "interaction_only": Param(bool, False, "Whether to leave out powers of one feature."),
        },
        _products,
        _products_width,
    ),
}
