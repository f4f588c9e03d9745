"""Templates and the files that they refer to."""

import hashlib
import json
from collections.abc import Callable, Coroutine
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from evalserve_api.middleware.proxies import public_path
from evalserve_db.database import DatabaseUnavailable
from evalserve_service.plots.rendering import vega_bundle
from evalserve_service.report.html import FOLDER, STYLE, TEMPLATES
from evalserve_service.schemas.errors import NotFound, ServiceError, quoted
from evalserve_service.schemas.parsing import Model, checked

_HERE = Path(__file__).parent
ASSETS = {path.name: path.read_bytes() for path in sorted((_HERE / "assets").iterdir())} | {"pages.css": STYLE.encode()}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FINGERPRINT = hashlib.sha256(b"".join([*ASSETS.values(), version("vl-convert-python").encode()])).hexdigest()[:12]

_PAGE_HEADERS = {
    # Vega writes style elements of its own, and Swagger UI's icons are data.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}

_TEMPLATES = TEMPLATES.overlay(loader=jinja2.FileSystemLoader([_HERE / "templates", FOLDER]))
_TEMPLATES.globals["asset"] = lambda name: f"/assets/{name}?v={_FINGERPRINT}"


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    grant, has_keys = request.scope.get("grant"), request.app.state.grants.without_key is None
    text = _TEMPLATES.get_template(template).render(
        root=public_path(request, ""), grant=grant if has_keys else None, **context
    )
    return HTMLResponse(text, status, _PAGE_HEADERS)


def asset(name: str) -> Response:
    content = vega_bundle() if name == "vega.js" else ASSETS.get(name)
    if content is None:
        raise NotFound(f"There is no file {quoted(name)}.")
    headers = {"Cache-Control": "private, max-age=31536000, immutable"}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])


class PageRoute(APIRoute):
    """Shows a refusal as a page, with the status and the words that the API would give. A script's POST gets JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer = super().get_route_handler()

        async def answer_or_explain(request: Request) -> Response:
            try:
                return await answer(request)
            except (ServiceError, RequestValidationError, DatabaseUnavailable) as error:
                refusal: Response = await request.app.exception_handlers[ServiceError](request, error)
                if request.method != "GET":
                    return refusal
                return page(request, "problem.html", refusal.status_code, **json.loads(bytes(refusal.body)))

        return answer_or_explain


router = APIRouter(include_in_schema=False, route_class=PageRoute)


def from_form(model: type[Model], request: Request, **more: Any) -> Model:
    """A form sends its empty fields too, and those that are for the page alone."""
    given = {name: value for name, value in request.query_params.items() if value and name in model.model_fields}
    return checked(lambda: model.model_validate(given | more))
