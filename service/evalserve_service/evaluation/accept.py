"""From a request to a checked plan and its table of predictions. Arrays, columns and stored runs all take this way."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from evalserve_service.errors import InvalidRequest, OverLimit, pointer_to, quoted
from evalserve_service.evaluation.cost import cost_of
from evalserve_service.evaluation.inputs import MODEL_ROLES, ROW_ROLES, array_inputs, column_inputs, output_width
from evalserve_service.evaluation.plan import EvaluationPlan
from evalserve_service.evaluation.questions import check_questions, show_checked
from evalserve_service.evaluation.rows import as_keys, check_lengths, checked_row_ids, checked_weights, settle_missing
from evalserve_service.evaluation.selection import class_order_warnings
from evalserve_service.evaluation.stacking import stacked_inputs
from evalserve_service.evaluation.stored_runs import stored_inputs
from evalserve_service.labels import as_label_text, sorted_labels
from evalserve_service.limits import Limits
from evalserve_service.metrics.inputs import default_threshold
from evalserve_service.schemas.evaluation import (
    ColumnOutputs,
    EvaluationOptions,
    EvaluationRequest,
    TableEvaluationRequest,
)
from evalserve_service.schemas.predictions import Layout, ModelColumns, Target, prediction_column, score_column
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.table import Table
from evalserve_service.tables.slices import as_slice
from evalserve_service.tasks.catalogue import TASKS, named_task, resolve_target
from evalserve_service.tasks.classes import class_count_refusal
from evalserve_service.tasks.doubts import column_order_warnings, percent_warnings, similar_label_warnings
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput
from evalserve_service.work import Accepted, Storage, StoredRun


def _shown(request: EvaluationRequest) -> dict[str, Any]:
    bulk: dict[str, Any] = dict.fromkeys((*ROW_ROLES, *MODEL_ROLES, "slices"), True)
    shown = request.model_dump(mode="json", exclude=bulk | {"models": {"__all__": set(MODEL_ROLES)}})
    return shown | {"slices": dict.fromkeys(request.slices)}


def accept(request: EvaluationRequest, storage: Storage, limits: Limits) -> Accepted:
    """For a request with arrays, or with the ids of stored runs."""
    if request.runs is None:
        if request.combine == "stacked":
            raise InvalidRequest("combine needs runs: the ids of the runs to stack.", "/combine")
        return accept_inputs(array_inputs(request, limits), request, _shown(request), limits)
    combined = stacked_inputs if request.combine == "stacked" else stored_inputs
    return accept_stored(*combined(request, stored_runs(request, storage, limits)), request, limits)


def stored_runs(request: EvaluationRequest, storage: Storage, limits: Limits) -> list[StoredRun]:
    is_stacked, ids = request.combine == "stacked", request.runs or []
    limits.check("max_slice_values" if is_stacked else "max_models", len(ids), "runs", "/runs")
    runs = [storage.run(run_id, pointer_to("runs", i)) for i, run_id in enumerate(ids)]
    tables = [run.predictions.table for run in runs]
    if is_stacked:
        limits.check("max_rows", sum(table.n_rows for table in tables), "rows", "/runs")
    else:
        limits.check("max_models", sum(len(run.predictions.layout.models) for run in runs), "models", "/runs")
    if 8 * sum(table.n_rows * len(table.columns) for table in tables) > limits.max_unpacked_bytes:
        raise OverLimit(
            "The runs' predictions take more than 16 times the largest request. "
            "Name fewer runs, or raise EVALSERVE_MAX_BODY_MB.",
            "/runs",
        )
    return runs


def accept_stored(inputs: Inputs, target: Target, request: EvaluationRequest, limits: Limits) -> Accepted:
    """For the inputs of stored runs, which settle what is predicted."""
    settled: dict[str, Any] = {"task": target.task, "positive_label": target.positive_label, "better": target.better}
    settled |= {"classes": target.classes or None, "quantiles": target.quantiles or None}
    return accept_inputs(inputs, request.model_copy(update=settled), _shown(request), limits)


def accept_columns(request: TableEvaluationRequest, table: Table, limits: Limits) -> Accepted:
    """For a request that names columns of `table`."""
    limits.check("max_models", len(request.models or ()), "models", "/models")
    limits.check("max_slice_values", len(request.slices), "slices", "/slices")
    # A column may be named many times over, so the table's own size is no bound.
    models: Sequence[ColumnOutputs] = request.models or [request]
    columns = len(request.slices) + sum(map(output_width, models))
    if 8 * columns * table.n_rows > limits.max_unpacked_bytes:
        raise OverLimit(
            f"{columns:,} columns of {table.n_rows:,} rows take more than 16 times the largest request. "
            "Ask for fewer models or slices, or raise EVALSERVE_MAX_BODY_MB.",
            "/models" if request.models else "/slices" if request.slices else "/class_scores",
        )
    return accept_inputs(column_inputs(request, table, limits), request, request.model_dump(mode="json"), limits)


def accept_inputs(inputs: Inputs, request: EvaluationOptions, shown: dict[str, Any], limits: Limits) -> Accepted:
    options = EvaluationOptions.taken_from(request, classes=request.classes or inputs.classes)
    limits.check("max_models", len(inputs.models), "models", "/models")
    check_lengths(inputs, limits)
    named_task(options).prepare(inputs, options)
    settle_missing(inputs, drop=options.on_missing == "drop")
    for model in inputs.models:
        _check_outputs(model, inputs.labels, options)
    slice_values = sum(column.values.n_unique() for column in inputs.slices.values())
    limits.check("max_slice_values", slice_values, "slice values", "/slices")
    predictions = [model.predictions for model in inputs.models if model.predictions]
    has_scores = any(model.score_columns for model in inputs.models)
    target = resolve_target(inputs.labels, predictions, options, limits, "classes" if has_scores else None)
    layout = Layout(target=target, models=[], n_dropped=inputs.n_dropped, unscored=inputs.unscored)
    layout.mixed = inputs.mixed
    plan = EvaluationPlan(layout=layout, options=options, warnings=inputs.warnings)
    plan.warnings += similar_label_warnings(target, options, inputs.labels, predictions)
    frame = _encoded(inputs, plan)
    plan.warnings += TASKS[target.task].check_rows(frame, layout)
    check_questions(layout, options, frame, limits)
    if not shown["classes"]:
        plan.warnings += class_order_warnings(target, options)
    shown = _with_defaults(shown, plan)
    return Accepted(shown, plan, Table.of(frame), 1, cost_of(plan, frame), options.timeout_seconds)


def _check_outputs(model: ModelInput, labels: Column, options: EvaluationOptions) -> None:
    """What can be told before the task is known."""
    if not (model.score_columns or model.predictions):
        *others, last = outputs = [role for role in MODEL_ROLES if role in named_task(options).takes]
        raise InvalidRequest(f"A model needs {', '.join(others)} or {last}.", f"{model.pointer}/{outputs[0]}")
    if not named_task(options).is_guessed:
        return
    if model.scores and model.class_scores:
        raise InvalidRequest("Send scores or class_scores, not both.", f"{model.pointer}/class_scores")
    if model.class_scores and options.classes is None and _is_text(labels.values):
        raise InvalidRequest("With text labels, classes must give the order of the class_scores.", "/classes")
    # Else the task would be taken for binary, and the complaint be about its positive_label.
    if len(model.class_scores) > 2 and not (options.classes or model.predictions) and labels.values.n_unique() <= 2:
        raise class_count_refusal(model, sorted_labels(as_label_text(labels.values.unique())))


def _is_text(labels: pl.Series) -> bool:
    return labels.dtype == pl.String and labels.cast(pl.Float64, strict=False).has_nulls()


def _name_models(models: list[ModelInput]) -> None:
    for number, model in enumerate(models, 1):
        model.name = model.name or ("model" if len(models) == 1 else f"model_{number}")
    for name, count in Counter(model.name for model in models).items():
        if count > 1:
            raise InvalidRequest(f"{count} models are named {quoted(name)}. Give each its own name.", "/models")


def _encoded(inputs: Inputs, plan: EvaluationPlan) -> pl.DataFrame:
    """The checked columns. The plan's layout learns which of them belong to each model and slice."""
    layout = plan.layout
    labels = TASKS[layout.target.task].encode(inputs.labels, layout.target)
    columns: dict[str, Any] = {"label": labels}
    if inputs.rows is not None:
        columns["row"] = inputs.rows
    if inputs.weights:
        columns["weight"] = checked_weights(inputs.weights, layout.target, labels)
    if inputs.groups:
        columns["group"] = as_keys(inputs.groups.values)
    if inputs.queries:
        names = as_label_text(inputs.queries.values)
        columns["query"] = names.cast(pl.Enum(names.unique().sort()))
    if inputs.row_ids:
        columns["row_id"] = checked_row_ids(inputs.row_ids)
    for number, (name, column) in enumerate(inputs.slices.items()):
        layout.slices[name] = f"slice_{number}"
        columns[layout.slices[name]] = as_slice(column.values)
    _name_models(inputs.models)
    for model in inputs.models:
        columns |= _add_model(model, plan)
        plan.warnings += column_order_warnings(model, inputs.labels, layout.target, plan.options)
    return pl.DataFrame(columns)


def _add_model(model: ModelInput, plan: EvaluationPlan) -> dict[str, Any]:
    target, number, columns = plan.layout.target, len(plan.layout.models), {}
    task, added = TASKS[target.task], ModelColumns(name=str(model.name), is_out_of_fold=model.is_out_of_fold)
    added.variance_factor = model.variance_factor
    if model.score_columns:
        scores = task.scores(model, target, plan.options)
        columns = {score_column(number, place): values for place, values in enumerate(scores.columns)}
        added.scores, added.score_type = list(columns), scores.score_type
        added.lacks_a_column = model.lacks_a_column or (
            len(model.class_scores) > len(columns) and added.score_type != "logit"
        )
        plan.warnings += scores.warnings
    if model.predictions:
        added.predictions = prediction_column(number)
        columns[added.predictions] = task.encode(model.predictions, target)
    if task.cuts_scores and added.scores:
        threshold = plan.options.threshold if model.threshold is None else model.threshold
        if isinstance(threshold, OperatingRule) and not task.has_threshold:
            pointer = "/threshold" if model.threshold is None else f"{model.pointer}/threshold"
            raise InvalidRequest("A rule for the threshold needs a binary task. Give a number.", pointer)
        if isinstance(threshold, OperatingRule):
            added.threshold_rule = threshold
        else:
            added.threshold = threshold
    elif model.threshold is not None:
        raise InvalidRequest("A threshold needs scores, and a binary or multilabel task.", f"{model.pointer}/threshold")
    if added.score_type == "logit" and added.threshold is not None and not 0 < added.threshold < 1:
        raise InvalidRequest(
            f"With logits a threshold is a probability, above 0 and below 1, and not {added.threshold:g}. "
            'To cut the scores as they are, set score_type: "score".',
            "/threshold" if model.threshold is None else f"{model.pointer}/threshold",
        )
    if added.score_type == "score" and model.score_type is None:
        cut = math.inf if added.threshold_rule else added.threshold  # a rule suits any scale
        plan.warnings += percent_warnings(added.name, [each.values.to_numpy() for each in model.score_columns], cut)
    added.has_unmet_rule = model.has_unmet_rule and added.threshold is None and not added.threshold_rule
    plan.layout.models.append(added)
    return columns


def _with_defaults(shown: dict[str, Any], plan: EvaluationPlan) -> dict[str, Any]:
    target, models = plan.layout.target, plan.layout.models
    show_checked(shown, plan.options)
    shown |= {"bootstrap": plan.options.bootstrap, "task": target.task, "positive_label": target.positive_label}
    shown |= {"better": target.better, "quantiles": target.quantiles or None}
    if shown["models"] or len(models) == 1:
        for fields, model in zip(shown["models"] or [shown], models, strict=True):
            threshold = model.threshold_rule.model_dump() if model.threshold_rule else model.threshold
            if threshold is None and model.predictions is None and TASKS[target.task].cuts_scores:
                threshold = default_threshold(model.score_type)
            fields |= {"score_type": model.score_type, "threshold": threshold}
            if fields is not shown:
                fields["name"] = model.name
    return shown
