"""A model over time."""

import calendar
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any

from fastapi import Request, Response

from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.comparison import comparable
from evalserve_api.pages.rendering import from_form, page, router
from evalserve_api.pages.search import HistorySearch, RunSearch, tag_filter
from evalserve_api.routes.plots import stored_run
from evalserve_api.run_types import RunPage, RunSummary
from evalserve_service.runs.history import History
from evalserve_service.runs.history_plot import history_spec
from evalserve_service.runs.history_schemas import HistoryPoint
from evalserve_service.schemas.wording import capitalized
from evalserve_service.service import Project
from evalserve_service.statistics.catalogue import described
from evalserve_service.statistics.changes import FEWEST_RUNS

_MOST_RUNS, _MOST_LISTED = 1000, 100
_MONTHS = "|".join(f"{month[:3]}({month[3:]})?" for month in calendar.month_name[1:])
_TIME = re.compile(
    rf"(?<![^\W_])((19|20)\d\d([-./_ ]?\d\d?){{0,2}}(T[\d:]+Z?)?|\d\d?[-./]\d\d?[-./]\d\d+"
    rf"|(day|week|month|w|q)[-:_ ]*\d+|(\d\d? )?({_MONTHS})( \d\d?)?)(?![^\W_])",
    re.IGNORECASE,
)


def series_of(run: RunSummary) -> str:
    """What a model's runs have in common: their name without any date, or else their tags."""
    text = run.name or " ".join(f"{key}:{value}" for key, value in sorted(run.tags.items()))
    return " ".join(re.findall(r"[^\W_]+", _TIME.sub(" ", text))) or ("dated" if text else "")


def _series(runs: Sequence[RunSummary], together: bool) -> dict[tuple[str, str], list[RunSummary]]:
    """By name and task, the latest first."""
    found = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.as_of, run.id), reverse=True):
        if run.headline and run.headline.task and (together or series_of(run)):
            found["" if together else series_of(run), run.headline.task].append(run)
    return dict(found)


def _usual_until(runs: Sequence[RunSummary]) -> datetime | None:
    """Unless the reader says otherwise, the first half of the runs shows what is usual."""
    times = sorted({run.as_of for run in runs})
    return times[max(len(times) // 2, FEWEST_RUNS) - 1] if len(times) > FEWEST_RUNS else None


def _changes(points: Sequence[HistoryPoint]) -> list[dict[str, Any]]:
    """For each model of the latest run: the points in a row that have its change, and the last other change."""
    found = []
    for latest in (point for point in points if point.run_id == points[0].run_id and point.change):
        own = [point for point in points if point.model == latest.model and point.change]
        alike = list(takewhile(lambda point: point.change == latest.change, own))  # noqa: B023
        found.append({"alike": alike, "before": next((p for p in own[len(alike) :] if p.change != "none"), None)})
    return found


def _line(request: Request, project: Project, runs: Sequence[RunSummary]) -> Response:
    given, ids = dict(request.query_params), [run.id for run in runs]
    by_model = project.summaries.metrics_of(ids[:_MOST_LISTED])
    main = [name for model in runs[0].headline.models for name in model.metrics] if runs[0].headline else []
    held = dict.fromkeys([*main, *(name for names in by_model.values() for name in names)])
    given["metric"] = given["metric"] if given.get("metric") in held else next(iter(held), "")
    until = given.get("reference_until") or _usual_until(runs)
    until = f"{until}T23:59:59.999999" if len(str(until)) == len("2026-01-31") else until
    query = from_form(HistorySearch, request, metric=given["metric"], reference_until=until, **tag_filter(request))
    history = History(project.summaries, query, set(ids))
    found = history.page(latest=True)
    latest = getattr(stored_run(ids[0], project).result, "models", ())
    return page(
        request,
        "history.html",
        given=given,
        name=series_of(runs[0]),
        metrics={name: capitalized(described(name).plain_name) for name in held},
        models=list(by_model),
        slices=list(dict.fromkeys(f"{part.by}:{part.value}" for model in latest for part in model.slices)),
        until=query.reference_until,
        points=found.items[::-1],
        changes=_changes(found.items[::-1]),
        comparable=comparable(runs[:_MOST_LISTED], project),
        most=_MOST_LISTED,
        plot=history_spec(found.items, history.metric.name, query.reference_until, is_cut_short=bool(found.next)),
    )


@router.get("/history")
@COMPUTING.route
def history_page(request: Request, project: CurrentProject) -> Response:
    given = {name: value for name, value in request.query_params.items() if value}
    wanted = from_form(RunSearch, request, limit=_MOST_RUNS, status="succeeded", **tag_filter(request))
    series = _series(RunPage(**project.runs.page(wanted)).items, together="together" in given)
    series = {
        (name, task): runs
        for (name, task), runs in series.items()
        if (given.get("series", name), given.get("task", task)) == (name, task)
    }
    if len(series) == 1:
        return _line(request, project, *series.values())
    longest_first = sorted(series.items(), key=lambda pair: -len(pair[1]))
    return page(request, "series.html", given=given, series=longest_first[:_MOST_LISTED])
