"""The rows that a stored run's report describes."""

from collections.abc import Iterator, Mapping
from typing import Any

from evalserve_api.pages.run import dataset_of
from evalserve_api.run_types import Run
from evalserve_service.evaluation.roles import MODEL_ROLES
from evalserve_service.report.html import NO_ROWS, Rows, first_rows, rows_of
from evalserve_service.report.statements import COLUMN_ROLES
from evalserve_service.schemas.errors import ServiceError
from evalserve_service.service import Project


def _named_columns(asked: Mapping[str, Any]) -> Iterator[str]:
    named = [
        fields.get(role) for fields in (asked, *(asked.get("models") or ())) for role in (*COLUMN_ROLES, *MODEL_ROLES)
    ]
    for each in (asked.get("slices") or {}).values():
        named.append(each["column"] or each["columns"] if isinstance(each, dict) else each)
    for each in (*named, list(asked.get("where") or ())):
        yield from [each] if isinstance(each, str) else each or ()


def rows_for_report(run: Run, project: Project) -> Rows:
    """The columns that the run used, from wherever they still are."""
    dataset, named = dataset_of(run, project), set(_named_columns(run.request))
    try:
        if dataset and (used := [column.name for column in dataset.columns if column.name in named]):
            table, n_rows = project.datasets.table(dataset.id)[0], run.provenance.dataset_rows or dataset.n_rows
            about = "The dataset's columns that the run named, before any row was filtered out or dropped."
            return first_rows(table, used, n_rows, about)
        has_predictions = project.runs.has_predictions(run.id)
        return rows_of(project.runs.with_predictions(run.id).predictions) if has_predictions else NO_ROWS
    except ServiceError as error:
        return None, f"The rows cannot be read any more. {error.detail}"
