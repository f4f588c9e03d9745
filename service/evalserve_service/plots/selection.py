"""Cuts as physicists look at them: the significance at each, and the background that each rejects."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Row, Spec
from evalserve_service.plots.style import FITTED, UNIT, chart, guide, number, rows_of
from evalserve_service.schemas.curves import RocCurve
from evalserve_service.schemas.results import ModelResult


def overlaid_plots(models: Sequence[ModelResult]) -> Iterator[Plot]:
    if curves := {model.name: model.curves.roc for model in models if model.curves.roc}:
        about = "The share of the negatives that a cut removes, against the share of the positives that it keeps."
        yield Plot("rejection", "Background rejection against signal efficiency", about, partial(_rejection, curves))
    if cuts := {model.name: rows for model in models if (rows := _significances(model))}:
        about = "Of the positive (s) and negative (b) weight at or above each cut. The weights must be expected counts."
        yield Plot("significance", "Significance against the cut", about, partial(_significance, cuts))


def _rejection(curves: Mapping[str, RocCurve]) -> Spec:
    x, y = number("efficiency", "Signal efficiency", UNIT), number("rejection", "Background rejection", UNIT)
    lines = {
        name: rows_of(efficiency=roc.tpr, rejection=[1 - fpr for fpr in roc.fpr], threshold=roc.threshold)
        for name, roc in curves.items()
    }
    diagonal = guide(rows_of(efficiency=[0, 1], rejection=[1, 0]), x, y)
    return chart([diagonal, overlay(lines, x, y, threshold="Cut")], "Dashed: guessing.")


def _significances(model: ModelResult) -> list[Row]:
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
