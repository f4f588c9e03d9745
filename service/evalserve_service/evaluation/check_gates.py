"""Checks of the gates and the contrasts of a request."""

import polars as pl

from evalserve_service.errors import InvalidRequest, did_you_mean, listed, quoted
from evalserve_service.evaluation.gates import gated_models
from evalserve_service.evaluation.selection import metric_key
from evalserve_service.labels import label_text
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.schemas.base import Label
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.predictions import Layout, ModelColumns
from evalserve_service.schemas.questions import Contrast, Gate
from evalserve_service.tables.slices import in_order, matching_value
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.labels import spelled_as
from evalserve_service.tasks.task import Task


def _task_of(gate: Gate, task: Task) -> Task:
    return task if gate.of_class is None else task.class_task or task


def needs_bootstrap(gate: Gate, task: Task) -> bool:
    return bool(
        gate.operating_point or (gate.versus and _task_of(gate, task).metric(gate.metric).test == "paired_bootstrap")
    )


def checked_gate(gate: Gate, layout: Layout, options: EvaluationOptions, frame: pl.DataFrame, pointer: str) -> Gate:
    task, models = TASKS[layout.target.task], {model.name: model for model in layout.models}
    of_class, judged_as = _gated_class(gate, layout, pointer), _task_of(gate, task)
    metric = judged_as.metric(metric_key(judged_as, gate.metric, f"{pointer}/metric"))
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
            detail = f"{quoted(name)} has no {metric.name}: it needs {lacking}. {models[name].lacks.get(lacking, '')}"
            raise InvalidRequest(detail.strip(), f"{pointer}/metric")
        if task.cuts_scores and metric.needs == "labels":
            _check_cut(gate, metric, models[name], pointer)
    reference = _gate_reference(gate, layout, frame, pointer)
    return gate.model_copy(update={"metric": metric.name, "reference": reference, "of_class": of_class})


def _check_bound(gate: Gate, metric: MetricType, pointer: str) -> None:
    if metric.no_interval:
        raise InvalidRequest(f"{metric.name} has no interval, so it cannot decide a gate.", pointer)
    low, high = metric.bounds
    if gate.contrast == "ratio":
        if min(bound for bound in (gate.at_least, gate.at_most) if bound is not None) <= 0:
            raise InvalidRequest("A bound on a ratio lies above 0; write four fifths as 0.8.", pointer)
        return
    low, high = (low - high, high - low) if gate.versus or gate.contrast else (low, high)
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
            f"Give {quoted(model.name)} a threshold or predictions or, if it is binary, the gate an operating_point.",
            pointer,
        )


def _values_of(by: str, layout: Layout, frame: pl.DataFrame, pointer: str) -> list[str]:
    if by not in layout.slices:
        known = f"The slices are {listed(layout.slices)}." if layout.slices else "Add it to slices."
        raise InvalidRequest(f"There is no slice named {quoted(by)}.{did_you_mean(by, layout.slices)} {known}", pointer)
    return in_order(frame[layout.slices[by]])


def _held_value(asked: Label, held: list[str], by: str, pointer: str) -> str:
    if (value := matching_value(asked, held)) is None:
        raise InvalidRequest(f"No row has {quoted(asked)} for {quoted(by)}. It holds {listed(held)}.", pointer)
    return value


def _checked_reference(asked: list[Label] | None, held: list[str], by: str, pointer: str) -> list[str] | None:
    """As the slice spells them. A slice may hold just one value on some day, and its contrast then has a reason."""
    if len(held) == 1:
        return list(dict.fromkeys(matching_value(each, held) or label_text(each) for each in asked or ())) or None
    values = [_held_value(each, held, by, f"{pointer}/reference/{i}") for i, each in enumerate(asked or ())]
    if len(set(values)) == len(held):
        detail = f"The slice {quoted(by)} holds only {listed(held)}, and reference names them all."
        raise InvalidRequest(detail, f"{pointer}/reference")
    return list(dict.fromkeys(values)) or None


def checked_contrast(
    asked: Contrast, layout: Layout, options: EvaluationOptions, frame: pl.DataFrame, pointer: str
) -> Contrast:
    task, held = TASKS[layout.target.task], _values_of(asked.by, layout, frame, f"{pointer}/by")
    metric = task.metric(metric_key(task, asked.metric, f"{pointer}/metric"))
    if all(lacking := [metric.lacking(model.score_type, options.max_fpr) for model in layout.models]):
        raise InvalidRequest(f"{metric.name} needs {lacking[0]}, which no model here gives.", f"{pointer}/metric")
    reference = _checked_reference(asked.reference, held, asked.by, pointer)
    return asked.model_copy(update={"metric": metric.name, "reference": reference})


def _gate_reference(gate: Gate, layout: Layout, frame: pl.DataFrame, pointer: str) -> list[str] | None:
    """Checks the gate's slice too."""
    if gate.slice is None:
        return None
    by, held = gate.slice.by, _values_of(gate.slice.by, layout, frame, f"{pointer}/slice/by")
    value = None if gate.slice.value is None else _held_value(gate.slice.value, held, by, f"{pointer}/slice/value")
    reference = _checked_reference(gate.reference, held, by, pointer) if gate.contrast else None
    if value in (reference or ()):
        raise InvalidRequest(
            f"{quoted(value)} is also in reference. Set it against other values.", f"{pointer}/slice/value"
        )
    return reference


def _gated_class(gate: Gate, layout: Layout, pointer: str) -> str | None:
    if gate.of_class is None:
        return None
    target, pointer = layout.target, f"{pointer}/class"
    if (label := spelled_as(label_text(gate.of_class), target.classes)) not in target.classes:
        known = f"The classes are {listed(target.classes)}." if target.classes else f"A {target.task} has none."
        raise InvalidRequest(
            f"There is no class {quoted(label)}.{did_you_mean(label, target.classes)} {known}", pointer
        )
    if label != target.positive_label and (
        gate.operating_point or any(model.threshold_rule for model in layout.models)
    ):
        detail = "A rule chooses its threshold for the positive class. For the other, gate specificity or npv."
        raise InvalidRequest(detail, pointer)
    return label
