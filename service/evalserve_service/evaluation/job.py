"""From a checked evaluation to its result."""

from collections.abc import Iterable
from functools import partial

from evalserve_service.evaluation.answers import answer
from evalserve_service.evaluation.comparisons import compare_models
from evalserve_service.evaluation.evidence import Inference
from evalserve_service.evaluation.gates import worst
from evalserve_service.evaluation.judging import Judge
from evalserve_service.evaluation.plan import EvaluationPlan
from evalserve_service.evaluation.predictions import scored
from evalserve_service.evaluation.row_evidence import row_evidence
from evalserve_service.evaluation.selection import named_metrics
from evalserve_service.evaluation.unscored import WorstCase
from evalserve_service.evaluation.warnings import (
    data_warnings,
    dropped_row_warnings,
    model_warnings,
    resample_warnings,
    source_warnings,
)
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.metrics.scope import WHOLE, Scope, together
from evalserve_service.schemas.predictions import PredictionTable
from evalserve_service.schemas.results import EvaluationResult
from evalserve_service.table import Table
from evalserve_service.work import Finished, Job


class EvaluationJob(Job):
    def __init__(self, plan: EvaluationPlan, table: Table, scope: Scope = WHOLE) -> None:
        self.plan, self.table, self.scope = plan, table, scope

    def is_tested(self, metric: MetricType) -> bool:
        options = self.plan.options
        by_bootstrap = bool(options.bootstrap) and not metric.no_interval
        return metric.has_own_test or by_bootstrap or metric.name in named_metrics(options)

    def count_rows(self) -> int:
        return int(self.scope.gather("all rows", lambda: self.table.n_rows)) - self.plan.layout.unscored.n

    def result(self) -> EvaluationResult:
        layout, options, frame = self.plan.layout, self.plan.options, scored(table := self.table.read())
        target, models = layout.target, row_evidence(layout, frame, Inference(options), scope=self.scope)
        n = self.count_rows()
        answers = answer(layout, frame, options, models)
        gates = answers.gates
        if layout.unscored.n:
            judge = Judge(list(models), target.classes, options.confidence)
            worst_case = WorstCase(layout, table, models, judge, self.scope)
            gates = together(partial(worst_case.checked, gate) for gate in gates)
        first = next(iter(models.values())).predictions
        warnings = [*self.plan.warnings, *data_warnings(first, target.classes), *resample_warnings(options)]
        warnings += [*dropped_row_warnings(n, layout.n_dropped), *answers.warnings]
        for model in layout.models:
            warnings += model_warnings(model.name, models[model.name], target.classes)
        warnings += source_warnings(layout)
        return EvaluationResult(
            task=target.task,
            n=n,
            n_units=first.sample.n_units,
            better=target.better,
            n_dropped=layout.n_dropped,
            classes=target.classes or None,
            positive_label=target.positive_label,
            models=answers.models,
            comparisons=compare_models(models, self.is_tested),
            gates=gates,
            verdict=worst(gates),
            warnings=warnings,
        )

    def finish(self, outcomes: Iterable[bytes]) -> Finished:
        result, layout = self.result(), self.plan.layout
        models = [
            model.model_copy(update={"threshold": matrix.threshold})
            if model.threshold_rule and (matrix := answered.confusion_matrix)
            else model
            for model, answered in zip(layout.models, result.models, strict=True)
        ]
        layout = layout.model_copy(update={"models": models})
        return Finished(result, PredictionTable(layout, self.table) if self.plan.options.store_predictions else None)
