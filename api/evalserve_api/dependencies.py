"""What routes are handed."""

from typing import Annotated

from fastapi import Depends, Path, Request

from evalserve_service.service import Service


async def current_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(current_service)]
DatasetId = Annotated[str, Path(description="Of an uploaded or a built-in dataset", examples=["breast_cancer"])]
