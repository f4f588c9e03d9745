"""From a checked plan and its table to the result, at once or as a queued job."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from evalserve_service.errors import ServiceError, listed
from evalserve_service.evaluation.comparisons import compare_models
from evalserve_service.evaluation.evidence import OUT_OF_FOLD, Evidence
from evalserve_service.evaluation.gates import gated_models, judge, worst
from evalserve_service.evaluation.plan import Plan
from evalserve_service.evaluation.predictions import outputs_of, truth_of
from evalserve_service.evaluation.report import at_prevalence, model_result
from evalserve_service.evaluation.warnings import ENOUGH_UNITS, data_warnings, has_few_events, model_warnings
from evalserve_service.metrics.inputs import Ints
from evalserve_service.schemas.base import Problem
from evalserve_service.schemas.questions import Gate, SliceChoice
from evalserve_service.schemas.results import EvaluationResult, GateResult, ModelResult, ResultWarning, SliceResult
from evalserve_service.tables.labels import label_text, sorted_labels
from evalserve_service.work import Accepted, Finished

_HEAVY_SECONDS = 10


def is_heavy(accepted: Accepted) -> bool:
    """Whether the evaluation is worth queueing. The costs are rough seconds on one core."""
    plan, n = Plan.model_validate(accepted.plan), accepted.table.height
    options, n_models, n_classes = plan.options, len(plan.models), len(plan.target.classes)
    reports = n_models * (2 * n_classes if n_classes > 2 else 1) * (2 if options.prevalence else 1)
    cuts = n_models * (len(options.operating_points) + sum(gate.operating_point is not None for gate in options.gates))
    passes = reports * (1 + len(plan.slices)) + cuts
    parts = passes + reports * sum(accepted.table[column].n_unique() for column in plan.slices.values())
    once = (passes + n_models**2 / 4) * n * 3e-7 + parts * 3e-3
    return once + options.bootstrap * (passes * n * 2e-8 + parts * 2e-5) > _HEAVY_SECONDS


def evaluate(accepted: Accepted) -> Finished:
    job = EvaluationJob(accepted.plan, accepted.table)
    return job.finished(build_result(job.plan, job.table))


class EvaluationJob:
    """A heavy evaluation is one step, so that it runs in a child that can be stopped."""

    step_fits: Sequence[int] = (1,)

    def __init__(self, plan: dict[str, Any], table: pl.DataFrame) -> None:
        self.plan, self.table = Plan.model_validate(plan), table

    def run_step(self, step: int) -> bytes:
        return b"R" + build_result(self.plan, self.table).model_dump_json().encode()

    def failed_step(self, step: int, problem: Problem) -> bytes:
        return b"P" + problem.model_dump_json().encode()

    def finish(self, outcomes: Sequence[bytes]) -> Finished:
        (outcome,) = outcomes
        if outcome.startswith(b"P"):
            problem = Problem.model_validate_json(outcome[1:])
            raise ServiceError(problem.detail, code=problem.code)
        return self.finished(EvaluationResult.model_validate_json(outcome[1:]))

    def finished(self, result: EvaluationResult) -> Finished:
        return Finished(result, self.table if self.plan.options.store_predictions else None)


def build_result(plan: Plan, table: pl.DataFrame) -> EvaluationResult:
    options, target = plan.options, plan.target
    whole = Evidence(plan, truth_of(plan, table), outputs_of(plan, table))
    models = [_model(whole, name) for name in whole.models]
    gates = {number: _judged(gate, whole) for number, gate in enumerate(options.gates) if gate.slice is None}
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


def _model(evidence: Evidence, name: str) -> ModelResult:
    plan, measures, detail = evidence.plan, evidence.models[name], evidence.details[name]
    result = model_result(name, measures, plan.target.classes, detail, evidence.resampled(name))
    result.operating_points = [evidence.operating_point(name, rule) for rule in plan.options.operating_points]
    if plan.options.prevalence:
        result.at_prevalence = at_prevalence(measures, plan.options.prevalence, detail)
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
    if plan.options.operating_points or any(gate.operating_point for gate in plan.options.gates):
        message = "An operating point is chosen and measured on the same rows, so it will do worse on new ones."
        warnings.append(ResultWarning(code="threshold_chosen_on_same_data", message=message))
    for model in plan.models:
        warnings += model_warnings(model.name, whole.models[model.name], plan.target.classes)
        if model.is_out_of_fold:
            message = f"{OUT_OF_FOLD} Take intervals and tests from the cross-validation itself."
            warnings.append(ResultWarning(code="rows_not_independent", message=message, model=model.name))
    return warnings
