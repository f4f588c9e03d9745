"""What a request may name: metrics and model types."""

from math import isfinite

from fastapi import APIRouter

from evalserve_service.metrics.registry import METRICS
from evalserve_service.models.catalogue import model_types
from evalserve_service.schemas.listings import MetricInfo, MetricList, ModelTypeList

router = APIRouter(prefix="/v1", tags=["Catalogue"])


@router.get("/metrics", summary="List the metrics with their aliases, ranges and definitions")
def list_metrics() -> MetricList:
    items = [
        MetricInfo(
            name=entry.name,
            aliases=list(entry.aliases),
            tasks=list(entry.tasks),
            needs=entry.needs,
            range=[bound if isfinite(bound) else None for bound in (entry.low, entry.high)],
            direction=entry.direction,
            definition=entry.definition,
        )
        for entry in METRICS.values()
    ]
    return MetricList(items=items)


@router.get("/model-types", summary="List the model types with their tasks and parameters")
def list_model_types() -> ModelTypeList:
    return ModelTypeList(items=model_types())
