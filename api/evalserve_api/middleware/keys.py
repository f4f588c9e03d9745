"""API keys and read keys, each of one project."""

import base64
import hashlib
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from evalserve_api.middleware.proxies import own_path
from evalserve_api.problems import problem_response
from evalserve_db.tables import DEFAULT_PROJECT
from evalserve_service.settings import Settings

DOCS_ASSETS = "/docs/assets"
PROBES = ("/healthz", "/readyz")
_OPEN = (*PROBES, "/docs", "/openapi.json")


def _key_given(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


class _Grant(NamedTuple):
    project: str
    may_write: bool


def _digest(key: bytes) -> bytes:
    """Keys are looked up by this, so that the time of a look-up tells nothing of them."""
    return hashlib.sha256(key).digest()


class Keys:
    """Refuses a request, or notes its project in its scope."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._without_key = None if settings.has_keys else _Grant(DEFAULT_PROJECT, may_write=True)
        self._grants = {
            _digest(key.get_secret_value().encode()): _Grant(project, may_write)
            for project, access in settings.access.items()
            for may_write, keys in ((False, access.read_keys), (True, access.keys))
            for key in keys
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if (
            scope["type"] == "http"
            and (path := own_path(scope)) not in _OPEN
            and not path.startswith(f"{DOCS_ASSETS}/")
        ):
            refusal = self._check_key(scope)
        await (refusal or self._app)(scope, receive, send)

    def _check_key(self, scope: Scope) -> Response | None:
        grant = self._without_key or self._grants.get(_digest(_key_given(Headers(scope=scope))))
        if grant is None:
            detail = "Send a valid key as Authorization: Bearer KEY or, in a browser, as the password."
            refusal = problem_response(401, "unauthorized", detail)
            for scheme in ("Basic", "Bearer"):
                refusal.headers.append("WWW-Authenticate", f'{scheme} realm="evalserve"')
            return refusal
        if not (grant.may_write or scope["method"] == "GET"):
            return problem_response(403, "read_only_key", "This key may only GET. Use a key that may write.")
        scope["project"] = grant.project
        return None
