"""The pages that need no data: their own files, and the API's description."""

from fastapi import Request, Response

from evalserve_api.middleware.keys import DOCS_ASSETS
from evalserve_api.pages.rendering import asset, page, router


@router.get("/assets/{name}")
def page_asset(name: str) -> Response:
    return asset(name)


@router.get("/docs")
def docs_page(request: Request) -> Response:
    return page(request, "docs.html", swagger=DOCS_ASSETS)
