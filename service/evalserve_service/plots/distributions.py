"""Histograms and scatter plots of one model: its scores, its overtraining test and its residuals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from evalserve_service.plots.plot import Plot, Row, Spec
from evalserve_service.plots.style import (
    COLOURS,
    FITTED,
    chart,
    colour,
    exact,
    group,
    guide,
    layer,
    level,
    number,
    rows_of,
    tooltip,
)
from evalserve_service.schemas.curves import Histogram, Residuals, ScoreDistribution
from evalserve_service.schemas.results import Comparison, Differences, ModelResult
from evalserve_service.schemas.validation_results import Overtraining, ValidatedModel

_MOST_CLASSES = 4
_MOST_DOTS = 2000
_EXTREMES = 200
_MOST_PAIRS = 10
_RESIDUAL = "Residual (predicted minus actual)"


def model_plots(model: ModelResult, n_rows: int, classes: list[str]) -> Iterator[Plot]:
    if scores := model.curves.score_distribution:
        about = "The scores of each class. The less the two overlap, the better the model tells them apart."
        draw = partial(_scores, scores, classes, model.confusion_matrix.threshold if model.confusion_matrix else None)
        yield Plot("score_distribution", "Score distribution", about, draw)
    if isinstance(model, ValidatedModel) and model.overtraining:
        about = "Scores of training and test rows. Where they differ, the model has learned its rows by heart."
        yield Plot("overtraining", "Overtraining test", about, partial(_overtraining, model.overtraining))
    if grades := model.curves.distribution:
        yield Plot("distribution", "Distribution", "How often each score occurs.", partial(_histogram, grades, "Score"))
    if residuals := model.curves.residuals:
        dots = residuals, n_rows
        about = "A perfect model puts every row on the diagonal."
        yield Plot("predicted_vs_actual", "Predicted against actual", about, partial(_against_actual, *dots))
        about = "Errors should scatter evenly around 0. A bend or a funnel is something that the model misses."
        yield Plot("residuals", "Residuals", about, partial(_residuals, *dots))
        histogram = Histogram(edges=residuals.edges, counts=residuals.counts)
        about = "How often errors of each size occur, over all rows."
        yield Plot(
            "residual_distribution",
            "Residual distribution",
            about,
            partial(_histogram, histogram, _RESIDUAL, mark_at=0),
        )


def difference_plots(comparisons: Sequence[Comparison]) -> Iterator[Plot]:
    pairs: dict[tuple[str, str], dict[str, Differences]] = defaultdict(dict)
    for each in comparisons:
        if each.differences:
            pairs[each.a, each.b][each.metric] = each.differences
    about = "The difference in each query or row. A small mean can hide large gains and losses."
    for place, ((a, b), found) in enumerate(list(pairs.items())[:_MOST_PAIRS], 1):
        name = "differences" if place == 1 else f"differences_{place}"
        yield Plot(name, f"One by one: {a} minus {b}", about, partial(_differences, found), tuple(found))


def _differences(by_metric: Mapping[str, Differences], metric: str) -> Spec:
    found = by_metric[metric]
    note = f"Above 0: {found.above:,.6g}. Below 0: {found.below:,.6g}. Equal: {found.equal:,.6g}."
    return _histogram(found, f"Difference in {metric}", note, mark_at=0)


def _histogram(found: Histogram, title: str, *notes: str, mark_at: float | None = None) -> Spec:
    x, tips = number("start", title, FITTED), tooltip(start="From", end="To", rows="Count")
    bars = _bars(x, number("rows", "Count"), 0.8, color={"value": COLOURS[0]}, tooltip=tips)
    mark = [] if mark_at is None else [level("x", x, mark_at)]
    return chart([group(_bins(found.edges, rows=found.counts), bars), *mark], *notes)


def _bins(edges: Sequence[float], **columns: Sequence[float | str]) -> list[Row]:
    return rows_of(start=edges[:-1], end=edges[1:], **columns)


def _bars(x: Spec, y: Spec, opacity: float, **encoding: object) -> Spec:
    mark = {"type": "rect", "opacity": opacity}
    return layer(mark, x=x, x2={"field": "end"}, y=y, y2={"datum": 0}, **encoding)


def _scores(scores: ScoreDistribution, labels: Sequence[str], threshold: float | None) -> Spec:
    names = [f"{labels[0]} (negative)", f"{labels[1]} (positive)"]
    rows = [
        row | {"class": name, "share": row["rows"] / total}
        for name, counts in zip(names, (scores.negative, scores.positive), strict=True)
        if (total := sum(counts)) > 0
        for row in _bins(scores.edges, rows=counts)
    ]
    x, y = number("start", "Score", FITTED), number("share", "Share of the class's rows")
    tips = tooltip("class", start="From", end="To", rows="Rows", share="Share of the class")
    bars = group(rows, _bars(x, y, 0.6, color=colour("class", names), tooltip=tips))
    if threshold is None or not scores.edges[0] <= threshold <= scores.edges[-1]:
        return chart([bars])
    return chart([bars, level("x", x, threshold)], f"Dashed: the threshold, {exact(threshold)}.")


def _overtraining(tests: Sequence[Overtraining]) -> Spec:
    note = None
    if len(tests) > _MOST_CLASSES:
        note = f"The {_MOST_CLASSES} of {len(tests)} classes with the lowest p-value."
        tests = sorted(tests, key=lambda test: test.p_value)[:_MOST_CLASSES]
    named = {f"{test.label} (KS {test.ks:.2f}, p = {test.p_value:.2g})": test for test in tests}
    rows = [
        row | {"class": name, "middle": (row["start"] + row["end"]) / 2}
        for name, test in named.items()
        for row in _bins(test.edges, train=test.train, test=test.test)
        if row["train"] or row["test"]
    ]
    x, y = number("start", "Score", FITTED), number("train", "Share of the class's rows")
    shared = {
        "color": colour("class", list(named)),
        "tooltip": tooltip("class", start="From", end="To", train="Training share", test="Test share"),
    }
    dot = {"type": "circle", "size": 45, "opacity": 1}
    dots = layer(dot, x=x | {"field": "middle"}, y=y | {"field": "test"}, **shared)
    return chart([group(rows, _bars(x, y, 0.35, **shared), dots)], "Bars: training rows. Dots: test rows.", note)


def _scatter(residuals: Residuals, n_rows: int, reference: Spec, x: Spec, y: Spec) -> Spec:
    rows = rows_of(predicted=residuals.predicted, actual=residuals.actual, residual=residuals.residual)
    if len(rows) > _MOST_DOTS:
        rows.sort(key=lambda row: abs(row["residual"]))
        rows = rows[: -_EXTREMES : len(rows) // (_MOST_DOTS - _EXTREMES) + 1] + rows[-_EXTREMES:]
    mark = {"type": "circle", "size": 28, "opacity": 0.55, "color": COLOURS[0], "aria": False}
    dots = layer(mark, rows, x=x, y=y, tooltip=tooltip(predicted="Predicted", actual="Actual", residual="Residual"))
    note = f"{len(rows):,} of the {n_rows:,} rows: those with the largest errors, and a sample of the rest."
    return chart([reference, dots], note if len(rows) < n_rows else None)


def _against_actual(residuals: Residuals, n_rows: int) -> Spec:
    ends = [pick(residuals.predicted + residuals.actual) for pick in (min, max)]
    x, y = number("actual", "Actual", FITTED), number("predicted", "Predicted", FITTED)
    return _scatter(residuals, n_rows, guide(rows_of(actual=ends, predicted=ends), x, y), x, y)


def _residuals(residuals: Residuals, n_rows: int) -> Spec:
    y = number("residual", _RESIDUAL)
    return _scatter(residuals, n_rows, level("y", y, 0), number("predicted", "Predicted", FITTED), y)
