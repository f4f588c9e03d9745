"""A run as the service returns it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from evalserve_client._reading import RunReading
from evalserve_client._text import Json
from evalserve_client.errors import EvalserveError, RunFailed


class Run(RunReading):
    """The run's JSON as a mapping, with shortcuts to the most used values."""

    def __init__(self, document: Json, fetch_report: Callable[[str], str] | None = None) -> None:
        self._answer, self._fetch_report = document, fetch_report
        self.id: str = document["id"]
        self.status: str = document["status"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self._answer,)  # without the connection

    @property
    def _document(self) -> Json:
        return self._answer

    def _html_report(self) -> str | None:
        with suppress(EvalserveError, RuntimeError):  # httpx raises the latter once the client is closed
            return self._fetch_report(self.id) if self._fetch_report and self.status == "succeeded" else None
        return None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def result(self) -> Json:
        if self.get("result") is not None:
            return super().result
        if self.ended and self.status != "succeeded":
            raise RunFailed(self)
        raise EvalserveError(
            f"This copy of run {self.id} has no result. Call Client.wait(run) to get the finished run."
        )
