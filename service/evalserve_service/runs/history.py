"""A metric over a project's runs, and where it has changed."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from evalserve_service.runs.history_schemas import Change, HistoryPage, HistoryPoint, HistoryQuery
from evalserve_service.runs.store.summaries import Place, Summaries, Summary
from evalserve_service.schemas.errors import InvalidRequest, did_you_mean
from evalserve_service.statistics.catalogue import METRICS, UnknownMetric, declared, find_metric
from evalserve_service.statistics.changes import FEWEST_RUNS, Point, Scale, Usual
from evalserve_service.statistics.metric_type import MetricType

_MOST_REFERENCE_RUNS = 500
_RUNS_IN_A_ROW = 20  # a model's point follows another if that is no more runs back than this
_CHANGES: dict[str, tuple[Change, ...]] = {
    "higher": ("worse", "none", "better"),
    "lower": ("better", "none", "worse"),
    "none": ("lower", "none", "higher"),
}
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
        self._scale = Scale(
            (min(each.bounds[0] for each in self._metrics), max(each.bounds[1] for each in self._metrics))
        )

    def _runs(self, limit: int, place: Place | None, backwards: bool = False) -> list[Summary]:
        keys = [each.name for each in self._metrics]
        runs = self._summaries.in_time(self._query, keys, limit, place, backwards, self._query.slice)
        return [run if self._only is None or run.place[1] in self._only else replace(run, models={}) for run in runs]

    def _later_twins(self, run: Summary) -> list[Summary]:
        """The runs that stand for the same time, and were made after it."""
        found, place = list[Summary](), run.place
        while batch := [each for each in self._runs(_RUNS_IN_A_ROW, place) if each.place[0] == place[0]]:
            found += batch
            place = batch[-1].place
        return found

    def _points(
        self, runs: Sequence[Summary], later: Sequence[Summary] = ()
    ) -> Iterator[tuple[int, HistoryPoint, Point | None]]:
        """Each with its run's position, and on the scale if it has a value. Of a model's runs for one time only the
        latest counts, which may be among the `later` ones."""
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
                    value, ci = metric["value"], metric["ci"]
                    point = HistoryPoint(
                        **about,
                        n=metric.get("n", run.headline["n"]),
                        model=model,
                        value=value,
                        ci=ci,
                        reason=metric["reason"],
                    )
                    yield position, point, None if value is None else self._scale.point(value, metric["std_error"], ci)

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
        earlier = self._runs(_RUNS_IN_A_ROW, start, backwards=True) if start and query.reference_until else []
        points = list(self._points(earlier + runs, self._later_twins(runs[-1]) if has_more and not latest else ()))
        if query.reference_until:
            later = [each for each in points if each[1].as_of > query.reference_until]
            self._mark_changes(later, earlier + runs, query.reference_until)
        items = [point for position, point, _ in points if position >= len(earlier)]
        return HistoryPage(items=items, next=_cursor(runs[-1].place) if has_more else None)

    def _mark_changes(
        self, points: Sequence[tuple[int, HistoryPoint, Point | None]], runs: Sequence[Summary], until: datetime
    ) -> None:
        reference: dict[str, list[Point]] = defaultdict(list)
        for _, point, scaled in self._points(self._runs(_MOST_REFERENCE_RUNS, (until, _LAST_ID), backwards=True)):
            reference[point.model] += [scaled] if scaled else []
        usual = {model: Usual.of(own) for model, own in reference.items() if len(own) >= FEWEST_RUNS}
        last: dict[str, list[tuple[int, Point]]] = defaultdict(list)
        for position, point, scaled in points:
            if scaled is None:
                continue
            if point.model not in usual:
                count = len(reference[point.model])
                point.reason = (
                    f"Detecting a change needs {FEWEST_RUNS} runs of this model up to reference_until; there are "
                    f"{count}."
                )
                continue
            last[point.model] = [*last[point.model][-2:], (position, scaled)]
            point.expected = list(map(self._scale.back, usual[point.model].band(scaled)))
            shift = usual[point.model].shift(
                [each for then, each in last[point.model] if position - then <= _RUNS_IN_A_ROW]
            )
            point.change = _CHANGES[self.metric.directed(runs[position].headline.get("better")).direction][shift + 1]
