"""Responses that are serialised here, without FastAPI's serialiser."""

from itertools import chain
from typing import Annotated, Any

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from evalserve_service.schemas.base import Request
from evalserve_service.tables.export import ExportFormat, export_pieces
from evalserve_service.tables.table import Table

JSON = "application/json"
PARQUET = "application/vnd.apache.parquet"
RowCount = Annotated[int, Field(ge=0, le=2**53)]

TABLE_ANSWER: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The rows. In JSON, they are an array with one object per row",
        "content": {
            JSON: {"schema": {"type": "array", "items": {"type": "object", "additionalProperties": True}}},
            "text/csv": {"schema": {"type": "string"}},
            PARQUET: {"schema": {"type": "string", "format": "binary"}},
        },
    }
}


class RowChoice(Request):
    format: ExportFormat = "json"
    offset: RowCount = 0
    """Rows to skip."""
    limit: RowCount | None = None
    """The maximum number of rows to return. By default all rows are returned."""


def json_response(answer: BaseModel, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(answer.model_dump_json(), status, headers, JSON)


def table_response(table: Table, choice: RowChoice, stem: str) -> Response:
    """Sent a part at a time. The first is read at once, so that a refusal comes before the status does."""
    frames = table.read_by_part(offset=choice.offset, limit=choice.limit)
    pieces = export_pieces(chain([next(frames)], frames), choice.format)
    if choice.format == "json":
        return StreamingResponse(pieces, media_type=JSON)
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{choice.format}"'}
    return StreamingResponse(pieces, headers=headers, media_type="text/csv" if choice.format == "csv" else PARQUET)
