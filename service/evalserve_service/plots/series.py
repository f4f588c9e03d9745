"""Metrics along a scale: a ranking's by the number of items, and a forecast's by its level."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Spec
from evalserve_service.plots.style import UNIT, chart, guide, number, rows_of
from evalserve_service.schemas.curves import ByCut, ByLevel
from evalserve_service.schemas.results import ModelResult

_LEVEL = number("level", "Level of the quantile", UNIT)


def overlaid_plots(models: Sequence[ModelResult]) -> Iterator[Plot]:
    if cuts := {model.name: model.curves.by_k for model in models if model.curves.by_k}:
        about = "The metric as more items of each query count."
        choices = tuple(name for name in ByCut.model_fields if name != "k")
        yield Plot("by_k", "By the number of items", about, partial(_by_k, cuts), choices)
    if levels := {model.name: model.curves.by_level for model in models if model.curves.by_level}:
        about = (
            "90% of the actual values should lie at or below the forecast for 0.9. Below the diagonal it is too low."
        )
        yield Plot("coverage", "Observed against nominal coverage", about, partial(_coverage, levels))
        about = "The pinball loss at each level. It is naturally largest in the middle."
        yield Plot("loss_by_level", "Loss by level", about, partial(_losses, levels))


def _by_k(cuts: Mapping[str, ByCut], metric: str) -> Spec:
    ticks = next(iter(cuts.values())).k
    x = number("k", "K (log scale)", {"type": "log", "nice": False}, axis={"values": ticks, "format": "d"})
    curves = {name: rows_of(k=curve.k, value=getattr(curve, metric)) for name, curve in cuts.items()}
    return chart([overlay(curves, x, number("value", f"{metric}@K"))])


def _coverage(levels: Mapping[str, ByLevel]) -> Spec:
    y = number("observed", "Share of actual values at or below the forecast", UNIT)
    curves = {
        name: rows_of(level=c.level, observed=c.observed, lower=c.lower, upper=c.upper) for name, c in levels.items()
    }
    layers = [
        guide(rows_of(level=[0, 1], observed=[0, 1]), _LEVEL, y),
        overlay(curves, _LEVEL, y, lower="From", upper="To"),
    ]
    return chart(layers, "Dashed: perfect coverage.", "Band: the interval at each level.")


def _losses(levels: Mapping[str, ByLevel]) -> Spec:
    curves = {name: rows_of(level=curve.level, loss=curve.pinball) for name, curve in levels.items()}
    return chart([overlay(curves, _LEVEL, number("loss", "Pinball loss (lower is better)"))])
