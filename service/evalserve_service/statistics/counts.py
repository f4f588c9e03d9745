"""Declaring a metric of a confusion matrix."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Bools
from evalserve_service.statistics.confusion import Confusion, OfCounts
from evalserve_service.statistics.matrices import Formula, Proportion
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.predictions import Predictions

_SHARE: dict[str, Any] = {"bounds": (0, 1), "direction": "higher", "merges": True}
RECALL = Proportion(lambda m: m.tp, lambda m: m.fn)


def of_counts(name: str, predictions: Any, definition: str, formula: Callable[..., Any], **more: Any) -> MetricType:
    """A metric that is `formula` of the confusion matrix's `Margins`."""

    @lru_cache(maxsize=128)  # a stack of matrices knows a formula that it has worked out by its identity
    def at(parameter: float) -> Formula:
        return lambda m: formula(m, parameter)

    @wraps(formula, updated=())
    def statistic(p: Any, *parameter: float) -> OfCounts:
        return OfCounts(p.confusion, p.scope.of(name, *parameter), at(*parameter) if parameter else formula)

    usual: dict[str, Any] = _SHARE | {"test": "paired_delta"}
    return MetricType(name, predictions, definition, statistic, needs="labels", **usual | more)


def share_of_rows(
    name: str, predictions: type[Predictions], definition: str, is_right: Callable[..., Bools], **more: Any
) -> MetricType:
    """The share of rows for which `is_right` holds, with Wilson's interval and McNemar's test."""

    @wraps(is_right)
    def statistic(p: Predictions, *parameter: float) -> OfCounts:
        hits, scope = is_right(p, *parameter).view(np.uint8), p.scope.of(name, *parameter)
        return OfCounts(Confusion(p.sample, scope, np.ones(p.sample.n, np.uint8), hits, 2), scope, RECALL)

    return MetricType(name, predictions, definition, statistic, test="mcnemar", **_SHARE | more)
