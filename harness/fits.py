"""Runs a validation in this process, step by step, as a worker would."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import datasets

from evalserve_service.evaluation.downloads import long_table
from evalserve_service.kinds import KINDS
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.parsing import parse_json
from evalserve_service.tables.builtin import load_builtin
from evalserve_service.tables.table import Table

BUILT_IN = SimpleNamespace(dataset=lambda name, pointer: Table.of(load_builtin(name)))

X, Y = datasets.make_classification(200, 5, weights=[0.6], flip_y=0.1, random_state=7)
X3, Y3 = datasets.make_classification(180, 6, n_informative=4, n_classes=3, random_state=7)
XR, YR = datasets.make_regression(120, 4, noise=20, bias=50, random_state=7)


def columns(x, y, **more):
    """The fields `data` and `target` of a request."""
    data = {f"x{i}": column for i, column in enumerate(np.asarray(x).T)} | {"y": y} | more
    return {"data": {name: np.asarray(values).tolist() for name, values in data.items()}, "target": "y"}


def accepted(kind="cross_validation", limits=None, **body):
    request = parse_json(KINDS[kind].request, json.dumps(body).encode())
    return KINDS[kind].accept(request, BUILT_IN, limits or Limits())


def job_of(kind="cross_validation", **body):
    run = accepted(kind, **body)
    job = KINDS[kind].job(KINDS[kind].plan.model_validate_json(run.plan.model_dump_json()), run.table)
    assert sum(job.step_fits) == run.fits
    return job


def finished(kind="cross_validation", **body):
    job = job_of(kind, **body)
    return downloaded(job.finish([job.run_step(step) for step in range(len(job.step_fits))]))


def downloaded(done):
    """With the predictions as a caller gets them."""
    return SimpleNamespace(result=done.result, predictions=done.predictions and long_table(done.predictions).read())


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
