"""A ranking's curve, and its plot."""

from collections.abc import Iterator, Mapping
from functools import partial

from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Shown, Spec
from evalserve_service.plots.style import chart, number, rows_of
from evalserve_service.schemas.base import Answer


class ByCut(Answer):
    """A ranking's metrics at each cutoff K."""

    k: list[int]
    ndcg: list[float]
    precision: list[float]
    recall: list[float]
    hit_rate: list[float]


def _by_k(cuts: Mapping[str, ByCut], metric: str) -> Spec:
    ticks = next(iter(cuts.values())).k
    x = number("k", "K (log scale)", {"type": "log", "nice": False}, axis={"values": ticks, "format": "d"})
    curves = {name: rows_of(k=curve.k, value=getattr(curve, metric)) for name, curve in cuts.items()}
    return chart([overlay(curves, x, number("value", f"{metric}@K"))])


def plots(shown: Shown) -> Iterator[Plot]:
    if cuts := shown.curves("by_k"):
        about = "The metric as more items of each query count."
        choices = tuple(name for name in ByCut.model_fields if name != "k")
        yield Plot("by_k", "By the number of items", about, partial(_by_k, cuts), choices)
