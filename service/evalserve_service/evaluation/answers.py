"""The answers to a request's questions, for evaluations and fits alike: metrics, curves, cuts, slices and gates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from evalserve_service.evaluation.evidence import Evidence
from evalserve_service.evaluation.gates import needs_rows, withheld
from evalserve_service.evaluation.judging import Judge
from evalserve_service.evaluation.row_evidence import RowEvidence
from evalserve_service.evaluation.slicing import SliceAnswers
from evalserve_service.evaluation.warnings import cut_warnings, thin_slice_warnings
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import (
    AtPrevalence,
    ClassResult,
    ConfusionMatrix,
    GateResult,
    ModelResult,
    OperatingPoint,
    ResultWarning,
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
    described = [partial(_model, name, each, layout.target.classes) for name, each in overall.items() if each]
    models = next(iter(rows.values())).predictions.sample.side_by_side(described)
    for model in models:
        model.operating_points = [_operating_point(rows[model.name], rule) for rule in options.operating_points]
        if (deployed := moved.get(model.name)) and deployed.prevalence:
            model.at_prevalence = AtPrevalence(
                prevalence=deployed.prevalence, metrics=deployed.metrics(), curves=deployed.curves()
            )
    judge = Judge(list(overall), layout.target.classes, options.confidence)
    sliced = SliceAnswers(options, judge, rows, models)
    for by, column in layout.slices.items():
        sliced.add(by, frame[column], layout)
    gates = sliced.gates
    for number, gate in enumerate(options.gates):
        if gate.slice is None and moved and not task.metric(gate.metric).free_of_prevalence:
            gates[number] = [
                each.model_copy(update={"prevalence": options.prevalence}) for each in judge.verdicts(gate, moved)
            ]
        elif gate.slice is None:
            gates[number] = judge.verdicts(gate, rows if needs_rows(gate) else overall)
    verdicts = [withheld(verdict, layout) for number in sorted(gates) for verdict in gates[number]]
    warnings = [*thin_slice_warnings(sliced.thin), *cut_warnings(rows, judge.names, options)]
    return Answers(
        models, verdicts, warnings + [each for name, tails in sliced.tails.items() for each in tails.warnings(name)]
    )


def _model(name: str, evidence: Evidence, classes: Sequence[str]) -> ModelResult:
    output = evidence.predictions.output
    result = ModelResult(name=name, score_type=output.score_type, metrics=evidence.metrics(), curves=evidence.curves())
    result.direction = "lower" if output.is_reversed else "higher"
    if (counts := evidence.confusion_matrix()) is not None:
        threshold = evidence.predictions.threshold
        result.confusion_matrix = ConfusionMatrix(labels=list(classes), counts=counts, threshold=threshold)
    support = evidence.predictions.support if counts is None else map(math.fsum, counts)
    result.per_class = [
        ClassResult(label=label, support=weight, metrics=one.metrics(), curves=one.curves())
        for label, weight, one in zip(classes, support, evidence.per_class(), strict=False)
    ]
    return result


def _operating_point(evidence: RowEvidence, rule: OperatingRule) -> OperatingPoint:
    point = OperatingPoint(rule=rule.rule, value=rule.value)
    if (cut := evidence.cut(rule)) is None:
        point.reason = evidence.no_cut
        return point
    point.threshold, point.objective, point.metrics = cut.chosen.threshold, cut.objective(), cut.metrics()
    (point.tn, point.fp), (point.fn, point.tp) = cut.called.counts.tolist()
    if prevalence := evidence.inference.options.prevalence:
        point.metrics_at_prevalence = cut.at_prevalence(prevalence).metrics()
    return point
