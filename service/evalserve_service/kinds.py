"""The kinds of run, one entry each. The routes, the worker, the OpenAPI schema and the pages all follow from these."""

from typing import Any

from evalserve_service.drift import job as drift
from evalserve_service.drift.accept import DriftPlan
from evalserve_service.drift.accept import accept as accept_drift
from evalserve_service.drift.schemas import DriftRequest, DriftResult
from evalserve_service.evaluation import headlines
from evalserve_service.evaluation.kind import EVALUATION, RunKind
from evalserve_service.fitting import bias_variance, cross_validation, curves, requests, results
from evalserve_service.fitting import complexity_plots as complexity
from evalserve_service.fitting import headlines as fit_headlines
from evalserve_service.fitting.plan import SweepPlan
from evalserve_service.fitting.plots import cross_validation_plots
from evalserve_service.plots.plot import Plot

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
        plots=cross_validation_plots,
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
        headline=fit_headlines.at_best_value,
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
        headline=fit_headlines.at_largest_size,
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
        headline=fit_headlines.at_least_error,
        plots=complexity.bias_variance_plots,
    ),
    RunKind(
        name="drift",
        title="drift check",
        path="/drifts",
        operation="drift",
        summary="Find the columns that have drifted from a reference",
        section=EVALUATION.section,
        request=DriftRequest,
        accept=accept_drift,
        plan=DriftPlan,
        job=drift.DriftJob,
        result=DriftResult,
        headline=lambda result, chosen: {},
        plots=drift.plots,
    ),
)

KINDS = {kind.name: kind for kind in _ENTRIES}


def plots_of(run: Any) -> list[Plot]:
    """Empty until the run has succeeded."""
    return [] if run.result is None else list(KINDS[run.kind].plots(run.result, run.request))
