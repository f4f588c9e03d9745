"""An evaluation in process, through the same JSON parsing as over HTTP."""

import json
import uuid
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from evalserve_service.evaluation.accept import accept as accept_request
from evalserve_service.evaluation.accept import accept_columns
from evalserve_service.evaluation.job import EvaluationJob
from evalserve_service.evaluation.provenance import table_sha256
from evalserve_service.evaluation.requests import EvaluationRequest, TableEvaluationRequest
from evalserve_service.evaluation.run_schemas import Provenance
from evalserve_service.evaluation.work import StoredRun
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.parsing import parse_json
from evalserve_service.tables.table import Table
from harness.sample_files import read


def accept(runs=None, limits=None, **fields):
    ids = runs and [str(place) for place in range(len(runs))]
    body = json.dumps({**fields, "runs": ids}, default=lambda array: array.tolist())
    storage = SimpleNamespace(run=lambda run_id, pointer: runs[int(run_id)])
    return accept_request(parse_json(EvaluationRequest, body.encode()), storage, limits or Limits())


def finish(accepted):
    return EvaluationJob(accepted.plan, accepted.table).finish(())


def evaluate(**fields):
    return finish(accept(**fields)).result


def table_of(given):
    """A file's content, or a dict of columns."""
    return Table.of(pl.DataFrame(given, strict=False) if isinstance(given, dict) else read(given))


def accept_file(content, joined=None, **request):
    other = None if joined is None else table_of(joined)
    return accept_columns(TableEvaluationRequest(**request), table_of(content), Limits(), other)


def from_file(content, joined=None, **request):
    return finish(accept_file(content, joined, **request)).result


def file_refusal(content, joined=None, **request):
    with pytest.raises(InvalidRequest) as caught:
        accept_file(content, joined, **request)
    return caught.value


def stored(**fields):
    accepted = accept(**fields)
    return as_stored(finish(accepted).predictions, accepted)


def as_stored(predictions, accepted):
    options, provenance = (
        accepted.plan.options,
        Provenance(versions={}, data_sha256=table_sha256(accepted.table.read())),
    )
    as_of = options.as_of or datetime.now(UTC)
    return StoredRun(uuid.uuid4().hex, options.name, predictions, accepted.request, as_of, provenance)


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
