"""Prometheus metrics and log lines. Both hold ids and counts, never a caller's data."""

import json
import logging
import traceback
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300, 1800, 7200)


class Counts:
    """Prometheus metrics, of the whole process or of one project."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.registry = registry
        counter = partial(Counter, registry=registry)
        histogram = partial(Histogram, buckets=_SECONDS, registry=registry)
        self.requests = counter("evalserve_http_requests", "Requests answered", ["method", "route", "status"])
        self.request_seconds = histogram("evalserve_http_request_seconds", "Time to answer", ["method", "route"])
        self.run_seconds = histogram("evalserve_run_seconds", "From a run's start to its end", ["kind", "status"])


OVERALL = Counts(REGISTRY)


@cache
def counts_of(project: str) -> Counts:
    return Counts(CollectorRegistry())


class QueueDepth(Collector):
    """Asks the database at each scrape. `depth` gives None if that is down."""

    def __init__(self, depth: Callable[[], Mapping[str, int] | None]) -> None:
        self._depth = depth

    def collect(self) -> Iterator[Metric]:
        unfinished = GaugeMetricFamily("evalserve_queue_depth", "Unfinished runs in the database", labels=["status"])
        for status, count in ((depth := self._depth()) or {}).items():
            unfinished.add_metric([status], count)
        yield unfinished
        yield GaugeMetricFamily("evalserve_database_up", "Whether the database answered this scrape", depth is not None)


_logger = logging.getLogger("evalserve")


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields})


def log_fault(event: str, error: BaseException, **fields: object) -> None:
    """Log where an exception came from, but not its message, which may quote data."""
    stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)]
    log(event, logging.ERROR, **fields, exception=type(error).__name__, stack=stack)


def run_ended(row: Mapping[Any, Any]) -> None:
    seconds = (row["finished_at"] - (row["started_at"] or row["finished_at"])).total_seconds()
    for counts in (OVERALL, counts_of(row["project"])):
        counts.run_seconds.labels(row["kind"], row["status"]).observe(seconds)
    code = row["error"] and row["error"]["code"]
    log("run", run_id=row["id"], kind=row["kind"], status=row["status"], seconds=seconds, error=code)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": moment, "level": record.levelname.lower(), "event": super().format(record)}
        return json.dumps(line | getattr(record, "fields", {}))


def configure_logging() -> None:
    """One JSON object a line on standard error: evalserve's events, and its libraries' warnings."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)
