"""A metric over a project's runs, and where it has changed."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from evalserve_service.runs.history_changes import RUNS_IN_A_ROW, Reading, mark_changes
from evalserve_service.runs.history_schemas import HistoryPage, HistoryPoint, HistoryQuery
from evalserve_service.runs.store.summaries import Place, Summaries, Summary
from evalserve_service.schemas.errors import InvalidRequest, did_you_mean
from evalserve_service.statistics.catalogue import METRICS, UnknownMetric, declared, find_metric
from evalserve_service.statistics.metric_type import MetricType

_MOST_REFERENCE_RUNS = 500
_LAST_ID = "g"  # it sorts after all ids


def _metrics_named(name: str) -> list[MetricType]:
    """One for each task that has such a metric."""
    try:
        if named := declared(name):
            fitting = (each for each in named if bool(each.parameter) == bool(named[0].parameter))
            return [find_metric(each.predictions, name) for each in fitting]
    except UnknownMetric as error:
        raise InvalidRequest(str(error), "/metric") from None
    hint = did_you_mean(name, (metric.pattern for metric in METRICS))
    raise InvalidRequest(f"There is no metric {name!r}.{hint} GET /v1/metrics lists them.", "/metric")


def _cursor(place: Place) -> str:
    return re.sub(r"\D", "", place[0].replace(tzinfo=None).isoformat(timespec="microseconds")) + place[1]


def _place(cursor: str) -> Place:
    try:
        return datetime.fromisoformat(f"{cursor[:8]}T{cursor[8:14]}.{cursor[14:20]}").replace(tzinfo=UTC), cursor[20:]
    except ValueError:
        raise InvalidRequest("cursor must be the `next` value of the previous page.", "/cursor") from None


class History:
    def __init__(self, summaries: Summaries, query: HistoryQuery, only: Container[str] | None = None) -> None:
        """`only` narrows the query's runs to those with these ids."""
        self._summaries, self._query, self._only = summaries, query, only
        self._metrics = _metrics_named(query.metric)
        self.metric = self._metrics[0]

    def _runs(self, limit: int, place: Place | None, backwards: bool = False) -> list[Summary]:
        keys = [each.name for each in self._metrics]
        runs = self._summaries.in_time(self._query, keys, limit, place, backwards, self._query.slice)
        return [run if self._only is None or run.place[1] in self._only else replace(run, models={}) for run in runs]

    def _later_twins(self, run: Summary) -> list[Summary]:
        """The runs that stand for the same time, and were made after it."""
        found, place = list[Summary](), run.place
        while batch := [each for each in self._runs(RUNS_IN_A_ROW, place) if each.place[0] == place[0]]:
            found += batch
            place = batch[-1].place
        return found

    def _points(self, runs: Sequence[Summary], later: Sequence[Summary] = ()) -> Iterator[Reading]:
        """Of a model's runs for one time only the latest counts, which may be among the `later` ones."""
        latest = {(run.place[0], model): run.place for run in (*runs, *later) for model in run.models}
        for position, run in enumerate(runs):
            about = {
                "as_of": run.place[0],
                "run_id": run.place[1],
                "run_name": run.name,
                "verdict": run.headline["verdict"],
            }
            for model, metric in run.models.items():
                if self._query.model in (None, model) and latest[run.place[0], model] == run.place:
                    point = HistoryPoint(
                        **about,
                        n=metric.get("n", run.headline["n"]),
                        model=model,
                        value=metric["value"],
                        ci=metric["ci"],
                        reason=metric["reason"],
                    )
                    yield Reading(position, point, metric["std_error"], run.headline)

    def page(self, latest: bool = False) -> HistoryPage:
        """From the cursor, or else from the first run; or the `latest` runs, with a `next` if any are left out."""
        query = self._query
        start = _place(query.cursor) if query.cursor else None
        if latest := latest and not start:
            runs = self._runs(query.limit + 1, None, backwards=True)
            start, runs = (runs[0].place, runs[1:]) if (has_more := len(runs) > query.limit) else (None, runs)
        else:
            runs = self._runs(query.limit + 1, start)
            has_more, runs = len(runs) > query.limit, runs[: query.limit]
        # A point's change must not depend on where a page begins.
        earlier = self._runs(RUNS_IN_A_ROW, start, backwards=True) if start and query.reference_until else []
        points = list(self._points(earlier + runs, self._later_twins(runs[-1]) if has_more and not latest else ()))
        if query.reference_until:
            reference = self._runs(_MOST_REFERENCE_RUNS, (query.reference_until, _LAST_ID), backwards=True)
            later = [each for each in points if each.point.as_of > query.reference_until]
            mark_changes(later, self._points(reference), self._metrics)
        items = [each.point for each in points if each.position >= len(earlier)]
        return HistoryPage(items=items, next=_cursor(runs[-1].place) if has_more else None)
