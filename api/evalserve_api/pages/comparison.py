"""Picking runs to compare, and the way to compare them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from evalserve_api.answers import JSON
from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.rendering import from_form, page, router
from evalserve_api.pages.search import RunSearch
from evalserve_api.run_types import RunPage, RunSummary
from evalserve_service.schemas.errors import InvalidRequest, NotFound
from evalserve_service.service import Project

_RUNS_LOOKED_AT = 50
RunIds = Annotated[list[str], Query(max_length=50)]


def comparable(runs: Sequence[RunSummary], project: Project) -> dict[str, str]:
    """The task of each one that holds predictions. Only runs of one task can be compared."""
    found = {}
    for run in runs:
        with suppress(NotFound):
            if run.headline and run.headline.task and project.runs.has_predictions(run.id):
                found[run.id] = run.headline.task
    return found


def _obstacle(project: Project, run_ids: Sequence[str], combine: str) -> str | None:
    try:
        project.comparisons.accept(run_ids, combine)
    except InvalidRequest as error:
        return error.detail
    return None


@router.get("/comparisons")
@COMPUTING.route
def comparison_page(request: Request, project: CurrentProject, run: RunIds = []) -> Response:  # noqa: B006
    picked = [RunSummary(**each) for each in project.runs.listed(list(dict.fromkeys(run)))]
    picked.sort(key=lambda each: (each.as_of, each.id))
    ids, tasks = [each.id for each in picked], set(comparable(picked, project).values())
    found = RunPage(**project.runs.page(from_form(RunSearch, request, limit=_RUNS_LOOKED_AT, status="succeeded")))
    offered = {each for each, task in comparable(found.items, project).items() if task in (tasks or {task})} - set(ids)
    return page(
        request,
        "comparison.html",
        picked=picked,
        ids=ids,
        obstacles={way: _obstacle(project, ids, way) for way in ("paired", "stacked")} if len(ids) > 1 else {},
        others=[each for each in found.items if each.id in offered],
        q=request.query_params.get("q", ""),
        cursor=found.next,
    )


@router.post("/comparisons")
@COMPUTING.route
def compare_runs(project: CurrentProject, run: RunIds, combine: Literal["paired", "stacked"]) -> Response:
    return Response(project.comparisons.start(run, combine).body, media_type=JSON)
