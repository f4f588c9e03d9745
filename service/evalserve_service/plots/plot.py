"""A plot that a result offers. Listing one costs nothing: it is drawn when asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.wording import percent
from evalserve_service.statistics.metric_type import MetricType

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


@dataclass(frozen=True)
class Shown:
    """A result with models, as plots and tables are made from it. Its type is put together from all sections."""

    result: Any
    asked: Mapping[str, Any]  # its request
    main: Sequence[str]  # the metrics to show first
    metric: Callable[[str], MetricType]  # by its key, with the direction that the request gave it

    @property
    def models(self) -> list[Any]:
        return list(getattr(self.result, "models", ()))

    @property
    def bars(self) -> str:
        return f"Bars: {percent(self.asked['confidence'])} intervals."

    def whose(self, model: str) -> str:
        """Goes before a metric's plain name."""
        return f"{model}'s" if len(self.models) > 1 else "the"

    def best_first(self, metric: str) -> list[Any]:
        """The models that have a value for it."""
        valued = (model for model in self.models if metric in model.metrics and model.metrics[metric].value is not None)
        return sorted(valued, key=lambda model: -self.metric(metric).sign * model.metrics[metric].value)

    def curves(self, name: str) -> dict[str, Any]:
        """Of each model that has one."""
        return {model.name: found for model in self.models if (found := getattr(model.curves, name))}

    def of_each_model(self, plots: Callable[[Any], Iterable[Plot]]) -> Iterator[Plot]:
        for place, model in enumerate(self.models, 1):
            for plot in plots(model):
                name = plot.name if place == 1 else f"{plot.name}_{place}"
                title = plot.title if len(self.models) == 1 else f"{plot.title}: {model.name}"
                yield replace(plot, name=name, title=title, model=model.name)
