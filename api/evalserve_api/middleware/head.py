"""HEAD wherever there is GET, which FastAPI does not give. Uptime checks use it."""

from starlette.types import ASGIApp, Receive, Scope, Send


class HeadAsGet:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A copy, so that the server still sees HEAD and leaves the body out.
        await self._app({**scope, "method": "GET"} if scope.get("method") == "HEAD" else scope, receive, send)
