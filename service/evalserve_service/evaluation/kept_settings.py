"""The settings that a request on stored runs inherits from those runs, unless it overrides them."""

from collections.abc import Sequence
from typing import Any

from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.evaluation.work import StoredRun
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.options import DEFAULT_METRICS

_KEPT = ("prevalence", "confidence", "metrics", "better")


def _setting(run: StoredRun, name: str) -> Any:
    value = run.request.get(name)
    return None if value == [DEFAULT_METRICS] else value


def with_kept_settings(request: EvaluationRequest, runs: Sequence[StoredRun]) -> EvaluationRequest:
    """A model's threshold, score_type and direction stay with the model."""
    kept: dict[str, Any] = {"as_of": request.as_of or max(run.as_of for run in runs)}
    for name in (name for name in _KEPT if name not in request.model_fields_set):
        first, *others = (_setting(run, name) for run in runs)
        for other in others:
            if (set(first) != set(other)) if isinstance(first, list) and isinstance(other, list) else first != other:
                raise differing(name, first, other)
        kept |= {} if first is None else {name: first}
    # The partial AUC may be among the metrics.
    if request.max_fpr is None and len(limits := {_setting(run, "max_fpr") for run in runs}) == 1:
        kept["max_fpr"] = limits.pop()
    return request.model_copy(update=kept)


def differing(name: str, *values: object) -> InvalidRequest:
    shown = " and ".join("the default" if value is None else quoted(value) for value in values)
    return InvalidRequest(f"The runs differ in {name}: {shown}. Give the {name} to use for all runs.", f"/{name}")


def origins(run: StoredRun) -> set[str]:
    """The run, and those that it was made from."""
    return {run.id, *run.predictions.layout.made_from, *(run.request.get("runs") or ())}
