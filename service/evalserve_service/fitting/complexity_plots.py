"""Validation, learning and bias-variance curves."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from evalserve_service.fitting.results import (
    BiasVariancePoint,
    BiasVarianceResult,
    CurvePoint,
    LearningCurveResult,
    ValidationCurveResult,
)
from evalserve_service.plots.intervals import metric_title
from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Row, Spec
from evalserve_service.plots.style import (
    COLOURS,
    FITTED,
    GREY,
    category,
    chart,
    colour,
    group,
    layer,
    number,
    rows_of,
    tooltip,
)
from evalserve_service.schemas.wording import percent, value_text

_MOST_FIT_PLOTS = 12
_ERROR_PARTS = {
    "error": "test error",
    "train_error": "training error",
    "bias2": "bias²",
    "variance": "variance",
    "noise": "noise",
}


def _bands(request: dict[str, Any]) -> str:
    return f"Bands: {percent(request['confidence'])} intervals."


def _choices(result: ValidationCurveResult | LearningCurveResult) -> tuple[str, ...]:
    """Empty unless the points have more metrics than the one that ranks them."""
    names = tuple(dict.fromkeys([result.metric, *(name for point in result.points for name in point.metrics)]))
    return names if len(names) > 1 else ()


def validation_plots(result: ValidationCurveResult, request: dict[str, Any]) -> Iterator[Plot]:
    about = (
        "A model that is too simple does poorly on both training and test rows. One that is too complex improves only "
        "on training rows."
    )
    draw = partial(_validation_curve, result, _bands(request))
    yield Plot("validation_curve", "Validation curve", about, draw, _choices(result))


def learning_plots(result: LearningCurveResult, request: dict[str, Any]) -> Iterator[Plot]:
    about = "If the test curve is still improving at its right end, more data would help."
    draw = partial(_learning_curve, result, _bands(request))
    yield Plot("learning_curve", "Learning curve", about, draw, _choices(result))


def bias_variance_plots(result: BiasVarianceResult, request: dict[str, Any]) -> Iterator[Plot]:
    about = "As a model grows more flexible its bias falls and its variance rises. The best has the smallest sum."
    yield Plot("bias_variance", "Bias and variance", about, partial(_bias_variance, result))
    about = "The gap between the mean fit and the truth is bias. The scatter of single fits is variance."
    fitted = [(place, point) for place, point in enumerate(result.points, 1) if point.mean_fit]
    for place, point in fitted[:: math.ceil(len(fitted) / _MOST_FIT_PLOTS) or 1]:
        title = f"Fits at {result.param} = {value_text(point.value)}"
        yield Plot(f"fits_{place}", title, about, partial(_fits, result, point))


def _validation_curve(result: ValidationCurveResult, bars: str, metric: str | None = None) -> Spec:
    values = [value_text(point.value) for point in result.points]
    x = _sweep_axis(result.param, values)
    layers = _train_and_test(values, result.points, x, metric or result.metric)
    if all(point.test.value is None for point in result.points):
        return chart(layers, f"{result.metric} is undefined on the test rows.")
    best, simplest = value_text(result.best_value), value_text(result.simplest_within_one_se)
    by = "" if metric in (None, result.metric) else f" by {result.metric}"
    note = f"Dashed: the best{by}, {best}. Simplest within one standard error: {simplest}."
    return chart([_best_mark(x, best), *layers], bars, note)


def _learning_curve(result: LearningCurveResult, bars: str, metric: str | None = None) -> Spec:
    points = sorted(result.points, key=lambda point: point.n_train)
    sizes = [point.n_train for point in points]
    return chart(_train_and_test(sizes, points, number("at", "Training rows"), metric or result.metric), bars)


def _train_and_test(places: Sequence[str | int], points: Sequence[CurvePoint], x: Spec, metric: str) -> list[Spec]:
    sides = {
        "test": [point.metrics.get(metric, point.test) for point in points],
        "training": [point.train_metrics.get(metric, point.train) for point in points],
    }
    curves = {
        side: [
            {"at": place, "value": m.value, "lower": m.ci and m.ci[0], "upper": m.ci and m.ci[1]}
            for place, m in zip(places, metrics, strict=True)
        ]
        for side, metrics in sides.items()
    }
    y = number("value", metric_title(metric), FITTED)
    span = {"x": x, "y2": {"field": "upper"}, "color": colour("series", list(curves))}
    band = layer({"type": "area", "opacity": 0.15}, y=y | {"field": "lower", "stack": None}, **span)
    # A point with no neighbour has no band.
    bars = layer({"type": "rule", "opacity": 0.3, "aria": False}, y=y | {"field": "lower"}, **span)
    return [_dotted_lines(curves, x, y, band, bars, lower="From", upper="To")]


def _dotted_lines(curves: Mapping[str, list[Row]], x: Spec, y: Spec, *under: Spec, **tips: str) -> Spec:
    rows = [{"series": name, **row} for name, curve in curves.items() for row in curve]
    shared = {"x": x, "y": y, "color": colour("series", list(curves))}
    where = {"field": "at", "type": "nominal", "title": "At"}
    dot = {"type": "circle", "size": 50 if len(rows) < 40 * len(curves) else 12, "opacity": 1, "aria": False}
    dots = layer(dot, **shared, tooltip=[where, *tooltip("series", value="Value", **tips)])
    return group(rows, *under, layer({"type": "line", "strokeWidth": 2, "order": False, "aria": False}, **shared), dots)


def _sweep_axis(param: str, values: Sequence[str]) -> Spec:
    """Values stand evenly spaced in the request's order, as they may be words or lists, and may rise or fall."""
    names = list(dict.fromkeys(values))
    angle = 0 if max(map(len, names)) <= 6 else -40
    axis = category("at", param, names, labelAngle=angle, labelOverlap=True)
    axis["axis"] |= {"labelSeparation": 6, "ticks": len(names) <= 60}
    return axis


def _best_mark(x: Spec, best: str) -> Spec:
    return layer({"type": "rule", "color": GREY, "strokeDash": [4, 4]}, [{"at": best}], x=x)


def _bias_variance(result: BiasVarianceResult) -> Spec:
    values = [value_text(point.value) for point in result.points]
    columns = {name: [getattr(point, part) for point in result.points] for part, name in _ERROR_PARTS.items()}
    curves = {name: rows_of(at=values, value=c) for name, c in columns.items() if any(v is not None for v in c)}
    errors = [point.error for point in result.points if point.error]
    x, y = _sweep_axis(result.param, values), number("value", "Squared error")
    if errors and max(errors) > 30 * min(errors):
        # One runaway fit would flatten all the rest. Parts far below the least error rest on the axis.
        scale = {"type": "log", "domain": [min(errors) / 1000, max(errors)], "clamp": True}
        y = number("value", "Squared error (log scale)", scale, axis={"format": ".1~g"})
    note = None if result.truth else "On a dataset, bias² includes the noise."
    best = value_text(result.best_value)
    return chart([_best_mark(x, best), _dotted_lines(curves, x, y)], f"Dashed: the best, {best}.", note)


def _fits(result: BiasVarianceResult, point: BiasVariancePoint) -> Spec:
    # The same frame at every value, so that the plots can be compared.
    low, high = min(result.truth), max(result.truth)
    margin = max((high - low) / 4, 3 * (point.noise or 0) ** 0.5) or 1
    x, y = number("x", "x"), number("y", "y", {"domain": [low - margin, high + margin]})
    singles = [row | {"fit": index} for index, fit in enumerate(point.fits) for row in rows_of(x=result.x, y=fit)]
    thin = {"type": "line", "color": COLOURS[5], "strokeWidth": 1, "opacity": 0.7, "clip": True}
    layers = [
        layer(thin, singles, x=x, y=y, detail={"field": "fit", "type": "nominal"}),
        overlay(
            {"mean fit": rows_of(x=result.x, y=point.mean_fit), "truth": rows_of(x=result.x, y=result.truth)}, x, y
        ),
    ]
    return chart(layers, "Thin lines: single fits, each to fresh noise.")
