"""A run's report as one HTML file that loads nothing, and the templates that the service's pages share with it."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from evalserve_service.evaluation.downloads import long_table
from evalserve_service.evaluation.plots import metric_of
from evalserve_service.evaluation.work import PredictionTable
from evalserve_service.kinds import plots_of
from evalserve_service.plots.rendering import render_all
from evalserve_service.plots.specs import plot_spec
from evalserve_service.profiling.profile import column_profiles
from evalserve_service.questions.question import MetricKey
from evalserve_service.report import formats, statements
from evalserve_service.report.methods import methods_of
from evalserve_service.statistics.catalogue import described
from evalserve_service.tables.table import Table

FOLDER = Path(__file__).with_name("templates")
STYLE = (FOLDER / "pages.css").read_text("utf-8")
NO_ROWS = None, "The rows are not stored, so they cannot be described. The checksums below identify them."
_MOST_ROWS = 1_000_000

Rows = tuple[pl.DataFrame | None, str]  # to describe, and which rows those are

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= formats.FILTERS
TEMPLATES.tests["metric_key"] = lambda given: isinstance(given, MetricKey)
TEMPLATES.globals |= {
    "described": described,
    "metric_of": metric_of,
    "metric_names": formats.metric_names,
    "say": statements,
    "is_file": False,
}


def first_rows(table: Table, columns: list[str], n_rows: int, about: str) -> Rows:
    about += f" These are the first {_MOST_ROWS:,} of {n_rows:,} rows." * (n_rows > _MOST_ROWS)
    return table.read(columns, limit=min(n_rows, _MOST_ROWS)), about


def rows_of(predictions: PredictionTable) -> Rows:
    table, layout = long_table(predictions), predictions.layout
    used = [name for name in table.columns if name not in ("row", "model", "repeat", "fold")]
    about = f"The stored predictions of {layout.models[0].name}, without the dropped rows."
    return first_rows(table, used, predictions.table.n_rows - layout.unscored.n, about)


def report_file(run: Any, rows: Rows) -> str:
    plots = plots_of(run)
    pictures = render_all([plot_spec(plots, plot.name) for plot in plots])
    return TEMPLATES.get_template("file.html").render(
        run=run,
        is_file=True,
        style=STYLE,
        columns=[] if rows[0] is None else column_profiles(rows[0]),
        about_rows=rows[1],
        # As images, the plots' texts can never be taken for markup.
        pictures={
            plot.name: base64.b64encode(svg.encode()).decode() for plot, svg in zip(plots, pictures, strict=True)
        },
        plots=plots,
        methods=methods_of(run.result.model_dump()),
    )
