"""The pages that need no data: their own files, and the API's description."""

from contextlib import suppress

from fastapi import Request, Response

from evalserve_api.middleware.keys import DOCS_ASSETS
from evalserve_api.pages.rendering import asset, page, router
from evalserve_api.sessions import grant_of_session
from evalserve_db.database import DatabaseUnavailable


@router.get("/assets/{name}")
def page_asset(name: str) -> Response:
    return asset(name)


@router.get("/docs")
async def docs_page(request: Request) -> Response:
    with suppress(DatabaseUnavailable):
        request.scope["grant"] = await grant_of_session(request)
    return page(request, "docs.html", swagger=DOCS_ASSETS, has_keys=request.app.state.grants.without_key is None)
