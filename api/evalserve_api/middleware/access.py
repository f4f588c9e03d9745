"""Who may call: keys, and the checks that keep another site's page from using a visitor's browser."""

import base64
import hashlib
import hmac
import re
from collections.abc import Iterable

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from evalserve_api.addresses import address_of
from evalserve_api.problems import problem_response
from evalserve_service.errors import quoted
from evalserve_service.settings import Settings

DOCS_ASSETS = "/docs/assets"
_PROBES = ("/healthz", "/readyz")
_DOCS = ("/docs", "/openapi.json")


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


class Access:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._api_keys = _digests(settings.api_keys)
        self._read_keys = _digests(settings.read_keys)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and scope["path"] not in _PROBES:
            headers = Headers(scope=scope)
            refusal = self._check_origin(headers) or (
                self._check_key(scope, headers) if self._settings.has_keys else self._check_host(headers)
            )
        await (refusal or self._app)(scope, receive, send)

    def _check_origin(self, headers: Headers) -> Response | None:
        origin, allowed = headers.get("origin", "").lower(), self._settings.cors_origins
        if not origin or origin in allowed or "*" in allowed:
            return None
        # The scheme is left out, as a proxy may have ended TLS.
        if origin.partition("://")[2] == headers.get("host", "").lower() != "":
            return None
        detail = f"Pages from {quoted(origin)} may not call this service. Add it to EVALSERVE_CORS_ORIGINS."
        return problem_response(403, "origin_not_allowed", detail)

    def _check_host(self, headers: Headers) -> Response | None:
        """Another site can point its own name at this machine (DNS rebinding), but cannot own an address."""
        host = re.sub(r":[0-9]*$", "", headers.get("host", "localhost").lower()).strip("[]")
        if host == "localhost" or host in self._settings.allowed_hosts or address_of(host):
            return None
        detail = f"A service without keys does not answer to {quoted(host)}. Add it to EVALSERVE_ALLOWED_HOSTS."
        return problem_response(403, "host_not_allowed", detail)

    def _check_key(self, scope: Scope, headers: Headers) -> Response | None:
        if scope["path"] in _DOCS or scope["path"].startswith(f"{DOCS_ASSETS}/"):
            return None
        key = _key_given(headers)
        may_write, may_read = _is_among(key, self._api_keys), _is_among(key, self._read_keys)
        if may_write or (may_read and scope["method"] in ("GET", "HEAD")):
            return None
        if may_read:
            return problem_response(403, "read_only_key", "This key may only GET. Use one of EVALSERVE_API_KEYS.")
        detail = "Send a valid key as Authorization: Bearer KEY or, in a browser, as the password."
        refusal = problem_response(401, "unauthorized", detail)
        for scheme in ("Basic", "Bearer"):
            refusal.headers.append("WWW-Authenticate", f'{scheme} realm="evalserve"')
        return refusal
