"""The stored form of results."""

from dataclasses import dataclass
from typing import Any

import msgspec

from evalserve_service.evaluation.provenance import VERSIONS
from evalserve_service.evaluation.run_schemas import Headline
from evalserve_service.evaluation.work import FORMAT, Finished
from evalserve_service.runs.store.packed_tables import PackedTable, pack_in_parts

# The parts of a run, besides the queue's input: five in JSON, and a table. Only a queued run has a plan,
# and only a long request is kept apart from its row.
PLAN, REQUEST, RESULT, SUMMARY, LAYOUT, PREDICTIONS = "plan", "request", "result", "summary", "layout", "predictions"

# Steps are shared only between processes that agree on this.
CODE_VERSION = f"format={FORMAT} " + " ".join(f"{name}={n}" for name, n in VERSIONS.items() if name != "python")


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
