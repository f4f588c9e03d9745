"""Answers whose bytes are made here, without FastAPI's serialiser."""

from collections.abc import Iterator
from typing import Annotated, Any

import polars as pl
from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from evalserve_service.schemas.base import Request
from evalserve_service.table import Table
from evalserve_service.tables.export import ExportFormat, export_table

JSON = "application/json"
PARQUET = "application/vnd.apache.parquet"
_CELLS_PER_PIECE = 500_000
RowCount = Annotated[int, Field(ge=0, le=2**31 - 1)]

TABLE_ANSWER: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The rows; as JSON, an array with one object a row",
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
    """By default all rows."""


def json_response(answer: BaseModel, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(answer.model_dump_json(), status, headers, JSON)


def _text_pieces(table: pl.DataFrame, format: ExportFormat) -> Iterator[bytes]:
    """As text a table is many times its size in memory, so it is written a slice at a time."""
    empty = export_table(table.clear(), format)
    opening, between, closing = (b"[", b",", b"]") if format == "json" else (empty, b"", b"")
    yield opening
    for index, rows in enumerate(table.iter_slices(max(1, _CELLS_PER_PIECE // table.width))):
        yield (between if index else b"") + export_table(rows, format).removeprefix(opening).removesuffix(closing)
    yield closing


def table_response(whole: Table, choice: RowChoice, stem: str) -> Response:
    table = whole.read(offset=choice.offset, limit=choice.limit)
    if choice.format == "json":
        return StreamingResponse(_text_pieces(table, "json"), media_type=JSON)
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{choice.format}"'}
    if choice.format == "csv":
        return StreamingResponse(_text_pieces(table, "csv"), headers=headers, media_type="text/csv")
    return Response(export_table(table, "parquet"), headers=headers, media_type=PARQUET)
