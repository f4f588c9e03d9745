"""Which of a parameter's values give the simpler model."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from evalserve_service.fitting.accept_models import known_params
from evalserve_service.fitting.plan import SweepPlan
from evalserve_service.fitting.results import FoldMetric
from evalserve_service.schemas.results import ResultWarning


def _complexities(plan: SweepPlan) -> list[float] | None:
    """None if the direction is unknown, or the values mix counts with shares or words."""
    (model,) = plan.models
    param = known_params(model.entry, model.steps, plan.fit_rules.classify)[plan.param]
    values = [sum(value) if isinstance(value, list) else value for value in plan.values]
    if param.simpler is None or {type(value) for value in values if value is not None} not in ({int}, {float}):
        return None
    # Null lifts a limit or a shrinkage.
    return [math.inf if value is None else value if param.simpler == "lower" else -value for value in values]


def simplest_first(plan: SweepPlan) -> list[int]:
    """The values' positions. Without a known direction, the request's order counts."""
    complexities = _complexities(plan) or range(len(plan.values))
    return sorted(range(len(plan.values)), key=complexities.__getitem__)


def order_warnings(plan: SweepPlan, on_training: Sequence[FoldMetric] = ()) -> Iterator[ResultWarning]:
    """A more complex model fits its training rows better, which tells where the parameter does not."""
    message = None
    if (complexities := _complexities(plan)) is not None:
        if complexities != sorted(complexities):
            message = (
                f"The values of {plan.param} do not run from simple to complex. The result takes their order into "
                "account."
            )
    elif _gets_worse(on_training, plan.task.metric(plan.metric).sign):
        message = (
            f"The training {plan.metric} gets worse along the values of {plan.param}, so they seem to run from "
            "complex to simple. simplest_within_one_se treats the first value as the simplest, so send the values in "
            "reverse order."
        )
    if message:
        yield ResultWarning(code="values_not_simplest_first", message=message)


def _gets_worse(metrics: Sequence[FoldMetric], sign: int) -> bool:
    merits = [sign * metric.value for metric in metrics if metric.value is not None]
    if len(merits) < 3:
        return False
    noise = 2 * max(metric.std_error or 0 for metric in metrics)
    return all(first >= second for first, second in pairwise(merits)) and merits[0] - merits[-1] > noise
