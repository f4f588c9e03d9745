"""The plots of a cross-validation."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from evalserve_service.evaluation.plots import in_order, plots, shown_as
from evalserve_service.fitting.insight_plots import model_plots
from evalserve_service.fitting.results import CrossValidationResult, Overtraining, ValidatedModel
from evalserve_service.plots.histograms import bar_layer, bin_rows
from evalserve_service.plots.intervals import metric_title
from evalserve_service.plots.plot import Plot, Shown, Spec, metric_choices
from evalserve_service.plots.style import (
    FITTED,
    SNUG,
    TITLE_AT_END,
    category,
    chart,
    colour,
    group,
    layer,
    number,
    tooltip,
)

_MOST_CLASSES = 4


def _overtraining(tests: Sequence[Overtraining]) -> Spec:
    note = None
    if len(tests) > _MOST_CLASSES:
        note = f"The {_MOST_CLASSES} of {len(tests)} classes with the lowest p-value."
        tests = sorted(tests, key=lambda test: test.p_value)[:_MOST_CLASSES]
    named = {f"{test.label} (KS {test.ks:.2f}, p = {test.p_value:.2g})": test for test in tests}
    rows = [
        row | {"class": name, "middle": (row["start"] + row["end"]) / 2}
        for name, test in named.items()
        for row in bin_rows(test.edges, train=test.train, test=test.test)
        if row["train"] or row["test"]
    ]
    x, y = number("start", "Score", FITTED), number("train", "Share of the class's rows")
    shared = {
        "color": colour("class", list(named)),
        "tooltip": tooltip("class", start="From", end="To", train="Training share", test="Test share"),
    }
    dot = {"type": "circle", "size": 45, "opacity": 1}
    dots = layer(dot, x=x | {"field": "middle"}, y=y | {"field": "test"}, **shared)
    return chart([group(rows, bar_layer(x, y, 0.35, **shared), dots)], "Bars: training rows. Dots: test rows.", note)


_MOST_FOLDS = 1000


def _folds(models: Sequence[ValidatedModel], metric: str) -> Spec:
    most = max(_MOST_FOLDS // len(models), 1)
    rows = [
        {
            "model": model.name,
            "rows": side,
            "repeat": fold.repeat,
            "fold": fold.name or str(fold.fold),
            "value": values[metric],
        }
        for model in models
        for fold in model.folds[:most]
        for side, values in (("test", fold.metrics), ("training", fold.train_metrics))
        if values.get(metric) is not None
    ]
    sides = {"field": "rows", "type": "nominal", "title": None, "scale": {"domain": ["test", "training"]}}
    y = category("model", "Model", [model.name for model in models], ticks=False, domain=False, grid=True)
    y["scale"]["paddingInner"] = 0.4
    dots = layer(
        {"type": "circle", "size": 55, "opacity": 0.6},
        rows,
        x=number("value", metric_title(metric), SNUG, axis=TITLE_AT_END),
        y=y,
        yOffset=sides,
        color=colour("rows", ["test", "training"]),
        tooltip=tooltip("model", "rows", "fold", repeat="Repeat", value=metric),
    )
    count = len(models[0].folds)
    note = f"The first {most} of {count:,} folds." if count > most else None
    return chart([dots], note, height=max(40 * len(models), 90))


def _of_model(shown: Shown, model: ValidatedModel) -> Iterator[Plot]:
    if model.overtraining:
        about = "Scores of training and test rows. Where they differ, the model has overfitted."
        yield Plot("overtraining", "Overtraining test", about, partial(_overtraining, model.overtraining))
    yield from model_plots(model, shown.result.metric, shown.bars)


def cross_validation_plots(result: CrossValidationResult, asked: dict[str, Any]) -> Iterator[Plot]:
    shown, found = shown_as(result, asked), list(plots(result, asked, result.baseline.metrics))
    folded = [model for model in result.models if len(model.folds) > 1]
    defined = {name for m in folded for fold in m.folds for name, value in fold.metrics.items() if value is not None}
    if choices := tuple(name for name in metric_choices((m.metrics for m in folded), *shown.main) if name in defined):
        about = "Each fold's training and test value. A wide gap between the two is overfitting."
        found.append(Plot("folds", "Folds", about, partial(_folds, folded), choices))
    return in_order([*found, *shown.of_each_model(partial(_of_model, shown))], shown)
