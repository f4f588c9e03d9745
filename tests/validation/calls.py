"""Runs a validation in this process, step by step, as a worker would."""

import json

import numpy as np
import pytest
from sklearn import datasets

from evalserve_service.errors import InvalidRequest
from evalserve_service.limits import Limits
from evalserve_service.schemas import validation
from evalserve_service.schemas.arrays import parse_json
from evalserve_service.tables.builtin import load_builtin
from evalserve_service.validation.accept import accept
from evalserve_service.validation.jobs import make_job

REQUESTS = {
    "cross_validation": validation.CrossValidationRequest,
    "validation_curve": validation.ValidationCurveRequest,
    "learning_curve": validation.LearningCurveRequest,
    "bias_variance": validation.BiasVarianceRequest,
}

X, Y = datasets.make_classification(200, 5, weights=[0.6], flip_y=0.1, random_state=7)
X3, Y3 = datasets.make_classification(180, 6, n_informative=4, n_classes=3, random_state=7)
XR, YR = datasets.make_regression(120, 4, noise=20, bias=50, random_state=7)


def columns(x, y, **more):
    """The fields `data` and `target` of a request."""
    data = {f"x{i}": column for i, column in enumerate(np.asarray(x).T)} | {"y": y} | more
    return {"data": {name: np.asarray(values).tolist() for name, values in data.items()}, "target": "y"}


def accepted(kind="cross_validation", limits=None, **body):
    request = parse_json(REQUESTS[kind], json.dumps(body).encode())
    return accept(request, load_builtin(request.dataset) if request.dataset else None, limits or Limits())


def job_of(kind="cross_validation", **body):
    run = accepted(kind, **body)
    job = make_job(kind, json.loads(json.dumps(run.plan, sort_keys=True)), run.table)
    assert sum(job.step_fits) == run.fits
    return job


def finished(kind="cross_validation", **body):
    job = job_of(kind, **body)
    return job.finish([job.run_step(step) for step in range(len(job.step_fits))])


def run(kind="cross_validation", **body):
    return json.loads(json.dumps(finished(kind, **body).result.model_dump(), allow_nan=False))


def one_model(spec, **body):
    return run(models=[spec], **body)["models"][0]


def refusal(kind="cross_validation", **body):
    with pytest.raises(InvalidRequest) as caught:
        accepted(kind, **body)
    return caught.value


def per_fold(model, metric, side="metrics"):
    return np.array([fold[side][metric] for fold in model["folds"]])


def codes(result):
    return {warning["code"] for warning in result["warnings"]}
