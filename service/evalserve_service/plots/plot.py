"""A plot that a result offers. Listing one costs nothing: it is drawn when asked for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from evalserve_service.schemas.results import Metric

Spec = dict[str, Any]
Row = dict[str, Any]


@dataclass(frozen=True)
class Plot:
    """`draw` takes one of `metrics` if there are any (the first is the default), and else nothing."""

    name: str
    title: str
    description: str
    draw: Callable[..., Spec]
    metrics: tuple[str, ...] = ()
    model: str | None = None


def metric_choices(results: Iterable[Mapping[str, Metric]], *preferred: str) -> tuple[str, ...]:
    """The metrics that have a value somewhere, led by the preferred ones."""
    names = dict.fromkeys(name for metrics in results for name, metric in metrics.items() if metric.value is not None)
    return tuple(dict.fromkeys([*(name for name in preferred if name in names), *names]))
