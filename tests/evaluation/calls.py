"""An evaluation in process, through the same JSON parsing as over HTTP."""

import json

import numpy as np
import pytest

from evalserve_service.errors import InvalidRequest
from evalserve_service.evaluation.accept import from_arrays, from_runs
from evalserve_service.evaluation.job import evaluate as finish
from evalserve_service.evaluation.stored_runs import StoredRun
from evalserve_service.limits import Limits
from evalserve_service.schemas.arrays import parse_json
from evalserve_service.schemas.evaluation import EvaluationRequest


def accept(runs=None, limits=None, **fields):
    body = json.dumps({**fields, "runs": runs and [run.id for run in runs]}, default=lambda array: array.tolist())
    request = parse_json(EvaluationRequest, body.encode())
    return from_runs(request, runs, limits or Limits()) if runs else from_arrays(request, limits or Limits())


def evaluate(**fields):
    return finish(accept(**fields)).result


def stored(**fields):
    accepted = accept(**fields)
    finished = finish(accepted)
    result = finished.result.model_dump(mode="json")
    return StoredRun("id", fields.get("name"), "evaluation", accepted.plan, result, finished.predictions)


def refusal(**fields):
    with pytest.raises(InvalidRequest) as caught:
        accept(**fields)
    return caught.value


def values(part):
    return {name: metric.value for name, metric in part.metrics.items()}


def codes(result):
    return {warning.code for warning in result.warnings}


def calibrated(n, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.beta(1.2, 2.2, n)
    return (rng.random(n) < scores).astype(int), scores
