"""Uploaded, registered and built-in datasets."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic_core import to_json

from evalserve_api.answers import TABLE_ANSWER, RowChoice, json_response, table_response
from evalserve_api.bodies import DatasetForm, FileForm, is_form, read_body, read_form
from evalserve_api.dependencies import CurrentProject, DatasetId, UploadId
from evalserve_api.idempotency import idempotency_of
from evalserve_api.lanes import COMPUTING, FILES
from evalserve_api.middleware.proxies import public_path
from evalserve_api.openapi import BODY_PROBLEMS, LOCATION, rows_body
from evalserve_api.problems import problems
from evalserve_service.profiling.profile import profile_of
from evalserve_service.profiling.results import Profile
from evalserve_service.runs.queries import DatasetCursor, PageSize
from evalserve_service.runs.store.idempotency import Idempotency
from evalserve_service.runs.uploads import InlineRows, Upload
from evalserve_service.schemas.datasets import Dataset, DatasetPage, NewDataset, NewRows, SourceDataset
from evalserve_service.schemas.errors import InvalidRequest

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"])


async def _rows_sent(form_type: type[FileForm], request: Request) -> tuple[Upload | InlineRows, str | None]:
    """A file or JSON, and the name in the form."""
    if is_form(request):
        form, upload = await read_form(form_type, request)
        return upload, getattr(form, "name", None)
    if not re.match(rb"(\xef\xbb\xbf)?\s*\{", body := await read_body(request)):
        detail = (
            'Send multipart/form-data with a part named file, as curl -F does, or JSON: {"data": {"column": [values]}}.'
        )
        raise InvalidRequest(detail, "/file")
    return InlineRows(body), None


def _key_of(request: Request, rows: Upload | InlineRows, name: str | None) -> Idempotency | None:
    if isinstance(rows, Upload):
        return idempotency_of(request, to_json(name), rows)
    return idempotency_of(request, rows.content)


@router.post(
    "",
    summary="Upload a dataset, as a file or as JSON, or register one in a source",
    status_code=201,
    response_model=Dataset,
    responses={201: {"headers": LOCATION}, **BODY_PROBLEMS},
    openapi_extra=rows_body(DatasetForm, NewDataset, SourceDataset),
)
async def upload_dataset(request: Request, project: CurrentProject) -> Response:
    rows, name = await _rows_sent(DatasetForm, request)
    dataset = await FILES.run(lambda: project.datasets.add(rows, name, _key_of(request, rows, name)))
    return json_response(dataset, 201, {"Location": public_path(request, f"/v1/datasets/{dataset.id}")})


@router.post(
    "/{dataset_id}/rows",
    summary="Append rows to a dataset; either all rows are added or none",
    response_model=Dataset,
    responses=BODY_PROBLEMS | problems(404, 409),
    openapi_extra=rows_body(FileForm, NewRows),
)
async def append_rows(dataset_id: UploadId, request: Request, project: CurrentProject) -> Response:
    rows, _ = await _rows_sent(FileForm, request)
    return json_response(
        await FILES.run(lambda: project.datasets.append(dataset_id, rows, _key_of(request, rows, None)))
    )


@router.get("", summary="List uploads, newest first, and then the built-in datasets", response_model=DatasetPage)
def list_datasets(
    project: CurrentProject,
    limit: Annotated[PageSize, Query()] = 100,
    cursor: Annotated[DatasetCursor | None, Query(description="The `next` value of the previous page.")] = None,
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
    target: Annotated[
        str | None,
        Query(description="The target column. The profile then shows how well each other column predicts it"),
    ] = None,
    weights: Annotated[
        str | None, Query(description="A column of sample weights. The PCA projection does not use them")
    ] = None,
) -> Response:
    table, _ = project.datasets.table(dataset_id)
    return json_response(profile_of(table.overview(), target, weights))


@router.delete(
    "/{dataset_id}",
    summary="Delete a dataset; finished runs keep their results",
    status_code=204,
    responses=problems(404, 409),
)
def delete_dataset(dataset_id: str, project: CurrentProject) -> None:
    project.datasets.delete(dataset_id)
