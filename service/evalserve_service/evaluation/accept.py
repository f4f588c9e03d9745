"""From a request to a checked plan and its table. Arrays, columns and stored runs all take this one way."""

from typing import Any

import polars as pl

from evalserve_service.errors import OverLimit
from evalserve_service.evaluation.given import Given, given_arrays, given_columns
from evalserve_service.evaluation.outputs import check_shapes, model_names, plan_model
from evalserve_service.evaluation.plan import Plan
from evalserve_service.evaluation.questions import check_questions
from evalserve_service.evaluation.rows import as_keys, check_lengths, checked_row_ids, checked_weights, settle_missing
from evalserve_service.evaluation.stored_runs import StoredRun, given_runs
from evalserve_service.evaluation.target import resolve_target
from evalserve_service.limits import Limits
from evalserve_service.schemas.evaluation import EvaluationOptions, EvaluationRequest, TableEvaluationRequest
from evalserve_service.tables.labels import as_label_text
from evalserve_service.work import Accepted

_OUTPUTS = {"scores", "class_scores", "predictions"}
_ARRAYS = {"labels", "weights", "groups", "row_ids", "slices", *_OUTPUTS}


def from_arrays(request: EvaluationRequest, limits: Limits) -> Accepted:
    return _accept(given_arrays(request), request, _without_arrays(request), limits)


def from_table(request: TableEvaluationRequest, table: pl.DataFrame, limits: Limits) -> Accepted:
    limits.check("max_models", len(request.models or ()), "models", "/models")
    limits.check("max_slice_values", len(request.slices), "slices", "/slices")
    # A column may be named many times over, so the table's own size is no bound.
    widths = [len(model.class_scores or [1]) for model in request.models or ()] or [len(request.class_scores or [1])]
    columns = len(request.slices) + sum(widths)
    if 8 * columns * table.height > limits.max_unpacked_bytes:
        raise OverLimit(
            f"{columns:,} columns of {table.height:,} rows take more than 16 times the largest request. "
            "Ask for fewer models or slices, or raise EVALSERVE_MAX_BODY_MB.",
            "/models" if request.models else "/slices" if request.slices else "/class_scores",
        )
    return _accept(given_columns(request, table), request, request.model_dump(mode="json"), limits)


def from_runs(request: EvaluationRequest, runs: list[StoredRun], limits: Limits) -> Accepted:
    given, target = given_runs(request, runs)
    settled = {"task": target.task, "classes": target.classes or None, "positive_label": target.positive_label}
    return _accept(given, request.model_copy(update=settled), _without_arrays(request), limits)


def _without_arrays(request: EvaluationRequest) -> dict[str, Any]:
    exclude: dict[str, Any] = {**dict.fromkeys(_ARRAYS, True), "models": {"__all__": _OUTPUTS}}
    return {**request.model_dump(mode="json", exclude=exclude), "slices": dict.fromkeys(request.slices)}


def _accept(given: Given, request: EvaluationOptions, shown: dict[str, Any], limits: Limits) -> Accepted:
    options = EvaluationOptions.model_construct(
        **{key: getattr(request, key) for key in EvaluationOptions.model_fields}
    )
    limits.check("max_models", len(given.models), "models", "/models")
    check_lengths(given, limits)
    settle_missing(given, drop=options.on_missing == "drop")
    check_shapes(given, options)
    slice_values = sum(column.values.n_unique() for column in given.slices.values())
    limits.check("max_slice_values", slice_values, "slice values", "/slices")
    target = resolve_target(
        given.labels.values,
        options,
        limits,
        pointer=given.labels.pointer,
        implied="classes" if any(model.scores or model.class_scores for model in given.models) else None,
        predictions={m.predictions.pointer: m.predictions.values for m in given.models if m.predictions},
    )
    plan = Plan(target=target, models=[], n_dropped=given.n_dropped, options=options, warnings=given.warnings)
    table = _table(given, plan)
    check_questions(plan, table, limits)
    return Accepted(_with_defaults(shown, plan), plan.model_dump(mode="json"), table, fits=1)


def _table(given: Given, plan: Plan) -> pl.DataFrame:
    """The checked columns. The plan learns which of them belong to each model and slice."""
    labels = plan.target.encode(given.labels.values, given.labels.pointer)
    columns: dict[str, Any] = {"label": labels}
    if given.rows is not None:
        columns["row"] = given.rows
    if given.weights:
        columns["weight"] = checked_weights(given.weights, plan.target, labels)
    if given.groups:
        columns["group"] = as_keys(given.groups.values)
    if given.row_ids:
        columns["row_id"] = checked_row_ids(given.row_ids)
    for number, (name, column) in enumerate(given.slices.items()):
        plan.slices[name] = f"slice_{number}"
        columns[plan.slices[name]] = as_label_text(column.values)
    for number, (model, name) in enumerate(zip(given.models, model_names(given.models), strict=True)):
        planned, outputs = plan_model(model, name, f"model_{number}_", plan.target, plan.options, plan.warnings)
        plan.models.append(planned)
        columns |= outputs
    return pl.DataFrame(columns)


def _with_defaults(shown: dict[str, Any], plan: Plan) -> dict[str, Any]:
    target = plan.target
    shown |= {"task": target.task, "positive_label": target.positive_label, "bootstrap": plan.options.bootstrap}
    if shown["models"] or len(plan.models) == 1:
        for fields, model in zip(shown["models"] or [shown], plan.models, strict=True):
            fields |= {"score_type": model.score_type, "threshold": model.cut(target.task)}
            if fields is not shown:
                fields["name"] = model.name
    return shown
