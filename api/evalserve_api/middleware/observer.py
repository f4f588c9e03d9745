"""The span of one request: its id, its log line, its metrics, and the answer to a fault that nothing else handled."""

import re
import secrets
import time
from http import HTTPMethod

from polars.exceptions import PanicException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evalserve_api.problems import problem_response
from evalserve_db.ids import ID_PATTERN
from evalserve_service.runs import monitoring

_REQUEST_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_ID = re.compile(ID_PATTERN)


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        began = time.perf_counter()
        answer: Message = {}

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *added]
                answer.update(message)
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except (Exception, PanicException) as error:
            monitoring.log_fault("request_fault", error, request_id=request_id)
            if not answer:
                detail = f"The service met a fault of its own. Its log has the place, under request {request_id}."
                await problem_response(500, "internal_error", detail)(scope, receive, send_with_id)
        finally:
            _record(scope, answer, request_id, time.perf_counter() - began)


def _record(scope: Scope, answer: Message, request_id: str, seconds: float) -> None:
    # Only the route's template is recorded: a path or a query may hold a caller's text.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    status = answer.get("status", 0)
    own = [monitoring.counts_of(grant.project)] if (grant := scope.get("grant")) else []
    for counts in (monitoring.OVERALL, *own):
        counts.requests.labels(method, route, status).inc()
        counts.request_seconds.labels(method, route).observe(seconds)
    ids = dict(scope.get("path_params", {}))
    if made := re.fullmatch(r".*/v1/(run|dataset)s/(.*)", Headers(raw=answer.get("headers", [])).get("location", "")):
        ids[f"{made[1]}_id"] = made[2]
    ids = {name: value for name, value in ids.items() if _ID.fullmatch(value)}
    monitoring.log(
        "request", request_id=request_id, method=method, route=route, status=status, seconds=round(seconds, 4), **ids
    )
