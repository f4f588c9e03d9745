"""The stored form of results."""

import hashlib
import io
import platform
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import msgspec
import polars as pl

from evalserve_service.schemas.runs import Headline
from evalserve_service.store.packed_tables import PackedTable, pack_in_parts
from evalserve_service.work import FORMAT, Finished

# The parts of a run, besides the queue's input: five in JSON, and a table. Only a queued run has a plan,
# and only a long request is kept apart from its row.
PLAN, REQUEST, RESULT, SUMMARY, LAYOUT, PREDICTIONS = "plan", "request", "result", "summary", "layout", "predictions"

VERSIONS = {"python": platform.python_version()} | {
    name: version(name) for name in ("evalserve", "numpy", "scipy", "scikit-learn", "polars", "numba")
}
# Steps are shared only between processes that agree on this.
CODE_VERSION = f"format={FORMAT} " + " ".join(f"{name}={n}" for name, n in VERSIONS.items() if name != "python")


def table_sha256(table: pl.DataFrame) -> str:
    """Of the names, types and values. The stored bytes would also depend on the writer's version."""
    digest = hashlib.sha256()
    for column in table.get_columns():
        digest.update(f"{column.name}\0{column.dtype}\0{len(column)}\0".encode())
        values = column.to_physical() if column.dtype == pl.Enum else column
        values = values.reshape((-1,)) if values.dtype == pl.Array else values
        if values.dtype.is_integer() or values.dtype.is_float():
            digest.update(values.to_numpy().data)
        else:
            values.to_frame("").write_json(text := io.BytesIO())
            digest.update(text.getbuffer())
    return digest.hexdigest()


@dataclass(frozen=True)
class PackedResult:
    headline: dict[str, Any]
    parts: dict[str, bytes]
    request: dict[str, Any] | None = None


class _Model(msgspec.Struct):
    name: str
    metrics: msgspec.Raw


class _Models(msgspec.Struct):
    models: list[_Model] = []


def summary_of(result: bytes, headline: dict[str, Any]) -> bytes:
    """Each model's metrics. A curve has no models, and gives the one metric of its headline."""
    models = {model.name: model.metrics for model in msgspec.json.decode(result, type=_Models).models}
    return msgspec.json.encode(models or {model["name"]: model["metrics"] for model in headline["models"]})


def pack_result(finished: Finished, headline: Headline, packed_predictions: PackedTable | None = None) -> PackedResult:
    """The result becomes JSON here, once. The same bytes are stored and sent."""
    result = finished.result
    parts, shown = (
        {RESULT: result.__pydantic_serializer__.to_json(result, by_alias=True)},
        headline.model_dump(mode="json"),
    )
    parts[SUMMARY] = summary_of(parts[RESULT], shown)
    if finished.predictions is not None:
        parts[LAYOUT] = finished.predictions.layout.model_dump_json().encode()
        parts |= (packed_predictions or pack_in_parts(finished.predictions.table.read())).blobs(PREDICTIONS)
    return PackedResult(shown, parts, finished.request)
