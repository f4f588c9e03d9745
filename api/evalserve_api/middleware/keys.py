"""Lets a request in by its key or, from a browser, by its session."""

import base64
from urllib.parse import quote, unquote, urlencode

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evalserve_api.grants import Grant, Grants
from evalserve_api.middleware.proxies import is_from_own_page, is_visit, own_path, public_path
from evalserve_api.problems import problem_response, unavailable
from evalserve_api.sessions import grant_of_session
from evalserve_db.database import DatabaseUnavailable

DOCS_ASSETS = "/docs/assets"
PROBES = ("/healthz", "/readyz")
_OPEN = (*PROBES, "/docs", "/docs/", "/openapi.json", "/sign-in", "/sign-out")
_OPEN_FOLDERS = (f"{DOCS_ASSETS}/", "/assets/")
_PROJECT_OF_PAGE = "x-evalserve-project"


def _key_given(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def _unauthorized(request: Request) -> Response:
    headers, path = request.headers, own_path(request.scope)
    if is_visit(request) and request.method == "GET":
        wanted = f"{quote(path)}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
        return RedirectResponse(public_path(request, f"/sign-in?{urlencode({'next': wanted})}"), 303)
    refusal = problem_response(401, "unauthorized", "Send a valid key as Authorization: Bearer KEY, or sign in.")
    # Offered Basic, a browser would put up a prompt of its own, from which there is no signing out.
    is_from_script = "x-requested-with" in headers or "sec-fetch-site" in headers
    for scheme in ("Bearer",) if is_from_script else ("Basic", "Bearer"):
        refusal.headers.append("WWW-Authenticate", f'{scheme} realm="evalserve"')
    return refusal


async def _by_session(request: Request) -> Grant | Response:
    if (grant := await grant_of_session(request)) is None:
        return _unauthorized(request)
    # A browser sends the cookie unasked, also for pages on other ports and for those that CORS allows.
    if request.method != "GET" and not is_from_own_page(request.headers):
        return problem_response(403, "origin_not_allowed", "A session counts only on this service's pages.")
    if unquote(request.headers.get(_PROJECT_OF_PAGE, "")) not in ("", grant.project):
        detail = "This browser has signed in to another project since this page was opened. Reload the page."
        return problem_response(409, "project_changed", detail)
    return grant


class Keys:
    """Refuses a request, or notes its grant in its scope. No cache may keep what took a key."""

    def __init__(self, app: ASGIApp, grants: Grants) -> None:
        self._app, self._grants = app, grants

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (path := own_path(scope)) in _OPEN or path.startswith(_OPEN_FOLDERS):
            return await self._app(scope, receive, send)
        if isinstance(found := self._grants.without_key or await self._check(Request(scope)), Response):
            return await found(scope, receive, send)

        async def send_unstored(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "no-store"
            await send(message)

        scope["grant"] = found
        return await self._app(scope, receive, send if self._grants.without_key else send_unstored)

    async def _check(self, request: Request) -> Grant | Response:
        try:
            if "authorization" in request.headers:
                found = self._grants.of_key(_key_given(request.headers)) or _unauthorized(request)
            else:
                found = await _by_session(request)
        except DatabaseUnavailable as error:
            return unavailable(error)
        if isinstance(found, Grant) and not (found.may_write or request.method == "GET"):
            return problem_response(403, "read_only_key", "This key may only GET. Use a key that may write.")
        return found
