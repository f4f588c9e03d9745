"""Cuts as physicists look at them: the significance at each, and the background that each rejects."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from evalserve_service.plots.histograms import bar_layer, bin_rows
from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Row, Spec
from evalserve_service.plots.style import (
    FITTED,
    UNIT,
    chart,
    colour,
    group,
    guide,
    level,
    number,
    rows_of,
    tooltip,
)
from evalserve_service.schemas.wording import exact
from evalserve_service.tasks.classes.curve_schemas import RocCurve, ScoreDistribution


def cut_plots(models: Sequence[Any]) -> Iterator[Plot]:
    if curves := {model.name: model.curves.roc for model in models if model.curves.roc}:
        about = "The share of the negatives that a cut removes, against the share of the positives that it keeps."
        yield Plot("rejection", "Background rejection against signal efficiency", about, partial(_rejection, curves))
    if cuts := {model.name: rows for model in models if (rows := _significances(model))}:
        about = (
            "The significance from the positive (s) and negative (b) weight at or above each cut. The weights must be "
            "expected counts."
        )
        yield Plot("significance", "Significance against the cut", about, partial(_significance, cuts))


def _rejection(curves: Mapping[str, RocCurve]) -> Spec:
    x, y = number("efficiency", "Signal efficiency", UNIT), number("rejection", "Background rejection", UNIT)
    lines = {
        name: rows_of(efficiency=roc.tpr, rejection=[1 - fpr for fpr in roc.fpr], threshold=roc.threshold)
        for name, roc in curves.items()
    }
    diagonal = guide(rows_of(efficiency=[0, 1], rejection=[1, 0]), x, y)
    return chart([diagonal, overlay(lines, x, y, threshold="Cut")], "Dashed: guessing.")


def _significances(model: Any) -> list[Row]:
    """A mean over folds has no cuts."""
    if not ((roc := model.curves.roc) and roc.threshold and model.confusion_matrix):
        return []
    negatives, positives = map(sum, model.confusion_matrix.counts)
    return [
        {"cut": cut, "significance": s / math.sqrt(s + b), "signal": s, "background": b}
        for cut, tpr, fpr in zip(roc.threshold, roc.tpr, roc.fpr, strict=True)
        if (s := tpr * positives) >= 0 and (b := fpr * negatives) >= 0 and s + b > 0
    ]


def _significance(cuts: Mapping[str, list[Row]]) -> Spec:
    x, y = number("cut", "Cut on the score", FITTED), number("significance", "s / √(s + b)")
    note = "A peak where few rows are left may be chance; the rule best_significance allows for that."
    return chart([overlay(cuts, x, y, signal="Signal", background="Background")], note)


def _scores(scores: ScoreDistribution, labels: Sequence[str], threshold: float | None) -> Spec:
    names = [f"{labels[0]} (negative)", f"{labels[1]} (positive)"]
    rows = [
        row | {"class": name, "share": row["rows"] / total}
        for name, counts in zip(names, (scores.negative, scores.positive), strict=True)
        if (total := sum(counts)) > 0
        for row in bin_rows(scores.edges, rows=counts)
    ]
    x, y = number("start", "Score", FITTED), number("share", "Share of the class's rows")
    tips = tooltip("class", start="From", end="To", rows="Rows", share="Share of the class")
    bars = group(rows, bar_layer(x, y, 0.6, color=colour("class", names), tooltip=tips))
    if threshold is None or not scores.edges[0] <= threshold <= scores.edges[-1]:
        return chart([bars])
    return chart([bars, level("x", x, threshold)], f"Dashed: the threshold, {exact(threshold)}.")


def score_plots(classes: Sequence[str], model: Any) -> Iterator[Plot]:
    if scores := model.curves.score_distribution:
        about = "The scores of each class. The less the two overlap, the better the model tells them apart."
        draw = partial(_scores, scores, classes, model.confusion_matrix.threshold if model.confusion_matrix else None)
        yield Plot("score_distribution", "Score distribution", about, draw)
