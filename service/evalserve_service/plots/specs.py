"""One of a run's plots, picked by name and drawn."""

from collections.abc import Iterable

from evalserve_service.plots.plot import Plot, Spec
from evalserve_service.plots.text import drawable
from evalserve_service.schemas.errors import InvalidRequest, NotFound, did_you_mean, listed, quoted
from evalserve_service.statistics.catalogue import declared


def plot_spec(offered: Iterable[Plot], name: str, metric: str | None = None) -> Spec:
    """A Vega-Lite spec with its data inline."""
    plots = {plot.name: plot for plot in offered}
    if name not in plots:
        raise NotFound(f"The run has no plot {quoted(name)}.{did_you_mean(name, plots)} It has {listed(plots, 30)}.")
    plot = plots[name]
    if metric is not None:
        drawn = plot.draw(_among_choices(plot, metric))
    else:
        drawn = plot.draw(plot.metrics[0]) if plot.metrics else plot.draw()
    spec: Spec = drawable(drawn | {"title": {"text": plot.title, **drawn["title"]}, "description": plot.description})
    return spec


def _among_choices(plot: Plot, metric: str) -> str:
    """The metric may be given by an alias."""
    _, at, argument = metric.partition("@")
    for key in (f"{each.name}{at}{argument}" for each in declared(metric)):
        if key in plot.metrics:
            return key
    fix = f"Choose from {listed(plot.metrics, 50)}." if plot.metrics else "Leave out metric."
    raise InvalidRequest(f"The plot {plot.name} cannot show {quoted(metric)}. {fix}", "/metric")
