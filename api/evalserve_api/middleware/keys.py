"""Lets a request in by its key or, from a browser, by its session."""

import base64
from urllib.parse import quote, urlencode

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from evalserve_api.grants import SESSION_COOKIE, Grants
from evalserve_api.middleware.proxies import is_from_own_page, own_path, public_path
from evalserve_api.problems import problem_response

DOCS_ASSETS = "/docs/assets"
PROBES = ("/healthz", "/readyz")
_OPEN = (*PROBES, "/docs", "/docs/", "/openapi.json", "/sign-in", "/sign-out")
_OPEN_FOLDERS = (f"{DOCS_ASSETS}/", "/assets/")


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
    # Some programs ask for HTML too, so on the API's paths only a browser's own header counts.
    is_visit = headers.get("sec-fetch-mode") == "navigate" or (
        "text/html" in headers.get("accept", "") and not path.startswith(("/v1/", "/metrics"))
    )
    if is_visit and request.method == "GET":
        wanted = f"{quote(path)}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
        return RedirectResponse(public_path(request, f"/sign-in?{urlencode({'next': wanted})}"), 303)
    refusal = problem_response(401, "unauthorized", "Send a valid key as Authorization: Bearer KEY, or sign in.")
    # Offered Basic, a browser would put up a prompt of its own, from which there is no signing out.
    is_from_script = "x-requested-with" in headers or "sec-fetch-site" in headers
    for scheme in ("Bearer",) if is_from_script else ("Basic", "Bearer"):
        refusal.headers.append("WWW-Authenticate", f'{scheme} realm="evalserve"')
    return refusal


class Keys:
    """Refuses a request, or notes its grant in its scope."""

    def __init__(self, app: ASGIApp, grants: Grants) -> None:
        self._app, self._grants = app, grants

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and (path := own_path(scope)) not in _OPEN and not path.startswith(_OPEN_FOLDERS):
            refusal = self._check(Request(scope))
        await (refusal or self._app)(scope, receive, send)

    def _check(self, request: Request) -> Response | None:
        grant, only_reads = self._grants.without_key, request.method == "GET"
        if grant is None and "authorization" in request.headers:
            grant = self._grants.of_key(_key_given(request.headers))
        elif grant is None:
            grant = self._grants.of_session(request.cookies.get(SESSION_COOKIE, ""))
            # A browser sends the cookie unasked, also for pages on other ports and for those that CORS allows.
            if grant and not (only_reads or is_from_own_page(request.headers)):
                return problem_response(403, "origin_not_allowed", "A session counts only on this service's pages.")
        if grant is None:
            return _unauthorized(request)
        if not (grant.may_write or only_reads):
            return problem_response(403, "read_only_key", "This key may only GET. Use a key that may write.")
        request.scope["grant"] = grant
        return None
