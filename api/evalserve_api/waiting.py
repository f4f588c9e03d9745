"""`Prefer: wait=SECONDS` (RFC 7240): hold an answer until the run ends."""

import asyncio
import re
from contextlib import suppress

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from evalserve_api.dependencies import current_service
from evalserve_db.database import DatabaseUnavailable
from evalserve_service.runs.store.runs import RunDocument
from evalserve_service.schemas.errors import Busy
from evalserve_service.service import Project
from evalserve_service.tables.large_requests import settle

_MOST_SECONDS = 300
_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]*)?)', re.IGNORECASE)
# A signal wakes the waiter at once. Looking again covers a run that another process ends on SQLite.
_LOOK_AGAIN_SECONDS = 0.25


def _seconds_preferred(request: Request) -> float:
    found = _WAIT.search(",".join(request.headers.getlist("prefer")))
    return min(float(found[1]), _MOST_SECONDS) if found else 0


async def as_preferred(request: Request, project: Project, run: RunDocument) -> RunDocument:
    """The run once it has ended, or as it stands when the wait is over or the service stops."""
    if run.ended or not (seconds := _seconds_preferred(request)):
        return run
    settle()
    service = await current_service(request)
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    deadline = loop.time() + seconds
    with service.signals.listening(run.id, lambda: loop.call_soon_threadsafe(news.set)):
        while True:
            news.clear()
            # The run is accepted, so neither an outage nor a crowd may turn the answer into an error.
            with suppress(DatabaseUnavailable, Busy):
                run = await run_in_threadpool(project.runs.get, run.id)
            left = deadline - loop.time()
            if run.ended or left <= 0 or service.stopping.is_set() or await request.is_disconnected():
                return run
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), min(left, _LOOK_AGAIN_SECONDS))
