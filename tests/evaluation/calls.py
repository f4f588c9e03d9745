"""An evaluation in process, through the same JSON parsing as over HTTP."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from evalserve_service.errors import InvalidRequest
from evalserve_service.evaluation.accept import accept as accept_request
from evalserve_service.evaluation.job import EvaluationJob
from evalserve_service.limits import Limits
from evalserve_service.schemas.evaluation import EvaluationRequest
from evalserve_service.schemas.parsing import parse_json
from evalserve_service.work import StoredRun


def accept(runs=None, limits=None, **fields):
    ids = runs and [str(place) for place in range(len(runs))]
    body = json.dumps({**fields, "runs": ids}, default=lambda array: array.tolist())
    storage = SimpleNamespace(run=lambda run_id, pointer: runs[int(run_id)])
    return accept_request(parse_json(EvaluationRequest, body.encode()), storage, limits or Limits())


def finish(accepted):
    return EvaluationJob(accepted.plan, accepted.table).finish(())


def evaluate(**fields):
    return finish(accept(**fields)).result


def stored(**fields):
    return StoredRun("id", fields.get("name"), finish(accept(**fields)).predictions)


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
