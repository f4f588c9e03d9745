"""What all POSTs that make a run share: the idempotency key, the wait, and the answer."""

from collections.abc import Callable
from contextlib import suppress

from fastapi import Request, Response

from evalserve_api.answers import JSON
from evalserve_api.bodies import EvaluationForm, read_body, read_form
from evalserve_api.dependencies import limits_of
from evalserve_api.idempotency import idempotency_of
from evalserve_api.lanes import COMPUTING, FILES
from evalserve_api.middleware.proxies import public_path
from evalserve_api.waiting import as_preferred
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.runs.store.idempotency import Idempotency
from evalserve_service.runs.store.new_runs import Submission
from evalserve_service.runs.store.runs import RunDocument
from evalserve_service.runs.uploads import parse_request
from evalserve_service.schemas.errors import NotFound
from evalserve_service.schemas.parsing import MalformedJson, Model
from evalserve_service.service import Project


def _once(project: Project, idempotency: Idempotency | None) -> RunDocument | Submission:
    """The run that this request has already made, or else what to make it with."""
    return (idempotency and project.runs.made_with_key(idempotency)) or Submission(idempotency)


async def _submit_json(
    request: Request, project: Project, model: type[Model], submit: Callable[[Model, Submission], RunDocument]
) -> RunDocument:
    body = await read_body(request)

    def work() -> RunDocument:
        found = _once(project, idempotency_of(request, body))
        return submit(parse_request(model, body, limits_of(request)), found) if isinstance(found, Submission) else found

    return await COMPUTING.run(work)


async def _submit_file(request: Request, project: Project) -> RunDocument:
    form, upload = await read_form(EvaluationForm, request)
    body = form.request.encode()

    def work() -> RunDocument:
        found = _once(project, idempotency_of(request, body, upload))
        if isinstance(found, Submission):
            try:
                asked = parse_request(TableEvaluationRequest, body, limits_of(request))
            except MalformedJson as error:
                raise MalformedJson(error.detail.replace("The body", "The form's field request"), "/request") from None
            return project.submissions.evaluate_file(upload, asked, found)
        return found

    return await FILES.run(work)


async def _answer(request: Request, project: Project, run: RunDocument) -> Response:
    with suppress(NotFound):  # deleted during the wait, but this request did make it
        run = await as_preferred(request, project, run)
    return Response(run.body, 201 if run.ended else 202, {"Location": public_path(request, f"/v1/runs/{run.id}")}, JSON)


async def run_from_json(
    request: Request, project: Project, model: type[Model], submit: Callable[[Model, Submission], RunDocument]
) -> Response:
    # Submitting is a call of its own, so that the body is freed before the wait begins.
    return await _answer(request, project, await _submit_json(request, project, model, submit))


async def run_from_file(request: Request, project: Project) -> Response:
    return await _answer(request, project, await _submit_file(request, project))
