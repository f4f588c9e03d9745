"""API keys and read keys."""

import base64
import hashlib
import hmac
from collections.abc import Iterable

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from evalserve_api.problems import problem_response
from evalserve_service.settings import Settings

DOCS_ASSETS = "/docs/assets"
PROBES = ("/healthz", "/readyz")
_OPEN = (*PROBES, "/docs", "/openapi.json")


def _digests(keys: Iterable[SecretStr]) -> list[bytes]:
    return [hashlib.sha256(key.get_secret_value().encode()).digest() for key in keys]


def _is_among(key: bytes, digests: list[bytes]) -> bool:
    """Takes the same time whichever key matches, and however long the keys are."""
    digest = hashlib.sha256(key).digest()
    return sum(hmac.compare_digest(digest, known) for known in digests) > 0


def _key_given(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


class Keys:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._api_keys = _digests(settings.api_keys)
        self._read_keys = _digests(settings.read_keys)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and scope["path"] not in _OPEN and not scope["path"].startswith(f"{DOCS_ASSETS}/"):
            refusal = self._check_key(scope, Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send)

    def _check_key(self, scope: Scope, headers: Headers) -> Response | None:
        key = _key_given(headers)
        may_write, may_read = _is_among(key, self._api_keys), _is_among(key, self._read_keys)
        if may_write or (may_read and scope["method"] == "GET"):
            return None
        if may_read:
            return problem_response(403, "read_only_key", "This key may only GET. Use one of EVALSERVE_API_KEYS.")
        detail = "Send a valid key as Authorization: Bearer KEY or, in a browser, as the password."
        refusal = problem_response(401, "unauthorized", detail)
        for scheme in ("Basic", "Bearer"):
            refusal.headers.append("WWW-Authenticate", f'{scheme} realm="evalserve"')
        return refusal
