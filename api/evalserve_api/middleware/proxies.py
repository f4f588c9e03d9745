"""Serving behind a reverse proxy: under a sub-path, and at the address that the caller used."""

import ipaddress

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from evalserve_api.addresses import address_of
from evalserve_service.settings import Settings


def own_path(scope: Scope) -> str:
    """The request's path below the root path."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def public_path(request: Request, path: str) -> str:
    """One of the service's paths as a caller must write it."""
    return f"{request.scope.get('root_path', '')}{path}"


def is_from_own_page(headers: Headers) -> bool:
    """The service's own origin is known by the host alone, as a proxy may have ended TLS."""
    host = headers.get("host", "localhost").lower()
    return headers.get("origin", "").lower() in (f"http://{host}", f"https://{host}")


def is_visit(request: Request) -> bool:
    """Some programs ask for HTML too, so on the API's paths only a browser's own header counts."""
    is_of_api = own_path(request.scope).startswith(("/v1/", "/metrics"))
    wants_html = "text/html" in request.headers.get("accept", "")
    return request.headers.get("sec-fetch-mode") == "navigate" or (wants_html and not is_of_api)


class Proxies:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._root = settings.root_path
        self._trusted = [
            ipaddress.ip_network(network)
            for proxy in settings.trusted_proxies
            for network in (("0.0.0.0/0", "::/0") if proxy == "*" else (proxy,))
        ]
        self._forwarded: ASGIApp = ProxyHeadersMiddleware(app, settings.trusted_proxies)  # type: ignore[arg-type,assignment]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope["root_path"] = root = self._root or scope.get("root_path", "")
        # Some proxies pass the sub-path on and some strip it. ASGI wants it in `path`.
        if not f"{scope['path']}/".startswith(f"{root}/"):
            scope["path"] = root + scope["path"]
        peer = self._trusted and scope["client"] and address_of(scope["client"][0])
        if not (peer and any(peer in network for network in self._trusted)):
            return await self._app(scope, receive, send)
        if host := Headers(scope=scope).get("x-forwarded-host", "").partition(",")[0].strip():
            # The first Host is the one that counts. The other stays, as `OtherSites` must check both.
            scope["headers"] = [(b"host", host.encode("latin-1")), *scope["headers"]]
        return await self._forwarded(scope, receive, send)
