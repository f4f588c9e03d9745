"""The FastAPI dependencies of the routes."""

from typing import Annotated

from fastapi import Depends, Path, Request

from evalserve_service.schemas.limits import Limits
from evalserve_service.service import Project, Service


async def current_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def limits_of(request: Request) -> Limits:
    limits: Limits = request.app.state.service.settings
    return limits


async def current_project(request: Request) -> Project:
    """That of the request's key. A request that has not passed `Keys` has none, and fails."""
    return (await current_service(request)).projects[request.scope["grant"].project]


CurrentService = Annotated[Service, Depends(current_service)]
CurrentProject = Annotated[Project, Depends(current_project)]
DatasetId = Annotated[
    str,
    Path(
        description="The id of an uploaded or built-in dataset",
        openapi_examples={"built in": {"value": "breast_cancer"}},
    ),
]
UploadId = Annotated[
    str,
    Path(description="The id that POST /v1/datasets returned", openapi_examples={"yours": {"value": "YOUR_DATASET"}}),
]
