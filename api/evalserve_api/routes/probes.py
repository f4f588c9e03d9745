"""Health checks and metrics, for load balancers and Prometheus."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from evalserve_api.dependencies import CurrentService
from evalserve_api.problems import problems
from evalserve_db.database import DatabaseUnavailable
from evalserve_service.schemas.base import Answer

router = APIRouter(tags=["Operations"])

_READY_WITHIN_SECONDS = 8


class Health(Answer):
    status: Literal["ok"] = "ok"


@router.get("/healthz", summary="Is the process alive?", openapi_extra={"security": []})
async def check_health() -> Health:
    return Health()


@router.get(
    "/readyz", summary="Is the service ready to store runs?", responses=problems(503), openapi_extra={"security": []}
)
async def check_readiness(service: CurrentService) -> Health:
    try:
        # A frozen server keeps its connections open, so only a deadline can tell.
        await asyncio.wait_for(asyncio.to_thread(service.database.check), _READY_WITHIN_SECONDS)
    except TimeoutError:
        raise DatabaseUnavailable("no answer in time") from None
    return Health()


@router.get("/metrics", summary="Metrics for Prometheus", response_class=PlainTextResponse, responses=problems(401))
def get_prometheus_metrics(request: Request, service: CurrentService) -> Response:
    project = request.scope["grant"].project if service.settings.projects else None
    return Response(generate_latest(service.prometheus_metrics(project)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
