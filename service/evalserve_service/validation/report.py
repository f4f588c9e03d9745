"""From the outcomes of a cross-validation's steps to its result."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from evalserve_service.evaluation.comparisons import adjust_within_metrics, as_comparison, compare_models
from evalserve_service.evaluation.gates import gated_models, judge, worst
from evalserve_service.evaluation.report import Detail, curve_results, model_result
from evalserve_service.metrics.paired import CLOSED_FORM_TESTS, range_of_difference
from evalserve_service.schemas.curves import Curves
from evalserve_service.schemas.results import Comparison, ConfusionMatrix, GateResult, ResultWarning
from evalserve_service.schemas.validation_results import (
    Baseline,
    CrossValidationResult,
    Fold,
    FoldMetric,
    ValidatedClass,
    ValidatedModel,
)
from evalserve_service.validation import insight, warnings
from evalserve_service.validation.base_job import Done, all_failed, first_failure, outcomes_of
from evalserve_service.validation.data import Data
from evalserve_service.validation.mean_curves import MeanCurves
from evalserve_service.validation.plan import ModelPlan, Plan
from evalserve_service.validation.predictions import out_of_fold
from evalserve_service.validation.search import best_position
from evalserve_service.validation.summary import Summary
from evalserve_service.work import Finished

_POOLED_CURVES = ("score_distribution", "gain", "calibration", "net_benefit", "residuals")
_NO_SPREAD = "All folds agree, so the gate rests on what the number of test rows can show."


def cross_validation_result(data: Data, done: Done, head: dict[str, Any]) -> Finished:
    plan, models, summaries = data.plan, [], {}
    guesses = [fold for outcome in outcomes_of(done, "baseline") for fold in outcome.folds]
    baseline = Summary(data, guesses) if guesses else None
    found: list[ResultWarning] = head["warnings"]
    for number, model in enumerate(plan.models):
        outcomes = outcomes_of(done, "fit", number)
        if problem := first_failure(outcomes):
            models.append(ValidatedModel(name=model.name, type=model.type, error=problem))
            continue
        summaries[model.name] = summary = Summary(data, [fold for outcome in outcomes for fold in outcome.folds])
        models.append(result := _model(model, summary))
        found += warnings.measure_warnings(result, summary, baseline)
        found += warnings.fit_warnings(plan, model, summary.folds)
        for outcome in outcomes_of(done, "explain", number):
            result.explanation = outcome.explanation
            for problem in outcome.failures.values():
                found.append(ResultWarning(code="no_explanation", message=problem.detail, model=model.name))
    if not summaries:
        raise all_failed([model.error for model in models if model.error])
    found += warnings.design_warnings(
        plan, sum(model.type != "baseline" and not model.error for model in models), "models"
    )
    best = best_position(plan.metric, [None if model.error else model.metrics[plan.metric].value for model in models])
    gates = list(_gates(plan, models, summaries))
    answer = CrossValidationResult(
        **head,
        models=models,
        baseline=Baseline(metrics={name: baseline.test(name) for name in baseline.names} if baseline else {}),
        best_model=None if best is None else models[best].name,
        comparisons=_comparisons(plan, summaries),
        gates=gates,
        verdict=worst(gates),
    )
    return Finished(answer, out_of_fold(data, {name: summary.folds for name, summary in summaries.items()}))


def _model(model: ModelPlan, summary: Summary) -> ValidatedModel:
    plan = summary.data.plan
    result = ValidatedModel(
        name=model.name,
        type=model.type,
        train_metrics={name: summary.train(name) for name in summary.names},
        folds=[
            Fold(
                repeat=fold.repeat,
                fold=fold.fold,
                n_train=fold.n_train,
                n_test=fold.n_test,
                metrics=fold.test_values,
                train_metrics=fold.train_values,
                params=fold.params,
                fit_seconds=fold.seconds,
            )
            for fold in summary.folds
        ],
        overtraining=summary.folds[0].overtraining,
        importance=insight.importance(summary) if plan.importance else None,
    )
    if summary.data.classify:
        result.score_type = "probability" if model.is_probability else "score"
    (_add_pooled if plan.is_pooled else _add_means)(result, summary, Detail(plan.confidence, plan.curve_points))
    return result


def _add_pooled(result: ValidatedModel, summary: Summary, detail: Detail) -> None:
    def counted(metrics: Mapping[str, Any]) -> dict[str, FoldMetric]:
        return {name: summary.counted(metric) for name, metric in metrics.items()}

    evaluated = model_result(result.name, summary.pooled, summary.data.plan.target.classes, detail)
    result.metrics, result.curves = counted(evaluated.metrics), evaluated.curves
    result.confusion_matrix = evaluated.confusion_matrix
    result.per_class = [ValidatedClass(**{**dict(one), "metrics": counted(one.metrics)}) for one in evaluated.per_class]


def _add_means(result: ValidatedModel, summary: Summary, detail: Detail) -> None:
    plan = summary.data.plan
    result.metrics = {name: summary.test(name) for name in summary.names}
    result.curves = curve_results(summary.pooled, detail, _POOLED_CURVES)
    if not summary.data.classify:
        return
    counts, curves = (
        np.sum([fold.confusion for fold in summary.folds if fold.confusion is not None], 0),
        MeanCurves(plan),
    )
    result.confusion_matrix = ConfusionMatrix(labels=plan.target.classes, counts=counts.tolist())
    by_class = list(zip(*(fold.classes for fold in summary.folds), strict=True))
    if plan.target.task == "binary":
        result.curves.roc, result.curves.pr = curves.roc(by_class[0]), curves.pr(by_class[0])
        return
    for label, support, folds in zip(plan.target.classes, counts.sum(1), by_class, strict=True):
        metrics = {
            name: summary.mean(name, [fold.values[name] for fold in folds], "binary") for name in folds[0].values
        }
        means = Curves(roc=curves.roc(folds), pr=curves.pr(folds))
        result.per_class.append(ValidatedClass(label=label, support=support, metrics=metrics, curves=means))


def _comparisons(plan: Plan, summaries: Mapping[str, Summary]) -> list[Comparison]:
    """Always of the run's metric; rows that are measured together also get an evaluation's tests."""
    comparisons = []
    if plan.is_pooled:
        comparisons = compare_models({name: each.pooled for name, each in summaries.items()}, plan.confidence)
        if plan.metric in CLOSED_FORM_TESTS:
            return comparisons
    for (a, first), (b, second) in combinations(summaries.items(), 2):
        comparisons.append(as_comparison(a, b, plan.metric, first.minus(second, plan.metric)))
    adjust_within_metrics(comparisons)
    return comparisons


def _gates(plan: Plan, models: list[ValidatedModel], summaries: Mapping[str, Summary]) -> Iterator[GateResult]:
    results = {model.name: model for model in models}
    for gate in plan.gates:
        for name in gated_models(gate, list(results), "/gates"):
            if name not in summaries or (gate.versus and gate.versus not in summaries):
                yield judge(gate, name, None, None, "A model that this gate needs could not be fitted.")
            elif gate.versus:
                mine, theirs = summaries[name], summaries[gate.versus]
                found = mine.minus(theirs, gate.metric)
                if found.value and found.ci and found.ci[0] == found.ci[1]:
                    one, other = mine.row_bounds(gate.metric), theirs.row_bounds(gate.metric)
                    found = replace(found, ci=range_of_difference(one, other), reason=_NO_SPREAD)
                yield judge(gate, name, found.value, found.ci, found.reason)
            else:
                metric = results[name].metrics[gate.metric]
                if metric.std == 0:
                    yield judge(gate, name, metric.value, summaries[name].row_bounds(gate.metric), _NO_SPREAD)
                else:
                    yield judge(gate, name, metric.value, metric.ci, metric.reason)
