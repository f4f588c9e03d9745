"""Reading request bodies. FastAPI's own parsing would hold the event loop, and is several times slower on arrays."""

import difflib
import sys
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from evalserve_api.problems import Refusal
from evalserve_service.errors import InvalidRequest, TooLarge, pointer_to, quoted
from evalserve_service.limits import Limits
from evalserve_service.schemas.arrays import parse_json
from evalserve_service.schemas.base import MOST_FAULTS, Name
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.store.large_requests import charge
from evalserve_service.uploads import Upload

Model = TypeVar("Model", bound=BaseModel)


class _FileForm(ReadOptions):
    file: bytes = Field(json_schema_extra={"format": "binary"})
    """CSV, TSV, Parquet, Arrow, xlsx, JSON or JSON Lines. Text may be gzipped."""

    def upload(self, filename: str) -> Upload:
        return Upload(self.file, filename, ReadOptions.taken_from(self))


class DatasetForm(_FileForm):
    name: Name | None = None
    """By default the file's name."""


class EvaluationForm(_FileForm):
    request: str = Field(examples=['{"labels": "label", "scores": "score"}'])
    """The JSON of a `TableEvaluationRequest`, which names the file's columns."""


Form = TypeVar("Form", bound=_FileForm)


async def _stream(request: Request) -> AsyncGenerator[bytes]:
    """The body, refused as soon as it is known to be too large: by its header, or else as it arrives."""
    if (encoding := request.headers.get("content-encoding", "identity")) != "identity":
        detail = (
            f"A body in Content-Encoding {quoted(encoding)} cannot be read. Send it plain, or upload a gzipped file."
        )
        raise Refusal(415, "unsupported_encoding", detail)
    limits: Limits = request.app.state.service.settings
    received = 0

    def check_size(n_bytes: int) -> None:
        if n_bytes > limits.max_body_mb * 2**20:
            raise TooLarge(
                f"The request is larger than the limit of {limits.max_body_mb:,} MB. "
                "Send the data as Parquet, or raise EVALSERVE_MAX_BODY_MB."
            )

    check_size(announced := int(request.headers.get("content-length", 0)))
    # Only bytes that have come are charged, so that a caller who announces much and sends nothing holds no place.
    charge(announced, only_look=True)
    try:
        async for chunk in request.stream():
            check_size(received := received + len(chunk))
            charge(len(chunk))
            yield chunk
    except ClientDisconnect:
        raise Refusal(400, "body_cut_short", "The connection closed before the body was complete.") from None


async def read_body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in _stream(request)])


def _reworded(fault: Mapping[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    message = fault["msg"]
    if fault["type"] == "extra_forbidden":
        name = str(fault["loc"][-1])
        known = model.model_fields if len(fault["loc"]) == 1 else ()
        close = difflib.get_close_matches(name[:100], known, n=1)
        message = f"{quoted(name)} is no field here. " + (
            f"Is it {close[0]!r}?" if close else "/docs lists the fields."
        )
    elif fault["type"] == "model_type":
        message = "Input should be a JSON object"
    return {"loc": ("body", *fault["loc"]), "msg": message}


def _checked(model: type[Model], validate: Callable[[], Model]) -> Model:
    try:
        return validate()
    except ValidationError as error:
        faults = error.errors(include_url=False, include_context=False, include_input=False)
        raise RequestValidationError([_reworded(fault, model) for fault in faults[:MOST_FAULTS]]) from None


def parse_body(model: type[Model], body: bytes) -> Model:
    return _checked(model, lambda: parse_json(model, body))


class _InMemoryParser(MultiPartParser):
    spool_max_size = sys.maxsize  # the file is about to be read into memory anyway


async def _parts(request: Request) -> FormData:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise InvalidRequest("This route takes multipart/form-data with a part named file, as curl -F sends.", "/file")
    try:
        stream = _stream(request)  # which bounds the size of all parts together
        return await _InMemoryParser(
            request.headers, stream, max_files=4, max_fields=100, max_part_size=sys.maxsize
        ).parse()
    except MultiPartException as error:
        raise Refusal(400, "malformed_form", f"The form cannot be read: {error.message}") from None


async def read_form(model: type[Form], request: Request) -> tuple[Form, Upload]:
    parts = await _parts(request)
    try:
        file = parts.get("file")
        if not isinstance(file, UploadFile):
            raise InvalidRequest("The form needs a part named file that has a filename: curl -F file=@PATH.", "/file")
        fields: dict[str, Any] = {}
        for name in parts:
            # A browser sends an empty text for a field that was left alone.
            values = [await v.read() if isinstance(v, UploadFile) else v for v in parts.getlist(name) if v != ""]
            if name == "missing":
                fields[name] = values
            elif len(values) > 1:
                raise InvalidRequest(f"The form has {quoted(name)} more than once.", pointer_to(name))
            elif values:
                fields[name] = values[0]
    finally:
        await parts.close()
    form = _checked(model, lambda: model.model_validate(fields))
    return form, form.upload(file.filename or "")
