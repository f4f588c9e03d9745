"""The few numbers of a result that a list of runs shows, by model. `chosen` is the request's `metrics`."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalserve_service.schemas.options import DEFAULT_METRICS
from evalserve_service.schemas.results import Metric
from evalserve_service.tasks.catalogue import TASKS

Chosen = Sequence[str] | None
ByModel = Mapping[str, dict[str, Metric]]

_MOST_CHOSEN = 8


def _by_importance(result: Any, chosen: Chosen) -> list[str]:
    """The metric that ranks the models, those that the request names, and the task's own."""
    ranking = [result.metric] if hasattr(result, "metric") else []
    named = [name for name in chosen or () if name != DEFAULT_METRICS][:_MOST_CHOSEN]
    return [*ranking, *named, *TASKS[result.task].main_metrics]


def main_metrics(result: Any, chosen: Chosen) -> list[str]:
    return list(dict.fromkeys(name for metrics in of_models(result, chosen).values() for name in metrics))


def of_models(result: Any, chosen: Chosen) -> ByModel:
    names = _by_importance(result, chosen)
    return {m.name: {name: m.metrics[name] for name in names if name in m.metrics} for m in result.models}
