"""A session stands for a key in a browser. Starlette keeps its token in a cookie, and the database says if it is open.

The database holds only a hash of the token with the key. So a session ends with its key, and a backup opens none.
"""

import hashlib
import secrets

from fastapi.concurrency import run_in_threadpool
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from evalserve_api.grants import Grant, Grants, key_digest
from evalserve_api.middleware.proxies import own_path, public_path
from evalserve_api.problems import unavailable
from evalserve_db.database import DatabaseUnavailable
from evalserve_db.sessions import Sessions
from evalserve_service.service import Service

COOKIE = "evalserve_session"
SECONDS = 12 * 3600


def _digest(token: str, key_digest: bytes) -> str:
    return hashlib.sha256(token.encode() + key_digest).hexdigest()


def _held(request: Request) -> tuple[Sessions, dict[str, Grant]]:
    """Also what the request's token would be stored as under each key."""
    grants: Grants = request.app.state.grants
    token = request.scope.get("session", {}).get("token")
    by_digest = {_digest(token, each): grant for each, grant in grants.by_digest.items()} if token else {}
    return Sessions(request.app.state.service.database), by_digest


async def grant_of_session(request: Request) -> Grant | None:
    sessions, by_digest = _held(request)
    digest = await run_in_threadpool(sessions.open_among, list(by_digest)) if by_digest else None
    return by_digest[digest] if digest else None


async def end_session(request: Request) -> None:
    sessions, by_digest = _held(request)
    if by_digest:
        await run_in_threadpool(sessions.end, list(by_digest))
        request.session.clear()


async def begin_session(request: Request, key: bytes) -> None:
    await end_session(request)
    token = secrets.token_urlsafe()
    await run_in_threadpool(_held(request)[0].begin, _digest(token, key_digest(key)), SECONDS)
    request.session["token"] = token


class SessionCookie:
    """Starlette's middleware, with the database's secret and the address that the browser used."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._sessions, self._secret = app, Sessions(service.database), ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (COOKIE in (request := Request(scope)).cookies or own_path(scope) == "/sign-in"):
            try:
                self._secret = self._secret or await run_in_threadpool(self._sessions.secret)
                is_secure = request.headers.get("origin", "").startswith("https:")  # a proxy may have ended TLS
                app = SessionMiddleware(app, self._secret, COOKIE, SECONDS, public_path(request, "/"), "lax", is_secure)
            except DatabaseUnavailable as error:
                app = unavailable(error)
        await app(scope, receive, send)
