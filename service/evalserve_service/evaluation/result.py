"""The whole result of an evaluation: models, slices, comparisons, gates and warnings."""

from collections.abc import Iterator

import polars as pl

from evalserve_service.errors import listed
from evalserve_service.evaluation.comparisons import compare_models
from evalserve_service.evaluation.evidence import OUT_OF_FOLD, Evidence
from evalserve_service.evaluation.gates import gated_models, judge, worst
from evalserve_service.evaluation.plan import Plan
from evalserve_service.evaluation.predictions import outputs_of, truth_of
from evalserve_service.evaluation.report import curve_results, model_result
from evalserve_service.evaluation.warnings import ENOUGH_UNITS, data_warnings, has_few_events, model_warnings
from evalserve_service.metrics.bootstrap import fewest_resamples
from evalserve_service.metrics.inputs import Ints
from evalserve_service.metrics.registry import FREE_OF_PREVALENCE
from evalserve_service.schemas.questions import Gate, SliceChoice
from evalserve_service.schemas.results import (
    AtPrevalence,
    EvaluationResult,
    GateResult,
    ModelResult,
    ResultWarning,
    SliceResult,
)
from evalserve_service.tables.labels import label_text, sorted_labels

_CURVES_AT_PREVALENCE = ("roc", "pr", "gain", "calibration", "net_benefit")


def build_result(plan: Plan, table: pl.DataFrame) -> EvaluationResult:
    options, target = plan.options, plan.target
    whole = Evidence(plan, truth_of(plan, table), outputs_of(plan, table))
    deployed = whole.at_prevalence(options.prevalence) if options.prevalence else whole
    models = [_model(whole, deployed, name) for name in whole.models]
    gates = {
        number: _judged(gate, whole if gate.metric in FREE_OF_PREVALENCE else deployed)
        for number, gate in enumerate(options.gates)
        if gate.slice is None
    }
    thin_slices = []
    for choice, rows in _slices(plan, table):
        part = whole.take(rows)
        for model in models:
            metrics = part.metrics(model.name)
            model.slices.append(SliceResult(by=choice.by, value=str(choice.value), n=len(rows), metrics=metrics))
        gates |= {number: _judged(gate, part) for number, gate in enumerate(options.gates) if _is_on(gate, choice)}
        if has_few_events(part.models[models[0].name]):
            thin_slices.append(f"{choice.by}={choice.value}")
    verdicts = [verdict for number in sorted(gates) for verdict in gates[number]]
    return EvaluationResult(
        task=target.task,
        n=table.height,
        n_dropped=plan.n_dropped,
        classes=target.classes or None,
        positive_label=target.positive_label,
        models=models,
        comparisons=compare_models(whole.models, options.confidence, whole.difference, bool(options.bootstrap)),
        gates=verdicts,
        verdict=worst(verdicts),
        warnings=_warnings(whole, thin_slices),
    )


def _model(evidence: Evidence, deployed: Evidence, name: str) -> ModelResult:
    plan, measures, detail = evidence.plan, evidence.models[name], evidence.details[name]
    result = model_result(name, measures, plan.target.classes, detail, evidence.resampled(name))
    result.operating_points = [evidence.operating_point(name, rule) for rule in plan.options.operating_points]
    if deployed.prevalence:
        curves = curve_results(deployed.models[name], detail, _CURVES_AT_PREVALENCE)
        result.at_prevalence = AtPrevalence(
            prevalence=deployed.prevalence, metrics=deployed.metrics(name), curves=curves
        )
    return result


def _slices(plan: Plan, table: pl.DataFrame) -> Iterator[tuple[SliceChoice, Ints]]:
    for by, column in plan.slices.items():
        grouped = table.select(column).with_row_index("row").group_by(column).agg("row")
        rows = dict(zip(grouped[column], grouped["row"], strict=True))
        for value in sorted_labels(rows):
            yield SliceChoice(by=by, value=value), rows[value].to_numpy()


def _is_on(gate: Gate, choice: SliceChoice) -> bool:
    return gate.slice is not None and (gate.slice.by, label_text(gate.slice.value)) == (choice.by, choice.value)


def _judged(gate: Gate, evidence: Evidence) -> list[GateResult]:
    verdicts = []
    for model in gated_models(gate, list(evidence.models), "/gates"):
        if gate.versus:
            gap = evidence.difference(model, gate.versus, gate.metric, gate.operating_point)
            verdicts.append(judge(gate, model, gap.value, gap.ci, gap.reason))
        else:
            metric = evidence.metric(model, gate.metric, gate.operating_point)
            verdicts.append(judge(gate, model, metric.value, metric.ci, metric.reason))
        verdicts[-1].prevalence = evidence.prevalence
    return verdicts


def _warnings(whole: Evidence, thin_slices: list[str]) -> list[ResultWarning]:
    plan, first = whole.plan, next(iter(whole.models.values()))
    warnings = [*plan.warnings, *data_warnings(first.truth, plan.target.classes, first.sample)]
    if thin_slices:
        message = (
            f"In these slices a class has fewer than {ENOUGH_UNITS} effective rows, "
            f"so intervals may claim too much: {listed(thin_slices)}."
        )
        warnings.append(ResultWarning(code="few_events", message=message))
    if 0 < plan.options.bootstrap < (enough := 2 * fewest_resamples(plan.options.confidence)):
        message = f"With fewer than {enough:,} resamples, the ends of the intervals are mostly chance."
        warnings.append(ResultWarning(code="few_resamples", message=message))
    warnings += _cut_warnings(whole)
    for model in plan.models:
        warnings += model_warnings(model.name, whole.models[model.name], plan.target.classes)
        if model.is_out_of_fold:
            message = f"{OUT_OF_FOLD} Take intervals and tests from the cross-validation itself."
            warnings.append(ResultWarning(code="rows_not_independent", message=message, model=model.name))
    return warnings


def _cut_warnings(whole: Evidence) -> Iterator[ResultWarning]:
    options = whole.plan.options
    asked = [(model, rule) for model in whole.models for rule in options.operating_points]
    for gate in options.gates:
        if gate.operating_point:
            models = filter(None, (*gated_models(gate, list(whole.models), "/gates"), gate.versus))
            asked += [(model, gate.operating_point) for model in models]
    if asked:
        message = "An operating point is chosen and measured on the same rows, so it will do worse on new ones."
        yield ResultWarning(code="threshold_chosen_on_same_data", message=message)
    cuts = {(model, f"{rule.rule} {rule.value}"): whole.cut(model, rule) for model, rule in asked}
    for (model, rule_text), cut in cuts.items():
        if cut and cut.beyond is not None:
            message = (
                f"At {rule_text}, these rows allow too few errors to place the threshold. "
                "The true one may lie past all scores seen, and the point may be far worse than it looks."
            )
            yield ResultWarning(code="few_events", message=message, model=model)
