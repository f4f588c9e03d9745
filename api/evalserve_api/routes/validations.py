"""Runs that fit models: cross-validations, and curves over complexity."""

from functools import partial

from fastapi import APIRouter, Request, Response

from evalserve_api.dependencies import CurrentService
from evalserve_api.openapi import makes_run
from evalserve_api.submitting import run_from_json
from evalserve_service.schemas.runs import BiasVarianceRun, CrossValidationRun, LearningCurveRun, ValidationCurveRun
from evalserve_service.schemas.validation import (
    BiasVarianceRequest,
    CrossValidationRequest,
    LearningCurveRequest,
    ValidationCurveRequest,
)

router = APIRouter(prefix="/v1", tags=["Validations"])


@router.post(
    "/cross-validations",
    summary="Train and test models on the same splits",
    **makes_run(CrossValidationRequest, CrossValidationRun),
)
async def cross_validate(request: Request, service: CurrentService) -> Response:
    submit = partial(service.submissions.validate, "cross_validation")
    return await run_from_json(request, service, CrossValidationRequest, submit)


@router.post(
    "/validation-curves",
    summary="Measure a model as one of its parameters varies",
    **makes_run(ValidationCurveRequest, ValidationCurveRun),
)
async def validation_curve(request: Request, service: CurrentService) -> Response:
    submit = partial(service.submissions.validate, "validation_curve")
    return await run_from_json(request, service, ValidationCurveRequest, submit)


@router.post(
    "/learning-curves",
    summary="Measure a model as its training rows grow",
    **makes_run(LearningCurveRequest, LearningCurveRun),
)
async def learning_curve(request: Request, service: CurrentService) -> Response:
    submit = partial(service.submissions.validate, "learning_curve")
    return await run_from_json(request, service, LearningCurveRequest, submit)


@router.post(
    "/bias-variance",
    summary="Split a model's error into bias, variance and noise",
    **makes_run(BiasVarianceRequest, BiasVarianceRun),
)
async def bias_variance(request: Request, service: CurrentService) -> Response:
    submit = partial(service.submissions.validate, "bias_variance")
    return await run_from_json(request, service, BiasVarianceRequest, submit)
