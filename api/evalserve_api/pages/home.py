"""The start page: uploads, examples, and the lists of runs and datasets."""

from typing import get_args

from fastapi import Request, Response

from evalserve_api.dependencies import CurrentProject
from evalserve_api.pages.comparison import comparable
from evalserve_api.pages.examples import EXAMPLES
from evalserve_api.pages.rendering import from_form, page, router
from evalserve_api.pages.search import RunSearch, tag_filter, words_in
from evalserve_api.run_types import RunFilter, RunPage
from evalserve_service.evaluation.run_schemas import Status
from evalserve_service.kinds import KINDS
from evalserve_service.runs.queries import DatasetCursor

_RUNS_PER_PAGE = 20
_DATASETS_PER_PAGE = 18


@router.get("/")
def home_page(request: Request, project: CurrentProject, datasets_after: DatasetCursor | None = None) -> Response:
    wanted = from_form(RunSearch, request, limit=_RUNS_PER_PAGE, **tag_filter(request))
    filters = {name: value for name, value in request.query_params.items() if value and name in RunFilter.model_fields}
    runs = RunPage(**project.runs.page(wanted))
    datasets = project.datasets.page(_DATASETS_PER_PAGE, datasets_after, words_in(wanted.q))
    return page(
        request,
        "home.html",
        examples=EXAMPLES,
        sources=list(project.datasets.sources),
        filters=filters,
        kinds=list(KINDS),
        statuses=get_args(Status),
        runs=runs.items,
        comparable=comparable(runs.items, project),
        older_runs=runs.next and filters | {"cursor": runs.next},
        datasets=datasets.items,
        older_datasets=datasets.next and filters | {"datasets_after": datasets.next},
    )
