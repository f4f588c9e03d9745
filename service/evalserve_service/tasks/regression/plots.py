"""A regression's errors, as plots."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from evalserve_service.plots.histograms import histogram_chart
from evalserve_service.plots.plot import Plot, Spec
from evalserve_service.plots.style import COLOURS, FITTED, chart, guide, layer, level, number, rows_of, tooltip
from evalserve_service.tasks.regression.curves import Residuals

_MOST_DOTS = 2000
_EXTREMES = 200
_RESIDUAL = "Residual (predicted minus actual)"


def _scatter(residuals: Residuals, n_rows: int, reference: Spec, x: Spec, y: Spec) -> Spec:
    rows = rows_of(predicted=residuals.predicted, actual=residuals.actual, residual=residuals.residual)
    if len(rows) > _MOST_DOTS:
        rows.sort(key=lambda row: abs(row["residual"]))
        rows = rows[: -_EXTREMES : len(rows) // (_MOST_DOTS - _EXTREMES) + 1] + rows[-_EXTREMES:]
    mark = {"type": "circle", "size": 28, "opacity": 0.55, "color": COLOURS[0], "aria": False}
    dots = layer(mark, rows, x=x, y=y, tooltip=tooltip(predicted="Predicted", actual="Actual", residual="Residual"))
    note = f"{len(rows):,} of the {n_rows:,} rows: those with the largest errors, and a sample of the rest."
    return chart([reference, dots], note if len(rows) < n_rows else None)


def _against_actual(residuals: Residuals, n_rows: int) -> Spec:
    ends = [pick(residuals.predicted + residuals.actual) for pick in (min, max)]
    x, y = number("actual", "Actual", FITTED), number("predicted", "Predicted", FITTED)
    return _scatter(residuals, n_rows, guide(rows_of(actual=ends, predicted=ends), x, y), x, y)


def _residuals(residuals: Residuals, n_rows: int) -> Spec:
    y = number("residual", _RESIDUAL)
    return _scatter(residuals, n_rows, level("y", y, 0), number("predicted", "Predicted", FITTED), y)


def residual_plots(n_rows: int, model: Any) -> Iterator[Plot]:
    if residuals := model.curves.residuals:
        about = "A perfect model puts every row on the diagonal."
        yield Plot(
            "predicted_vs_actual", "Predicted against actual", about, partial(_against_actual, residuals, n_rows)
        )
        about = "Errors should scatter evenly around 0. A bend or a funnel is something that the model misses."
        yield Plot("residuals", "Residuals", about, partial(_residuals, residuals, n_rows))
        about = "How often errors of each size occur, over all rows."
        draw = partial(histogram_chart, residuals, _RESIDUAL, mark_at=0)
        yield Plot("residual_distribution", "Residual distribution", about, draw)
