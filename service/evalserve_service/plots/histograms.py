"""Histograms."""

from collections.abc import Sequence

from evalserve_service.plots.plot import Row, Spec
from evalserve_service.plots.style import COLOURS, FITTED, chart, group, layer, level, number, rows_of, tooltip
from evalserve_service.schemas.results import Histogram


def histogram_chart(found: Histogram, title: str, *notes: str, mark_at: float | None = None) -> Spec:
    x, tips = number("start", title, FITTED), tooltip(start="From", end="To", rows="Count")
    bars = bar_layer(x, number("rows", "Count"), 0.8, color={"value": COLOURS[0]}, tooltip=tips)
    mark = [] if mark_at is None else [level("x", x, mark_at)]
    return chart([group(bin_rows(found.edges, rows=found.counts), bars), *mark], *notes)


def bin_rows(edges: Sequence[float], **columns: Sequence[float | str]) -> list[Row]:
    return rows_of(start=edges[:-1], end=edges[1:], **columns)


def bar_layer(x: Spec, y: Spec, opacity: float, **encoding: object) -> Spec:
    mark = {"type": "rect", "opacity": opacity}
    return layer(mark, x=x, x2={"field": "end"}, y=y, y2={"datum": 0}, **encoding)
