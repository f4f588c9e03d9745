"""The routes that make runs: one for each kind, and two more for evaluations of a table."""

from functools import partial

from fastapi import APIRouter, Request, Response

from evalserve_api.bodies import EvaluationForm
from evalserve_api.dependencies import CurrentProject, DatasetId
from evalserve_api.openapi import FORM, makes_run
from evalserve_api.submitting import run_from_file, run_from_json
from evalserve_service.evaluation.kind import EVALUATION, RunKind
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.kinds import KINDS

router = APIRouter(prefix="/v1")


def _add_route(kind: RunKind) -> None:
    described = makes_run(kind.request, kind.run)

    @router.post(kind.path, name=kind.operation, summary=kind.summary, tags=[kind.section], **described)
    async def submit(request: Request, project: CurrentProject) -> Response:
        return await run_from_json(request, project, kind.request, partial(project.submissions.submit, kind))


for _kind in KINDS.values():
    _add_route(_kind)


@router.post(
    "/evaluations/file",
    summary="Upload a file and evaluate the predictions in its columns",
    tags=[EVALUATION.section],
    **makes_run(EvaluationForm, EVALUATION.run, media_type=FORM),
)
async def evaluate_file(request: Request, project: CurrentProject) -> Response:
    return await run_from_file(request, project)


@router.post(
    "/datasets/{dataset_id}/evaluations",
    summary="Evaluate the predictions in a dataset's columns",
    tags=[EVALUATION.section],
    **makes_run(TableEvaluationRequest, EVALUATION.run, 404),
)
async def evaluate_dataset(dataset_id: DatasetId, request: Request, project: CurrentProject) -> Response:
    submit = partial(project.submissions.evaluate_dataset, dataset_id)
    return await run_from_json(request, project, TableEvaluationRequest, submit)
