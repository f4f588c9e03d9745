"""The start page: uploads, examples, and the lists of runs and datasets."""

from typing import Annotated, Literal, get_args

from fastapi import Query, Request, Response

from evalserve_api.answers import JSON
from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.examples import EXAMPLES
from evalserve_api.pages.rendering import from_form, page, router
from evalserve_api.run_types import RunFilter, RunPage
from evalserve_service.evaluation.run_schemas import Status
from evalserve_service.kinds import KINDS
from evalserve_service.runs.queries import DatasetCursor
from evalserve_service.schemas.datasets import ReadOptions

_RUNS_PER_PAGE = 20
_DATASETS_PER_PAGE = 18


def tag_filter(request: Request) -> dict[str, object]:
    """A tag without its key can only be searched for."""
    tag = request.query_params.get("tag", "")
    return {"tag": [tag]} if ":" in tag else {"tag": [], **({"q": tag} if tag else {})}


@router.get("/")
def home_page(request: Request, project: CurrentProject, datasets_after: DatasetCursor | None = None) -> Response:
    wanted = from_form(RunFilter, request, limit=_RUNS_PER_PAGE, **tag_filter(request))
    filters = {name: value for name, value in request.query_params.items() if value and name in RunFilter.model_fields}
    runs = RunPage(**project.runs.page(wanted))
    datasets = project.datasets.page(_DATASETS_PER_PAGE, datasets_after)
    return page(
        request,
        "home.html",
        examples=EXAMPLES,
        read_options=ReadOptions.model_json_schema()["properties"],
        filters=filters,
        kinds=list(KINDS),
        statuses=get_args(Status),
        runs=runs.items,
        older_runs=runs.next and filters | {"cursor": runs.next},
        datasets=datasets.items,
        older_datasets=datasets.next and {"datasets_after": datasets.next},
    )


@router.post("/comparisons")
@COMPUTING.route
def compare_runs(
    project: CurrentProject, run: Annotated[list[str], Query()], combine: Literal["paired", "stacked"]
) -> Response:
    return Response(project.follow_ups.compare(run, combine).body, media_type=JSON)
