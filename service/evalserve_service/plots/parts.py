"""One metric across the parts of the data: slices or classes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evalserve_service.plots.intervals import MOST_LINES, Estimate, interval_chart, metric_title
from evalserve_service.plots.plot import Spec, metric_choices
from evalserve_service.plots.style import shortened
from evalserve_service.schemas.base import Better
from evalserve_service.schemas.results import Metric
from evalserve_service.statistics.catalogue import described

# Each model's metrics in each part of the data: {part: {model: metrics}}.
Parts = Mapping[str, Mapping[str, Mapping[str, Metric]]]

WIDE: Spec = {"labelExpr": shortened("datum.label", 36)}
ONE_AT_A_TIME = (
    "Each interval is for one {} alone. Among several intervals, some miss {} by chance, so go by the adjusted p."
)


def slice_name(part: Any, names: Sequence[str]) -> str:
    """Where there is one slice, its name stands on the axis, and leaves the room to its values."""
    return part.value if len(names) == 1 else f"{part.by} = {part.value}"


def slice_axis(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else "Slice"


def parts_by_model(models: Sequence[Any], parts_of: Callable[[Any], dict[str, dict[str, Metric]]]) -> Parts:
    parts: dict[str, dict[str, Mapping[str, Metric]]] = {}
    for model in models:
        for part, metrics in parts_of(model).items():
            parts.setdefault(part, {})[model.name] = metrics
    return parts


def choices_in(parts: Parts, *preferred: str) -> tuple[str, ...]:
    return metric_choices((metrics for models in parts.values() for metrics in models.values()), *preferred)


def estimate_of(name: str, metrics: Mapping[str, Metric], metric: str, series: str = "") -> Estimate:
    found = metrics.get(metric, Metric(value=None, reason="This model does not give it."))
    return Estimate(name, found.value, found.ci, found.reason, series)


def best_case(estimate: Estimate | Metric, sign: int) -> float:
    """The good end of its interval, where higher is better. A small part that lies low by chance has a high one."""
    return sign * estimate.ci[sign > 0] if estimate.ci else math.inf


def by_part(parts: Parts, what: str, bars: str, metric: str, better: Better | None = None, **y_axis: Any) -> Spec:
    lines = [
        [estimate_of(part, metrics, metric, model) for model, metrics in models.items()]
        for part, models in parts.items()
    ]
    most, note = max(MOST_LINES // len(lines[0]), 2), None
    if len(lines) > most:
        sign = described(metric).directed(better).sign
        lines.sort(key=lambda line: min((best_case(e, sign), sign * (e.value or 0)) for e in line))
        note = f"The {most} of {len(lines):,} that are most surely {'low' if sign > 0 else 'high'}."
    return interval_chart(
        [e for line in lines[:most] for e in line], metric_title(metric, better), what, bars, note, **y_axis
    )
