"""Reading request bodies. FastAPI's own parsing would hold the event loop, and is several times slower on arrays."""

import gzip
import io
import sys
import zlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from evalserve_api.dependencies import limits_of
from evalserve_api.problems import Refusal
from evalserve_service.runs.uploads import Upload
from evalserve_service.schemas.base import Name
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.errors import InvalidRequest, TooLarge, pointer_to, quoted
from evalserve_service.schemas.parsing import checked
from evalserve_service.tables.large_requests import charge


class FileForm(ReadOptions):
    file: bytes = Field(json_schema_extra={"format": "binary"})
    """A CSV, Parquet, Arrow, Excel, JSON, JSON Lines, ARFF, LIBSVM, TREC, Inspect or ROOT file. It may be compressed
    with gzip or zip."""

    def upload(self, filename: str) -> Upload:
        return Upload(self.file, filename, ReadOptions.taken_from(self))


class DatasetForm(FileForm):
    name: Name | None = None
    """The dataset's name. By default it is the file's name."""


class EvaluationForm(FileForm):
    request: str = Field(examples=['{"labels": "label", "scores": "score"}'])
    """The JSON of a `TableEvaluationRequest`, which names the file's columns."""


Form = TypeVar("Form", bound=FileForm)


def _check_size(n_bytes: int, request: Request) -> None:
    if n_bytes > (most := limits_of(request).max_body_mb) * 2**20:
        raise TooLarge(
            f"The request is larger than the limit of {most:,} MB. "
            "Send the data as Parquet, or raise EVALSERVE_MAX_BODY_MB."
        )


async def _counted(chunks: AsyncIterator[bytes], request: Request) -> AsyncGenerator[bytes]:
    # Only bytes that have come are charged, so that a caller who announces much and sends nothing holds no place.
    n_bytes = 0
    try:
        async for chunk in chunks:
            _check_size(n_bytes := n_bytes + len(chunk), request)
            charge(len(chunk))
            yield chunk
    except ClientDisconnect:
        raise Refusal(400, "body_cut_short", "The connection closed before the body was complete.") from None


async def _gunzipped(chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes]:
    with gzip.GzipFile(fileobj=io.BytesIO(b"".join([chunk async for chunk in chunks]))) as file:
        try:
            while piece := await run_in_threadpool(file.read, 2**20):
                yield piece
        except (OSError, EOFError, zlib.error) as error:
            detail = (
                f"The body is not valid gzip, although its Content-Encoding says gzip, or it is cut short ({error})."
            )
            raise Refusal(400, "malformed_gzip", detail) from None


def _stream(request: Request) -> AsyncGenerator[bytes]:
    """The unpacked body, refused as soon as it is known to be too large: by its header, or else as it arrives."""
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        detail = f"A body in Content-Encoding {quoted(encoding)} cannot be read. Send it plain, or in gzip."
        raise Refusal(415, "unsupported_encoding", detail, {"Accept-Encoding": "gzip"})
    _check_size(announced := int(request.headers.get("content-length", 0)), request)
    charge(announced, only_look=True)
    chunks = _counted(request.stream(), request)
    return _counted(_gunzipped(chunks), request) if encoding.endswith("gzip") else chunks


async def read_body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in _stream(request)])


class _InMemoryParser(MultiPartParser):
    spool_max_size = sys.maxsize  # the file is about to be read into memory anyway


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def _parts(request: Request) -> FormData:
    if not is_form(request):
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
            if name in ("missing", "text"):
                fields[name] = values
            elif len(values) > 1:
                raise InvalidRequest(f"The form has {quoted(name)} more than once.", pointer_to(name))
            elif values:
                fields[name] = values[0]
    finally:
        await parts.close()
    form = checked(lambda: model.model_validate(fields))
    return form, form.upload(file.filename or "")
