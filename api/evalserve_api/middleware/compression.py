"""gzip for callers that accept it."""

from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES, GZipMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from evalserve_api.addresses import is_loopback
from evalserve_api.answers import PARQUET


class Compression:
    def __init__(self, app: ASGIApp) -> None:
        self._plain = app
        packed = (*DEFAULT_EXCLUDED_CONTENT_TYPES, PARQUET)
        self._gzipped = GZipMiddleware(app, minimum_size=1000, compresslevel=1, exclude_content_types=packed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Packing a small evaluation's answer takes a fair share of the whole call, and on loopback saves nothing.
        is_local_post = scope.get("method") == "POST" and scope["client"] and is_loopback(scope["client"][0])
        await (self._plain if is_local_post else self._gzipped)(scope, receive, send)
