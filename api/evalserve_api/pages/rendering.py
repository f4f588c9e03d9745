"""Templates and the files that they refer to."""

import hashlib
import json
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse

from evalserve_api.middleware.proxies import is_visit, public_path
from evalserve_service.plots.rendering import vega_bundle
from evalserve_service.report.html import FOLDER, STYLE, TEMPLATES
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.errors import NotFound, ServiceError, quoted
from evalserve_service.schemas.parsing import Model, checked

_HERE = Path(__file__).parent
ASSETS = {path.name: path.read_bytes() for path in sorted((_HERE / "assets").iterdir())} | {"pages.css": STYLE.encode()}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml", ".csv": "text/csv"}
_FINGERPRINT = hashlib.sha256(b"".join([*ASSETS.values(), version("vl-convert-python").encode()])).hexdigest()[:12]

_PAGE_HEADERS = {
    # Vega writes style elements of its own, and Swagger UI's icons are data.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}

_TEMPLATES = TEMPLATES.overlay(loader=jinja2.FileSystemLoader([_HERE / "templates", FOLDER]))
_TEMPLATES.globals["read_options"] = ReadOptions.model_json_schema()["properties"]
_TEMPLATES.globals["now"] = lambda: datetime.now(UTC)
_TEMPLATES.globals["asset"] = lambda name: f"/assets/{name}?v={_FINGERPRINT}"


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    grant, has_keys = request.scope.get("grant"), request.app.state.grants.without_key is None
    text = _TEMPLATES.get_template(template).render(
        root=public_path(request, ""),
        grant=grant if has_keys else None,
        may_write=grant is None or grant.may_write,
        **context,
    )
    return HTMLResponse(text, status, _PAGE_HEADERS)


def asset(name: str) -> Response:
    content = vega_bundle() if name == "vega.js" else ASSETS.get(name)
    if content is None:
        raise NotFound(f"There is no file {quoted(name)}.")
    headers = {"Cache-Control": "private, max-age=31536000, immutable"}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])


def _as_page(request: Request, refusal: Response) -> Response:
    return page(request, "problem.html", refusal.status_code, **json.loads(bytes(refusal.body)))


def explain_to_browsers(app: FastAPI) -> None:
    """Shows a refusal as a page, with the status and the words that the API would give. A script gets JSON."""
    as_problem: Any = app.exception_handlers[ServiceError]

    async def explain(request: Request, error: Exception) -> Response:
        refusal: Response = await as_problem(request, error)
        endpoint = getattr(request.scope.get("endpoint"), "__module__", "")
        is_page = request.method == "GET" and endpoint.startswith(__package__)
        return _as_page(request, refusal) if is_page or is_visit(request) else refusal

    for kind in [kind for kind, handler in app.exception_handlers.items() if handler is as_problem]:
        app.add_exception_handler(kind, explain)


router = APIRouter(include_in_schema=False)


def from_form(model: type[Model], request: Request, **more: Any) -> Model:
    """A form sends its empty fields too, and those that are for the page alone."""
    given = {name: value for name, value in request.query_params.items() if value and name in model.model_fields}
    return checked(lambda: model.model_validate(given | more))
