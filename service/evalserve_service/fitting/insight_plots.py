"""What a fitted model relies on: importance, coefficients, relevances and prototypes."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from evalserve_service.fitting.results import Importance, ValidatedModel
from evalserve_service.plots.intervals import Estimate, interval_chart
from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Spec
from evalserve_service.plots.style import (
    COLOURS,
    FITTED,
    category,
    chart,
    colour,
    group,
    layer,
    number,
    rows_of,
    shortened,
    tooltip,
)
from evalserve_service.schemas.models import Density, Explanation
from evalserve_service.statistics.catalogue import described

_MOST_FEATURES = 20
_MOST_CLASSES = 20
_MOST_WITH_NUMBERS = 5
_MOST_DENSITIES = 6
_WIDE = {"labelExpr": shortened("datum.label", 36)}


def model_plots(model: ValidatedModel, metric: str, bars: str) -> Iterator[Plot]:
    if model.importance:
        about = (
            "How much worse the model gets when a column is shuffled. Correlated columns hide each other's importance."
        )
        yield Plot("importance", "Permutation importance", about, partial(_importance, model.importance, metric, bars))
    explanation = model.explanation
    if explanation is None:
        return
    if explanation.relevances:
        about = "How much each feature counts in the distance that the model learned. The relevances sum to 1."
        draw = partial(_bars, explanation.features, explanation.relevances, "Relevance")
        yield Plot("relevances", "Relevances", about, draw)
    if explanation.coefficients:
        about = "Coefficients are per unit of each feature, so compare them only between features on the same scale."
        yield Plot("coefficients", "Coefficients", about, partial(_coefficients, explanation))
    if explanation.prototypes:
        about = "The prototypes: typical rows that the model learned for each class."
        if explanation.labels is None:
            explanation = explanation.model_copy(
                update={"labels": [f"{each:.4g}" for each in explanation.values or ()]}
            )
        yield Plot("prototypes", "Prototypes", about, partial(_prototypes, explanation))
    if explanation.means:
        draw = partial(_prototypes, explanation.model_copy(update={"prototypes": explanation.means}))
        yield Plot("means", "Means", "The mean of each class, from which a row's χ² is taken.", draw)
    if explanation.grid:
        about = "What each unit of the map predicts. Units that lie close stand for similar rows."
        yield Plot("map", "The map", about, partial(_map, explanation))
    if explanation.rules:
        texts, sizes = zip(*((rule.text, rule.importance) for rule in explanation.rules), strict=True)
        about = "How much each rule or feature moves the model's sum."
        yield Plot("rules", "Rules", about, partial(_bars, texts, sizes, "Importance", "Rule"))
    labels, about = explanation.labels or [], "Where the classes' densities differ, the feature tells them apart."
    for place, density in enumerate(_most_telling(explanation.densities or []), 1):
        yield Plot(
            f"density_{place}_of_a_feature", f"Density of {density.feature}", about, partial(_density, density, labels)
        )


def _most_telling(densities: Sequence[Density]) -> list[Density]:
    return sorted(densities, key=lambda each: -np.ptp(each.densities, axis=0) @ np.diff(each.edges))[:_MOST_DENSITIES]


def _density(density: Density, labels: Sequence[str]) -> Spec:
    curves = {
        label: rows_of(value=density.edges, density=[*own, own[-1]])
        for label, own in zip(labels[:_MOST_CLASSES], density.densities, strict=False)
    }
    lines = overlay(
        curves, number("value", density.feature, FITTED), number("density", "Density"), interpolate="step-after"
    )
    return chart([lines], _leading(len(curves), len(labels), "first classes"))


def _map(explanation: Explanation) -> Spec:
    rows, columns = np.array(explanation.grid).T.tolist()
    cell = {
        "x": {"field": "column", "type": "ordinal", "title": "Column"},
        "y": {"field": "row", "type": "ordinal", "title": "Row"},
    }
    if explanation.values:
        shade, tips = number("says", "Prediction", FITTED), tooltip(says="Prediction", row="Row", column="Column")
    else:
        shade, tips = (
            colour("says", list(dict.fromkeys(explanation.labels or ()))),
            tooltip("says", row="Row", column="Column"),
        )
    cells = rows_of(row=rows, column=columns, says=explanation.values or explanation.labels or [])
    return chart([layer({"type": "rect", "stroke": "white"}, cells, color=shade, tooltip=tips, **cell)])


def _leading(shown: int, total: int, what: str) -> str | None:
    return f"The {shown} {what} of {total:,}." if shown < total else None


def _importance(importance: Sequence[Importance], metric: str, bars: str) -> Spec:
    estimates = [Estimate(entry.feature, entry.value, entry.ci, entry.reason) for entry in importance[:_MOST_FEATURES]]
    note = _leading(len(estimates), len(importance), "most important columns")
    return interval_chart(
        estimates, f"Loss in {described(metric).plain_name} when shuffled", "Column", bars, note, mark_at=0
    )


def _bars(features: Sequence[str], values: Sequence[float], title: str, what: str = "Feature") -> Spec:
    rows = sorted(rows_of(feature=features, value=values), key=lambda row: -abs(row["value"]))[:_MOST_FEATURES]
    bars = layer(
        {"type": "bar", "height": 14},
        rows,
        x=number("value", title),
        y=category("feature", what, [row["feature"] for row in rows], ticks=False, labelPadding=6, **_WIDE),
        color={"condition": {"test": "datum.value < 0", "value": COLOURS[1]}, "value": COLOURS[0]},
        tooltip=tooltip("feature", value=title),
    )
    return chart([bars], _leading(len(rows), len(features), "largest"), height=max(20 * len(rows), 60))


def _coefficients(explanation: Explanation) -> Spec:
    values = np.array(explanation.coefficients)
    if values.ndim == 1:
        return _bars(explanation.features, values.tolist(), "Coefficient")
    order = np.argsort(-np.abs(values).max(axis=0), kind="stable")
    note = _leading(min(len(order), _MOST_FEATURES), len(order), "largest")
    return _grid(explanation, values, values, order, "Coefficient", "Coefficient", note)


def _prototypes(explanation: Explanation) -> Spec:
    values = np.array(explanation.prototypes)
    spread = values.std(axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
    relevances = explanation.relevances
    order = np.argsort(np.negative(relevances), kind="stable") if relevances else np.arange(values.shape[1])
    note = _leading(min(len(order), _MOST_FEATURES), len(order), "most relevant features" if relevances else "first")
    return _grid(explanation, values, scaled, order, "Value", "Deviations from the mean prototype", note)


def _grid(
    explanation: Explanation,
    values: np.ndarray,
    shades: np.ndarray,
    order: np.ndarray,
    title: str,
    shade_title: str,
    note: str | None,
) -> Spec:
    """A heat map of the features in `order` against the classes."""
    labels = explanation.labels or []
    names = [
        label if labels.count(label) == 1 else f"{label} #{labels[: index + 1].count(label)}"
        for index, label in enumerate(labels[:_MOST_CLASSES])
    ]
    features = {index: explanation.features[index] for index in order[:_MOST_FEATURES]}
    rows = [
        {"class": name, "feature": feature, "value": float(values[row, column]), "shade": float(shades[row, column])}
        for row, name in enumerate(names)
        for column, feature in features.items()
    ]
    reach = float(np.abs(shades[: len(names), list(features)]).max()) or 1
    scale = {"domain": [-reach, 0, reach], "range": [COLOURS[4], "#f7f7f7", COLOURS[5]], "interpolate": "lab"}
    legend = {
        "direction": "horizontal",
        "gradientLength": 160,
        "gradientThickness": 8,
        "titleLimit": 260,
        "format": ".3~g",
    }
    cell = {
        "x": category("class", "Class", names, labelAngle=-45, ticks=False, domain=False),
        "y": category("feature", "Feature", list(features.values()), ticks=False, domain=False),
        "tooltip": tooltip("class", "feature", value=title),
    }
    layers = [
        layer({"type": "rect", "stroke": "white"}, color=number("shade", shade_title, scale, legend=legend), **cell)
    ]
    if len(names) <= _MOST_WITH_NUMBERS:
        text = number("value", title, format=".4~g")
        layers.append(layer({"type": "text", "fontSize": 10, "aria": False}, text=text, **cell))
    cut = f"The first {len(names)} of {len(labels):,} along the bottom." if len(names) < len(labels) else None
    return chart([group(rows, *layers)], note, cut, height=max(20 * len(features), 120))
