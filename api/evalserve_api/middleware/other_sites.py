"""Keeps another site's page from posting to the service, or reading from it, through a visitor's browser."""

import re

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from evalserve_api.addresses import address_of, is_loopback
from evalserve_api.middleware.keys import PROBES
from evalserve_api.middleware.proxies import is_from_own_page, own_path
from evalserve_api.problems import problem_response
from evalserve_service.schemas.errors import quoted
from evalserve_service.settings import Settings


class OtherSites:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and own_path(scope) not in PROBES:
            headers = Headers(scope=scope)
            hosts = [host.lower() for host in headers.getlist("host")] or ["localhost"]
            refusal = self._check_origin(headers)
            for host in hosts:
                refusal = refusal or self._check_host(host)
        await (refusal or self._app)(scope, receive, send)

    def _check_origin(self, headers: Headers) -> Response | None:
        origin, allowed = headers.get("origin", "").lower(), self._settings.cors_origins
        if not origin or is_from_own_page(headers) or origin in allowed or "*" in allowed:
            return None
        detail = f"Pages from {quoted(origin)} may not call this service. Add it to EVALSERVE_CORS_ORIGINS."
        return problem_response(403, "origin_not_allowed", detail)

    def _check_host(self, host: str) -> Response | None:
        """Another site can point its own name at this machine (DNS rebinding), but cannot own an address."""
        name = re.sub(r":[0-9]*$", "", host).strip("[]")
        if self._settings.has_keys or name in ("localhost", *self._settings.allowed_hosts):
            return None
        # A port that was published more widely than the service was told shows in the address that callers use.
        if address_of(name) and (is_loopback(name) or self._settings.allow_no_keys or not self._settings.published_on):
            return None
        detail = f"A service without keys does not answer to {quoted(name)}. Add it to EVALSERVE_ALLOWED_HOSTS."
        return problem_response(403, "host_not_allowed", detail)
