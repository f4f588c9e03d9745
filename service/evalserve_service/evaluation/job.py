"""From a checked evaluation to its result."""

from collections.abc import Callable, Iterable
from typing import Any

from evalserve_service.evaluation.summary import summary
from evalserve_service.evaluation.work import EvaluationPlan, Finished, Job, PredictionTable
from evalserve_service.evidence.evidence import Inference
from evalserve_service.evidence.of_table import row_evidence
from evalserve_service.evidence.selection import named_metrics
from evalserve_service.evidence.verdicts import worst
from evalserve_service.evidence.views import scored
from evalserve_service.evidence.warnings import (
    data_warnings,
    dropped_row_warnings,
    model_warnings,
    resample_warnings,
    source_warnings,
)
from evalserve_service.questions.question import Case
from evalserve_service.questions.result import EvaluationResult, answers
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.scope import WHOLE, Scope
from evalserve_service.tables.table import Table


class EvaluationJob(Job):
    def __init__(self, plan: EvaluationPlan, table: Table, scope: Scope = WHOLE) -> None:
        self.plan, self.table, self.scope = plan, table, scope

    def _is_tested(self, metric: MetricType) -> bool:
        options = self.plan.options
        by_bootstrap = bool(options.bootstrap) and not metric.no_interval
        return metric.has_own_test or metric.is_always_tested or by_bootstrap or metric.name in named_metrics(options)

    def result(self) -> EvaluationResult:
        layout, options, frame = self.plan.layout, self.plan.options, scored(table := self.table.read())
        target, rows = layout.target, row_evidence(layout, frame, Inference(options), scope=self.scope)
        case = Case(layout, options, table, frame, rows, rows, [self._is_tested], self.scope)
        first = next(iter(rows.values())).predictions
        parts: dict[str, Callable[[], Any]] = {
            "n": lambda: int(self.scope.gather("all rows", lambda: table.height)) - layout.unscored.n,
            "answers": lambda: answers(case),
            "of the data": lambda: list(data_warnings(first, target.classes)),
            "of the models": lambda: [w for name in rows for w in model_warnings(name, rows[name], target.classes)],
        }
        n, (models, sections), of_data, of_models = self.scope.each(parts, lambda name: parts[name]()).values()
        warnings = [*self.plan.warnings, *of_data, *resample_warnings(options)]
        warnings += [*dropped_row_warnings(n, layout.n_dropped), *case.warnings, *of_models, *source_warnings(layout)]
        result = EvaluationResult(
            task=target.task,
            n=n,
            n_units=first.sample.n_units,
            n_labelled=layout.n_labelled,
            n_dropped_with_label=layout.unscored.n,
            better=target.better,
            n_dropped=layout.n_dropped,
            classes=target.classes or None,
            positive_label=target.positive_label,
            models=models,
            verdict=worst(sections["gates"]),
            warnings=warnings,
            **sections,
        )
        rules = {"threshold": None, "models": [{"threshold": model.threshold_rule} for model in layout.models]}
        result.summary = summary(result, vars(options) | rules | {"is_grouped": "group" in frame or "query" in frame})
        return result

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
