"""Turns a request into a checked plan and a table of predictions, from arrays, columns or stored runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from evalserve_service.evaluation.checks import RESAMPLES_FOR_GATES, check_resamples, checked_options, show_checked
from evalserve_service.evaluation.cost import cost_of
from evalserve_service.evaluation.encoding import encoded, note_lone_values, with_unscored
from evalserve_service.evaluation.joining import joined_inputs
from evalserve_service.evaluation.kept_settings import origins, with_kept_settings
from evalserve_service.evaluation.model_columns import add_models
from evalserve_service.evaluation.proxies import count_labelled, mark_labelled
from evalserve_service.evaluation.requests import (
    CheckedOptions,
    ColumnOutputs,
    EvaluationRequest,
    TableEvaluationRequest,
)
from evalserve_service.evaluation.roles import (
    MODEL_ROLES,
    ROW_ROLES,
    AnyRequest,
    array_inputs,
    check_roles,
    column_inputs,
    output_width,
)
from evalserve_service.evaluation.rows import check_lengths, checked_row_ids, checked_weights, without_gaps
from evalserve_service.evaluation.run_thresholds import RunThresholds, load_thresholds
from evalserve_service.evaluation.stacking import stacked_inputs
from evalserve_service.evaluation.stored_runs import stored_inputs
from evalserve_service.evaluation.work import Accepted, EvaluationPlan, Storage, StoredRun
from evalserve_service.evidence.views import scored
from evalserve_service.questions.catalogue import asked_columns
from evalserve_service.questions.gates import needs_bootstrap
from evalserve_service.schemas.errors import InvalidRequest, OverLimit, pointer_to
from evalserve_service.schemas.labels import as_label_text, sorted_labels
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout, Target
from evalserve_service.statistics.scale import default_threshold
from evalserve_service.tables.joins import TablePair
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import TASKS, named_task, resolve_target
from evalserve_service.tasks.classes.task import class_count_refusal
from evalserve_service.tasks.inputs import Inputs, Labels, ModelInput

_POINTS_OF_ALL_CLASSES, _FEWEST_POINTS = 20_000, 20  # of each kind of curve, unless the request says otherwise


def _shown(request: EvaluationRequest) -> dict[str, Any]:
    bulk: dict[str, Any] = dict.fromkeys((*ROW_ROLES, *MODEL_ROLES, "slices"), True)
    shown = request.model_dump(mode="json", exclude=bulk | {"models": {"__all__": set(MODEL_ROLES)}})
    return shown | {"slices": dict.fromkeys(request.slices)}


def thresholds_named(request: AnyRequest, storage: Storage) -> RunThresholds:
    of_models = ((f"/models/{i}/threshold", each.threshold) for i, each in enumerate(request.models or ()))
    return load_thresholds([("/threshold", request.threshold), *of_models], storage)


def accept(request: EvaluationRequest, storage: Storage, limits: Limits) -> Accepted:
    """For a request with arrays, or with the ids of stored runs."""
    thresholds = thresholds_named(request, storage)
    if request.runs is None:
        if request.combine == "stacked":
            raise InvalidRequest("combine needs runs: the ids of the runs to stack.", "/combine")
        return accept_inputs(array_inputs(request, limits), request, _shown(request), limits, thresholds)
    return accept_stored(combined(request, stored_runs(request, storage, limits), limits), limits, thresholds)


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
            "The runs' predictions take more than 16 times the request size limit. Name fewer runs, or raise "
            "EVALSERVE_MAX_BODY_MB.",
            "/runs",
        )
    return runs


@dataclass(frozen=True)
class Combined:
    """Stored runs as the inputs of one evaluation."""

    inputs: Inputs
    target: Target
    request: EvaluationRequest  # with the settings that it takes from them
    made_from: list[str]


def combined(request: EvaluationRequest, runs: list[StoredRun], limits: Limits) -> Combined:
    request = with_kept_settings(request, runs)
    inputs, target = (stacked_inputs if request.combine == "stacked" else stored_inputs)(request, runs, limits)
    return Combined(inputs, target, request, sorted(set().union(*map(origins, runs))))


def accept_stored(runs: Combined, limits: Limits, thresholds: RunThresholds | None = None) -> Accepted:
    """The runs settle what is predicted."""
    target = runs.target
    settled: dict[str, Any] = {"task": target.task, "positive_label": target.positive_label, "better": target.better}
    settled |= {"classes": target.classes or None, **target.options}
    layout = Layout(target=target, models=[], made_from=runs.made_from)
    request = runs.request.model_copy(update=settled)
    return accept_inputs(runs.inputs, request, _shown(runs.request), limits, thresholds, layout)


def accept_table(request: TableEvaluationRequest, table: Table, storage: Storage, limits: Limits) -> Accepted:
    """For a request that names columns of `table`, and of the dataset that it joins."""
    check_roles(request)
    joined = storage.joined(request.join) if request.join else None
    return accept_columns(request, table, limits, joined, thresholds_named(request, storage))


def accept_columns(
    request: TableEvaluationRequest,
    table: Table,
    limits: Limits,
    joined: Table | None = None,
    thresholds: RunThresholds | None = None,
) -> Accepted:
    """As `accept_table`, with all that the request names at hand."""
    limits.check("max_models", len(request.models or ()), "models", "/models")
    limits.check("max_slice_values", len(request.slices), "slices", "/slices")
    # A column may be named many times over, so the table's own size is no bound.
    models: Sequence[ColumnOutputs] = request.models or [request]
    columns = len(request.slices) + len(asked_columns(request)) + sum(map(output_width, models))
    if 8 * columns * table.n_rows > limits.max_unpacked_bytes:
        raise OverLimit(
            f"{columns:,} columns of {table.n_rows:,} rows take more than 16 times the request size limit. Ask for "
            "fewer models or slices, or raise EVALSERVE_MAX_BODY_MB.",
            "/models" if request.models else "/slices" if request.slices else "/class_scores",
        )
    if request.join and joined:
        inputs = joined_inputs(request, TablePair(table, joined, request.join, limits), limits)
    else:
        inputs = column_inputs(request, table, limits)
    return accept_inputs(inputs, request, request.model_dump(mode="json"), limits, thresholds)


def accept_inputs(
    inputs: Inputs,
    request: EvaluationOptions,
    shown: dict[str, Any],
    limits: Limits,
    thresholds: RunThresholds | None = None,
    layout: Layout | None = None,
) -> Accepted:
    """`layout` has the target, if that is settled already."""
    options = CheckedOptions.taken_from(request)
    limits.check("max_models", len(inputs.models), "models", "/models")
    check_lengths(inputs, limits)
    options = options.model_copy(update=named_task(options).prepare(inputs, options))
    mark_labelled(inputs)
    inputs = without_gaps(inputs, drop=options.on_missing == "drop")
    if inputs.is_labelled and inputs.unscored:  # without their labels, these rows cannot be put at their worst
        inputs.lost_share, inputs.unscored = inputs.unscored.n_rows / (inputs.unscored.n_rows + inputs.n_rows), None
    for model in inputs.models:
        _check_outputs(model, inputs.labels, options)
    slice_values = sum(column.values.n_unique() for column in inputs.slices.values())
    limits.check("max_slice_values", slice_values, "slice values", "/slices")

    layout = layout or Layout(target=_target(inputs, options, limits), models=[])
    layout.n_dropped, layout.mixed, layout.unscored.share = inputs.n_dropped, inputs.mixed, inputs.lost_share
    if layout.n_split is None:
        layout.folds_are_periods, layout.tested_share = inputs.folds_are_periods, inputs.tested_share
    layout.slices = {name: f"slice_{number}" for number, name in enumerate(inputs.slices)}
    layout.asked = {name: f"asked_{number}" for number, name in enumerate(inputs.asked)}
    layout.n_labelled = count_labelled(inputs)
    add_models(layout, inputs, options, thresholds or {})
    frame = encoded(inputs, layout)
    if inputs.weights:
        checked_weights(inputs.weights, layout.target, frame["label"].to_numpy())
    if inputs.row_ids:
        checked_row_ids(inputs.row_ids)
    whole = with_unscored(frame, inputs.unscored, layout)
    frame = scored(whole)
    note_lone_values(frame, inputs, layout)
    warnings = [*inputs.warnings, *TASKS[layout.target.task].check_rows(frame, layout)]
    if "curve_points" not in request.model_fields_set and (n_classes := len(layout.target.classes)):
        points = min(options.curve_points, max(_POINTS_OF_ALL_CLASSES // n_classes, _FEWEST_POINTS))
        options = options.model_copy(update={"curve_points": points})
    options = checked_options(layout, options, frame, limits)
    if any(needs_bootstrap(gate, layout) for gate in options.gates):
        layout.gate_resamples = min(RESAMPLES_FOR_GATES, limits.max_resamples)
    check_resamples(options.bootstrap or layout.gate_resamples, options)
    plan = EvaluationPlan(layout=layout, options=options, warnings=warnings)
    return Accepted(
        _with_defaults(shown, plan), plan, Table.of(whole), 1, cost_of(plan, whole), options.timeout_seconds
    )


def _target(inputs: Inputs, options: EvaluationOptions, limits: Limits) -> Target:
    """The rows without output have classes too."""
    labels, predictions = inputs.labels, [model.predictions for model in inputs.models if model.predictions]
    if unscored := inputs.unscored:
        labels = replace(labels, values=pl.concat([labels.values, unscored.labels.values]))
        others = (model.predictions.values.drop_nulls() for model in unscored.models if model.predictions)
        predictions = [replace(each, values=pl.concat([each.values, next(others)])) for each in predictions]
    has_scores = any(model.score_columns for model in inputs.models)
    return resolve_target(labels, predictions, options, limits, "classes" if has_scores else None)


def _check_outputs(model: ModelInput, labels: Labels, options: EvaluationOptions) -> None:
    """What can be told before the task is known."""
    if not (model.score_columns or model.predictions):
        *others, last = outputs = [
            role for role in MODEL_ROLES if role in named_task(options).takes and role != "proxy_scores"
        ]
        raise InvalidRequest(f"A model needs {', '.join(others)} or {last}.", f"{model.pointer}/{outputs[0]}")
    if not named_task(options).is_guessed:
        return
    if model.scores and model.class_scores:
        raise InvalidRequest("Send scores or class_scores, not both.", f"{model.pointer}/class_scores")
    # Else the task would be taken for binary, and the complaint be about its positive_label.
    if (
        len(model.class_scores) > 2
        and not (options.classes or labels.classes or model.predictions)
        and labels.values.n_unique() <= 2
    ):
        raise class_count_refusal(model, sorted_labels(as_label_text(labels.values.unique())))


def _with_defaults(shown: dict[str, Any], plan: EvaluationPlan) -> dict[str, Any]:
    target, models = plan.layout.target, plan.layout.models
    show_checked(shown, plan.options)
    shown |= {"bootstrap": plan.options.bootstrap, "task": target.task, "positive_label": target.positive_label}
    shown |= {"better": target.better, "curve_points": plan.options.curve_points, **target.options}
    if shown["models"] or len(models) == 1:
        for fields, model in zip(shown["models"] or [shown], models, strict=True):
            threshold = model.threshold_rule.model_dump() if model.threshold_rule else model.threshold
            is_cut = TASKS[target.task].cuts_scores and model.predictions is None and "labels" not in model.lacks
            if threshold is None and is_cut:
                threshold = default_threshold(model.score_type)
            fields |= {"score_type": model.score_type, "threshold": threshold}
            if model.scores and "direction" in TASKS[target.task].takes:
                fields["direction"] = model.direction
            if fields is not shown:
                fields["name"] = model.name
    return shown
