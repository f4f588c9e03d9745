"""How well scores put positives first: ROC, precision-recall, gain and lift."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from evalserve_service.plots.lines import filled_in, overlay
from evalserve_service.plots.plot import Plot, Row, Spec
from evalserve_service.plots.style import INK, UNIT, chart, colour, guide, layer, level, number, rows_of, tooltip
from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.wording import rounded
from evalserve_service.tasks.classes.curve_schemas import GainCurve, PrCurve, RocCurve

Scored = Any  # a model's result, a class's or that at a prevalence

_MOST_CLASSES = 14
_FPR = number("fpr", "False positive rate", UNIT)
_TPR = number("recall", "True positive rate (recall)", UNIT)
_RECALL = number("recall", "Recall", UNIT)
_PRECISION = number("precision", "Precision", UNIT)
_FLAGGED = number("flagged", "Share of rows flagged, highest scores first", UNIT)


def roc_plots(models: Sequence[Any]) -> Iterator[Plot]:
    if with_roc := {model.name: model for model in models if model.curves.roc}:
        about = "Positives found against false alarms, at every threshold. The nearer the top left corner, the better."
        yield Plot("roc", "ROC curve", about, partial(_roc, with_roc))
        about = "The ROC curve with its left edge stretched, for when false alarms must be rare."
        yield Plot("roc_log", "ROC curve at low false positive rates", about, partial(_roc, with_roc, log=True))
    if with_pr := {model.name: model for model in models if model.curves.pr and model.curves.pr.recall}:
        about = "How many of the flagged rows are positive, against how many of the positives are found."
        matrix = next(iter(with_pr.values())).confusion_matrix
        prevalence = _value(next(iter(with_pr.values())).metrics, "prevalence")
        if prevalence is None and matrix:
            prevalence = sum(matrix.counts[1]) / sum(map(sum, matrix.counts))
        yield Plot("pr", "Precision-recall curve", about, partial(_pr, with_pr, prevalence))
    if shifted := {m.name: m.at_prevalence for m in models if m.at_prevalence and m.at_prevalence.curves.pr}:
        about = "The precision to expect when positives are as rare as the request's prevalence says."
        draw = partial(_pr, shifted, next(iter(shifted.values())).prevalence)
        yield Plot("pr_at_prevalence", "Precision-recall curve in deployment", about, draw)
    if gains := {model.name: model.curves.gain for model in models if model.curves.gain}:
        about = "The share of all positives that you reach by acting on the top-scored rows."
        yield Plot("gain", "Cumulative gain", about, partial(_gain, gains))
        about = "How many times more positives the top-scored rows hold than rows picked at random."
        yield Plot("lift", "Lift", about, partial(_lift, gains))


def class_plots(model: Any) -> Iterator[Plot]:
    about = "Each class against all the others."
    if with_roc := [entry for entry in model.per_class if entry.curves.roc]:
        classes, note = _hardest(with_roc, "roc_auc")
        yield Plot("roc_by_class", "ROC curve by class", about, partial(_roc, classes, note))
    if with_pr := [entry for entry in model.per_class if entry.curves.pr]:
        classes, note = _hardest(with_pr, "average_precision")
        yield Plot("pr_by_class", "Precision-recall curve by class", about, partial(_pr, classes, None, note))


def _hardest(classes: Sequence[Any], metric: str) -> tuple[dict[str, Any], str | None]:
    if len(classes) <= _MOST_CLASSES:
        return {entry.label: entry for entry in classes}, None
    if metric not in classes[0].metrics:  # the request left it out
        largest = sorted(classes, key=lambda entry: -entry.support)[:_MOST_CLASSES]
        return {entry.label: entry for entry in largest}, f"The {_MOST_CLASSES} largest of {len(classes)} classes."
    lowest = sorted(classes, key=lambda entry: _value(entry.metrics, metric) or 0)[:_MOST_CLASSES]
    return {entry.label: entry for entry in lowest}, f"The {_MOST_CLASSES} of {len(classes)} with the lowest {metric}."


def _roc(scored: Mapping[str, Scored], note: str | None = None, *, log: bool = False) -> Spec:
    named = _with_value(scored, "roc_auc", "AUC")
    curves = {name: _roc_rows(entry.curves.roc) for name, entry in named.items() if entry.curves.roc}
    points = [point for point in _working_points(named) if point["fpr"] is not None]
    has_band = any("lower" in curve[0] for curve in curves.values())
    x, y, diagonal, edge_note = _widened(_FPR, curves), _widened(_TPR, curves), [0.0, 1.0], None
    if log:
        smallest = min(row["fpr"] for curve in curves.values() for row in curve if row["fpr"] > 0)
        decades = min(max(math.ceil(-math.log10(smallest) + 1e-9), 1), 12)
        edge = 10.0**-decades
        ticks = {"values": [10.0**-power for power in range(decades + 1)], "format": "~g"}
        x = number("fpr", "False positive rate (log scale)", {"type": "log", "domain": [edge, 1]}, axis=ticks)
        diagonal = [edge ** (1 - step / 60) for step in range(61)]
        curves = {name: filled_in(rows, "fpr", diagonal) for name, rows in curves.items()}
        # A logarithm has no room for 0: those points stand on the axis.
        curves = {name: [row | {"fpr": max(row["fpr"], edge)} for row in rows] for name, rows in curves.items()}
        points = [point | {"fpr": max(point["fpr"], edge)} for point in points]
        edge_note = "A rate of 0 stands on the left edge."
    layers = [guide(rows_of(fpr=diagonal, recall=diagonal), x, y), overlay(curves, x, y, threshold="Threshold")]
    band_note = "Mean over the folds; the band is one standard deviation." if has_band else None
    return chart(layers + _marks(points, list(curves), x, y), "Dashed: guessing.", band_note, edge_note, note)


def _widened(axis: Spec, curves: Mapping[str, Sequence[Row]]) -> Spec:
    """Negative weights can push a rate outside [0, 1]."""
    values = [0, 1, *(row[axis["field"]] for rows in curves.values() for row in rows)]
    return axis | {"scale": {"domain": [min(values), max(values)]}}


def _roc_rows(roc: RocCurve) -> list[Row]:
    return rows_of(fpr=roc.fpr, recall=roc.tpr, threshold=roc.threshold, lower=roc.tpr_lower, upper=roc.tpr_upper)


def _pr(scored: Mapping[str, Scored], prevalence: float | None, note: str | None = None) -> Spec:
    named = _with_value(scored, "average_precision", "AP")
    curves = {name: _pr_rows(entry.curves.pr) for name, entry in named.items() if entry.curves.pr}
    points = [point for point in _working_points(named) if point["precision"] is not None]
    # Steps, because average precision is the area under them; straight lines would flatter it.
    layers = [overlay(curves, _RECALL, _PRECISION, interpolate="step-before", threshold="Threshold")]
    layers += _marks(points, list(curves), _RECALL, _PRECISION)
    if prevalence is None:
        return chart(layers, note)
    return chart([level("y", _PRECISION, prevalence), *layers], f"Dashed: the prevalence, {rounded(prevalence)}.", note)


def _pr_rows(pr: PrCurve) -> list[Row]:
    first_step = [{"recall": 0, "precision": precision} for precision in pr.precision[:1]]
    return first_step + rows_of(recall=pr.recall, precision=pr.precision, threshold=pr.threshold)


def _gain(gains: Mapping[str, GainCurve]) -> Spec:
    y = number("gain", "Share of positives found", UNIT)
    curves = {name: _gain_rows(gain) for name, gain in gains.items()}
    diagonal = guide(rows_of(flagged=[0, 1], gain=[0, 1]), _FLAGGED, y)
    return chart([diagonal, overlay(curves, _FLAGGED, y, threshold="Threshold")], "Dashed: rows picked at random.")


def _lift(gains: Mapping[str, GainCurve]) -> Spec:
    y = number("lift", "Lift")
    grid = [step / 50 for step in range(1, 50)]
    curves = {name: filled_in(_gain_rows(gain), "flagged", grid) for name, gain in gains.items()}
    lifts = {
        name: [row | {"lift": row["gain"] / row["flagged"]} for row in rows if row["flagged"] > 0]
        for name, rows in curves.items()
    }
    lines = overlay(lifts, _FLAGGED, y, threshold="Threshold")
    return chart([level("y", y, 1), lines], "Dashed: rows picked at random.")


def _gain_rows(gain: GainCurve) -> list[Row]:
    return [{"flagged": 0, "gain": 0}, *rows_of(flagged=gain.flagged, gain=gain.gain, threshold=gain.threshold)]


def _value(metrics: Mapping[str, Metric], name: str) -> float | None:
    return metrics[name].value if name in metrics else None


def _with_value(scored: Mapping[str, Scored], metric: str, short: str) -> dict[str, Scored]:
    named = {}
    for name, entry in scored.items():
        value = _value(entry.metrics, metric)
        named[name if value is None else f"{name} ({short} {rounded(value)})"] = entry
    return named


def _working_points(named: Mapping[str, Scored]) -> Iterator[Row]:
    for name, model in named.items():
        if not hasattr(model, "operating_points"):
            continue
        cuts = [
            (point.rule if point.value is None else f"{point.rule} {point.value:g}", point.threshold, counts)
            for point in model.operating_points
            if None not in (counts := [point.tn, point.fp, point.fn, point.tp])
        ]
        if (matrix := model.confusion_matrix) and matrix.threshold is not None:
            cuts.insert(
                0, ("threshold of the confusion matrix", matrix.threshold, [*matrix.counts[0], *matrix.counts[1]])
            )
        for rule, threshold, (tn, fp, fn, tp) in cuts:
            rates = {"recall": _share(tp, fn), "fpr": _share(fp, tn), "precision": _share(tp, fp)}
            if rates["recall"] is not None:
                yield {"series": name, "point": rule, "threshold": threshold, **rates}


def _share(part: float | None, rest: float | None) -> float | None:
    """From the counts, as the request may have left the metric out."""
    return None if part is None or rest is None or min(part, rest) < 0 or not part + rest else part / (part + rest)


def _marks(points: Sequence[Row], names: Sequence[str], x: Spec, y: Spec) -> list[Spec]:
    if not points:
        return []
    scale = {
        "domain": list(dict.fromkeys(point["point"] for point in points)),
        "range": ["circle", "diamond", "square", "triangle-up", "cross", "triangle-down", "triangle-right"],
    }
    legend = {"symbolFillColor": "white", "symbolStrokeColor": INK, "symbolLimit": 8}
    mark = {"type": "point", "filled": True, "size": 110, "opacity": 1, "stroke": INK, "strokeWidth": 1}
    shape = {"field": "point", "type": "nominal", "title": None, "scale": scale, "legend": legend}
    tips = tooltip("series", "point", threshold="Threshold", **{x["field"]: x["title"], y["field"]: y["title"]})
    return [layer(mark, points, x=x, y=y, color=colour("series", names), shape=shape, tooltip=tips)]
