"""The model types of packages that the operator has installed."""

import re
from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points

from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import json_schema
from evalserve_service.schemas.errors import BrokenPlugin

GROUP = "evalserve.model_types"


def _checked(point: EntryPoint, taken: Sequence[str]) -> ModelType:
    entry = point.load()
    if not isinstance(entry, ModelType):
        raise TypeError(f"it is a {type(entry).__name__}, not a ModelType")
    if entry.name in taken or not re.fullmatch(r"\w{1,100}", entry.name):
        raise ValueError(
            f"the name {entry.name!r} is taken, or has characters other than letters, digits and underscores"
        )
    if not entry.tasks:
        raise ValueError("it has neither a classifier nor a regressor")
    json_schema(entry.params)
    for classify in (each for each in (True, False) if (entry.classifier if each else entry.regressor)):
        defaults = {name: param.checked(name, param.default) for name, param in entry.params_for(classify).items()}
        estimator = entry.build(classify, defaults, 0)
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise TypeError("its estimator lacks fit or predict")
    return entry


def with_plugins(own: Sequence[ModelType]) -> dict[str, ModelType]:
    types = {entry.name: entry for entry in own}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        try:
            entry = _checked(point, list(types))
        except Exception as error:
            package = point.dist.name if point.dist else point.module
            raise BrokenPlugin(
                f"The model type {point.name!r} of the package {package} cannot be used: "
                f"{type(error).__name__}: {error}. Fix the package, or uninstall it."
            ) from error
        types[entry.name] = entry
    return types
