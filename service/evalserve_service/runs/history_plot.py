"""A metric over time, with the band that the reference runs set, and the changes."""

from collections.abc import Sequence
from datetime import datetime

from evalserve_service.plots.intervals import metric_title
from evalserve_service.plots.plot import Row, Spec
from evalserve_service.plots.style import GREY, INK, SNUG, chart, colour, group, layer, number, tooltip
from evalserve_service.plots.text import drawable
from evalserve_service.runs.history_schemas import HistoryPoint
from evalserve_service.schemas.wording import capitalized, moment
from evalserve_service.statistics.catalogue import described

_MOST_MODELS = 7
_MOST_DOTS = 200


def _row(point: HistoryPoint) -> Row:
    (lower, upper), (least, most) = point.ci or (None, None), point.expected or (None, None)
    named: Row = {"time": point.as_of.isoformat(), "date": moment(point.as_of), "model": point.model}
    named |= {"run": point.run_name or point.run_id, "change": point.change or ""}
    return named | {"value": point.value, "lower": lower, "upper": upper, "least": least, "most": most}


def history_spec(
    points: Sequence[HistoryPoint], metric: str, reference_until: datetime | None, is_cut_short: bool
) -> Spec:
    everyone = list(dict.fromkeys(point.model for point in reversed(points) if point.value is not None))
    models = sorted(everyone[:_MOST_MODELS])
    rows = [_row(point) for point in points if point.value is not None and point.model in models]
    x = {
        "field": "time",
        "type": "temporal",
        "title": "As of (UTC)",
        "scale": {"type": "utc", "padding": 12},
        "axis": {"tickCount": 5},
    }
    y, by_model = number("value", metric_title(metric), SNUG), colour("model", models, legend=len(models) > 1)
    tips = tooltip("run", "date", "model", "change", value="Value", lower="From", upper="To")
    layers = []
    if banded := [row for row in rows if row["least"] is not None]:
        band = (
            {"type": "area", "opacity": 0.12}
            if len(banded) > len(models)
            else {"type": "rule", "opacity": 0.12, "strokeWidth": 16}
        )
        layers.append(
            layer(band, banded, x=x, y=y | {"field": "least", "stack": None}, y2={"field": "most"}, color=by_model)
        )
    if reference_until and rows and points[0].as_of <= reference_until < points[-1].as_of:
        layers.append(
            layer({"type": "rule", "color": GREY, "strokeDash": [4, 4]}, [{"time": reference_until.isoformat()}], x=x)
        )
    if len(rows) <= _MOST_DOTS and (barred := [row for row in rows if row["lower"] is not None]):
        layers.append(
            layer(
                {"type": "rule", "opacity": 0.5},
                barred,
                x=x,
                y=y | {"field": "lower"},
                y2={"field": "upper"},
                color=by_model,
            )
        )
    dots = {"type": "circle", "size": 30, "opacity": int(len(rows) <= _MOST_DOTS)}
    line = layer({"type": "line", "strokeWidth": 1.5}, x=x, y=y, color=by_model)
    layers.append(group(rows, line, layer(dots, x=x, y=y, color=by_model, tooltip=tips)))
    if changed := [row for row in rows if row["change"] not in ("", "none")]:
        kinds = ["worse", "better"] if changed[0]["change"] in ("worse", "better") else ["lower", "higher"]
        shapes = {"domain": kinds, "range": ["square", "diamond"]}
        shape = {"field": "change", "type": "nominal", "title": None, "scale": shapes}
        layers.append(
            layer(
                {"type": "point", "size": 110, "color": INK, "opacity": 1}, changed, x=x, y=y, shape=shape, tooltip=tips
            )
        )
    spec = chart(
        layers,
        "Band: what the runs before the dashed line lead one to expect." if banded else None,
        "More runs match than are shown." if is_cut_short else None,
        f"The {_MOST_MODELS} latest of {len(everyone):,} models." if len(everyone) > _MOST_MODELS else None,
        None if rows else "No run that matches has a value.",
    )
    drawn: Spec = drawable(
        spec
        | {
            "title": {"text": f"{capitalized(described(metric).plain_name)} over time", **spec["title"]},
            "description": "A point for each run.",
        }
    )
    return drawn
