"""A run's report as one HTML file, for a reader who cannot reach the service."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from evalserve_api.pages.methods import methods_of
from evalserve_api.pages.rendering import ASSETS, rendered
from evalserve_api.pages.run import dataset_of
from evalserve_api.pages.statements import COLUMN_ROLES, OUTPUT_ROLES
from evalserve_api.routes.plots import plots_of
from evalserve_api.run_types import Run
from evalserve_service.errors import ServiceError
from evalserve_service.evaluation.downloads import long_table
from evalserve_service.plots.rendering import render_all
from evalserve_service.plots.specs import plot_spec
from evalserve_service.profiling.profile import column_profiles
from evalserve_service.service import Project

_MOST_ROWS = 1_000_000


def _named_columns(asked: Mapping[str, Any]) -> Iterator[str]:
    named = [
        fields.get(role) for fields in (asked, *(asked.get("models") or ())) for role in (*COLUMN_ROLES, *OUTPUT_ROLES)
    ]
    for each in (asked.get("slices") or {}).values():
        named.append(each["column"] or each["columns"] if isinstance(each, dict) else each)
    for each in (*named, list(asked.get("where") or ())):
        yield from [each] if isinstance(each, str) else each or ()


def _rows(run: Run, project: Project) -> tuple[pl.DataFrame | None, str]:
    """The columns that the run used, from wherever they still are; and which rows those are."""
    dataset, named = dataset_of(run, project), set(_named_columns(run.request))
    if dataset and (used := [column.name for column in dataset.columns if column.name in named]):
        table, n_rows = project.datasets.table(dataset.id)[0], run.provenance.dataset_rows or dataset.n_rows
        about = "The dataset's columns that the run named, before any row was filtered out or dropped."
    elif project.runs.has_predictions(run.id):
        predictions = project.runs.with_predictions(run.id).predictions
        table, n_rows = long_table(predictions), predictions.table.n_rows - predictions.layout.unscored.n
        used = [name for name in table.columns if name not in ("row", "model", "repeat", "fold")]
        about = f"The stored predictions of {predictions.layout.models[0].name}, without the dropped rows."
    else:
        return None, "The rows are not stored, so they cannot be described. The checksums below identify them."
    about += f" These are the first {_MOST_ROWS:,} of {n_rows:,} rows." * (n_rows > _MOST_ROWS)
    return table.read(used, limit=min(n_rows, _MOST_ROWS)), about


def report_file(run: Run, project: Project) -> str:
    try:
        rows, about_rows = _rows(run, project)
    except ServiceError as error:
        rows, about_rows = None, f"The rows cannot be read any more. {error.detail}"
    plots = plots_of(run)
    pictures = render_all([plot_spec(plots, plot.name) for plot in plots])
    return rendered(
        "file.html",
        run=run,
        is_file=True,
        style=ASSETS["pages.css"].decode(),
        columns=[] if rows is None else column_profiles(rows),
        about_rows=about_rows,
        # As images, the plots' texts can never be taken for markup.
        pictures=[(plot, base64.b64encode(svg.encode()).decode()) for plot, svg in zip(plots, pictures, strict=True)],
        methods=methods_of(run.result.model_dump()),
    )
