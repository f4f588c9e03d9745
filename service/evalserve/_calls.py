"""The library's functions. Each checks a request and does its job with the code that the server uses."""

import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from evalserve import _comparing
from evalserve._encoding import (
    check_one_order,
    evaluation_fields,
    model_spec,
    model_specs,
    reference_fields,
    with_categorical,
    with_lists,
)
from evalserve._errors import InvalidInput, as_invalid_input
from evalserve._inputs import Given, limits
from evalserve._result import Result
from evalserve._text import Json
from evalserve_service.evaluation.accept import accept_table
from evalserve_service.evaluation.kind import EVALUATION, RunKind
from evalserve_service.evaluation.provenance import VERSIONS, table_sha256
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.evaluation.work import Accepted
from evalserve_service.evidence.selection import metric_key
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import TASKS


def evaluate(
    labels: Any = None,
    scores: Any = None,
    *,
    data: Any = None,
    dataset: str | None = None,
    read_options: Json | None = None,
    **fields: Any,
) -> Result:
    """Evaluate predictions, and give each metric with its interval.

    `labels` and `scores` are lists or arrays of NumPy, pandas, Polars or Arrow. With `data`, which is a frame, a dict
    of columns or a file's path, they are names of its columns. All other arguments are the fields of a request, such
    as `models`, `predictions`, `metrics`, `weights`, `groups`, `slices`, `gates` and `runs`.

    >>> columns = {"ill": [0, 0, 1, 1], "old": [0.1, 0.4, 0.35, 0.8], "new": [0.1, 0.3, 0.6, 0.8]}
    >>> result = evaluate("ill", data=columns, models={"old": "old", "new": "new"}, metrics="roc_auc")
    >>> [(row["model"], row["value"]) for row in result.table()]
    [('old', 0.75), ('new', 1.0)]
    """
    with as_invalid_input():
        given, fields = Given(data, dataset, read_options), evaluation_fields(labels, scores, fields)
        if data is None and dataset is None:
            return _done(EVALUATION, EVALUATION.accept(given.request(EVALUATION.request, fields), given, limits()))
        request = given.request(TableEvaluationRequest, fields)
        return _done(EVALUATION, accept_table(request, Table.of(given.table), given, limits()))


def compare(old: Any, new: Any, *, margin: float | None = None, metric: str | None = None, **fields: Any) -> Result:
    """Evaluate two files or frames with the same `fields`, and compare them as the models `new` and `old`.

    `margin` adds a gate that `new` is at most that much worse in `metric`, by default the first main metric.

    >>> old, new = {"id": [1, 2, 3], "grade": [0, 1, 0]}, {"id": [3, 2, 1], "grade": [1, 1, 0]}
    >>> compare(old, new, task="per_row", scores="grade", row_ids="id", margin=0.02).verdict
    'inconclusive'
    """

    def direction_of(task: str, name: str) -> str:
        return TASKS[task].metric(metric_key(TASKS[task], name, "/metric")).direction

    with as_invalid_input():
        return _comparing.compare(evaluate, direction_of, (old, new), margin, metric, fields, InvalidInput)


def cross_validate(models: Iterable[Any] | Mapping[str, Any], **fields: Any) -> Result:
    """Train and test models on the same splits of `data`, to predict its column `target`.

    A model is the name of a type, a scikit-learn estimator, or a dict with one of those as its `type`. An estimator is
    cloned for each fit, and gets the columns as they are. A dict of models gives them names.

    >>> from sklearn.naive_bayes import GaussianNB
    >>> result = cross_validate(["lda", GaussianNB()], dataset="iris", target="target")
    >>> round(result.metric("accuracy", "GaussianNB").value, 2)
    0.96
    """
    return _fit("cross_validation", models=model_specs(models), **fields)


def validation_curve(model: Any, param: str, values: Any, **fields: Any) -> Result:
    """Cross-validate a model at each of the `values` of one parameter."""
    return _fit("validation_curve", model=model_spec(model), param=param, values=values, **fields)


def learning_curve(model: Any, **fields: Any) -> Result:
    """Cross-validate a model on growing shares of its training rows."""
    return _fit("learning_curve", model=model_spec(model), **fields)


def bias_variance(model: Any, param: str, values: Any, **fields: Any) -> Result:
    """Split a model's error into bias and variance at each of the `values` of one parameter."""
    return _fit("bias_variance", model=model_spec(model), param=param, values=values, **fields)


def drift(
    data: Any = None,
    reference: Any = None,
    *,
    dataset: str | None = None,
    read_options: Json | None = None,
    **fields: Any,
) -> Result:
    """Find the columns of `data` that have drifted from those of `reference` by more than `tolerance`.

    `reference` is a table, or a dict with `data`, `where` or both.

    >>> drift({"age": list(range(50, 80)) * 9}, {"age": list(range(20, 80)) * 9}).verdict
    'fail'
    """
    from evalserve_service.kinds import KINDS

    with as_invalid_input():
        kind, given, other = KINDS["drift"], Given(data, dataset, read_options), reference_fields(reference)
        if (table := other.pop("data", None)) is not None:
            other["dataset"] = given.add("the reference", table, read_options, "/reference")
        fields = with_categorical(fields, data) | {"dataset": dataset or "data", "reference": other}
        request = given.request(kind.request, fields)
        accepted = kind.accept(request, given, limits())
        accepted.request["dataset"] = dataset
        return _done(kind, accepted)


def _fit(
    kind_name: str, *, data: Any = None, dataset: str | None = None, read_options: Json | None = None, **fields: Any
) -> Result:
    # These load scikit-learn, which an evaluation does without.
    from threadpoolctl import threadpool_limits

    from evalserve._estimators import own_estimators
    from evalserve_service.kinds import KINDS

    with as_invalid_input():
        kind, given, fields = KINDS[kind_name], Given(data, dataset, read_options), with_lists(fields)
        check_one_order(data if isinstance(data, Mapping) else {})
        fields |= {"data": data} if isinstance(data, Mapping) else {"dataset": dataset if data is None else "data"}
        # As on a server, where one thread makes the numbers the same on any machine.
        with own_estimators(fields) as columns, threadpool_limits(1):
            accepted = kind.accept(given.request(kind.request, fields), given, limits())
            accepted.request["dataset"] = dataset
            if columns:
                columns.take(data, given, accepted)
            return _done(kind, accepted)


def _done(kind: RunKind, accepted: Accepted) -> Result:
    began, options = datetime.now(UTC), accepted.plan.options
    finished = kind.job(accepted.plan, accepted.table).do_all()
    run: Json = {"id": uuid.uuid4().hex, "kind": kind.name, "status": "succeeded", "error": None}
    run |= {"name": options.name, "tags": options.tags, "request": accepted.request, "result": finished.result}
    run |= {"created_at": began, "as_of": options.as_of or began, "started_at": began, "finished_at": datetime.now(UTC)}
    run["progress"] = {"done": accepted.fits, "total": accepted.fits}
    run["provenance"] = {"versions": VERSIONS, "data_sha256": table_sha256(accepted.table.read())}
    return Result(kind.run.model_validate(run), finished.predictions)
