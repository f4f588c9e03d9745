"""The look of all plots, and the pieces of Vega-Lite that they share.

Callers' text goes only where Vega takes it literally (data values, scale domains and titles), never into a field
name or an expression.
"""

from collections.abc import Sequence
from typing import Any

from evalserve_service.plots.plot import Row, Spec

# Okabe and Ito's palette for colour-blind readers, less its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#6b7280"
INK = "#1f2937"
UNIT = {"domain": [0, 1]}
FITTED = {"zero": False}
SNUG = {"zero": False, "nice": False, "padding": 12}
# On a phone, names on the left leave too little room for a centred title.
TITLE_AT_END = {"titleAnchor": "end"}

_DASHES = ([1, 0], [6, 3], [2, 2], [8, 3, 2, 3], [12, 3], [2, 5], [8, 2, 2, 2, 2, 2], [4, 6])
_CONFIG = {
    "font": "Helvetica, Arial, 'Liberation Sans', sans-serif",
    "background": "white",
    "numberFormat": ",.8~g",
    "view": {"stroke": None},
    "title": {"anchor": "start", "color": INK, "fontSize": 15, "subtitleColor": GREY, "offset": 12, "limit": 480},
    "axis": {
        "labelColor": "#4b5563",
        "labelFontSize": 11,
        "labelLimit": 200,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleLimit": 400,
        "titlePadding": 8,
        "gridColor": "#eceef1",
        "domainColor": "#c4c9d0",
        "tickColor": "#c4c9d0",
    },
    "axisQuantitative": {"tickCount": 6, "labelSeparation": 6},
    "legend": {
        "orient": "bottom",
        "direction": "vertical",
        "layout": {"bottom": {"direction": "vertical", "margin": 4}},
        "labelFontSize": 12,
        "labelColor": INK,
        "labelLimit": 300,
        "titleFontWeight": "normal",
        "symbolLimit": 0,
        "symbolOpacity": 1,
    },
}


def chart(layers: Sequence[Spec], *notes: str | None, height: int = 300, least_width: int = 0) -> Spec:
    """`notes` go under the title. A page scrolls the plot rather than draw it narrower than `least_width`."""
    for each in layers:
        _keep_short_of_one(each, ())
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "title": {"subtitle": [note for note in notes if note]},
        "width": max(least_width, 400),
        "height": height,
        "layer": list(layers),
        "config": _CONFIG,
        "usermeta": {"least_width": least_width},
    }


def _keep_short_of_one(part: Spec, rows: Sequence[Row]) -> None:
    """Gives a tooltip all digits where its usual six would show a value below 1 as 1."""
    rows = part.get("data", {}).get("values", rows)
    for tip in part.get("encoding", {}).get("tooltip", ()):
        if "format" in tip and any(0.9999995 <= (row.get(tip["field"]) or 0) < 1 for row in rows):
            tip["format"] = ",.15~g"
    for inner in part.get("layer", ()):
        _keep_short_of_one(inner, rows)


def layer(mark: str | Spec, rows: Sequence[Row] | None = None, /, **encoding: Any) -> Spec:
    """Without `rows`, a layer draws those of the group around it."""
    return {"mark": mark, "encoding": encoding} | ({} if rows is None else {"data": {"values": list(rows)}})


def group(rows: Sequence[Row], *layers: Spec) -> Spec:
    return {"data": {"values": list(rows)}, "layer": list(layers)}


def number(field: str, title: str, scale: Spec | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more} | ({"scale": scale} if scale else {})


def category(field: str, title: str | None, names: Sequence[str], **axis: Any) -> Spec:
    axis = {"labelExpr": shortened("datum.label", 24), **axis}
    return {"field": field, "type": "nominal", "title": title, "scale": {"domain": list(names)}, "axis": axis}


def tooltip(*texts: str, **numbers: str) -> list[Spec]:
    """Text fields by name, then number fields with their titles."""
    return [{"field": field, "type": "nominal", "title": field.capitalize()} for field in texts] + [
        number(field, title, format=",.6~g") for field, title in numbers.items()
    ]


def colour(field: str, names: Sequence[str], *, legend: bool = True) -> Spec:
    columns = 2 if len(names) > 8 and max(map(len, names)) <= 24 else 1
    shown = {"columns": columns, "labelExpr": shortened("datum.label", 44)}
    scale = {"domain": list(names), "range": list(COLOURS)}
    return {"field": field, "type": "nominal", "title": None, "scale": scale, "legend": shown if legend else None}


def line_style(field: str, names: Sequence[str]) -> Spec:
    """A colour for each line, and a new dash each time the colours run out."""
    if len(names) <= len(COLOURS):
        return {"color": colour(field, names)}
    dashes = [_DASHES[index // len(COLOURS) % len(_DASHES)] for index in range(len(names))]
    by_name = colour(field, names)
    by_name["legend"] |= {"symbolType": "stroke", "symbolSize": 500, "symbolStrokeWidth": 2, "clipHeight": 12}
    return {"color": by_name, "strokeDash": by_name | {"scale": {"domain": list(names), "range": dashes}}}


def guide(rows: Sequence[Row], x: Spec, y: Spec) -> Spec:
    """A dashed line to read the others against."""
    return layer({"type": "line", "color": GREY, "strokeDash": [4, 4], "strokeWidth": 1, "clip": True}, rows, x=x, y=y)


def level(channel: str, axis: Spec, value: float) -> Spec:
    """A dashed rule across the plot, where `axis` has this value."""
    return layer({"type": "rule", "color": GREY, "strokeDash": [4, 4]}, [{axis["field"]: value}], **{channel: axis})


def rows_of(**columns: Sequence[Any]) -> list[Row]:
    """Columns as rows. An empty column, such as the thresholds of a mean curve, is left out."""
    filled = {name: column for name, column in columns.items() if len(column)}
    return [dict(zip(filled, values, strict=True)) for values in zip(*filled.values(), strict=True)]


def shortened(expression: str, most: int) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    return f"truncate({expression}, {most}, 'center', '…')"
