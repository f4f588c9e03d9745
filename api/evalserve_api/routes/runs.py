"""Stored runs of every kind."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from evalserve_api.answers import JSON, TABLE_ANSWER, RowChoice, json_response, table_response
from evalserve_api.bodies import read_body
from evalserve_api.dependencies import CurrentProject, limits_of
from evalserve_api.lanes import COMPUTING
from evalserve_api.openapi import BODY_PROBLEMS, IF_MATCH, IF_NONE_MATCH, PREFER, request_body
from evalserve_api.problems import problems
from evalserve_api.run_types import Run, RunFilter, RunPage
from evalserve_api.waiting import as_preferred
from evalserve_service.evaluation.downloads import long_table
from evalserve_service.runs.queries import RunPatch
from evalserve_service.runs.store.runs import RunDocument
from evalserve_service.runs.uploads import parse_request
from evalserve_service.schemas.errors import InvalidRequest

router = APIRouter(prefix="/v1/runs", tags=["Runs"])

_CACHING = ("ETag", "Cache-Control")


def refuse_repeats(request: Request) -> None:
    for name in request.query_params:
        if name != "tag" and len(request.query_params.getlist(name)) > 1:
            raise InvalidRequest(f"The query has {name} more than once; only tag may be repeated.", f"/{name}")


def _versions_expected(request: Request) -> list[str] | None:
    """The tags are weak only because an answer may be compressed, so they do name one state of the run."""
    given = ",".join(request.headers.getlist("if-match")).strip()
    return None if given in ("", "*") else re.findall(r"\w{2,}", given)


def _tagged(run: RunDocument) -> Response:
    # A run that has ended can still be renamed or deleted, so a cache must ask again.
    headers = {"ETag": f'W/"{run.version}"', "Cache-Control": "private, no-cache"}
    return Response(run.body, headers=headers if run.ended else {"Cache-Control": "no-store"}, media_type=JSON)


@router.get("", summary="List runs, newest first", response_model=RunPage)
def list_runs(wanted: Annotated[RunFilter, Query()], request: Request, project: CurrentProject) -> Response:
    refuse_repeats(request)
    return json_response(RunPage(**project.runs.page(wanted)))


@router.get(
    "/{run_id}",
    summary="Get a run, or wait for it to end",
    response_model=Run,
    responses={304: {"description": "The run has not changed since the `ETag` was issued"}, **problems(404, 429)},
    openapi_extra={"parameters": [PREFER, IF_NONE_MATCH]},
)
async def get_run(run_id: str, request: Request, project: CurrentProject) -> Response:
    run = await as_preferred(request, project, await run_in_threadpool(project.runs.get, run_id))
    known = request.headers.get("if-none-match", "")
    if run.ended and (f'"{run.version}"' in known or known == "*"):
        return Response(status_code=304, headers={name: _tagged(run).headers[name] for name in _CACHING})
    return _tagged(run)


@router.patch(
    "/{run_id}",
    summary="Change a run's name, tags or as_of",
    response_model=Run,
    responses=BODY_PROBLEMS | problems(404, 412),
    openapi_extra=request_body(RunPatch) | {"parameters": [IF_MATCH]},
)
async def update_run(run_id: str, request: Request, project: CurrentProject) -> Response:
    body = await read_body(request)
    patch = await COMPUTING.run(lambda: parse_request(RunPatch, body, limits_of(request)))
    return _tagged(await COMPUTING.run(lambda: project.runs.patch(run_id, patch, _versions_expected(request))))


@router.delete(
    "/{run_id}",
    summary="Stop a run and delete it with its data",
    status_code=204,
    responses=problems(404, 412),
    openapi_extra={"parameters": [IF_MATCH]},
)
def delete_run(run_id: str, request: Request, project: CurrentProject) -> None:
    project.runs.delete(run_id, _versions_expected(request))


@router.post("/{run_id}/cancel", summary="Stop a run", response_model=Run, responses=problems(404, 409))
def cancel_run(run_id: str, project: CurrentProject) -> Response:
    return Response(project.runs.cancel(run_id).body, media_type=JSON)


@router.get(
    "/{run_id}/predictions",
    summary="Download a run's predictions",
    response_class=Response,
    responses=TABLE_ANSWER | problems(404, 409, 429),
)
@COMPUTING.route
def get_predictions(run_id: str, choice: Annotated[RowChoice, Query()], project: CurrentProject) -> Response:
    rows = long_table(project.runs.with_predictions(run_id).predictions)
    return table_response(rows, choice, f"predictions-{run_id}")


@router.delete(
    "/{run_id}/predictions",
    summary="Delete a run's predictions and keep its result",
    status_code=204,
    responses=problems(404, 409),
)
def delete_predictions(run_id: str, project: CurrentProject) -> None:
    project.runs.delete_predictions(run_id)
