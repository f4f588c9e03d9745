"""The confusion matrix as a heat map."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from evalserve_service.plots.plot import Plot, Spec
from evalserve_service.plots.style import INK, UNIT, category, chart, layer, number, tooltip
from evalserve_service.schemas.results import ConfusionMatrix
from evalserve_service.schemas.wording import exact

_MOST_CLASSES = 30
_MOST_WITH_ZEROS = 12


def confusion_plots(model: Any) -> Iterator[Plot]:
    if model.confusion_matrix:
        about = "Each row shows what one class was taken for. Everything off the diagonal is a mistake."
        yield Plot("confusion_matrix", "Confusion matrix", about, partial(_heat_map, model.confusion_matrix))


def _heat_map(matrix: ConfusionMatrix) -> Spec:
    counts = np.array(matrix.counts)
    support = counts.sum(axis=1)
    mistakes = support + counts.sum(axis=0) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_CLASSES])
    labels = [matrix.labels[index] for index in shown]
    rows = [
        {
            "actual": matrix.labels[actual],
            "predicted": matrix.labels[predicted],
            "count": (count := matrix.counts[actual][predicted]),
            "text": _short(count),
            "share": float(count / support[actual]) if support[actual] > 0 else 0,
        }
        for actual in shown
        for predicted in shown
    ]
    # A cell is as wide as its count needs, and among many classes a 0 is left out.
    written = [row for row in rows if row["count"] or len(labels) <= _MOST_WITH_ZEROS]
    font_size = 16 if len(labels) <= 4 else 10
    cell = max(round(0.58 * font_size * max((len(str(row["text"])) for row in written), default=0)) + 5, 16)
    angle = -90 if len(labels) > _MOST_WITH_ZEROS else -45 if len(labels) * max(map(len, labels)) > 36 else 0
    x = category("predicted", "Predicted", labels, labelAngle=angle, domain=False, ticks=False)
    y = category("actual", "Actual", labels, domain=False, ticks=False, labelPadding=6)
    legend = {"direction": "horizontal", "format": ".0%", "gradientLength": 160, "gradientThickness": 8}
    blues = UNIT | {"range": ["#f4f8fc", "#08457e"], "interpolate": "lab", "clamp": True}
    shade = number("share", "Share of the actual class", blues, legend=legend)
    tips = tooltip("actual", "predicted", count="Count", share="Share of the actual class")
    ink = {"condition": {"test": "datum.share > 0.55", "value": "white"}, "value": INK}
    text = {"type": "text", "fontSize": font_size, "aria": False}
    return chart(
        [
            layer({"type": "rect", "stroke": "white"}, rows, x=x, y=y, color=shade, tooltip=tips),
            layer(text, written, x=x, y=y, text={"field": "text"}, color=ink, tooltip=tips),
        ],
        None if matrix.threshold is None else f"At a threshold of {exact(matrix.threshold)}.",
        f"The {len(labels)} of {len(counts)} classes with the most mistakes." if len(labels) < len(counts) else None,
        height=min(max(34 * len(labels), 260), 450),
        least_width=cell * len(labels),
    )


def _short(count: float) -> str:
    return f"{count:,.0f}" if 100 <= abs(count) < 1e9 else f"{count:.3g}"
