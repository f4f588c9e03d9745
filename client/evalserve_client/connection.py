"""HTTP requests, which are retried when a retry cannot repeat their effect."""

import random
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from time import sleep
from typing import Any

import httpx

from evalserve_client._text import Json
from evalserve_client.errors import ApiError, Unreachable

_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_NOT_TAKEN = (429, 503)
_LOST_BY_A_PROXY = (502, 504)
_LONGEST_PAUSE_SECONDS = 60


class Connection:
    def __init__(self, http: httpx.Client, retries: int) -> None:
        self.http = http
        self.retries = retries

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request, with retries. Each request is either idempotent or has an Idempotency-Key."""
        may_be_done = False
        for attempt in count():
            is_last = attempt >= self.retries
            pause = min(0.25 * 2**attempt, 8) * random.uniform(0.75, 1.25)
            try:
                response = self.http.request(method, path, **options)
            except httpx.TransportError as error:
                may_be_done |= not isinstance(error, _NOT_SENT)
                if is_last or isinstance(error, httpx.UnsupportedProtocol):
                    address = self.http.base_url.copy_with(userinfo=b"")
                    raise Unreachable(f"No answer from evalserve at {address}: {error!r}") from error
            else:
                status = response.status_code
                if response.is_success or (method == "DELETE" and status == 404 and may_be_done):
                    break
                if is_last or status not in (*_NOT_TAKEN, *_LOST_BY_A_PROXY):
                    raise ApiError(_problem(response))
                may_be_done |= status in _LOST_BY_A_PROXY
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    pause = min(int(asked), _LONGEST_PAUSE_SECONDS) or pause
            sleep(pause)
        return response

    def get(self, path: str, **params: Any) -> httpx.Response:
        return self.send("GET", path, params={name: value for name, value in params.items() if value is not None})

    def items(self, path: str, **params: Any) -> Iterator[Json]:
        """All items of a list, page by page as they are asked for."""
        while True:
            page = self.get(path, **params).json()
            yield from page["items"]
            if not page.get("next"):
                return
            params["cursor"] = page["next"]


def _problem(response: httpx.Response) -> Json:
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        with suppress(ValueError):
            return {"status": response.status_code, "detail": response.reason_phrase, **response.json()}
    return {"status": response.status_code, "detail": f"{response.reason_phrase}: {response.text[:200]}"}
