"""What all POSTs that make a run share: the idempotency key, the wait, and the answer."""

import hashlib
from collections.abc import Callable
from contextlib import suppress

import msgspec
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from evalserve_api.answers import JSON
from evalserve_api.bodies import EvaluationForm, Model, parse_body, read_body, read_form
from evalserve_api.waiting import as_preferred
from evalserve_service.errors import InvalidRequest
from evalserve_service.schemas.evaluation import TableEvaluationRequest
from evalserve_service.service import Service
from evalserve_service.store.new_runs import Idempotency, Submission
from evalserve_service.store.runs import RunDocument

MOST_KEY_CHARACTERS = 255
_CANONICAL_UP_TO_BYTES = 2**20


def _canonical(body: bytes) -> bytes:
    """A small body is the same request whatever its spacing and its order of keys."""
    if len(body) <= _CANONICAL_UP_TO_BYTES:
        with suppress(ValueError, RecursionError):
            return msgspec.json.encode(msgspec.json.decode(body), order="sorted")
    return body


def _once(request: Request, service: Service, body: bytes, *file: bytes) -> RunDocument | Submission:
    """The run that this request has already made, or else what to make it with."""
    key = request.headers.get("idempotency-key")
    if key is None:
        return Submission()
    if not 0 < len(key) <= MOST_KEY_CHARACTERS:
        raise InvalidRequest(f"An Idempotency-Key has 1 to {MOST_KEY_CHARACTERS} characters. A UUID suits it.")
    pieces = (request.scope["path"].encode(), _canonical(body), *file)
    digest = hashlib.sha256(b"".join(hashlib.sha256(piece).digest() for piece in pieces)).hexdigest()
    return service.runs.made_with_key(key, digest) or Submission(Idempotency(key, digest))


async def _submit_json(
    request: Request, service: Service, model: type[Model], submit: Callable[[Model, Submission], RunDocument]
) -> RunDocument:
    body = await read_body(request, service.settings)

    def work() -> RunDocument:
        found = _once(request, service, body)
        return submit(parse_body(model, body), found) if isinstance(found, Submission) else found

    return await run_in_threadpool(work)


async def _submit_file(request: Request, service: Service) -> RunDocument:
    form, upload = await read_form(EvaluationForm, request, service.settings)
    body = form.request.encode()

    def work() -> RunDocument:
        found = _once(request, service, body, upload.options.model_dump_json().encode(), upload.content)
        if isinstance(found, Submission):
            return service.submissions.evaluate_file(upload, parse_body(TableEvaluationRequest, body), found)
        return found

    return await run_in_threadpool(work)


async def _answer(request: Request, service: Service, run: RunDocument) -> Response:
    run = await as_preferred(request, service, run)
    return Response(run.body, 201 if run.ended else 202, {"Location": f"/v1/runs/{run.id}"}, JSON)


async def run_from_json(
    request: Request, service: Service, model: type[Model], submit: Callable[[Model, Submission], RunDocument]
) -> Response:
    # Submitting is a call of its own, so that the body is freed before the wait begins.
    return await _answer(request, service, await _submit_json(request, service, model, submit))


async def run_from_file(request: Request, service: Service) -> Response:
    return await _answer(request, service, await _submit_file(request, service))
