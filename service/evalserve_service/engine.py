"""The engine's entry: an evaluation in process, with no database and no HTTP."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from evalserve_service.errors import InvalidRequest
from evalserve_service.evaluation.accept import accept_columns
from evalserve_service.evaluation.job import EvaluationJob
from evalserve_service.evaluation.plan import EvaluationPlan
from evalserve_service.limits import Limits
from evalserve_service.schemas.evaluation import TableEvaluationRequest
from evalserve_service.schemas.results import EvaluationResult
from evalserve_service.table import Table


def evaluate(table: Mapping[str, ArrayLike], spec: Mapping[str, Any], limits: Limits | None = None) -> EvaluationResult:
    """Evaluate the predictions in a table's columns.

    `table` maps each column's name to an array of shape (n,), where NaN is a missing value. `spec` has the fields of a
    request to evaluate a dataset, and the result is the one that the service would give. Raises Pydantic's
    `ValidationError` for a malformed spec, and `InvalidRequest` for one that does not suit the table.

    >>> import numpy as np
    >>> table = {"ill": np.array([0, 0, 1, 1]), "risk": np.array([0.1, 0.4, 0.35, 0.8])}
    >>> result = evaluate(table, {"labels": "ill", "scores": "risk", "metrics": ["roc_auc", "fbeta@2"]})
    >>> {name: round(metric.value, 3) for name, metric in result.models[0].metrics.items()}
    {'roc_auc': 0.75, 'fbeta@2': 0.556}
    >>> [warning.code for warning in result.warnings]
    ['few_events']
    """
    frame = pl.DataFrame(dict(table), nan_to_null=True)
    if (request := TableEvaluationRequest.model_validate(dict(spec))).join:
        raise InvalidRequest("There are no datasets here. Join the tables first.", "/join")
    accepted = accept_columns(request, Table.of(frame), limits or Limits())
    assert isinstance(accepted.plan, EvaluationPlan)
    return EvaluationJob(accepted.plan, accepted.table).result()
