"""The weights that a fit gets, which need not be those that score it."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalserve_service.fitting.data import Data
from evalserve_service.fitting.plan import ModelPlan
from evalserve_service.models.parameters import Params
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.arrays import Floats, Ints

# A penalty is usually tuned in steps of three to ten, so a smaller factor is within a step.
_FAR_FROM_ONE = 4


def _balanced(weights: Floats, classes: Ints) -> Floats:
    """With the same total, shared equally among the classes."""
    totals = np.bincount(classes, weights)
    return np.asarray(weights / totals[classes] * (totals.sum() / np.count_nonzero(totals)))


def training_weights(data: Data, model: ModelPlan, params: Params, rows: Ints) -> Floats | None:
    """Each class among `rows` has some weight. Any weights that come back have `class_weight` in them already, as
    some estimators would balance the numbers of rows, and not their weights."""
    scaling = data.plan.fit_weights if model.entry.uses_features else "as_given"
    given = data.truth.weights if model.entry.negative_weights == "used" else data.fit_weights
    # scikit-learn's estimators balance unweighted classes themselves.
    is_balanced = scaling == "balanced" or (params.get("class_weight") and model.entry.library)
    if not model.entry.uses_weights or (given is None and not is_balanced):
        return None
    weights = np.ones(len(rows)) if given is None else given[rows]
    if scaling == "balanced" or params.get("class_weight"):
        weights = _balanced(weights, data.y[rows])
    return weights if scaling == "as_given" else weights / weights.mean()


def weight_warnings(data: Data, model: ModelPlan, settings: Sequence[Params]) -> Iterator[ResultWarning]:
    weights, scaling, entry = data.fit_weights, data.plan.fit_weights, model.entry
    if not entry.uses_weights:
        if weights is not None or scaling == "balanced":
            message = (
                "This model type does not support weights, so it is fitted without them. Its metrics still use any "
                "weights that are given."
            )
            yield ResultWarning(code="weights_not_used_in_fit", message=message, model=model.name)
    elif weights is not None and scaling == "as_given":
        mean = float(weights[weights > 0].mean())
        is_far = not 1 / _FAR_FROM_ONE <= mean <= _FAR_FROM_ONE
        if is_far and any(entry.heeds_weight_scale(params, mean) for params in settings):
            message = (
                f"The mean weight is {mean:.3g}. This model type has a fixed penalty or step size, so the scale of "
                "the weights changes the fit. Leave fit_weights out, unless each weight really is a count of rows."
            )
            yield ResultWarning(code="weights_change_penalty", message=message, model=model.name)
