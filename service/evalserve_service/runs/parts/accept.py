"""Whether an evaluation of a dataset goes in parts, and the checks that need none of its rows but the first."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from pydantic import Field

from evalserve_service.evaluation.requests import CheckedOptions, ColumnOutputs, TableEvaluationRequest
from evalserve_service.evaluation.roles import column_inputs, named_columns, output_width
from evalserve_service.evaluation.run_thresholds import RunThresholds
from evalserve_service.evaluation.work import Plan
from evalserve_service.evidence.selection import metric_key, named_metrics
from evalserve_service.questions.catalogue import QUESTIONS
from evalserve_service.runs.sources.table import SourceTable
from evalserve_service.schemas.errors import InvalidRequest, NoRowLeft, pointer_to
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.statistics.catalogue import declared
from evalserve_service.statistics.operating import Rule
from evalserve_service.tables.columns import meant_columns
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import named_task
from evalserve_service.tasks.inputs import Inputs

_FIRST_ROWS = 100
_MOST_CLASSES = 200  # in parts, the time grows with their square
_BYTES_PER_CELL = 24
_BYTES_PER_REPORT = 130  # for each row, as are the next
_BYTES_PER_METRIC = 16
_BYTES_PER_SLICING = 40


class PlanInParts(Plan):
    """The rest of the checks need a pass over the rows, so it holds the request as it came."""

    in_parts: bool = True
    request: dict[str, Any]
    columns: list[str]
    n_rows: int
    bytes_per_row: int
    bytes_per_ranked_row: int  # a range holds one column of scores
    limits: Limits
    thresholds: RunThresholds = Field(default_factory=dict)


@dataclass(frozen=True)
class AcceptedInParts:
    request: dict[str, Any]
    plan: PlanInParts
    listing: bytes  # of a source's files; a stored dataset has none
    timeout_seconds: float
    fits: int = 2  # at least a survey and a pass; the job tells how many it takes


def _first_inputs(request: TableEvaluationRequest, table: Table, limits: Limits) -> Inputs:
    """They show unknown columns at once, and how many classes a column of lists has."""
    head = Table.of(
        table.read(meant_columns(table.columns, named_columns(request)), limit=min(_FIRST_ROWS, limits.max_rows))
    )
    with suppress(NoRowLeft):
        return column_inputs(request, head, limits)
    return column_inputs(request.model_copy(update={"where": {}}), head, limits)


def _bytes_per_row(request: TableEvaluationRequest, widths: list[int], reports_per_class: int = 2) -> int:
    """`widths` are the models' numbers of score columns. A part keeps twice as much for each class as a whole table."""
    reports = sum(reports_per_class * width if width > 2 else 1 for width in widths) * (2 if request.prevalence else 1)
    per_report = _BYTES_PER_REPORT + _BYTES_PER_SLICING * len(request.slices)
    per_report += _BYTES_PER_METRIC * (len(named_metrics(request)) + len(request.operating_points))
    return reports * per_report + _BYTES_PER_CELL * (len(named_columns(request)) + sum(widths))


def _obstacles(request: TableEvaluationRequest, widths: list[int]) -> Iterator[tuple[str, str]]:
    """What needs all rows at once, and its pointer."""
    if max(widths) > _MOST_CLASSES:
        yield f"a score for each of over {_MOST_CLASSES} classes", "/models" if request.models else "/class_scores"
    if not named_task(request).goes_in_parts:
        yield f"a {request.task} task", "/task"
    for each in QUESTIONS:
        if not each.merges and each.is_asked(request):
            yield each.name, f"/{next(iter(each.asks.model_fields))}" if each.asks else ""
    for name, slicing in request.slices.items():
        if not isinstance(slicing, str) and slicing.quantiles:
            yield "a slice by quantiles", pointer_to("slices", name)
    for name in ("bootstrap", "groups", "join", "proxy_labels"):
        if getattr(request, name):
            yield name, f"/{name}"
    for number, gate in enumerate(request.gates):
        if gate.operating_point:
            yield "a gate at an operating point, which needs the bootstrap,", f"/gates/{number}/operating_point"
        if gate.versus and any(metric.test == "paired_bootstrap" for metric in declared(gate.metric)):
            yield f"a gate on the difference in {gate.metric}, which needs the bootstrap,", f"/gates/{number}/metric"
    for pointer, model in [("", request), *((f"/models/{i}", each) for i, each in enumerate(request.models or ()))]:
        if isinstance(rule := model.threshold, OperatingRule) and Rule(**dict(rule)).picks_the_luckiest:
            yield f"a threshold by {rule.rule}, whose optimism is estimated by resampling,", f"{pointer}/threshold"
    for name, pointer in _asked_metrics(request):
        if (metrics := declared(name)) and not any(metric.merges for metric in metrics):
            yield name, pointer


def _asked_metrics(request: TableEvaluationRequest) -> Iterator[tuple[str, str]]:
    yield from ((name, "/metrics") for name in named_metrics(request))
    yield from ((each.metric, f"/gates/{i}/metric") for i, each in enumerate(request.gates))
    yield from ((each.metric, f"/contrasts/{i}/metric") for i, each in enumerate(request.contrasts))


def accept_in_parts(
    request: TableEvaluationRequest, table: Table, limits: Limits, thresholds: RunThresholds | None = None
) -> AcceptedInParts | None:
    """None if it is to be evaluated in memory."""
    limits.check("max_models", len(request.models or ()), "models", "/models")
    limits.check("max_slice_values", len(request.slices), "slices", "/slices")
    models: Sequence[ColumnOutputs] = request.models or [request]
    listing = table.listing if isinstance(table, SourceTable) else None
    widths = list(map(output_width, models))
    if not request.join and (listing or any(isinstance(each.class_scores, str) for each in models)):
        widths = [len(each.class_scores) or 1 for each in _first_inputs(request, table, limits).models]
    bytes_per_row = _bytes_per_row(request, widths)
    fits = table.n_rows * _bytes_per_row(request, widths, 1) <= limits.evaluation_memory_mb * 2**20
    n_cells = table.n_rows * (len(named_columns(request)) + sum(widths))
    if fits and not (listing and (table.n_rows > limits.max_rows or 8 * n_cells > limits.max_unpacked_bytes)):
        return None
    for what, pointer in _obstacles(request, widths):
        # An upload was held whole once. Unless the operator has set a bound, it still may be.
        if not listing and "evaluation_memory_mb" not in limits.model_fields_set:
            return None
        setting = "EVALSERVE_MAX_ROWS or EVALSERVE_MAX_BODY_MB" if fits else "EVALSERVE_EVALUATION_MEMORY_MB"
        raise InvalidRequest(
            f"These {table.n_rows:,} rows are evaluated in parts, but {what} needs them all in memory at once. "
            f"Leave it out, choose fewer partitions, or raise {setting}.",
            pointer,
        )
    _first_inputs(request, table, limits)
    for name, pointer in _asked_metrics(request):
        if not declared(name):
            metric_key(named_task(request), name, pointer)
    plan = PlanInParts(
        options=CheckedOptions.taken_from(request),
        request=request.model_dump(mode="json", exclude_unset=True),
        columns=meant_columns(table.columns, named_columns(request)) or [],
        n_rows=table.n_rows,
        bytes_per_row=bytes_per_row,
        bytes_per_ranked_row=_bytes_per_row(request, [1]),
        limits=limits.without_secrets(),
        thresholds=thresholds or {},
    )
    shown = request.model_dump(mode="json") | {"store_predictions": False}
    return AcceptedInParts(shown, plan, msgspec.msgpack.encode(listing), request.timeout_seconds)
