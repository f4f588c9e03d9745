"""Gates, which are bounds that a metric's whole interval must meet: their checks and their verdicts."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any

import polars as pl

from evalserve_service.evidence.judging import Judge
from evalserve_service.evidence.selection import metric_key
from evalserve_service.evidence.slices import Models, Slice, checked_reference, held_value, lone_value, values_of_slice
from evalserve_service.evidence.unanswered import Unanswered
from evalserve_service.evidence.verdicts import gated_models, judge, needs_rows, withheld
from evalserve_service.evidence.warnings import cut_warnings
from evalserve_service.evidence.worst_case import WorstCase
from evalserve_service.plots.plot import Shown
from evalserve_service.questions.gate_words import verdict_in_words
from evalserve_service.questions.question import Case, Question
from evalserve_service.schemas.errors import InvalidRequest, NoCut, did_you_mean, listed, quoted
from evalserve_service.schemas.labels import label_text
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout, ModelColumns
from evalserve_service.schemas.questions import Gate, SliceChoice
from evalserve_service.schemas.results import GateResult
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.scope import together
from evalserve_service.tables.slices import matching_value
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.classes.labels import spelled_as
from evalserve_service.tasks.task import Task


def _task_of(gate: Gate, task: Task) -> Task:
    return task if gate.of_class is None else task.class_task or task


def needs_bootstrap(gate: Gate, layout: Layout) -> bool:
    task = TASKS[layout.target.task]
    return bool(
        gate.operating_point or (gate.versus and _task_of(gate, task).metric(gate.metric).test == "paired_bootstrap")
    )


def checked_gate(gate: Gate, layout: Layout, options: EvaluationOptions, frame: pl.DataFrame, pointer: str) -> Gate:
    task, models = TASKS[layout.target.task], {model.name: model for model in layout.models}
    of_class, judged_as = _gated_class(gate, layout, pointer), _task_of(gate, task)
    metric = judged_as.metric(metric_key(judged_as, gate.metric, f"{pointer}/metric"))
    _check_bound(
        gate, metric, task, task.gate_range(metric, frame, layout, bool(gate.versus or gate.contrast)), pointer
    )
    if metric.is_trivial and metric.is_trivial(metric.name.partition("@")[2], count := len(layout.target.classes)):
        raise InvalidRequest(f"With {count} classes {metric.name} is always 1, so it cannot decide a gate.", pointer)
    if gate.operating_point and not (metric.needs == "labels" and task.has_threshold):
        raise InvalidRequest(
            "An operating point needs a binary task and a confusion-matrix metric, such as recall.",
            f"{pointer}/operating_point",
        )
    for name in filter(None, (*gated_models(gate, list(models), pointer), gate.versus)):
        if lacking := metric.lacking(models[name].score_type, options.max_fpr):
            detail = f"{quoted(name)} has no {metric.name}: it needs {lacking}. {models[name].lacks.get(lacking, '')}"
            raise InvalidRequest(detail.strip(), f"{pointer}/metric")
        if task.cuts_scores and metric.needs == "labels":
            _check_cut(gate, metric, models[name], pointer)
    judged_as.check_metric(metric, layout.target, f"{pointer}/metric")
    reference = _gate_reference(gate, layout, frame, pointer)
    return gate.model_copy(update={"metric": metric.name, "reference": reference, "of_class": of_class})


def _check_bound(gate: Gate, metric: MetricType, task: Task, bounds: Bounds, pointer: str) -> None:
    if metric.no_interval:
        raise InvalidRequest(f"{metric.name} has no interval, so it cannot decide a gate.", pointer)
    low, high = bounds
    if gate.contrast == "ratio":
        if min(bound for bound in (gate.at_least, gate.at_most) if bound is not None) <= 0:
            raise InvalidRequest("A bound on a ratio must be above 0; write four fifths as 0.8.", pointer)
        return
    low, high = (low - high, high - low) if gate.versus or gate.contrast else (low, high)
    bound, end, sign = (gate.at_most, high, 1) if gate.at_least is None else (gate.at_least, low, -1)
    # A bound at the very end may mean 1%, unless it is 0.
    if bound is not None and (sign * bound > sign * end or bound == end != 0):
        raise InvalidRequest(
            f"{metric.name} lies in [{low:g}, {high:g}] here, so the gate could not fail. Write 5%, or 5 points, as "
            f"0.05. {task.range_advice * (bounds != metric.bounds)}".strip(),
            pointer,
        )


def _check_cut(gate: Gate, metric: MetricType, model: ModelColumns, pointer: str) -> None:
    if gate.operating_point:
        if not model.scores:
            raise InvalidRequest(
                f"{quoted(model.name)} has no scores to apply a threshold to.", f"{pointer}/operating_point"
            )
    elif model.threshold is None and not (model.threshold_rule or model.predictions):
        raise NoCut(
            f"A gate on {metric.name} must not rely on the default threshold. Give {quoted(model.name)} a threshold "
            "or predictions. In a binary task, you can give the gate an operating_point instead.",
            pointer,
        )


def _gate_reference(gate: Gate, layout: Layout, frame: pl.DataFrame, pointer: str) -> list[str] | None:
    """Checks the gate's slice too."""
    if gate.slice is None:
        return None
    by, held = gate.slice.by, values_of_slice(gate.slice.by, layout, frame, f"{pointer}/slice/by")
    value = None if gate.slice.value is None else held_value(gate.slice.value, held, by, f"{pointer}/slice/value")
    reference = checked_reference(gate.reference, held, by, pointer) if gate.contrast else None
    if value in (reference or ()):
        raise InvalidRequest(
            f"{quoted(value)} is also in reference. Compare it with other values.", f"{pointer}/slice/value"
        )
    return reference


def _gated_class(gate: Gate, layout: Layout, pointer: str) -> str | None:
    if gate.of_class is None:
        return None
    target, pointer = layout.target, f"{pointer}/class"
    if (label := spelled_as(label_text(gate.of_class), target.classes)) not in target.classes:
        known = (
            f"The classes are {listed(target.classes)}."
            if target.classes
            else (f"A {target.task} task has no classes.")
        )
        raise InvalidRequest(
            f"There is no class {quoted(label)}.{did_you_mean(label, target.classes)} {known}", pointer
        )
    if label != target.positive_label and (
        gate.operating_point or any(model.threshold_rule for model in layout.models)
    ):
        detail = (
            "A rule chooses its threshold for the positive class. For the negative class, put the gate on specificity "
            "or npv."
        )
        raise InvalidRequest(detail, pointer)
    return label


def judged_values(gate: Gate, held: Iterable[str]) -> list[str]:
    assert gate.slice is not None
    asked = None if gate.slice.value is None else matching_value(gate.slice.value, held := list(held))
    return [
        value for value in held if value not in (gate.reference or ()) and (gate.slice.value is None or value == asked)
    ]


def _on(gate: Gate, by: str, value: str) -> Gate:
    """A value that the request names stays as it was written."""
    is_named = gate.slice is not None and gate.slice.value is not None
    return gate if is_named else gate.model_copy(update={"slice": SliceChoice(by=by, value=value)})


def _at(prevalence: float | None, models: Models) -> Models:
    return {name: each.at_prevalence(prevalence) for name, each in models.items()} if prevalence else models


def _on_slice(case: Case, judging: Judge, number: int, prevalence: float | None) -> list[GateResult]:
    gate, layout = case.options.gates[number], case.layout
    sliced = Slice(case.frame[layout.slices[by := gate.slice.by]], case.rows, [gate.metric])
    values, names = judged_values(gate, sliced.sizes), gated_models(gate, judging.names, "")

    values = values or list(sliced.sizes)[:1]  # a lone value may be the reference, and the gate must not vanish

    def verdicts(value: str) -> list[GateResult]:
        if gate.contrast and len(sliced.sizes) == 1:
            return [judge(_on(gate, by, value), name, None, None, lone_value(value)) for name in names]
        reference = sliced.against(value, gate.reference) if gate.contrast else None
        part, reference = _at(prevalence, sliced.part(value)), reference and _at(prevalence, reference)
        return judging.verdicts(_on(gate, by, value), part, reference, len(values))

    if not case.scope.is_whole:  # a slice's rows can be ranked only once all rows are
        judging.verdicts(gate.model_copy(update={"contrast": None, "versus": None}), case.rows)
    found = [each for own in case.scope.of("gate", number).each(values, verdicts).values() for each in own]
    # A value of which no row is left must not slip through a gate on each value.
    lost, reason = (
        judged_values(gate, layout.unscored.lone_values.get(by, ())),
        "No row of this slice is left: each lacks its label, an output or another value.",
    )
    return found + [judge(_on(gate, by, value), name, None, None, reason) for value in lost for name in names]


def _n_rows(case: Case) -> int:
    """Those that a caller would collect more of."""
    layout = case.layout
    return layout.n_labelled or layout.n_split or int(case.scope.gather("all rows", lambda: case.table.height))


class Gates(Question):
    name, holds, is_of_each_model, merges = "gates", (list[GateResult], []), False, True
    leads = True

    def check(self, options: EvaluationOptions, layout: Layout, frame: pl.DataFrame) -> dict[str, Any]:
        asked = enumerate(options.gates)
        return {self.name: [checked_gate(gate, layout, options, frame, f"/gates/{i}") for i, gate in asked]}

    def answer(self, case: Case) -> list[GateResult]:
        layout, options = case.layout, case.options
        judging, task = (
            Judge(list(case.overall), layout.target.classes, options.confidence, _n_rows(case)),
            TASKS[layout.target.task],
        )
        worst_case = WorstCase(layout, case.table, case.rows, judging, case.scope) if layout.unscored.n else None

        unanswered = Unanswered(layout, case.frame, case.rows, judging)

        deployed = cache(partial(_at, options.prevalence, case.rows))

        def verdicts(number: int) -> list[GateResult]:
            gate = options.gates[number]
            prevalence = None if _task_of(gate, task).metric(gate.metric).free_of_prevalence else options.prevalence
            if gate.slice:
                found = _on_slice(case, judging, number, prevalence)
            elif prevalence:
                found = judging.verdicts(gate, deployed())
            else:
                found = judging.verdicts(gate, case.rows if needs_rows(gate) else case.overall)
            found = [each.model_copy(update={"prevalence": prevalence}) for each in found]
            found = [unanswered.checked(withheld(each, layout)) for each in found]
            return together(partial(worst_case.checked, each) for each in found) if worst_case else found

        by_gate = case.scope.of(self.name).each(range(len(options.gates)), verdicts)
        case.warnings.extend(cut_warnings(case.rows, judging.names, options))
        return [each for own in by_gate.values() for each in own]

    def sentences(self, shown: Shown) -> Iterator[str]:
        return verdict_in_words(shown)


QUESTION = Gates()
