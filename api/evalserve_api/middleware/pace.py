"""Keeps a caller who sends or reads slowly from holding memory that others need."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from math import inf
from typing import TypeVar

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evalserve_api.problems import Refusal
from evalserve_service.tables.large_requests import Account, Places, accounting

Value = TypeVar("Value")

_STALL_SECONDS = 60
# A caller is slow once it is this far behind this rate. It is cut off only if another request needs its place.
_SLACK_SECONDS = 2
_BYTES_PER_SECOND = 2**20
_PIECE_BYTES = 2**20


class _TooSlow(Exception):
    pass


class _Transfer:
    def __init__(self, account: Account, receive: Receive, send: Send) -> None:
        self._account, self._receive, self._send = account, receive, send
        self._slack: float = _SLACK_SECONDS
        self._has_body = True
        self._deadline: asyncio.Timeout | None = None
        loop = asyncio.get_running_loop()
        account.cut_off = lambda: loop.call_soon_threadsafe(self._cut_off)
        self._is_cut_off = False

    def _cut_off(self) -> None:
        if self._deadline is None:
            self._is_cut_off = True  # at its next wait
        elif not self._deadline.expired():
            self._deadline.reschedule(0)

    async def _wait(self, for_caller: Awaitable[Value]) -> Value:
        self._account.slow_from = slow_from = time.monotonic() + self._slack
        try:
            async with asyncio.timeout(0 if self._is_cut_off else _STALL_SECONDS) as self._deadline:
                return await for_caller
        except TimeoutError:
            raise _TooSlow from None
        finally:
            self._account.slow_from, self._deadline = inf, None
            self._slack = max(slow_from - time.monotonic(), 0)

    def _earn(self, n_bytes: int) -> None:
        self._slack = min(self._slack + n_bytes / _BYTES_PER_SECOND, _SLACK_SECONDS)

    async def receive(self) -> Message:
        if not self._has_body:
            return await self._receive()
        try:
            message = await self._wait(self._receive())
        except _TooSlow:
            detail = (
                f"The body stopped for {_STALL_SECONDS} s, or came slowly while others were waiting. Send it again."
            )
            raise Refusal(408, "body_stalled", detail) from None
        self._has_body = message.get("more_body", False)
        self._earn(len(message.get("body", b"")))
        return message

    async def send(self, message: Message) -> None:
        self._account.is_answering, self._has_body = True, False
        if not (body := message.get("body")):
            return await self._send(message)
        # The server would take a body of any size into its buffer, and the request would seem to be over.
        for start in range(0, len(body), _PIECE_BYTES):
            piece, is_last = body[start : start + _PIECE_BYTES], start + _PIECE_BYTES >= len(body)
            more = message.get("more_body", False) or not is_last
            await self._wait(self._send({**message, "body": piece, "more_body": more}))
            self._earn(len(piece))
        return None


class Pace:
    def __init__(self, app: ASGIApp, max_large_requests: int) -> None:
        self._app = app
        self._places = Places(max_large_requests)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # The server closes the connection of an answer that is left unfinished.
        with accounting(self._places) as account, suppress(_TooSlow):
            transfer = _Transfer(account, receive, send)
            await self._app(scope, transfer.receive, transfer.send)
        return None
