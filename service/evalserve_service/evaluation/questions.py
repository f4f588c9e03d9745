"""Checks that what a request asks of the predictions can be answered, within the limits. Fits take them too."""

from typing import Any

import polars as pl

from evalserve_service.errors import InvalidRequest, OverLimit, did_you_mean, listed, quoted
from evalserve_service.evaluation.gates import gated_models
from evalserve_service.evaluation.selection import check_selection, metric_key, named_metrics
from evalserve_service.labels import label_text, sorted_labels
from evalserve_service.limits import Limits
from evalserve_service.metrics.bootstrap import fewest_resamples
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.predictions import Layout, ModelColumns
from evalserve_service.schemas.questions import Gate, SliceChoice
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.task import Task

RESAMPLES_FOR_GATES = 1000


def check_questions(layout: Layout, options: EvaluationOptions, frame: pl.DataFrame, limits: Limits) -> None:
    """`frame` has the labels and the slices. In `options`, each metric's key takes the place of its name, and the
    bootstrap is turned on if a gate needs it."""
    task = TASKS[layout.target.task]
    has_ranking = task.has_threshold and any(model.scores for model in layout.models)
    for name in ("threshold", "max_fpr", "operating_points"):
        if getattr(options, name) not in (None, []) and not has_ranking:
            raise InvalidRequest(f"{name} needs scores and a binary task.", f"/{name}")
    if options.prevalence:
        _check_prevalence(task, frame)
    check_selection(task, options, [model.score_type for model in layout.models])
    options.gates = [
        _checked_gate(gate, layout, options, frame, f"/gates/{number}") for number, gate in enumerate(options.gates)
    ]
    if layout.n_split is None and any(_needs_bootstrap(gate, task) for gate in options.gates):
        options.bootstrap = options.bootstrap or min(RESAMPLES_FOR_GATES, limits.max_resamples)
    if options.gates and 0 < options.bootstrap < (fewest := fewest_resamples(options.confidence)):
        raise InvalidRequest(
            f"{options.bootstrap:,} resamples cannot decide a gate at this confidence. Ask for {fewest:,} or more.",
            "/bootstrap",
        )
    limits.check("max_resamples", options.bootstrap, "resamples", "/bootstrap")
    _check_size(layout, options, frame.height, limits)


def show_checked(shown: dict[str, Any], options: EvaluationOptions) -> None:
    """Puts the metrics' keys into the request as its run shows it."""
    shown["metrics"] = options.metrics
    for fields, gate in zip(shown["gates"], options.gates, strict=True):
        fields["metric"] = gate.metric


def _needs_bootstrap(gate: Gate, task: Task) -> bool:
    return bool(gate.operating_point or (gate.versus and not task.metric(gate.metric).has_own_test))


def _check_size(layout: Layout, options: EvaluationOptions, n: int, limits: Limits) -> None:
    task = TASKS[layout.target.task]
    curves = (
        sum(len(model.scores) or not layout.target.classes for model in layout.models) if options.curves != [] else 0
    )
    points = n if options.full_curves else min(n, options.curve_points)
    limits.check(
        "max_curve_points", points * curves, "curve points", "/full_curves" if options.full_curves else "/curve_points"
    )
    # A metric may keep a number for each row, and a parameter lets a request name any number of them.
    named = {*named_metrics(options), *(gate.metric for gate in options.gates)} - set(task.default_metrics)
    if 8 * n * len(named) * len(layout.models) > limits.max_unpacked_bytes:
        raise OverLimit(
            f"{len(named)} added metrics of {n:,} rows take more than 16 times the largest request. "
            "Ask for fewer metrics or models, or raise EVALSERVE_MAX_BODY_MB.",
            "/metrics",
        )


def _check_prevalence(task: Task, frame: pl.DataFrame) -> None:
    if not task.has_threshold:
        raise InvalidRequest("prevalence needs a binary task.", "/prevalence")
    if frame["label"].min() == frame["label"].max():
        raise InvalidRequest("prevalence reweights the two classes, but the rows hold only one.", "/prevalence")


def _checked_gate(gate: Gate, layout: Layout, options: EvaluationOptions, frame: pl.DataFrame, pointer: str) -> Gate:
    task, models = TASKS[layout.target.task], {model.name: model for model in layout.models}
    metric = task.metric(metric_key(task, gate.metric, f"{pointer}/metric"))
    _check_bound(gate, metric, pointer)
    if metric.is_trivial and metric.is_trivial(metric.name.partition("@")[2], count := len(layout.target.classes)):
        raise InvalidRequest(f"With {count} classes {metric.name} is always 1, so it cannot decide a gate.", pointer)
    if gate.operating_point and not (metric.needs == "labels" and task.has_threshold):
        raise InvalidRequest(
            "An operating point suits a binary task and a metric from counts, such as recall.",
            f"{pointer}/operating_point",
        )
    for name in filter(None, (*gated_models(gate, list(models), pointer), gate.versus)):
        if lacking := metric.lacking(models[name].score_type, options.max_fpr):
            raise InvalidRequest(f"{quoted(name)} has no {metric.name}: it needs {lacking}.", f"{pointer}/metric")
        if task.has_threshold and metric.needs == "labels":
            _check_cut(gate, metric, models[name], pointer)
    if gate.slice:
        _check_slice(gate.slice, layout, frame, f"{pointer}/slice")
    return gate.model_copy(update={"metric": metric.name})


def _check_bound(gate: Gate, metric: MetricType, pointer: str) -> None:
    if metric.no_interval:
        raise InvalidRequest(f"{metric.name} has no interval, so it cannot decide a gate.", pointer)
    low, high = metric.bounds
    low, high = (low - high, high - low) if gate.versus else (low, high)
    if (gate.at_least is not None and gate.at_least < low) or (gate.at_most is not None and gate.at_most > high):
        raise InvalidRequest(
            f"{metric.name} lies in [{low:g}, {high:g}] here, so the gate could not fail; write 5% as 0.05.", pointer
        )


def _check_cut(gate: Gate, metric: MetricType, model: ModelColumns, pointer: str) -> None:
    if gate.operating_point:
        if not model.scores:
            raise InvalidRequest(f"{quoted(model.name)} has no scores to cut.", f"{pointer}/operating_point")
    elif model.threshold is None and not (model.threshold_rule or model.predictions):
        raise InvalidRequest(
            f"A gate on {metric.name} must not rest on the default cut. "
            f"Give {quoted(model.name)} a threshold or predictions, or the gate an operating_point.",
            pointer,
        )


def _check_slice(choice: SliceChoice, layout: Layout, frame: pl.DataFrame, pointer: str) -> None:
    if choice.by not in layout.slices:
        known = f"The slices are {listed(layout.slices)}." if layout.slices else "Add it to slices."
        hint = did_you_mean(choice.by, layout.slices)
        raise InvalidRequest(f"There is no slice named {quoted(choice.by)}.{hint} {known}", f"{pointer}/by")
    values = frame[layout.slices[choice.by]].unique()
    if label_text(choice.value) not in values:
        raise InvalidRequest(
            f"No row has {quoted(choice.value)} for {quoted(choice.by)}. It holds {listed(sorted_labels(values))}.",
            f"{pointer}/value",
        )
