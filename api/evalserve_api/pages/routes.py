"""The start page, a dataset's page and a run's report."""

from typing import get_args

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.columns import column_choices
from evalserve_api.pages.examples import EXAMPLES
from evalserve_api.pages.rendering import PageRoute, asset, page
from evalserve_api.routes.plots import RunInPath, plots_of
from evalserve_api.run_types import RunFilter, RunPage
from evalserve_service.kinds import KINDS
from evalserve_service.models.catalogue import model_types
from evalserve_service.plots.projection import projection_spec
from evalserve_service.profiling.profile import profile_of
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.runs import DatasetCursor, Status
from evalserve_service.tasks.catalogue import TASKS

router = APIRouter(include_in_schema=False, route_class=PageRoute)

_RUNS_PER_PAGE = 20
_DATASETS_PER_PAGE = 18


def _run_filter(filters: dict[str, str]) -> RunFilter:
    try:
        return RunFilter.model_validate(
            {"limit": _RUNS_PER_PAGE, **filters, "tag": [filters["tag"]] if "tag" in filters else []}
        )
    except ValidationError as error:
        raise RequestValidationError([f | {"loc": ("query", *f["loc"][:1])} for f in error.errors()]) from error


@router.get("/")
def home_page(
    request: Request,
    project: CurrentProject,
    datasets_after: DatasetCursor | None = None,
) -> Response:
    # A form sends its empty fields too.
    filters = {key: value for key, value in request.query_params.items() if value and key in RunFilter.model_fields}
    runs = RunPage(**project.runs.page(_run_filter(filters)))
    datasets = project.datasets.page(_DATASETS_PER_PAGE, datasets_after)
    return page(
        request,
        "home.html",
        examples=EXAMPLES,
        read_options=ReadOptions.model_fields,
        filters=filters,
        kinds=list(KINDS),
        statuses=get_args(Status),
        runs=runs.items,
        older_runs=runs.next and filters | {"cursor": runs.next},
        datasets=datasets.items,
        older_datasets=datasets.next and {"datasets_after": datasets.next},
    )


@router.get("/datasets/{dataset_id}")
@COMPUTING.route
def dataset_page(dataset_id: str, request: Request, project: CurrentProject) -> Response:
    overview = project.datasets.table(dataset_id)[0].overview()
    table, described = overview.frame, profile_of(overview)
    columns = column_choices(table, described.columns)
    return page(
        request,
        "dataset.html",
        dataset=project.datasets.get(dataset_id),
        profile=described,
        projection=described.pca and projection_spec(described.pca),
        first_rows=table.head(5),
        columns=columns,
        tasks=TASKS.values(),
        has_outputs=any(column.is_output for column in columns),
        # `column` needs a parameter, and the baseline is in every report anyway.
        model_types=[model for model in model_types() if model.type not in ("column", "baseline")],
    )


@router.get("/runs/{run_id}")
@COMPUTING.route
def run_page(request: Request, run: RunInPath) -> Response:
    return page(request, "run.html", run=run, plots=plots_of(run))


@router.get("/assets/{name}")
def page_asset(name: str) -> Response:
    return asset(name)
