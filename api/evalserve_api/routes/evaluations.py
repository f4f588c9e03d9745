"""Evaluations: measures of predictions that the caller already has."""

from functools import partial

from fastapi import APIRouter, Request, Response

from evalserve_api.bodies import EvaluationForm
from evalserve_api.dependencies import CurrentService, DatasetId
from evalserve_api.openapi import FORM, makes_run
from evalserve_api.submitting import run_from_file, run_from_json
from evalserve_service.schemas.evaluation import EvaluationRequest, TableEvaluationRequest
from evalserve_service.schemas.runs import EvaluationRun

router = APIRouter(prefix="/v1", tags=["Evaluations"])


@router.post(
    "/evaluations",
    summary="Evaluate predictions sent as arrays, or held by earlier runs",
    **makes_run(EvaluationRequest, EvaluationRun),
)
async def evaluate(request: Request, service: CurrentService) -> Response:
    return await run_from_json(request, service, EvaluationRequest, service.submissions.evaluate_arrays)


@router.post(
    "/evaluations/file",
    summary="Upload a file and evaluate the predictions in its columns",
    **makes_run(EvaluationForm, EvaluationRun, media_type=FORM),
)
async def evaluate_file(request: Request, service: CurrentService) -> Response:
    return await run_from_file(request, service)


@router.post(
    "/datasets/{dataset_id}/evaluations",
    summary="Evaluate the predictions in a dataset's columns",
    **makes_run(TableEvaluationRequest, EvaluationRun, 404),
)
async def evaluate_dataset(dataset_id: DatasetId, request: Request, service: CurrentService) -> Response:
    submit = partial(service.submissions.evaluate_dataset, dataset_id)
    return await run_from_json(request, service, TableEvaluationRequest, submit)
