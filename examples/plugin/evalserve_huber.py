"""Adds the model type `huber`. Install it beside the API, the workers and any Dask workers."""

from typing import Annotated

from pydantic import Field
from sklearn.linear_model import HuberRegressor

from evalserve_service.plugins import ModelType, Param, coefficients

HUBER = ModelType(
    "huber",
    "A linear regression that outliers sway little.",
    regressor=HuberRegressor,
    params={
        "epsilon": Param(Annotated[float, Field(ge=1)], 1.35, "Errors beyond this many deviations count linearly.")
    },
    explained_by=coefficients,
)
