"""The answers to a request's questions, for evaluations and fits alike: metrics, curves, cuts, slices and gates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalserve_service.evaluation.evidence import Evidence
from evalserve_service.evaluation.gates import gated_models, judge, undecided, withheld
from evalserve_service.evaluation.row_evidence import RowEvidence
from evalserve_service.evaluation.warnings import HeavyTails, cut_warnings, has_few_events, thin_slice_warnings
from evalserve_service.labels import label_text, sorted_labels
from evalserve_service.metrics.arrays import Ints
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import Gate, OperatingRule, SliceChoice
from evalserve_service.schemas.results import (
    AtPrevalence,
    ClassResult,
    ConfusionMatrix,
    GateResult,
    ModelResult,
    OperatingPoint,
    ResultWarning,
    SliceResult,
)
from evalserve_service.tasks.catalogue import TASKS


@dataclass(frozen=True)
class Answers:
    models: list[ModelResult]
    gates: list[GateResult]
    warnings: list[ResultWarning]  # about the slices, the cuts and the tails


def answer(
    layout: Layout,
    frame: pl.DataFrame,
    options: EvaluationOptions,
    rows: Mapping[str, RowEvidence],
    overall: Mapping[str, Evidence | None] | None = None,
) -> Answers:
    """`rows` is each model's evidence from the rows of `frame`.

    `overall` stands in for it where a question is about all rows as they are, such as a fit's means over its folds.
    It has None for a model that could not be fitted.
    """
    overall, task = overall or rows, TASKS[layout.target.task]
    moved = {name: each.at_prevalence(options.prevalence) for name, each in rows.items() if options.prevalence}
    models = [_model(name, each, layout.target.classes) for name, each in overall.items() if each]
    for model in models:
        model.operating_points = [_operating_point(rows[model.name], rule) for rule in options.operating_points]
        if (deployed := moved.get(model.name)) and deployed.prevalence:
            model.at_prevalence = AtPrevalence(
                prevalence=deployed.prevalence, metrics=deployed.metrics(), curves=deployed.curves()
            )
    names, gates, thin = list(overall), {}, []
    tails = {name: HeavyTails(each) for name, each in rows.items()}
    for number, gate in enumerate(options.gates):
        if gate.slice is None and moved and not task.metric(gate.metric).free_of_prevalence:
            gates[number] = _judged(gate, names, moved, options.prevalence)
        elif gate.slice is None:
            gates[number] = _judged(gate, names, rows if gate.operating_point else overall)
    for choice, positions in _slices(layout, frame):
        truth = rows[models[0].name].predictions.all_rows[0].take(positions)
        part = {name: each.take(positions, truth) for name, each in rows.items()}
        for model in models:
            own, where = part[model.name], {"by": choice.by, "value": choice.value, "n": len(positions)}
            model.slices.append(SliceResult(**where, threshold=own.predictions.threshold, metrics=own.metrics()))
            tails[model.name].add_slice(f"{choice.by}={choice.value}", own)
        gates |= {n: _judged(gate, names, part) for n, gate in enumerate(options.gates) if _is_on(gate, choice)}
        if has_few_events(part[models[0].name].predictions):
            thin.append(f"{choice.by}={choice.value}")
    verdicts = [withheld(verdict, layout) for number in sorted(gates) for verdict in gates[number]]
    warnings = [*thin_slice_warnings(thin), *cut_warnings(rows, names, options)]
    return Answers(models, verdicts, warnings + [each for name in tails for each in tails[name].warnings(name)])


def _model(name: str, evidence: Evidence, classes: Sequence[str]) -> ModelResult:
    score_type = evidence.predictions.output.score_type
    result = ModelResult(name=name, score_type=score_type, metrics=evidence.metrics(), curves=evidence.curves())
    if (counts := evidence.confusion_matrix()) is not None:
        threshold = evidence.predictions.threshold
        result.confusion_matrix = ConfusionMatrix(labels=list(classes), counts=counts, threshold=threshold)
        result.per_class = [
            ClassResult(label=label, support=np.sum(row), metrics=one.metrics(), curves=one.curves())
            for label, row, one in zip(classes, counts, evidence.per_class(), strict=False)
        ]
    return result


def _operating_point(evidence: RowEvidence, rule: OperatingRule) -> OperatingPoint:
    point = OperatingPoint(rule=rule.rule, value=rule.value)
    if (cut := evidence.cut(rule)) is None:
        point.reason = evidence.no_cut
        return point
    point.threshold, point.objective, point.metrics = cut.chosen.threshold, cut.objective(), cut.metrics()
    (point.tn, point.fp), (point.fn, point.tp) = cut.called.confusion_matrix.tolist()
    if prevalence := evidence.inference.options.prevalence:
        point.metrics_at_prevalence = cut.at_prevalence(prevalence).metrics()
    return point


def _slices(layout: Layout, frame: pl.DataFrame) -> Iterator[tuple[SliceChoice, Ints]]:
    for by, column in layout.slices.items():
        grouped = frame.select(column).with_row_index("row").group_by(column).agg("row")
        rows = dict(zip(grouped[column], grouped["row"], strict=True))
        for value in sorted_labels(rows):
            yield SliceChoice(by=by, value=value), rows[value].to_numpy()


def _is_on(gate: Gate, choice: SliceChoice) -> bool:
    return gate.slice is not None and (gate.slice.by, label_text(gate.slice.value)) == (choice.by, choice.value)


def _judged(
    gate: Gate, names: Sequence[str], models: Mapping[str, Evidence | None], prevalence: float | None = None
) -> list[GateResult]:
    def side(name: str) -> Evidence | str:
        """The evidence, or why there is none."""
        if (evidence := models.get(name)) is None:
            return "A model that this gate needs could not be fitted."
        if gate.operating_point and isinstance(evidence, RowEvidence):
            return evidence.cut(gate.operating_point) or evidence.no_cut
        return evidence

    verdicts = []
    for name in gated_models(gate, names, "/gates"):
        mine, theirs = side(name), side(gate.versus) if gate.versus else None
        if isinstance(mine, str) or isinstance(theirs, str):
            verdicts.append(judge(gate, name, None, None, mine if isinstance(mine, str) else str(theirs)))
        else:
            verdicts.append(_decided(gate, name, mine, theirs))
        verdicts[-1].prevalence = prevalence
    return verdicts


def _decided(gate: Gate, name: str, mine: Evidence, theirs: Evidence | None) -> GateResult:
    result = judge(gate, name, *mine.gated(gate.metric, theirs))
    if mine.selection.task.metric(gate.metric).needs != "labels":
        return result
    result.threshold = mine.predictions.threshold
    if any(side.no_threshold for side in (mine, theirs) if side):
        return undecided(result, "No threshold meets the rule, so the model flags nothing on some or all rows.")
    return result
