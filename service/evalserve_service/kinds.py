"""The kinds of run, one entry each. The routes, the worker, the OpenAPI schema and the pages all follow from these."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import create_model

from evalserve_service import headlines
from evalserve_service.evaluation.accept import accept as accept_evaluation
from evalserve_service.evaluation.job import EvaluationJob
from evalserve_service.evaluation.plan import EvaluationPlan
from evalserve_service.limits import Limits
from evalserve_service.parts.job import EvaluationInParts
from evalserve_service.plots import complexity, models
from evalserve_service.plots.plot import Plot
from evalserve_service.schemas import validation as requests
from evalserve_service.schemas import validation_results as results
from evalserve_service.schemas.base import RunRequest
from evalserve_service.schemas.evaluation import EvaluationRequest
from evalserve_service.schemas.results import EvaluationResult, ResultBase
from evalserve_service.schemas.runs import Headline, HeadlineModel, RunBase
from evalserve_service.table import Table
from evalserve_service.validation import bias_variance, cross_validation, curves
from evalserve_service.validation.plan import SweepPlan
from evalserve_service.work import Accepted, Job, JobInPasses, Plan, Storage, Workspace


@dataclass(frozen=True, kw_only=True)
class RunKind:
    name: str
    title: str  # on the pages
    path: str  # of the route that makes one, under /v1
    operation: str  # the route's name in the OpenAPI schema, which generated clients take for their method
    summary: str
    section: str = "Validations"  # of /docs
    request: type[RunRequest]
    accept: Callable[[Any, Storage, Limits], Accepted]
    plan: type[Plan]
    job: Callable[[Any, Table], Job]
    job_in_parts: Callable[[bytes, bytes, Workspace], JobInPasses] | None = None  # from its plan and its input
    result: type[ResultBase]
    headline: Callable[[Any, headlines.Chosen], headlines.ByModel]
    plots: Callable[[Any, dict[str, Any]], Iterable[Plot]]  # from the result, and the request as the run shows it

    @cached_property
    def run(self) -> type[RunBase]:
        """The type of a whole run of this kind."""
        name = f"{self.name.title().replace('_', '')}Run"
        fields: dict[str, Any] = {"kind": Literal[self.name], "result": self.result | None}
        # The search for docstrings in a class without a source would add over a second to each start.
        return create_model(name, __base__=RunBase, __cls_kwargs__={"use_attribute_docstrings": False}, **fields)

    def headline_of(self, result: ResultBase, plan: Plan) -> Headline:
        by_model = self.headline(result, plan.options.metrics)
        return Headline(
            task=result.task,
            n=result.n,
            better=result.better,
            models=[HeadlineModel(name=name, metrics=metrics) for name, metrics in by_model.items()],
            verdict=result.verdict,
            warnings=list(dict.fromkeys(warning.code for warning in result.warnings)),
        )


EVALUATION = RunKind(
    name="evaluation",
    title="evaluation",
    path="/evaluations",
    operation="evaluate",
    summary="Evaluate predictions sent as arrays, or held by earlier runs",
    section="Evaluations",
    request=EvaluationRequest,
    accept=accept_evaluation,
    plan=EvaluationPlan,
    job=EvaluationJob,
    job_in_parts=EvaluationInParts,
    result=EvaluationResult,
    headline=headlines.of_models,
    plots=models.plots,
)

_ENTRIES = (
    EVALUATION,
    RunKind(
        name="cross_validation",
        title="cross-validation",
        path="/cross-validations",
        operation="cross_validate",
        summary="Train and test models on the same splits",
        request=requests.CrossValidationRequest,
        accept=cross_validation.accept,
        plan=cross_validation.CrossValidationPlan,
        job=cross_validation.CrossValidationJob,
        result=results.CrossValidationResult,
        headline=headlines.of_models,
        plots=models.plots,
    ),
    RunKind(
        name="validation_curve",
        title="validation curve",
        path="/validation-curves",
        operation="validation_curve",
        summary="Cross-validate a model as one of its parameters varies",
        request=requests.ValidationCurveRequest,
        accept=curves.accept_validation_curve,
        plan=SweepPlan,
        job=curves.ValidationCurveJob,
        result=results.ValidationCurveResult,
        headline=headlines.at_best_value,
        plots=complexity.validation_plots,
    ),
    RunKind(
        name="learning_curve",
        title="learning curve",
        path="/learning-curves",
        operation="learning_curve",
        summary="Cross-validate a model as its training rows grow",
        request=requests.LearningCurveRequest,
        accept=curves.accept_learning_curve,
        plan=curves.LearningCurvePlan,
        job=curves.LearningCurveJob,
        result=results.LearningCurveResult,
        headline=headlines.at_largest_size,
        plots=complexity.learning_plots,
    ),
    RunKind(
        name="bias_variance",
        title="bias-variance",
        path="/bias-variance",
        operation="bias_variance",
        summary="Split a model's error into bias, variance and noise",
        request=requests.BiasVarianceRequest,
        accept=bias_variance.accept,
        plan=bias_variance.BiasVariancePlan,
        job=bias_variance.BiasVarianceJob,
        result=results.BiasVarianceResult,
        headline=headlines.at_least_error,
        plots=complexity.bias_variance_plots,
    ),
)

KINDS = {kind.name: kind for kind in _ENTRIES}
