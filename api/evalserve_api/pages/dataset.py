"""A dataset's page: how it was read, what it holds, and the form that starts a run on it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qs

from fastapi import Request, Response

from evalserve_api.answers import JSON
from evalserve_api.bodies import read_body
from evalserve_api.dependencies import CurrentProject
from evalserve_api.lanes import COMPUTING
from evalserve_api.pages.forms import drift, evaluation, fits, guesses, rows
from evalserve_api.pages.forms.form import Form, Guess
from evalserve_api.pages.forms.plans import Order
from evalserve_api.pages.forms.refusals import show_refusal
from evalserve_api.pages.rendering import page, router
from evalserve_api.waiting import as_preferred
from evalserve_service.evaluation.kind import EVALUATION
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.evaluation.run_schemas import RunBase
from evalserve_service.kinds import KINDS
from evalserve_service.profiling.plot import projection_spec
from evalserve_service.profiling.profile import profile_of
from evalserve_service.runs.store.new_runs import Submission
from evalserve_service.runs.store.runs import RunDocument
from evalserve_service.schemas.errors import Conflict, InvalidRequest, NotFound, ServiceError
from evalserve_service.schemas.parsing import checked
from evalserve_service.service import Project
from evalserve_service.tasks.catalogue import TASKS

_GOALS = {
    "evaluate": ("How good are my predictions?", "The file holds a model's scores or grades.", evaluation.evaluation),
    "train": ("Which model suits this data?", "Train models, and test them on new rows.", fits.cross_validation),
    "curve": ("How complex should a model be?", "Vary one parameter, or the number of rows.", fits.curve),
    "change": ("Have the data changed?", "Compare the columns with earlier rows.", drift.drift),
}


def _filled(
    project: Project, dataset_id: str, chosen: Mapping[str, Sequence[str]], is_sent: bool
) -> tuple[Form, Order]:
    form, columns = Form(chosen, is_sent), rows.columns_of(project, dataset_id)
    has_outputs = guesses.outputs_among(columns.names() + columns.names("other"))
    guess = Guess(["evaluate" if has_outputs or guesses.special_task(columns, TASKS).values else "train"])
    goals = {name: f"{question}\n{about}" for name, (question, about, _) in _GOALS.items()}
    goal = form.one_of("goal", "What would you like to know?", goals, kind="radio", guess=guess)
    return form, _GOALS[goal][2](form, project, columns)


@router.get("/datasets/{dataset_id}")
@COMPUTING.route
def dataset_page(dataset_id: str, request: Request, project: CurrentProject) -> Response:
    overview = project.datasets.table(dataset_id)[0].overview()
    described = profile_of(overview)
    return page(
        request,
        "dataset.html",
        dataset=project.datasets.get(dataset_id),
        profile=described,
        projection=described.pca and projection_spec(described.pca),
        first_rows=overview.frame.head(5),
        form=_filled(project, dataset_id, {}, is_sent=False)[0],
    )


async def _form_sent(request: Request, project: Project, dataset_id: str, is_sent: bool) -> tuple[Form, Order]:
    chosen = parse_qs((await read_body(request)).decode(errors="replace"), keep_blank_values=True)
    return await COMPUTING.run(partial(_filled, project, dataset_id, chosen, is_sent))


@router.post("/datasets/{dataset_id}/form")
async def redrawn_form(dataset_id: str, request: Request, project: CurrentProject) -> Response:
    return page(request, "controls.html", form=(await _form_sent(request, project, dataset_id, is_sent=False))[0])


def _submit(project: Project, kind: str, dataset_id: str, asked: rows.Fields) -> RunDocument:
    if kind == EVALUATION.name and "runs" not in asked:
        on_table = checked(lambda: TableEvaluationRequest.model_validate(asked))
        return project.submissions.evaluate_dataset(dataset_id, on_table, Submission())
    return project.submissions.submit(
        KINDS[kind], checked(lambda: KINDS[kind].request.model_validate(asked)), Submission()
    )


async def _carry_out(request: Request, project: Project, dataset_id: str, order: Order) -> RunDocument:
    made: list[str] = []
    try:
        for name, (dataset, asked) in order.sides.items():
            run = await COMPUTING.run(partial(_submit, project, order.kind, dataset, asked))
            made.append(run.id)
            if not (run := await as_preferred(request, project, run)).ended:
                raise Conflict(f"{name} is still being evaluated. Evaluate each file alone, and compare the runs.")
            if error := RunBase.model_validate_json(run.body).error:
                raise InvalidRequest(f"{name}: {error.detail}")
        asked = order.request | ({"runs": made} if made else {})
        return await COMPUTING.run(partial(_submit, project, order.kind, dataset_id, asked))
    except InvalidRequest:
        for run_id in made:  # the next try makes them anew
            with suppress(NotFound):
                await COMPUTING.run(partial(project.runs.delete, run_id))
        raise


@router.post("/datasets/{dataset_id}/runs")
async def start_run(dataset_id: str, request: Request, project: CurrentProject) -> Response:
    """The run as JSON, or the form with what is wrong."""
    form, order = await _form_sent(request, project, dataset_id, is_sent=True)
    try:
        if form.is_valid:
            return Response((await _carry_out(request, project, dataset_id, order)).body, media_type=JSON)
    except ServiceError as error:
        show_refusal(form, error)
    return page(request, "controls.html", 422, form=form)
