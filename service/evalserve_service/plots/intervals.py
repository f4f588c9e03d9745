"""Estimates with their intervals, one under another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalserve_service.plots.plot import Row, Spec
from evalserve_service.plots.style import (
    GREY,
    SNUG,
    TITLE_AT_END,
    category,
    chart,
    colour,
    group,
    layer,
    level,
    number,
    tooltip,
)
from evalserve_service.schemas.base import Better
from evalserve_service.schemas.wording import capitalized
from evalserve_service.statistics.catalogue import described

MOST_LINES = 60
_TALL = 750  # a page scrolls a taller plot, which would hide an axis at its foot


@dataclass(frozen=True)
class Estimate:
    name: str
    value: float | None
    ci: Sequence[float] | None = None
    note: str | None = None
    series: str = ""


def metric_title(name: str, better: Better | None = None) -> str:
    metric = described(name).directed(better or "none")
    title = capitalized(metric.plain_name)
    return title if metric.direction == "none" else f"{title} ({metric.direction} is better)"


def interval_chart(
    estimates: Sequence[Estimate],
    x_title: str,
    y_title: str,
    *notes: str | None,
    mark_at: float | None = None,
    **y_axis: Any,
) -> Spec:
    """A line per name, split by `series` if there are several. An undefined estimate keeps its line and says so."""
    names = list(dict.fromkeys(estimate.name for estimate in estimates))
    series = list(dict.fromkeys(estimate.series for estimate in estimates))
    height = max(len(names) * max(32 if "labelOffset" in y_axis else 22, 15 * len(series)), 90)
    x = number("value", x_title, SNUG, axis=TITLE_AT_END | ({"orient": "top"} if height > _TALL else {}))
    place: Spec = {
        "y": category("name", y_title, names, ticks=False, domain=False, grid=True, labelPadding=6, **y_axis)
    }
    if len(series) > 1:
        place["y"]["scale"]["paddingInner"] = 0.35
        place["yOffset"] = {"field": "series", "type": "nominal", "scale": {"domain": series}}
    texts = ["name", *(["series"] if len(series) > 1 else []), *(["note"] if any(e.note for e in estimates) else [])]
    place["tooltip"] = tooltip(*texts, value="Value", lower="From", upper="To")
    by_series = colour("series", series, legend=len(series) > 1)
    bar = layer({"type": "rule", "strokeWidth": 2}, x=x | {"field": "lower"}, x2={"field": "upper"}, **place)
    dot = layer({"type": "circle", "size": 70, "opacity": 1}, x=x, **place)
    layers = [] if mark_at is None else [level("x", x, mark_at)]
    for mark, rows in (
        (bar, [_row(estimate) for estimate in estimates if estimate.value is not None and estimate.ci]),
        (dot, [_row(estimate) for estimate in estimates if estimate.value is not None]),
    ):
        mark["encoding"]["color"] = by_series
        layers += [group(rows, mark)] if rows else []
    if undefined := [_row(estimate) for estimate in estimates if estimate.value is None]:
        word = {"type": "text", "text": "undefined", "align": "left", "color": GREY, "fontSize": 10}
        layers.append(layer(word, undefined, x={"value": 4}, **place))
    return chart(layers, *notes, height=height)


def _row(estimate: Estimate) -> Row:
    lower, upper = estimate.ci or (None, None)
    named = {"name": estimate.name, "series": estimate.series, "note": estimate.note or ""}
    return named | {"value": estimate.value, "lower": lower, "upper": upper}
