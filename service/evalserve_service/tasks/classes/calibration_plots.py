"""Whether probabilities can be taken at their word: calibration and net benefit."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Spec
from evalserve_service.plots.style import UNIT, chart, colour, group, guide, layer, level, number, rows_of, tooltip
from evalserve_service.tasks.classes.curve_schemas import CalibrationCurve, NetBenefitCurve


def calibration_plots(models: Sequence[Any]) -> Iterator[Plot]:
    if bins := {model.name: model.curves.calibration for model in models if model.curves.calibration}:
        outcome = "right about their top class" if any(model.per_class for model in models) else "positive"
        about = f"Of the rows given a probability of 0.3, 30% should be {outcome}. Below the diagonal it is too high."
        observed = "Observed share of positives" if outcome == "positive" else "Share of top classes that are right"
        yield Plot("calibration", "Calibration", about, partial(_calibration, bins, observed))
    if benefits := {model.name: model.curves.net_benefit for model in models if model.curves.net_benefit}:
        about = "A model is worth using at the thresholds where it beats both treating everyone and treating nobody."
        yield Plot("net_benefit", "Net benefit", about, partial(_net_benefit, benefits))


def _calibration(bins: Mapping[str, CalibrationCurve], observed: str) -> Spec:
    curves = {
        name: rows_of(predicted=c.predicted, observed=c.observed, rows=c.counts, least=c.lower, most=c.upper)
        for name, c in bins.items()
    }
    rows = [{"series": name, **row} for name, curve in curves.items() for row in curve]
    # A model of a rare event would otherwise fill only a corner.
    top = max(max(row["predicted"], row["most"]) for row in rows)
    scale = UNIT if top > 0.5 else {"domain": [0, top], "nice": True}
    x, y = number("predicted", "Predicted probability", scale), number("observed", observed, scale)
    by_name = colour("series", list(bins))
    tips = tooltip("series", predicted="Predicted", observed="Observed", least="From", most="To", rows="Rows")
    bars = layer({"type": "rule", "opacity": 0.5}, x=x, y=y | {"field": "least"}, y2={"field": "most"}, color=by_name)
    dots = layer({"type": "circle", "size": 50, "opacity": 1}, x=x, y=y, color=by_name, tooltip=tips)
    layers = [guide(rows_of(predicted=[0, 1], observed=[0, 1]), x, y), overlay(curves, x, y), group(rows, bars, dots)]
    return chart(layers, "Dashed: perfect calibration.", "Bars: the interval of each bin.")


def _net_benefit(benefits: Mapping[str, NetBenefitCurve]) -> Spec:
    first = next(iter(benefits.values()))
    # The curves fall without bound at high thresholds, so the axis stops a little below 0.
    top = max(max(curve.model + curve.treat_all) for curve in benefits.values())
    top = top if top > 0 else 0.1
    x = number("threshold", "Threshold probability", UNIT)
    y = number("benefit", "Net benefit", {"domain": [-top / 4, top * 1.05], "nice": False})
    curves = {name: rows_of(threshold=curve.threshold, benefit=curve.model) for name, curve in benefits.items()}
    everyone = guide(rows_of(threshold=first.threshold, benefit=first.treat_all), x, y)
    return chart([level("y", y, 0), everyone, overlay(curves, x, y)], "Dashed: treating everyone, and nobody (at 0).")
