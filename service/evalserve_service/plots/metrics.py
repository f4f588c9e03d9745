"""One metric across models, pairs of models, slices, classes or folds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from evalserve_service.metrics.catalogue import declared
from evalserve_service.plots.intervals import MOST_LINES, Estimate, interval_chart, metric_title
from evalserve_service.plots.plot import Plot, Spec, metric_choices
from evalserve_service.plots.style import (
    SNUG,
    TITLE_AT_END,
    category,
    chart,
    colour,
    layer,
    number,
    rounded,
    shortened,
    tooltip,
)
from evalserve_service.schemas.base import Better
from evalserve_service.schemas.results import (
    Comparison,
    ContrastResult,
    EvaluationResult,
    Metric,
    ModelResult,
    SliceResult,
)
from evalserve_service.schemas.validation_results import CrossValidationResult, ValidatedModel

# Each model's metrics in each part of the data: {part: {model: metrics}}.
Parts = Mapping[str, Mapping[str, Mapping[str, Metric]]]

_MOST_FOLDS = 1000
_MINUS = " minus "
_FIRST, _SECOND = (shortened(f"split(datum.label, '{_MINUS}')[{place}]", 20) for place in (0, 1))
_ON_TWO_LINES: Spec = {"labelExpr": f"[{_FIRST}, 'minus ' + {_SECOND}]", "labelOffset": -6}
_WIDE: Spec = {"labelExpr": shortened("datum.label", 36)}
_ONE_AT_A_TIME = "Each interval is for one {} alone. Among several, some miss {} by chance: the adjusted p decides."
_CONTRASTS = {"difference": _ONE_AT_A_TIME.format("slice", 0), "ratio": _ONE_AT_A_TIME.format("slice", 1)}


def overview_plots(result: EvaluationResult | CrossValidationResult, main: Sequence[str], bars: str) -> Iterator[Plot]:
    """The `main` metrics are offered first. `bars` says what the intervals are."""
    is_validation = isinstance(result, CrossValidationResult)
    metrics = metric_choices((model.metrics for model in result.models), *main)
    if metrics and (is_validation or len(result.models) > 1):
        about = "Intervals can overlap although one model is surely better: the paired differences tell."
        about = about if len(result.models) > 1 else "The model against a baseline that ignores the features."
        yield Plot("models", "Models", about, partial(_models, result, bars), metrics)
    if compared := [pair.metric for pair in result.comparisons if pair.difference is not None]:
        about = "How far apart the two models may be. The test's p says whether that is more than chance."
        about = about if len(result.models) == 2 else _ONE_AT_A_TIME.format("pair", 0)
        choices = tuple(name for name in metrics if name in compared)
        yield Plot("comparisons", "Paired differences", about, partial(_pairs, result.comparisons, bars), choices)
    if isinstance(result, CrossValidationResult) and (folded := [m for m in result.models if len(m.folds) > 1]):
        defined = {name for m in folded for fold in m.folds for name, v in fold.metrics.items() if v is not None}
        if choices := tuple(name for name in metrics if name in defined):
            about = "Each fold's training and test value. A wide gap between the two is overfitting."
            yield Plot("folds", "Folds", about, partial(_folds, folded), choices)
    names = list(dict.fromkeys(part.by for model in result.models for part in model.slices))
    slices = _parts(result.models, lambda model: {_named(part, names): part.metrics for part in model.slices})
    if choices := _choices(slices, *main):
        about = "A model that is good overall may still fail some of the rows."
        yield Plot(
            "slices",
            "Slices",
            about,
            partial(_by_part, slices, _axis_of(names), bars, better=result.better, **_WIDE),
            choices,
        )
    contrasts = [(model.name, each) for model in result.models for each in model.contrasts]
    for kind, about in _CONTRASTS.items():
        if choices := tuple(dict.fromkeys(each.metric for _, each in contrasts if getattr(each, kind) is not None)):
            name, title = ("contrasts", "Differences") if kind == "difference" else ("contrast_ratios", "Ratios")
            yield Plot(name, f"{title} between slices", about, partial(_contrasts, contrasts, kind, bars), choices)
    classes = _parts(result.models, lambda model: {entry.label: entry.metrics for entry in model.per_class})
    if choices := _choices(classes, "recall"):
        about = "The rows of each class against all the others."
        yield Plot("classes", "Classes", about, partial(_by_part, classes, "Class", bars), choices)


def _named(part: SliceResult | ContrastResult, names: Sequence[str]) -> str:
    """Where there is one slice, its name stands on the axis, and leaves the room to its values."""
    return part.value if len(names) == 1 else f"{part.by} = {part.value}"


def _axis_of(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else "Slice"


def _contrasts(found: Sequence[tuple[str, ContrastResult]], kind: str, bars: str, metric: str) -> Spec:
    found = [(model, each) for model, each in found if each.metric == metric]
    names, references = list(dict.fromkeys(each.by for _, each in found)), {_against(each) for _, each in found}
    notes = [bars, f"Against {references.pop()}." if (has_one := len(references) == 1) else None]
    if len(found) > MOST_LINES:
        notes.append(f"The {MOST_LINES} of {len(found):,} with the lowest p values.")
        found = sorted(found, key=lambda pair: 2 if pair[1].p_value is None else pair[1].p_value)[:MOST_LINES]
    estimates = [
        Estimate(
            _named(each, names) + ("" if has_one else f" vs {_against(each)}"),
            *((each.difference, each.ci) if kind == "difference" else (each.ratio, each.ratio_ci)),
            each.reason if each.p_adjusted is None else f"adjusted p = {each.p_adjusted:.2g}",
            model,
        )
        for model, each in found
    ]
    title = f"Difference in {metric}" if kind == "difference" else f"Ratio of {metric}"
    return interval_chart(estimates, title, _axis_of(names), *notes, mark_at=int(kind == "ratio"), **_WIDE)


def _against(contrast: ContrastResult) -> str:
    return " + ".join(contrast.reference) if contrast.reference else "all other rows"


def _parts(models: Sequence[ModelResult], parts_of: Callable[[ModelResult], dict[str, dict[str, Metric]]]) -> Parts:
    parts: dict[str, dict[str, Mapping[str, Metric]]] = {}
    for model in models:
        for part, metrics in parts_of(model).items():
            parts.setdefault(part, {})[model.name] = metrics
    return parts


def _choices(parts: Parts, *preferred: str) -> tuple[str, ...]:
    return metric_choices((metrics for models in parts.values() for metrics in models.values()), *preferred)


def _estimate(name: str, metrics: Mapping[str, Metric], metric: str, series: str = "") -> Estimate:
    found = metrics.get(metric, Metric(value=None, reason="This model does not give it."))
    return Estimate(name, found.value, found.ci, found.reason, series)


def _models(result: EvaluationResult | CrossValidationResult, bars: str, metric: str) -> Spec:
    estimates = [_estimate(model.name, model.metrics, metric) for model in result.models]
    guess = None
    if isinstance(result, CrossValidationResult):
        guess = _estimate("", result.baseline.metrics, metric).value
    note = None if guess is None else f"Dashed: the baseline, {rounded(guess)}."
    return interval_chart(estimates, metric_title(metric, result.better), "Model", bars, note, mark_at=guess)


def _pairs(comparisons: Sequence[Comparison], bars: str, metric: str) -> Spec:
    pairs = [pair for pair in comparisons if pair.metric == metric]
    estimates = [
        Estimate(f"{pair.a}{_MINUS}{pair.b}", pair.difference, pair.ci, pair.reason or _p_value(pair))
        for pair in pairs[:MOST_LINES]
    ]
    note = f"The first {MOST_LINES} of {len(pairs):,} pairs." if len(pairs) > MOST_LINES else None
    return interval_chart(estimates, f"Difference in {metric}", "Pair", bars, note, mark_at=0, **_ON_TWO_LINES)


def _p_value(pair: Comparison) -> str | None:
    return None if pair.p_adjusted is None else f"{pair.test}, adjusted p = {pair.p_adjusted:.2g}"


def _by_part(parts: Parts, what: str, bars: str, metric: str, better: Better | None = None, **y_axis: Any) -> Spec:
    lines = [
        [_estimate(part, metrics, metric, model) for model, metrics in models.items()] for part, models in parts.items()
    ]
    most, note = max(MOST_LINES // len(lines[0]), 2), None
    if len(lines) > most:
        is_loss = declared(metric)[0].directed(better).direction == "lower"
        sign = -1 if is_loss else 1
        lines.sort(key=lambda line: min((sign * e.value for e in line if e.value is not None), default=float("inf")))
        note = f"The {most} of {len(lines):,} with the {'highest' if is_loss else 'lowest'} {metric}."
    return interval_chart(
        [e for line in lines[:most] for e in line], metric_title(metric, better), what, bars, note, **y_axis
    )


def _folds(models: Sequence[ValidatedModel], metric: str) -> Spec:
    most = max(_MOST_FOLDS // len(models), 1)
    rows = [
        {
            "model": model.name,
            "rows": side,
            "repeat": fold.repeat,
            "fold": fold.name or fold.fold,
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
        tooltip=tooltip("model", "rows", repeat="Repeat", fold="Fold", value=metric),
    )
    count = len(models[0].folds)
    note = f"The first {most} of {count:,} folds." if count > most else None
    return chart([dots], note, height=max(40 * len(models), 90))
