"""For load balancers and Prometheus."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from evalserve_api.dependencies import CurrentService
from evalserve_api.problems import problems
from evalserve_db.database import DatabaseUnavailable
from evalserve_service import monitoring
from evalserve_service.schemas.base import Answer

router = APIRouter(tags=["Operations"])


class Health(Answer):
    status: Literal["ok"] = "ok"


@router.get("/healthz", summary="Is the process alive?", openapi_extra={"security": []})
async def check_health() -> Health:
    return Health()


@router.get("/readyz", summary="Can it store runs?", responses=problems(503), openapi_extra={"security": []})
def check_readiness(service: CurrentService) -> Health:
    service.database.check()
    return Health()


@router.get("/metrics", summary="Metrics for Prometheus", response_class=PlainTextResponse, responses=problems(401))
def get_prometheus_metrics(service: CurrentService) -> Response:
    try:
        for status, count in service.runs.queue_depth().items():
            monitoring.QUEUE_DEPTH.labels(status).set(count)
        monitoring.DATABASE_UP.set(1)
    except DatabaseUnavailable:
        monitoring.DATABASE_UP.set(0)
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
