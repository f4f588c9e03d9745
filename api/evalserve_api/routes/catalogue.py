"""What a request may name: metrics and model types."""

from math import isfinite

from fastapi import APIRouter

from evalserve_api.listings import MetricInfo, MetricList, MetricParameter, ModelTypeList
from evalserve_service.models.catalogue import model_types
from evalserve_service.statistics.catalogue import METRICS
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.task import Task

router = APIRouter(prefix="/v1", tags=["Catalogue"])


def _is_default(metric: MetricType, task: Task) -> bool:
    return any(name.partition("@")[0] == metric.name for name in task.default_metrics)


def _described(metric: MetricType) -> MetricInfo:
    tasks, parameter = [task for task in TASKS.values() if issubclass(task.predictions, metric.predictions)], None
    if given := metric.parameter:
        example = f"{metric.name}@{given.example}"
        parameter = MetricParameter(
            symbol=given.symbol, description=given.description, allowed=given.allowed, example=example
        )
    return MetricInfo(
        name=metric.name,
        parameter=parameter,
        aliases=list(metric.aliases),
        tasks=[task.name for task in tasks],
        default_for=[task.name for task in tasks if _is_default(metric, task)],
        needs=metric.needs,
        range=[bound if isfinite(bound) else None for bound in metric.bounds],
        direction=metric.direction,
        definition=metric.definition,
        has_interval=not metric.no_interval,
    )


@router.get("/metrics", summary="List the metrics with their parameters, aliases, ranges and definitions")
def list_metrics() -> MetricList:
    items: dict[str, MetricInfo] = {}
    for metric, info in zip(METRICS, map(_described, METRICS), strict=True):
        # Each name is listed once: precision@K is another metric than precision, but f1_macro is one for two tasks.
        if info.parameter and info.name in items and not items[info.name].parameter:
            info.name = metric.pattern
        if (first := items.setdefault(info.name, info)) is not info:
            first.tasks = list(dict.fromkeys(first.tasks + info.tasks))
            first.default_for = list(dict.fromkeys(first.default_for + info.default_for))
            first.definition += "" if info.definition == first.definition else f" {info.tasks[0]}: {info.definition}"
    return MetricList(items=list(items.values()))


@router.get("/model-types", summary="List the model types with their tasks and parameters")
def list_model_types() -> ModelTypeList:
    return ModelTypeList(items=model_types())
