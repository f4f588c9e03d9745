"""From the outcomes of a cross-validation's steps to its result."""

from collections.abc import Callable, Sequence
from typing import Any

from evalserve_service.evaluation.work import Finished
from evalserve_service.evidence.selection import named_metrics
from evalserve_service.evidence.verdicts import judge, needs_rows, undecided, worst
from evalserve_service.evidence.views import first_tests, split_numbers
from evalserve_service.fitting import insight, warnings
from evalserve_service.fitting.base_job import Done, all_failed, first_failure, folds_of, outcomes_of
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.evidence import (
    as_fold_metrics,
    evidence_of_rows,
    on_test_rows,
    on_training_rows,
    out_of_fold_rows,
)
from evalserve_service.fitting.inspection import mark_leaks
from evalserve_service.fitting.outcomes import FoldOutcome
from evalserve_service.fitting.plan import FitPlan, ModelPlan
from evalserve_service.fitting.prediction_table import as_stored, prediction_table
from evalserve_service.fitting.results import Baseline, CrossValidationResult, Fold, ValidatedClass, ValidatedModel
from evalserve_service.fitting.search import best_position
from evalserve_service.questions.catalogue import QUESTIONS
from evalserve_service.questions.question import Case
from evalserve_service.questions.result import ModelResult, answers
from evalserve_service.schemas.labels import as_label_text
from evalserve_service.schemas.questions import Gate
from evalserve_service.schemas.results import GateResult, ResultWarning
from evalserve_service.statistics.intervals import critical_value
from evalserve_service.statistics.metric_type import MetricType


def cross_validation_result(data: Data, done: Done, head: dict[str, Any], with_importance: bool) -> Finished:
    plan, found = data.plan, head["warnings"]
    outcomes = {model.name: outcomes_of(done, "fit", number) for number, model in enumerate(plan.models)}
    problems = {name: problem for name, own in outcomes.items() if (problem := first_failure(own))}
    folds = {name: folds_of(own) for name, own in outcomes.items() if name not in problems}
    if not folds:
        raise all_failed(list(problems.values()))
    tests = {name: [fold.test for fold in own if fold.test] for name, own in folds.items()}
    predictions = prediction_table(data, plan.models, tests)
    mark_leaks(predictions.layout, plan, found)
    frame = first_tests(predictions.table.read())
    rows = first = evidence_of_rows(plan, predictions.layout, frame)
    if frame["repeat"].max():
        first = evidence_of_rows(plan, predictions.layout, frame.filter(repeat=0))
    fitted = {
        model.name: on_test_rows(data, model, folds[model.name], rows[model.name], first[model.name])
        for model in plan.models
        if model.name in folds
    }
    layout, weights = predictions.layout, data.truth.weights
    layout.folds_are_periods = plan.folds_are_periods
    layout.tested_share = frame.height / data.n if weights is None else float(frame["weight"].sum() / weights.sum())
    if _pools_rows(plan):
        splits = split_numbers(frame)
        rows = evidence_of_rows(plan, layout, frame if splits is None else frame.with_columns(splits))
    overall = {name: fitted.get(name) for name in outcomes}
    results, sections = answers(case := Case(layout, plan.options, frame, frame, rows, overall, _compared(plan)))
    guesses = folds_of(outcomes_of(done, "baseline"))
    baseline = None
    if guesses:
        baseline = on_test_rows(data, plan.baseline, guesses, out_of_fold_rows(data, plan.baseline, guesses))
    answered, models = {result.name: result for result in results}, []
    for number, model in enumerate(plan.models):
        if model.name in problems:
            models.append(ValidatedModel(name=model.name, type=model.type, error=problems[model.name]))
            continue
        models.append(result := _model(data, model, answered[model.name], folds[model.name]))
        result.importance = insight.importance(plan, folds[model.name]) if with_importance else None
        found += warnings.metric_warnings(plan, result, fitted[model.name], baseline)
        found += warnings.fit_warnings(plan, model, folds[model.name])
        for outcome in outcomes_of(done, "explain", number):
            result.explanation = outcome.explanation
            for problem in outcome.failures.values():
                found.append(ResultWarning(code="no_explanation", message=problem.detail, model=model.name))
    found += case.warnings
    found += warnings.design_warnings(plan, sum(m.type != "baseline" and not m.error for m in models), "models")
    values = [None if model.error else model.metrics[plan.metric].value for model in models]
    best = best_position(plan.task.metric(plan.metric), values)
    rivals = sum(model.type != "baseline" and not model.error for model in models)
    gates = [
        _unless_luckiest(gate, plan, rivals) if best is not None and gate.model == models[best].name else gate
        for gate in sections.pop("gates")
    ]
    report = CrossValidationResult(
        **head,
        **sections,
        models=models,
        baseline=Baseline(metrics=as_fold_metrics(baseline.metrics(), plan) if baseline else {}),
        best_model=None if best is None else models[best].name,
        gates=gates,
        verdict=worst(gates),
    )
    return Finished(report, as_stored(predictions))


def _pools_rows(plan: FitPlan) -> bool:
    options = plan.options
    is_asked = any(each.asks and each.is_asked(options) for each in QUESTIONS)
    return bool(plan.slices or options.prevalence or is_asked or any(map(needs_rows, options.gates)))


def _unless_luckiest(gate: GateResult, plan: FitPlan, rivals: int) -> GateResult:
    """For the best model. A gate that names no model gave each a try, so Bonferroni's level holds for its pass."""
    asked, confidence = (gate.metric, gate.at_least, gate.at_most), plan.options.confidence
    is_open = any(
        each.model is None and (each.metric, each.at_least, each.at_most) == asked for each in plan.options.gates
    )
    if not (is_open and rivals > 2 and gate.verdict == "pass" and gate.ci and gate.value is not None):
        return gate
    factor = critical_value(1 - 2 * (1 - confidence) / rivals) / critical_value(confidence)
    wider = [gate.value + factor * (end - gate.value) for end in gate.ci]
    if judge(Gate.taken_from(gate), gate.model, gate.value, wider).verdict == "pass":
        return gate
    return undecided(gate, f"The metric meets the bound, but for the best of {rivals} models that may be chance.")


def _model(data: Data, model: ModelPlan, answered: ModelResult, folds: Sequence[FoldOutcome]) -> ValidatedModel:
    plan = data.plan
    per_class = [
        ValidatedClass(**vars(one) | {"metrics": as_fold_metrics(one.metrics, plan)}) for one in answered.per_class
    ]
    return ValidatedModel(
        **vars(answered) | {"metrics": as_fold_metrics(answered.metrics, plan), "per_class": per_class},
        type=model.type,
        train_metrics=as_fold_metrics(on_training_rows(data, model, folds).metrics(), plan),
        folds=[
            Fold(
                repeat=fold.repeat,
                fold=fold.fold,
                name=name,
                n_train=fold.n_train,
                n_test=fold.n_test,
                metrics=fold.on_test.values,
                train_metrics=fold.on_train.values,
                params=fold.params,
                threshold=fold.threshold,
                fit_seconds=fold.seconds,
            )
            for fold, name in zip(folds, _fold_names(data, folds), strict=True)
        ],
        overtraining=folds[0].overtraining,
    )


def _fold_names(data: Data, folds: Sequence[FoldOutcome]) -> list[str | None]:
    """The value that each holds out, where the scheme goes by one."""
    column = {"leave_one_group_out": "group", "predefined": "part"}.get(data.plan.rule.scheme if data.plan.rule else "")
    if column is None:
        return [None] * len(folds)
    return as_label_text(data.table[column].gather([int(fold.test.rows[0]) for fold in folds if fold.test])).to_list()


def _compared(plan: FitPlan) -> list[Callable[[MetricType], bool]]:
    """On `metric` and those that `metrics` names. Rows that count together also get an evaluation's tests, first."""

    def has_own(metric: MetricType) -> bool:
        return plan.is_pooled and metric.has_own_test

    return [has_own, lambda metric: metric.name in (plan.metric, *named_metrics(plan.options)) and not has_own(metric)]
