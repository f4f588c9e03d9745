"""Every error as a problem document (RFC 9457), the framework's included."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match

from evalserve_db.database import DatabaseUnavailable
from evalserve_service.runs import monitoring
from evalserve_service.schemas import errors
from evalserve_service.schemas.base import FieldError, Problem
from evalserve_service.schemas.faults import MOST_FAULTS, refusal_of
from evalserve_service.schemas.parsing import MalformedJson

PROBLEM_JSON = "application/problem+json"
_MOST_BYTES = 8000
_RETRY_AFTER = {"Retry-After": "2"}

_STATUSES: dict[type, int] = {
    MalformedJson: 400,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Changed: 412,
    errors.TooLarge: 413,
    errors.InvalidRequest: 422,
    errors.Busy: 429,
}
_MEANINGS = {
    400: "The body cannot be parsed",
    401: "An API key is required",
    403: "The API key is read-only, or the origin or host is not allowed",
    404: "The resource does not exist",
    408: "The request body did not arrive in time",
    409: "The resource's current state does not allow this request",
    412: "The resource has changed since the `ETag` in If-Match was issued",
    413: "The body is too large, as sent or after decompression",
    415: "The body's content encoding is not supported",
    422: "The request is invalid; `errors` names the field",
    429: "The service is busy; see Retry-After",
    503: "The database is down or full; see Retry-After",
}


class Refusal(HTTPException):
    """An error of HTTP itself, which the service layer knows nothing of."""

    def __init__(self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, detail, headers)
        self.code = code


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses` for these errors."""
    content = {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def _clipped(text: str, most: int) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= most else text[: most - 3] + "..."


def problem_response(
    status: int,
    code: str,
    detail: str,
    fields: Sequence[tuple[str, str]] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    most = 2000
    while True:
        problem = Problem.of(status, code, _clipped(detail, most))
        problem.errors = [
            FieldError(pointer=_clipped(at, most), detail=_clipped(what, most)) for at, what in fields[:MOST_FAULTS]
        ]
        if len(body := problem.model_dump_json().encode()) <= _MOST_BYTES:
            return Response(body, status, headers, PROBLEM_JSON)
        most //= 2


def _allowed_methods(request: Request) -> str:
    """The framework would name only those of the first route with this path."""
    return ", ".join(
        "GET, HEAD" if method == "GET" else method
        for method in ("GET", "POST", "PATCH", "DELETE")
        if any(route.matches({**request.scope, "method": method})[0] == Match.FULL for route in request.app.routes)
    )


async def _response_to(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # Each place begins with where the field was: query, header or path.
        faults = error.errors()
        error = refusal_of([{**fault, "loc": tuple(fault["loc"][1:])} for fault in faults], where=faults[0]["loc"][0])
    if isinstance(error, errors.ServiceError):
        status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 422)
        return problem_response(status, error.code, error.detail, error.fields, _RETRY_AFTER if status == 429 else None)
    if isinstance(error, Refusal):
        return problem_response(error.status_code, error.code, error.detail, headers=error.headers)
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        headers = {"Allow": _allowed_methods(request)} if error.status_code == 405 else error.headers
        return problem_response(error.status_code, code, f"{error.detail}. /docs lists the routes.", (), headers)
    return unavailable(error)


def unavailable(error: Exception) -> Response:
    monitoring.log("database_unavailable", logging.WARNING, cause=str(error))
    detail = "The database is down, busy or out of space. Try again shortly."
    return problem_response(503, "database_unavailable", detail, headers=_RETRY_AFTER)


def install(app: FastAPI) -> None:
    for kind in (errors.ServiceError, RequestValidationError, HTTPException, DatabaseUnavailable):
        app.add_exception_handler(kind, _response_to)
