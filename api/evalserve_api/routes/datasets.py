"""Uploaded and built-in datasets."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from evalserve_api.answers import TABLE_ANSWER, RowChoice, json_response, table_response
from evalserve_api.bodies import DatasetForm, read_form
from evalserve_api.dependencies import CurrentProject, DatasetId
from evalserve_api.lanes import COMPUTING, FILES
from evalserve_api.middleware.proxies import public_path
from evalserve_api.openapi import BODY_PROBLEMS, FORM, LOCATION, request_body
from evalserve_api.problems import problems
from evalserve_service.profiling.profile import profile
from evalserve_service.schemas.datasets import Dataset, Profile
from evalserve_service.schemas.listings import DatasetPage
from evalserve_service.schemas.runs import DatasetCursor, PageSize

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"])


@router.post(
    "",
    summary="Upload a dataset",
    status_code=201,
    response_model=Dataset,
    responses={201: {"headers": LOCATION}, **BODY_PROBLEMS},
    openapi_extra=request_body(DatasetForm, FORM),
)
async def upload_dataset(request: Request, project: CurrentProject) -> Response:
    form, upload = await read_form(DatasetForm, request)
    dataset = await FILES.run(partial(project.datasets.add, upload, form.name))
    return json_response(dataset, 201, {"Location": public_path(request, f"/v1/datasets/{dataset.id}")})


@router.get("", summary="List uploads, newest first, and then the built-in datasets", response_model=DatasetPage)
def list_datasets(
    project: CurrentProject,
    limit: Annotated[PageSize, Query()] = 100,
    cursor: Annotated[DatasetCursor | None, Query(description="The `next` of the page before")] = None,
) -> Response:
    return json_response(project.datasets.page(limit, cursor))


@router.get(
    "/{dataset_id}", summary="Get a dataset's size and columns", response_model=Dataset, responses=problems(404)
)
def get_dataset(dataset_id: DatasetId, project: CurrentProject) -> Response:
    return json_response(project.datasets.get(dataset_id))


@router.get(
    "/{dataset_id}/rows",
    summary="Download a dataset's rows as they were read",
    response_class=Response,
    responses=TABLE_ANSWER | problems(404, 429),
)
@COMPUTING.route
def get_dataset_rows(dataset_id: DatasetId, choice: Annotated[RowChoice, Query()], project: CurrentProject) -> Response:
    table, _ = project.datasets.table(dataset_id)
    return table_response(table, choice, dataset_id)


@router.get(
    "/{dataset_id}/profile",
    summary="Inspect a dataset before fitting",
    response_model=Profile,
    responses=problems(404, 429),
)
@COMPUTING.route
def get_dataset_profile(
    dataset_id: DatasetId,
    project: CurrentProject,
    target: Annotated[str | None, Query(description="Adds how well each other column tells this one")] = None,
) -> Response:
    table, _ = project.datasets.table(dataset_id)
    return json_response(profile(table.read(), target))


@router.delete(
    "/{dataset_id}",
    summary="Delete a dataset; finished runs keep their results",
    status_code=204,
    responses=problems(404, 409),
)
def delete_dataset(dataset_id: str, project: CurrentProject) -> None:
    project.datasets.delete(dataset_id)
